'use strict';

// npm run soak -- [--seed=1] [--duration=600]
//
// Random mixtures of every feature for `duration` seconds, while workers are terminated, Redis is
// restarted or cut off, and a cluster and a Sentinel group fail over.
// The seed fixes each thread's choices, but not how they interleave. It needs Linux.

const assert = require('node:assert');
const fs = require('node:fs');
const { parseArgs } = require('node:util');
const { Worker } = require('node:worker_threads');
const Bagpipe = require('../..');
const { sleep } = require('../support/helpers');
const { DelayingProxy } = require('../support/proxy');
const { RedisServer } = require('../support/redis');
const { Cluster, SentinelGroup } = require('../support/topologies');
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

let end;
const isOn = () => performance.now() < end;
const tally = new Tally();
const events = { terminations: 0 };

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

/** Causes the faults in turn, at random times. */
async function cause(faults) {
  const random = randomFrom(seed + Object.keys(faults).join().length);
  for (;;) {
    for (const [name, fault] of Object.entries(faults)) {
      const wait = 3000 + random.below(seconds * 50);
      if (wait > end - performance.now()) return;
      await sleep(wait);
      await soon(fault(), name);
      events[name] = (events[name] ?? 0) + 1;
    }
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
  const [server, cluster, group] = await Promise.all([
    RedisServer.start(),
    Cluster.start(),
    SentinelGroup.start(),
  ]);
  const proxy = await DelayingProxy.start(server.port, 2);
  const servers = [server, ...cluster.nodes, group.primary, group.replica, ...group.sentinels];
  process.on('exit', () => servers.forEach((each) => each.process.kill('SIGKILL')));
  const onRedis = [proxy.url, cluster.redis, group.redis];
  const limits = [
    { name: 'soak' },
    ...onRedis.map((redis) => ({ name: 'soak', redis, lease: 40_000, connectTimeout: 60_000 })),
  ];
  end = performance.now() + seconds * 1000;
  const [resources] = await Promise.all([
    watchResources(),
    runLocally(),
    cause({
      restarts: () => server.restart(),
      cuts: () => sleep(500, proxy.cut()).then(() => proxy.mend()),
    }),
    cause({
      migrations: () => cluster.migrate('soak', () => sleep(100)),
      clusterFailovers: () => cluster.failOver('soak'),
    }),
    cause({
      sentinelFailovers: () => group.failOver(false),
      orderedFailovers: () => group.failOver(true),
    }),
    ...SEATS.map((seat) => churnWorkers(seat, limits)),
  ]);

  for (const shared of limits) {
    const pipe = new Bagpipe(SHARED_LIMIT, { shared });
    await soon(
      pipe.add(() => {}, { weight: SHARED_LIMIT }),
      'the wait for every shared slot',
    );
    await pipe.close();
  }
  await Promise.all([proxy, server, cluster, group].map((each) => each.stop()));

  const kinds = ['local', 'threads', 'server', 'cluster', 'sentinel'];
  const tasks = Object.fromEntries(kinds.map((kind, index) => [kind, tally.tasks[index]]));
  console.log({ seed, seconds, tasks, ...events, ...resources });
  assert(
    tally.tasks.every((count) => count > 0),
    'some kind of task never ran',
  );
  for (const [name, margin] of Object.entries({ megabytes: 48, descriptors: 12, threads: 12 })) {
    assert(resources[name][3] <= resources[name][1] + margin, `${name} grew`);
  }
}

main();
