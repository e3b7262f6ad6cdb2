'use strict';

const { OURS, LIMIT, load, perTask, keepAdding } = require('../measure');

const task = async () => 1;

/** @type {Record<string, () => Promise<(options?: object) => unknown>>} */
const ADDERS = {
  async [OURS]() {
    const pipe = new (await load(OURS))(LIMIT);
    return (options) => pipe.add(task, options);
  },
  async 'p-limit'() {
    const limit = (await load('p-limit'))(LIMIT);
    return () => limit(task);
  },
  async 'p-queue'() {
    const queue = new (await load('p-queue'))({ concurrency: LIMIT });
    return (options) => queue.add(task, options);
  },
  async 'fastq.promise'() {
    const queue = (await load('fastq')).promise(task, LIMIT);
    return () => queue.push(1);
  },
  async '@henrygd/queue'() {
    const queue = (await load('@henrygd/queue')).newQueue(LIMIT);
    return () => queue.add(task);
  },
  'no limiter': async () => task,
};

/**
 * @param {string} name
 * @param {number} count
 * @param {number} width
 * @returns {import('.').Row}
 */
const addRow = (name, count, width) => ({
  name: `add: ${name}`,
  contestants: Object.keys(ADDERS),
  async sample(contestant) {
    const add = await ADDERS[contestant]();
    return perTask(count, () => keepAdding(count, width, () => add()));
  },
});

const MAPPED = 1e6;

/** @type {import('.').Row[]} */
const rows = [
  addRow('a slot is always free', 1e6, LIMIT),
  addRow('100 waiting', 1e6, LIMIT + 100),
  addRow('1,000,000 at once', 1e6, 1e6),
  {
    name: 'add: 100,000 at random priorities',
    contestants: [OURS, 'p-queue'],
    async sample(contestant) {
      const add = await ADDERS[contestant]();
      return perTask(1e5, () => keepAdding(1e5, 1e5, () => add({ priority: Math.random() })));
    },
  },
  {
    name: 'map: 1,000,000 items',
    contestants: [OURS, 'p-map'],
    async sample(contestant) {
      const [Loaded, items] = [await load(contestant), Array(MAPPED).fill(0)];
      return perTask(MAPPED, () =>
        contestant === OURS
          ? new Loaded(LIMIT).map(items, task)
          : Loaded(items, task, { concurrency: LIMIT }),
      );
    },
  },
  {
    name: 'mapIterable: 1,000,000 items',
    contestants: [OURS, 'pMapIterable'],
    async sample(contestant) {
      const items = Array(MAPPED).fill(0);
      const results =
        contestant === OURS
          ? new (await load(OURS))(LIMIT).mapIterable(items, task)
          : (await import('p-map')).pMapIterable(items, task, { concurrency: LIMIT });
      return perTask(MAPPED, async () => {
        for await (const _ of results);
      });
    },
  },
];

module.exports = { rows };
