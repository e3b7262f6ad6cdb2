'use strict';

const { fork } = require('node:child_process');
const { once } = require('node:events');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { Worker } = require('node:worker_threads');
const { OURS } = require('../measure');

const SHARER = path.join(__dirname, '../sharer.js');
const THREADS = `${OURS}, threads`;
const MILLIS = 2000;

/**
 * @param {string} name
 * @param {string[]} contestants
 * @param {{ sharers: number, width: number, taskMillis: number }} load
 * @returns {import('.').Row}
 */
const row = (name, contestants, { sharers, width, taskMillis }) => ({
  name: `shared: ${name}`,
  contestants,
  async sample(contestant, url) {
    const isThreads = contestant === THREADS;
    const job = {
      library: isThreads ? OURS : contestant,
      url: isThreads ? null : url,
      name: `bench-${process.pid}`,
      width,
      taskMillis,
      millis: MILLIS,
    };
    const argv = [JSON.stringify(job)];
    const peers = Array.from({ length: sharers }, () =>
      isThreads ? new Worker(SHARER, { argv }) : fork(SHARER, argv),
    );
    const hearAll = () => Promise.all(peers.map(async (peer) => (await once(peer, 'message'))[0]));
    await hearAll();
    for (const peer of peers) 'send' in peer ? peer.send('go') : peer.postMessage('go');
    const counts = await hearAll();
    for (const peer of peers) if ('kill' in peer) peer.kill();
    const total = counts.reduce((sum, count) => sum + count);
    return {
      'µs a task': (MILLIS * 1000) / total,
      '% to the least served': (100 * Math.min(...counts)) / total,
    };
  },
});

const ON_REDIS = [OURS, 'redis-semaphore', 'bottleneck'];

const rows = [
  row('a backlog of empty tasks', [...ON_REDIS, THREADS], { sharers: 4, width: 32, taskMillis: 0 }),
  row('a backlog of 1 ms tasks', [...ON_REDIS, THREADS], { sharers: 4, width: 32, taskMillis: 1 }),
  row('one task at a time', [...ON_REDIS, THREADS], { sharers: 1, width: 1, taskMillis: 0 }),
];

async function setUp() {
  const server = await require(
    path.join(__dirname, '../../__test__/support/redis'),
  ).RedisServer.start();
  // A server that has just started lets nothing in for three seconds.
  await sleep(3000);
  return { context: server.url, tearDown: () => server.stop() };
}

module.exports = { rows, setUp };
