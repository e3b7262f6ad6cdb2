'use strict';

// The clock of a real server steps, through libfaketime.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { sleep } = require('../support/helpers');
const { DelayingProxy } = require('../support/proxy');
const { COMMAND, RedisServer } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { apart, scenario, tryTask } = require('../support/shared');

const EXPIRED = 'BagpipeWaitError';
const HOUR = 3600;

/** `server.step(seconds)` sets how far its clock is ahead. */
async function startServer(own) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'bagpipe-clock-'));
  const [file, draft] = ['offset', 'draft'].map((name) => path.join(directory, name));
  const step = (seconds) => {
    fs.writeFileSync(draft, `${seconds < 0 ? '' : '+'}${seconds}`);
    fs.renameSync(draft, file);
  };
  step(0);
  const library =
    `${execFileSync('faketime', ['-m', '-f', '+0', 'printenv', 'LD_PRELOAD'])}`.trim();
  const env = {
    // The C library comes before jemalloc, which would ask for the time while libfaketime is starting.
    LD_PRELOAD: `${library} libc.so.6`,
    FAKETIME_TIMESTAMP_FILE: file,
    FAKETIME_NO_CACHE: '1',
    DONT_FAKE_MONOTONIC: '1',
  };
  const server = await own(RedisServer.start(undefined, { env }));
  await own({ stop: () => server.exited.then(() => fs.rmSync(directory, { recursive: true })) });
  return Object.assign(server, { step });
}

describeWith([COMMAND, 'faketime'], "when the server's clock steps", () => {
  scenario(
    'back, a pause that has ended stays so, and a window opens in time',
    async ({ own, pipeOf }) => {
      const { url, step } = await startServer(own);
      const rate = [
        { limit: 1, interval: 500 },
        { limit: 2, interval: 2 * HOUR * 1000 },
      ];
      const [first, second] = [0, 1].map((n) => pipeOf(1, { redis: apart(url, n) }, { rate }));
      await Promise.all([first.ready(), second.ready()]);
      await first.add(() => first.pause(300, { shared: true }));
      await first.close();
      await sleep(400);
      step(-HOUR);
      expect(await second.add(() => 'ran')).toBe('ran');
      expect(await tryTask(second, { maxWait: 600 })).toBe(EXPIRED);
    },
  );

  scenario('back, a pause goes on, and a lease still ends', async ({ own, pipeOf }) => {
    const server = await startServer(own);
    const proxy = await own(DelayingProxy.start(server.port));
    await pipeOf(1, { redis: proxy.url, lease: 2000 }).acquire();
    const pipe = pipeOf(1, { redis: server.url });
    pipeOf(1, { redis: server.url }).pause(HOUR * 500, { shared: true });
    await pipe.ready();
    proxy.cut();
    server.step(-HOUR);
    expect(await tryTask(pipe, { maxWait: 500 })).toBe(EXPIRED);
    pipe.resume({ shared: true });
    expect(await pipe.add(() => 'ran')).toBe('ran');
  });

  for (const [who, isConnected] of [
    ['that was connected', true],
    ['that connects after it', false],
  ]) {
    scenario(
      `forward, the holder keeps its slot from a process ${who}`,
      async ({ own, pipeOf }) => {
        const { url, step } = await startServer(own);
        const [holder, other] = [0, 1].map((n) => pipeOf(1, { redis: apart(url, n) }));
        await Promise.all([holder.ready(), isConnected && other.ready()]);
        const { signal, release } = await holder.acquire();
        step(60);
        expect([await tryTask(other), signal.aborted]).toEqual([EXPIRED, false]);
        release();
        expect(await other.add(() => 'ran')).toBe('ran');
      },
    );
  }
});
