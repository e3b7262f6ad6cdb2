'use strict';

const { fork } = require('node:child_process');
const { once } = require('node:events');
const { readdirSync } = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { Worker } = require('node:worker_threads');
const { OURS, load, millisOf, perTask, keepAdding } = require('../measure');

const SHARER = path.join(__dirname, '../sharer.js');
const THREADS = `${OURS}, threads`;
const MILLIS = 2000;
const NAME = `bench-${process.pid}`;

/** The tests' helpers have no types. @param {string} name */
const support = (name) => require(path.join(__dirname, '../../__test__/support', name));

/** @typedef {{ url: string, port: number }} Context */
/** @typedef {{ sharers: number, width: number, taskMillis: number, pipes?: number, roundTrip?: number }} Load */

/**
 * Starts processes or threads, and resolves when all are ready.
 * @param {string} contestant
 * @param {string} url
 * @param {Load} load
 */
async function startSharers(contestant, url, { sharers, ...load }) {
  const isThreads = contestant === THREADS;
  const job = {
    library: isThreads ? OURS : contestant,
    url: isThreads ? null : url,
    name: NAME,
    millis: MILLIS,
    ...load,
  };
  const argv = [JSON.stringify(job)];
  const peers = Array.from({ length: sharers }, () =>
    isThreads ? new Worker(SHARER, { argv }) : fork(SHARER, argv),
  );
  const hearAll = () => Promise.all(peers.map(async (peer) => (await once(peer, 'message'))[0]));
  await hearAll();
  return {
    /** @returns {Promise<number[]>} How many tasks each has started. */
    run() {
      for (const peer of peers) 'send' in peer ? peer.send('go') : peer.postMessage('go');
      return hearAll().finally(() => peers.forEach((peer) => 'kill' in peer && peer.kill()));
    },
  };
}

/**
 * @param {string} name
 * @param {string[]} contestants
 * @param {Load} work
 * @returns {import('.').Row}
 */
const row = (name, contestants, work) => ({
  name: `shared: ${name}`,
  contestants,
  async sample(contestant, /** @type {Context} */ { url, port }) {
    const proxy =
      work.roundTrip && (await support('proxy').DelayingProxy.start(port, work.roundTrip));
    const counts = await (await startSharers(contestant, proxy ? proxy.url : url, work)).run();
    const total = counts.reduce((sum, count) => sum + count);
    return {
      'µs a task': (MILLIS * 1000) / total,
      '% to the least served': (100 * Math.min(...counts)) / total,
    };
  },
});

const ON_REDIS = [OURS, 'redis-semaphore', 'bottleneck'];
const BACKLOG = { sharers: 4, width: 32, taskMillis: 1 };

/**
 * @param {number} roundTrip
 * @returns {import('.').Row}
 */
const newcomerRow = (roundTrip) => ({
  group: 'shared: a fifth process joins a backlog',
  name: `${roundTrip} ms from Redis`,
  contestants: [OURS],
  async sample(_, /** @type {Context} */ { port }) {
    const [{ url }, Bagpipe] = [
      await support('proxy').DelayingProxy.start(port, roundTrip),
      await load(OURS),
    ];
    const running = (await startSharers(OURS, url, BACKLOG)).run();
    await sleep(500 + Math.random() * 500);
    const millis = await millisOf(() =>
      new Bagpipe(8, { shared: { name: NAME, redis: url } }).add(() => {}),
    );
    await running;
    return { 'ms to connect and start': millis };
  },
});

/**
 * @param {number} count
 * @param {object} options
 * @returns {Promise<any[]>}
 */
async function pipesOf(count, options) {
  const Bagpipe = await load(OURS);
  return Array.from({ length: count }, () => new Bagpipe(1, options));
}

/** @type {import('.').Row[]} */
const rows = [
  row('a backlog of empty tasks', [...ON_REDIS, THREADS], { ...BACKLOG, taskMillis: 0 }),
  row('a backlog of 1 ms tasks', [...ON_REDIS, THREADS], BACKLOG),
  ...[5, 20].map((roundTrip) =>
    row(`the same, ${roundTrip} ms from Redis`, ON_REDIS, { ...BACKLOG, roundTrip }),
  ),
  row('one task at a time', [...ON_REDIS, THREADS], { sharers: 1, width: 1, taskMillis: 0 }),
  ...[0, 5, 20].map(newcomerRow),
  ...[10, 1000].map((clients) => ({
    ...row('', [OURS], { sharers: 2, pipes: clients / 2, width: 2, taskMillis: 1 }),
    group: 'shared: many clients with 1 ms tasks',
    name: `${clients.toLocaleString('en-US')} pipes in two processes`,
  })),
  ...[10, 1000].map((count) => ({
    group: 'shared: threads, under a rate that is not reached',
    name: `${count.toLocaleString('en-US')} pipes`,
    contestants: [OURS],
    async sample() {
      const pipes = await pipesOf(count, {
        shared: { name: NAME },
        rate: { limit: 1e9, interval: 1000 },
      });
      return perTask(1e5, () =>
        keepAdding(1e5, count, (n) => pipes[n % count].add(async () => {})),
      );
    },
  })),
  {
    name: 'shared: 1,000 clients that only wait',
    contestants: [OURS],
    isSampledOnce: true,
    async sample(_, /** @type {Context} */ { url }) {
      const [first, ...others] = await pipesOf(1001, { shared: { name: NAME, redis: url } });
      await first.acquire();
      await Promise.all(others.map((pipe) => pipe.push(() => {}).ready()));
      const client = new (await load('ioredis'))(url);
      const seconds = async () => {
        const [, system, user] =
          /used_cpu_sys:(\S+)\s+used_cpu_user:(\S+)/.exec(await client.info('cpu')) ?? [];
        return Number(system) + Number(user);
      };
      const before = await seconds();
      await sleep(10_000);
      return { '% of a core for Redis': 10 * ((await seconds()) - before) };
    },
  },
  {
    name: 'shared: 3,000 names in one process',
    contestants: [OURS],
    async sample(_, /** @type {Context} */ { url }) {
      const Bagpipe = await load(OURS);
      const hold = (/** @type {number} */ n) =>
        new Bagpipe(1, { shared: { name: `${NAME} ${n}`, redis: url } }).acquire();
      const millis = await millisOf(() => keepAdding(3000, 3000, hold));
      return {
        descriptors: readdirSync('/proc/self/fd').length,
        'ms until each has a slot': millis,
      };
    },
  },
];

async function setUp() {
  const server = await support('redis').RedisServer.start();
  await server.waitOutGrace();
  return { context: { url: server.url, port: server.port }, tearDown: () => server.stop() };
}

module.exports = { rows, setUp };
