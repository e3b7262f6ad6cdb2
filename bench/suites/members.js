'use strict';

// The members that have no peer to be set beside. Each is timed on few tasks and on many, to show how it scales.

const { OURS, LIMIT, load, millisOf, keepAdding } = require('../measure');

const trivial = async () => 1;
const never = () => new Promise(() => {});
const ignore = () => {};

/** @type {(count: number, use: (index: number) => unknown) => unknown[]} */
const times = (count, use) => Array.from({ length: count }, (_, index) => use(index));

/** @type {(pipe: any, count: number, options?: object) => Promise<unknown>} */
const addStuck = (pipe, count, options) =>
  Promise.all(times(count, () => pipe.add(never, options).catch(ignore)));

/** @type {(pipe: any, count: number, end: () => unknown, options?: object) => () => unknown} */
function endWaiting(pipe, count, end, options) {
  pipe.pause();
  const all = addStuck(pipe, count, options);
  return () => Promise.all([end(), all]);
}

/** @type {Record<string, (pipe: any, count: number) => () => unknown>} Each prepares, and returns what is timed. */
const MEMBERS = {
  wrap(pipe, count) {
    const wrapped = pipe.wrap(trivial, { key: (/** @type {number} */ n) => n % 50 });
    return () => keepAdding(count, 150, wrapped);
  },
  'map with settled and onProgress': (pipe, count) => () =>
    pipe.map(Array(count), trivial, { settled: true, onProgress: ignore }),
  'add that fails and is retried': (pipe, count) => () =>
    keepAdding(count, count, () =>
      pipe.add((/** @type {any} */ { attempt }) => attempt > 1 || Promise.reject(), {
        retry: { retries: 1, delay: 0 },
      }),
    ),
  'add after onSizeLessThan': (pipe, count) => () =>
    keepAdding(count, 1, () => pipe.onSizeLessThan(100).then(() => void pipe.add(trivial))),
  'add that is refused': (pipe, count) => () => (
    pipe.pause(),
    addStuck(pipe, count, { maxWait: 0 })
  ),
  'clear()': (pipe, count) => endWaiting(pipe, count, () => pipe.clear()),
  'shutdown()': (pipe, count) => endWaiting(pipe, count, () => pipe.shutdown()),
  'the abort of one signal'(pipe, count) {
    const controller = new AbortController();
    return endWaiting(pipe, count, () => controller.abort(), { signal: controller.signal });
  },
  'running()'(pipe, count) {
    pipe.limit = count;
    addStuck(pipe, count);
    return () => pipe.running();
  },
  'stats()': (pipe, count) => () => times(count, () => pipe.stats().started),
  'a loop over queue'(pipe, count) {
    times(count + LIMIT, (index) => pipe.push(ignore, index));
    return () => times(count, (index) => pipe.queue[index].args[0]);
  },
};

/** @type {import('.').Row[]} */
const rows = Object.entries(MEMBERS).map(([name, prepare]) => ({
  group: 'other members',
  name,
  contestants: ['1,000 tasks', '200,000 tasks'],
  async sample(size) {
    const count = Number(size.replace(/\D/g, ''));
    const work = prepare(new (await load(OURS))(LIMIT), count);
    return { 'ns a task': ((await millisOf(work)) * 1e6) / count };
  },
}));

module.exports = { rows };
