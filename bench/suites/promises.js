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
  group: 'add',
  name,
  contestants: Object.keys(ADDERS),
  async sample(contestant) {
    const add = await ADDERS[contestant]();
    return perTask(count, () => keepAdding(count, width, () => add()));
  },
});

/**
 * @param {string} name
 * @param {number} count
 * @param {number} width
 * @param {(index: number) => number} priorityOf
 * @returns {import('.').Row}
 */
const priorityRow = (name, count, width, priorityOf) => ({
  group: 'add with a priority',
  name,
  contestants: [OURS, 'p-queue'],
  async sample(contestant) {
    const add = await ADDERS[contestant]();
    return perTask(count, () => keepAdding(count, width, (n) => add({ priority: priorityOf(n) })));
  },
});

/** @type {Record<string, (index: number) => object | undefined>} */
const OPTIONS = {
  'no option': () => undefined,
  key: (index) => ({ key: HOSTS[index % HOSTS.length] }),
  weight: (index) => ({ weight: 1 + (index % 2) }),
  timeout: () => ({ timeout: 5000 }),
  retry: () => ({ retry: 3 }),
};
const HOSTS = Array.from({ length: 50 }, (_, index) => `host${index}.example`);

/**
 * @param {string} name
 * @param {number} width
 * @returns {import('.').Row}
 */
const optionRow = (name, width) => ({
  group: 'add with an option',
  name,
  contestants: Object.keys(OPTIONS),
  async sample(option) {
    // With weights of 1 and 2, twice the limit keeps a slot free where the plain row has one.
    const limit = option === 'weight' && width === LIMIT ? 2 * LIMIT : LIMIT;
    const pipe = new (await load(OURS))(limit, option === 'key' ? { perKey: 2 } : {});
    const optionsOf = OPTIONS[option];
    return perTask(1e6, () => keepAdding(1e6, width, (index) => pipe.add(task, optionsOf(index))));
  },
});

/**
 * @param {'map' | 'mapIterable'} method
 * @param {number} count
 * @param {boolean} isAsync
 * @returns {import('.').Row}
 */
const mapRow = (method, count, isAsync) => ({
  group: 'maps',
  name: `${method}, ${count.toLocaleString('en-US')} items of ${isAsync ? 'an async generator' : 'an array'}`,
  contestants: [OURS, 'p-map'],
  isShort: count < 1e5,
  async sample(contestant) {
    const items = Array(count).fill(0);
    async function* generate() {
      for (const item of items) yield item;
    }
    const input = isAsync ? generate() : items;
    const pipe = contestant === OURS && new (await load(OURS))(LIMIT);
    const peer = contestant === OURS ? null : await import('p-map');
    const peerMap = method === 'map' ? peer?.default : peer?.pMapIterable;
    return perTask(count, async () => {
      const results = peerMap
        ? peerMap(input, task, { concurrency: LIMIT })
        : pipe[method](input, task);
      if (method === 'map') await results;
      else for await (const _ of results);
    });
  },
});

/** @type {import('.').Row[]} */
const rows = [
  { ...addRow('5,000 tasks, 150 waiting', 5e3, LIMIT + 150), isShort: true },
  addRow('a slot is always free', 1e6, LIMIT),
  addRow('150 waiting', 1e6, LIMIT + 150),
  addRow('1,000,000 at once', 1e6, 1e6),
  priorityRow('three priorities, a slot is always free', 1e6, LIMIT, (index) => index % 3),
  priorityRow('three priorities, 150 waiting', 1e6, LIMIT + 150, (index) => index % 3),
  priorityRow('random priorities, 100,000 at once', 1e5, 1e5, Math.random),
  optionRow('a slot is always free', LIMIT),
  optionRow('150 waiting', LIMIT + 150),
  .../** @type {const} */ (['map', 'mapIterable']).flatMap((method) => [
    mapRow(method, 5e3, false),
    mapRow(method, 1e6, false),
    mapRow(method, 1e6, true),
  ]),
];

module.exports = { rows };
