'use strict';

// One of the processes or threads that share a limit. It says when it is ready, waits for the word, and
// says how many tasks it started in the time.

const { setTimeout: sleep } = require('node:timers/promises');
const { parentPort } = require('node:worker_threads');
const { OURS, load } = require('./measure');

const SHARED_LIMIT = 8;

const { library, url, name, width, taskMillis, millis, pipes = 1 } = JSON.parse(process.argv[2]);

/** @type {Record<string, () => Promise<(task: () => Promise<unknown>) => Promise<unknown>>>} */
const LIMITERS = {
  async [OURS]() {
    const pipe = new (await load(OURS))(SHARED_LIMIT, {
      shared: url ? { name, redis: url } : { name },
    });
    return (task) => pipe.add(task);
  },
  async 'redis-semaphore'() {
    const [{ Semaphore }, client] = [
      await load('redis-semaphore'),
      new (await load('ioredis'))(url),
    ];
    return async (task) => {
      const semaphore = new Semaphore(client, name, SHARED_LIMIT, { acquireTimeout: 60_000 });
      await semaphore.acquire();
      await task();
      await semaphore.release();
    };
  },
  async bottleneck() {
    const Bottleneck = await load('bottleneck');
    const connection = new Bottleneck.IORedisConnection({
      clientOptions: url,
      Redis: await load('ioredis'),
    });
    const limiter = new Bottleneck({ id: name, maxConcurrent: SHARED_LIMIT, connection });
    return (task) => limiter.schedule(task);
  },
};

/** @param {unknown} message */
const say = (message) => (parentPort ? parentPort.postMessage(message) : process.send?.(message));

async function main() {
  const limiters = await Promise.all(Array.from({ length: pipes }, LIMITERS[library]));
  await limiters[0](async () => {});
  say('ready');
  await new Promise((resolve) => (parentPort ?? process).once('message', resolve));

  const end = performance.now() + millis;
  let [started, isOver] = [0, false];
  const task = async () => {
    // Reading the clock for each task would cost as much as the quickest contestant.
    if (++started % 64 === 0 && performance.now() > end) isOver = true;
    if (taskMillis) await sleep(taskMillis);
  };
  const loop = async (/** @type {(typeof limiters)[0]} */ limited) => {
    while (!isOver) await limited(task);
  };
  await Promise.race([
    sleep(millis),
    ...limiters.flatMap((limited) => Array(width).fill(limited).map(loop)),
  ]);
  isOver = true;
  say(started);
}

main();
