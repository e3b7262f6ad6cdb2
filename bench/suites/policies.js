'use strict';

const { OURS, LIMIT, load, perTask, keepAdding } = require('../measure');

const trivial = async () => 1;

/**
 * @param {string} name
 * @param {number} limit
 * @param {number} interval
 * @returns {Promise<(task: () => unknown) => unknown>}
 */
async function rateLimited(name, limit, interval) {
  const Limiter = await load(name);
  if (name === 'bottleneck') {
    const refill = { reservoirRefreshAmount: limit, reservoirRefreshInterval: interval };
    const limiter = new Limiter({ maxConcurrent: LIMIT, reservoir: limit, ...refill });
    return async (task) => limiter.schedule(async () => task());
  }
  const limiter =
    name === OURS
      ? new Limiter(LIMIT, { rate: { limit, interval } })
      : new Limiter({ concurrency: LIMIT, intervalCap: limit, interval, strict: true });
  return (task) => limiter.add(task);
}

/**
 * @param {number} limit
 * @param {number} interval
 * @returns {import('.').Row}
 */
const backlogRow = (limit, interval) => ({
  name: `rate: a backlog under ${limit} in ${interval} ms`,
  contestants: [OURS, 'p-queue'],
  isMoreBetter: true,
  async sample(contestant) {
    const add = await rateLimited(contestant, limit, interval);
    const windows = 3000 / interval;
    const count = limit * windows + 1;
    /** @type {number[]} */
    const starts = [];
    const all = keepAdding(count, count, () => add(() => starts.push(performance.now())));
    const [cpuBefore, began] = [process.cpuUsage(), performance.now()];
    await all;
    const { user, system } = process.cpuUsage(cpuBefore);
    const countOver = (/** @type {number} */ least) =>
      starts.slice(limit).filter((at, index) => at - starts[index] < least).length;
    return {
      '% of allowed': (100 * windows * interval) / (starts[count - 1] - starts[0]),
      // p-queue's clock has a grain of 1 ms, so less than that is not held against it.
      'starts over': countOver(contestant === OURS ? interval : interval - 1),
      '% CPU': (user + system) / 10 / (performance.now() - began),
    };
  },
});

/**
 * @param {string} name
 * @param {number} total
 * @param {(index: number, count: number) => string} keyOf
 * @param {string[]} peers
 * @returns {import('.').Row}
 */
const keyRow = (name, total, keyOf, peers) => ({
  name: `keys: ${name}`,
  contestants: [OURS, ...peers],
  async sample(contestant) {
    if (contestant === OURS) {
      const pipe = new (await load(OURS))(LIMIT, { perKey: 2 });
      return perTask(total, () =>
        keepAdding(total, total, (index) => pipe.add(trivial, { key: keyOf(index, total) })),
      );
    }
    // It takes a timer for each task, so a smaller run keeps a sample within seconds.
    const count = 2000;
    const group = new (await load('bottleneck')).Group({ maxConcurrent: 2 });
    return perTask(count, () =>
      keepAdding(count, count, (index) => group.key(keyOf(index, count)).schedule(trivial)),
    );
  },
});

/** @type {Parameters<typeof keyRow>[2]} */
const tenToAKey = (index, count) => `host${index % (count / 10)}`;
/** @type {Parameters<typeof keyRow>[2]} */
const allButLast = (index, count) => (index < count - 1 ? 'busy' : 'other');

/**
 * @param {string} name
 * @param {number} width
 * @returns {import('.').Row}
 */
const unreachedRateRow = (name, width) => ({
  group: 'add under a rate that is not reached',
  name,
  contestants: [OURS, 'p-queue', 'bottleneck'],
  async sample(contestant) {
    const add = await rateLimited(contestant, 1e9, 1000);
    const count = contestant === 'bottleneck' ? 1000 : 1e6;
    return perTask(count, () => keepAdding(count, width, () => add(trivial)));
  },
});

/** @type {import('.').Row} */
const memoryRow = {
  name: 'a million waiting tasks',
  contestants: [OURS],
  flags: ['--expose-gc', '--max-semi-space-size=1'],
  async sample() {
    const pipe = new (await load(OURS))(LIMIT);
    pipe.pause();
    const rss = () => (globalThis.gc?.(), process.memoryUsage.rss());
    const before = rss();
    for (let index = 0; index < 1e6; index++) pipe.add(trivial);
    return { 'bytes a task': (rss() - before) / pipe.size };
  },
};

/** @type {import('.').Row[]} */
const rows = [
  unreachedRateRow('a slot is always free', LIMIT),
  unreachedRateRow('150 waiting', LIMIT + 150),
  backlogRow(1000, 1000),
  backlogRow(10, 10),
  memoryRow,
  keyRow('100,000 tasks over 10,000 keys', 1e5, tenToAKey, ['Bottleneck.Group']),
  keyRow('1,000,000 tasks over 100,000 keys', 1e6, tenToAKey, []),
  keyRow('100,000 tasks on one key but the last', 1e5, allButLast, ['Bottleneck.Group']),
  keyRow('1,000,000 tasks on one key but the last', 1e6, allButLast, []),
];

module.exports = { rows };
