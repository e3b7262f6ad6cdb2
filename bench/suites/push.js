'use strict';

// Callback tasks with two arguments, which all finish together on the next tick.

const { AsyncResource } = require('node:async_hooks');
const { OURS, ORIGINAL, LIMIT, load, perTask, keepAdding } = require('../measure');

/** @typedef {(error: null, result: number) => void} Callback */

const WITH_CONTEXT = 'fastq with an AsyncResource';
const BARE = 'no limiter';

/** @type {Callback[]} */
let pending = [];

function finishAll() {
  const callbacks = pending;
  pending = [];
  for (const callback of callbacks) callback(null, 1);
}

/** @type {(first: number, second: number, callback: Callback) => void} */
const task = (_first, _second, callback) => {
  if (pending.push(callback) === 1) process.nextTick(finishAll);
};

/** @type {(pipe: any) => (index: number, callback: Callback) => void} */
const pushTo = (pipe) => (index, callback) => pipe.push(task, index, 1, callback);

/**
 * Pushes `count` tasks, with `width` of them outstanding at any time.
 * @param {(index: number, callback: Callback) => void} push
 * @param {number} count
 * @param {number} width
 * @returns {Promise<void>}
 */
const pushAll = (push, count, width) =>
  new Promise((resolve) => {
    let [pushed, finished] = [0, 0];
    const callback = () => {
      if (++finished === count) resolve();
      else if (pushed < count) push(pushed++, callback);
    };
    while (pushed < width) push(pushed++, callback);
  });

/**
 * @param {string} name
 * @param {object} [options]
 * @returns {Promise<(index: number, callback: Callback) => void>}
 */
async function pusher(name, options) {
  if (name === BARE) return (index, callback) => task(index, 1, callback);
  if (name === OURS || name === ORIGINAL) return pushTo(new (await load(name))(LIMIT, options));
  /** @type {(job: { first: number, second: number }, callback: Callback) => void} */
  const worker = (job, callback) => task(job.first, job.second, callback);
  if (name === WITH_CONTEXT) {
    /** @type {(job: { first: number, second: number, scope: AsyncResource }, callback: Callback) => void} */
    const inScope = (job, callback) => job.scope.runInAsyncScope(worker, null, job, callback);
    const queue = (await load('fastq'))(inScope, LIMIT);
    return (index, callback) =>
      queue.push({ first: index, second: 1, scope: new AsyncResource('Job') }, callback);
  }
  const queue = (name === 'fastq' ? await load(name) : (await load('async')).queue)(worker, LIMIT);
  return (index, callback) => queue.push({ first: index, second: 1 }, callback);
}

/**
 * @param {string | undefined} group
 * @param {string[]} peers
 * @param {number} count
 * @param {number} width How many are outstanding.
 * @param {object} [options]
 * @returns {import('.').Row}
 */
const row = (group, peers, count, width, options) => ({
  group,
  name: `${group ? '' : 'push: '}${count.toLocaleString('en-US')} tasks, ${width >= count ? 'all at once' : `${(width - LIMIT).toLocaleString('en-US')} waiting`}`,
  isShort: count <= 1e5 && width < 1e5,
  contestants: [OURS, ...peers],
  async sample(contestant) {
    const push = await pusher(contestant, options);
    return perTask(count, () => pushAll(push, count, width));
  },
});

const PEERS = [ORIGINAL, WITH_CONTEXT, 'fastq', BARE];

/** The original is at its worst near 100 waiting, so one depth would not be representative. */
const WIDTHS = [0, 1, 10, 30, 100, 150, 1000].map((waiting) => LIMIT + waiting);

/** @type {import('.').Row[]} */
const rows = [
  ...[1e3, 5e3, 2e4, 1e5].flatMap((count) =>
    [LIMIT, LIMIT + 30, LIMIT + 150, count]
      .filter((width) => width < 1e5)
      .map((width) => row('push, short runs', [ORIGINAL, WITH_CONTEXT, 'fastq'], count, width)),
  ),
  ...WIDTHS.map((width) => row('push, long runs', PEERS, 2e6, width)),
  ...WIDTHS.map((width) => row('push with a timeout', [ORIGINAL], 2e6, width, { timeout: 5000 })),
  row(undefined, [ORIGINAL, 'fastq', 'async.queue'], 1e5, 1e5),
  row(undefined, ['fastq', 'async.queue'], 1e6, 1e6),
  row(undefined, ['fastq'], 5e6, 5e6),
  {
    name: 'a round trip through the threadsafe function',
    contestants: [OURS],
    async sample() {
      // On a limit shared among threads, `ready` does nothing else.
      const pipe = new (await load(OURS))(LIMIT, { shared: { name: 'bench' } });
      return perTask(1e5, () => keepAdding(1e5, 1, () => pipe.ready()));
    },
  },
];

module.exports = { rows, pushAll, pushTo };
