'use strict';

// Callback tasks with two arguments, which all finish together on the next tick.

const { OURS, LIMIT, load, millisOf, perTask, keepAdding } = require('../measure');

/** @typedef {(error: null, result: number) => void} Callback */

const ORIGINAL = 'bagpipe 0.3.5';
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

/**
 * @param {string} name
 * @param {object} [options]
 * @returns {Promise<(index: number, callback: Callback) => void>}
 */
async function pusher(name, options) {
  if (name === BARE) return (index, callback) => task(index, 1, callback);
  if (name === OURS || name === ORIGINAL) {
    const pipe = new (await load(name))(LIMIT, options);
    return (index, callback) => pipe.push(task, index, 1, callback);
  }
  /** @type {(job: { first: number, second: number }, callback: Callback) => void} */
  const worker = (job, callback) => task(job.first, job.second, callback);
  const queue = (name === 'fastq' ? await load(name) : (await load('async')).queue)(worker, LIMIT);
  return (index, callback) => queue.push({ first: index, second: 1 }, callback);
}

/**
 * @param {string} name
 * @param {string[]} peers
 * @param {number} count
 * @param {number} width How many are outstanding.
 * @param {object} [options]
 * @returns {import('.').Row}
 */
const row = (name, peers, count, width, options) => ({
  name: `push: ${name}`,
  contestants: [OURS, ...peers],
  async sample(contestant) {
    const push = await pusher(contestant, options);
    let [pushed, finished] = [0, 0];
    const run = (/** @type {Function} */ resolve) => {
      const callback = () => {
        if (++finished === count) resolve();
        else if (pushed < count) push(pushed++, callback);
      };
      while (pushed < width) push(pushed++, callback);
    };
    return perTask(count, () => new Promise(run));
  },
});

const ALL = [ORIGINAL, 'fastq', 'async.queue', BARE];

/** @type {import('.').Row[]} */
const rows = [
  row('a slot is always free', ALL, 3e6, LIMIT),
  row('100 waiting', ALL, 3e6, LIMIT + 100),
  row('100 waiting, with timeout', [ORIGINAL], 2e6, LIMIT + 100, { timeout: 5000 }),
  row('100,000 at once', ALL, 1e5, 1e5),
  row('1,000,000 at once', ALL.slice(1), 1e6, 1e6),
  row('5,000,000 at once', ['fastq'], 5e6, 5e6),
  {
    name: 'a round trip through the threadsafe function',
    contestants: [OURS],
    async sample() {
      // On a limit shared among threads, `ready` does nothing else.
      const pipe = new (await load(OURS))(LIMIT, { shared: { name: 'bench' } });
      return perTask(1e5, () => keepAdding(1e5, 1, () => pipe.ready()));
    },
  },
  {
    name: 'require',
    contestants: [OURS, ORIGINAL],
    sample: async (name) => ({
      ms: await millisOf(() => require(name === OURS ? '../..' : 'bagpipe-original')),
    }),
  },
  {
    name: 'new Bagpipe, a million dropped',
    contestants: [OURS, ORIGINAL],
    async sample(name) {
      const Bagpipe = await load(name);
      const megabytes = [0, 0];
      const millis = await millisOf(async () => {
        for (let round = 0; round < 1000; round++) {
          for (let count = 0; count < 1000; count++) new Bagpipe(LIMIT);
          await new Promise(setImmediate);
          const half = Math.floor(round / 500);
          megabytes[half] = Math.max(megabytes[half], process.memoryUsage.rss() / 2 ** 20);
        }
      });
      return {
        'µs a pipe': millis / 1000,
        'MB, first half': megabytes[0],
        'MB, second half': megabytes[1],
      };
    },
  },
];

module.exports = { rows };
