'use strict';

// npm run soak -- [--seed=1] [--duration=600]
//
// Random mixtures of every feature for `duration` seconds, while workers are terminated and Redis is
// restarted. The seed fixes each thread's choices, but not how they interleave. It needs Linux.

const assert = require('node:assert');
const fs = require('node:fs');
const { parseArgs } = require('node:util');
const { Worker } = require('node:worker_threads');
const Bagpipe = require('../..');
const { sleep } = require('../support/helpers');
const { RedisServer } = require('../support/redis');
const { localRound } = require('./local');
const { randomFrom } = require('./random');
const { SEATS, SHARED_LIMIT, Tally } = require('./tally');

const { values } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, duration: { type: 'string', default: '600' } },
});
const [seed, seconds] = [Number(values.seed), Number(values.duration)];
assert(
  Number.isInteger(seed) && seconds >= 10,
  'Expected a whole seed, and a duration of 10 or more',
);

const end = performance.now() + seconds * 1000;
const isOn = () => performance.now() < end;
const tally = new Tally();
const events = { terminations: 0, restarts: 0 };

/** Nothing takes this long unless a task or a slot has been lost. */
function soon(promise, what) {
  const timer = setTimeout(() => assert.fail(`${what} never ended`), 60_000);
  return promise.finally(() => clearTimeout(timer));
}

async function churnWorkers(seat, limits) {
  const random = randomFrom(seed * 10 + seat);
  while (isOn()) {
    const workerData = { seed: random.below(2 ** 32), seat, limits, memory: tally.memory };
    const worker = new Worker(require.resolve('./worker'), { workerData });
    await sleep(random.below(3000));
    tally.markLeaving(seat);
    await worker.terminate();
    tally.vacate(seat);
    events.terminations++;
  }
}

async function restartRedis(server) {
  const random = randomFrom(seed);
  for (
    let wait;
    (wait = 6000 + random.below(seconds * 50)) < end - performance.now();
    events.restarts++
  ) {
    await sleep(wait);
    await server.restart();
  }
}

async function runLocally() {
  const random = randomFrom(seed + 1);
  while (isOn()) tally.countTasks(0, await soon(localRound(random), 'a round'));
}

/** The median use of each resource in each quarter of the run. */
async function watchResources() {
  const count = (name) => fs.readdirSync(`/proc/self/${name}`).length;
  const samples = [];
  while (isOn()) {
    await sleep(500).then(() => gc());
    samples.push({
      megabytes: Math.round(process.memoryUsage.rss() / 2 ** 20),
      descriptors: count('fd'),
      threads: count('task'),
    });
  }
  const quarters = (name) =>
    [0, 1, 2, 3].map((quarter) => {
      const part = samples.slice(
        (quarter * samples.length) / 4,
        ((quarter + 1) * samples.length) / 4,
      );
      return part.map((sample) => sample[name]).sort((a, b) => a - b)[part.length >> 1];
    });
  return Object.fromEntries(Object.keys(samples[0]).map((name) => [name, quarters(name)]));
}

async function main() {
  const server = await RedisServer.start();
  process.on('exit', () => server.process.kill('SIGKILL'));
  const limits = [{ name: 'soak' }, { name: 'soak', redis: server.url }];
  const workers = SEATS.map((seat) => churnWorkers(seat, limits));
  const [resources] = await Promise.all([
    watchResources(),
    runLocally(),
    restartRedis(server),
    ...workers,
  ]);

  for (const shared of limits) {
    const pipe = new Bagpipe(SHARED_LIMIT, { shared });
    await soon(
      pipe.add(() => {}, { weight: SHARED_LIMIT }),
      'the wait for every shared slot',
    );
    await pipe.close();
  }
  await server.stop();

  const [local, threads, redis] = tally.tasks;
  console.log({ seed, seconds, tasks: { local, threads, redis }, ...events, ...resources });
  assert(local > 0 && threads > 0 && redis > 0, 'some kind of task never ran');
  for (const [name, margin] of Object.entries({ megabytes: 48, descriptors: 12, threads: 12 })) {
    assert(resources[name][3] <= resources[name][1] + margin, `${name} grew`);
  }
}

main();
