'use strict';

// The manual's permissions, and the script, on each build of the server.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { sleep, until } = require('../support/helpers');
const { COMMAND, OTHER_BUILDS, RedisServer } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { apart, scenario, tryTask } = require('../support/shared');
const { startLoneNode } = require('../support/topologies');

const MANUAL = fs.readFileSync(path.join(__dirname, '../../docs/shared.md'), 'utf8');
const rulesIn = (pattern) => pattern.exec(MANUAL)[1].trim().split(/\s+/);
const RULES = rulesIn(/ACL SETUSER limiter ([^`]+)/);
const SENTINEL_RULES = rulesIn(/On a sentinel it needs `([^`]+)/);

const BUILDS = [COMMAND, ...OTHER_BUILDS];
const asLimiter = ({ url }) => url.replace('//', '//limiter:secret@');

async function expectOneLimit(pipeOf, addressOf) {
  const rate = [
    { limit: 5, interval: 3_600_000 },
    { limit: 9, interval: 50, burst: 2, counts: 'cost' },
  ];
  const pipes = [0, 1, 2].map((n) => pipeOf(1, { redis: addressOf(n), lease: 60_000 }, { rate }));
  let [running, most] = [0, 0];
  const task = () => sleep(30, (most = Math.max(most, ++running))).then(() => running--);
  await Promise.all([0, 1, 2, 0, 1].map((n) => pipes[n].add(task)));
  expect([most, await tryTask(pipes[2])]).toEqual([1, 'BagpipeWaitError']);
}

describeWith(BUILDS, "a user with the manual's permissions", () => {
  for (const command of BUILDS) {
    scenario(
      `shares a limit in a database, in a cluster and through a sentinel, on ${command}`,
      async ({ own, pipeOf }) => {
        const server = await own(RedisServer.start(undefined, { command }));
        const node = await own(startLoneNode(undefined, { command }));
        const config = `sentinel monitor main 127.0.0.1 ${server.port} 1`;
        const sentinel = await own(RedisServer.start(undefined, { command, sentinel: config }));
        for (const each of [server, node])
          await each.send('ACL', 'SETUSER', 'limiter', ...RULES, '>secret');
        await sentinel.send('ACL', 'SETUSER', 'limiter', 'on', ...SENTINEL_RULES, '>secret');

        await Promise.all([
          expectOneLimit(pipeOf, (n) => apart(`${asLimiter(server)}/3`, n)),
          expectOneLimit(pipeOf, (n) => ({ cluster: [apart(asLimiter(node), n)] })),
          expectOneLimit(pipeOf, (n) => ({
            sentinels: [apart(asLimiter(sentinel), n)],
            primary: 'main',
          })),
        ]);

        // One name is closed while another keeps the connection.
        const redis = apart(`${asLimiter(server)}/3`, 0);
        const channels = async () => (await server.send('PUBSUB', 'CHANNELS', 'bagpipe:*')).length;
        const [before, pipe] = [await channels(), pipeOf(1, { name: 'other', redis })];
        await pipe.ready();
        expect(await channels()).toBe(before + 1);
        await pipe.close();
        await until(async () => (await channels()) === before);

        // A migration needs `ASKING`.
        const client = Object.assign(new RedisServer(), { url: asLimiter(node) });
        expect(await client.send('ASKING')).toBe('OK');
      },
    );
  }

  (OTHER_BUILDS.length > 0 ? test : test.skip)(
    'is tested on every build that the manual names',
    () => {
      const tested = BUILDS.map((command) => {
        const [, name, version, bits] = /^(\w+) server v=(\d+\.\d+).* bits=(\d+)/.exec(
          execFileSync(command, ['--version']),
        );
        return `${bits === '32' ? '32-bit ' : ''}${name} ${version}`;
      });
      const named = /The tests run on ([^]+?)\.\s/.exec(MANUAL)[1].split(/,\s|\sand\s/);
      expect(tested).toEqual(expect.arrayContaining(named));
    },
  );
});
