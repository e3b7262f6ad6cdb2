'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const Bagpipe = require('../..');
const { clock, finish, tick, useFakeTime } = require('../support/fake-time');
const { block, reportOf, sleep } = require('../support/helpers');

useFakeTime();

/** The shortest span that holds more than `limit` of these starts. */
const tightest = (starts, limit) => Math.min(...starts.slice(limit).map((at, i) => at - starts[i]));

describe('rate', () => {
  let starts;
  const record = () => void starts.push(clock());
  const addMany = (pipe, count) => Array.from({ length: count }, () => pipe.add(record));
  beforeEach(() => void (starts = []));

  test('is a sliding window, with no burst at an edge', async () => {
    const pipe = new Bagpipe(10, { rate: { limit: 5, interval: 1000 } });
    await tick(990);
    addMany(pipe, 10);
    await tick(3000);
    expect(starts).toEqual([...Array(5).fill(990), ...Array(5).fill(1990)]);
  });

  test('makes no task wait longer than it must', async () => {
    const pipe = new Bagpipe(10, { rate: { limit: 2, interval: 1000 } });
    for (const gap of [600, 500, 0, 1000]) {
      pipe.push((done) => done(record()));
      await tick(gap);
    }
    expect(starts).toEqual([0, 600, 1100, 1600]);
  });

  test('holds every window of several', async () => {
    const rate = [
      { limit: 2, interval: 10 },
      { limit: 3, interval: 100 },
    ];
    addMany(new Bagpipe(Infinity, { rate }), 7);
    await tick(1000);
    expect(starts).toEqual([0, 0, 10, 100, 100, 110, 200]);
  });

  test('counts retries', async () => {
    const pipe = new Bagpipe(10, { rate: { limit: 2, interval: 1000 } });
    const task = ({ attempt }) => record() ?? (attempt < 3 ? Promise.reject(attempt) : 'ok');
    const results = Promise.all(Array.from({ length: 10 }, () => pipe.add(task, { retry: 2 })));
    await tick(20_000);
    expect([await results, starts.length, tightest(starts, 2)]).toEqual([
      Array(10).fill('ok'),
      30,
      1000,
    ]);
  });

  test('is writable, and remembers earlier starts', async () => {
    const pipe = new Bagpipe(10, { rate: { limit: 1, interval: 100 } });
    addMany(pipe, 5);
    pipe.options.rate = { limit: 2, interval: 50 };
    await tick(50);
    expect(() => (pipe.options.rate = { limit: 0, interval: 5 })).toThrow(RangeError);
    expect(() => (pipe.options.rate.limit = 9)).toThrow('read only');
    pipe.options.rate = null;
    expect(starts).toEqual([0, 0, 50, 50, 50]);
  });

  test('holds on a pipe that has no limit', async () => {
    const pipe = new Bagpipe(0, { rate: { limit: 1, interval: 100 } });
    pipe.push((done) => done(record())).add(record);
    await tick(100);
    expect(starts).toEqual([0, 100]);
  });

  test('is not moved by the wall clock', async () => {
    addMany(new Bagpipe(1, { rate: { limit: 1, interval: 100 } }), 3);
    jest.setSystemTime(Date.now() - 3_600_000);
    await tick(150);
    jest.setSystemTime(Date.now() + 7_200_000);
    await tick(50);
    expect(starts).toEqual([0, 100, 200]);
  });

  test('follows fake timers that were installed before the module loaded', async () => {
    const main = () => {
      const clock = require(`${ROOT}/node_modules/@sinonjs/fake-timers`).install({ now: 0 });
      for (const path in require.cache)
        if (!path.includes('node_modules')) delete require.cache[path];
      const pipe = new (require(ROOT))(5, { rate: { limit: 1, interval: 60_000 } });
      const starts = [];
      for (const _ of 'abc') pipe.push(() => starts.push(clock.now));
      clock.runAll();
      clock.uninstall();
      console.log(JSON.stringify(starts));
    };
    expect(await reportOf(main)).toEqual([0, 60_000, 120_000]);
  });

  test('a window that no task waits for does not hold the process', async () => {
    const main = () =>
      new Bagpipe(1, { rate: { limit: 1, interval: 3_600_000 } }).add(() => console.log(1));
    expect(await reportOf(main)).toBe(1);
  });

  test.each([
    ['nothing blocks', () => {}, () => {}],
    ['the event loop is blocked', () => sleep(90).then(() => block(450)), () => {}],
    ['tasks block', () => {}, () => block(60)],
  ])('holds in real time, and keeps async context, when %s', async (_, meanwhile, inTask) => {
    jest.useRealTimers();
    const storage = new AsyncLocalStorage();
    const pipe = new Bagpipe(20, { rate: { limit: 3, interval: 200 } });
    const task = () => record() ?? inTask() ?? storage.getStore();
    const ids = Array.from({ length: 9 }, (_, id) => id);
    meanwhile();
    expect(await Promise.all(ids.map((id) => storage.run(id, () => pipe.add(task))))).toEqual(ids);
    expect(tightest(starts, 3)).toBeGreaterThanOrEqual(200);
  });

  test.each([
    ['real timers', () => {}],
    ['a spy over real timers', () => jest.spyOn(globalThis, 'setTimeout')],
  ])("holds by each task's own clock, however late that is read, under %s", async (_, spy) => {
    jest.useRealTimers();
    spy();
    const pipe = new Bagpipe(20, { rate: { limit: 2, interval: 30 } });
    // A pause for garbage collection, or a cold function, delays some tasks and not others.
    const task = (n) => block(n % 3 === 0 ? 12 : 0) ?? pipe.stats() + record();
    await pipe.map(Array(12).keys(), task);
    expect(tightest(starts, 2)).toBeGreaterThanOrEqual(30);
  });

  test('runs on real time under spies on setTimeout, clearTimeout and clearInterval', async () => {
    jest.useRealTimers();
    for (const name of ['setTimeout', 'clearTimeout', 'clearInterval'])
      jest.spyOn(globalThis, name);
    const pipe = new Bagpipe(9, { rate: { limit: 1, interval: 20 } });
    const before = clock();
    const starts = await Promise.all([1, 2, 3, 4].map(() => pipe.add(clock)));
    expect(starts[3] - before).toBeGreaterThanOrEqual(59);
  });

  test('time passes between deadlines under a spy over modern fakes', async () => {
    jest.spyOn(globalThis, 'setTimeout');
    const pipe = new Bagpipe(1, { rate: { limit: 1, interval: 100 } });
    addMany(pipe, 1);
    await tick(150);
    addMany(pipe, 2);
    await tick(150);
    expect(starts).toEqual([0, 150, 250]);
  });
});

describe('burst', () => {
  const rate = { limit: 10, interval: 1000, burst: 3 };

  test('starts that many together, and then one at a time, within the window', async () => {
    const pipe = new Bagpipe(9, { rate });
    const starts = await finish(Array.from({ length: 13 }, () => pipe.add(clock)));
    expect(starts).toEqual([0, 0, 0, 100, 200, 300, 400, 500, 600, 700, 1000, 1000, 1000]);
  });

  test('saves up no more than that while it is idle, and holds for push', async () => {
    const [pipe, starts] = [new Bagpipe(9, { rate }), []];
    await pipe.add(clock).then(() => tick(5000));
    for (let count = 0; count < 4; count++) pipe.push((done) => done(null, starts.push(clock())));
    await tick(100);
    expect(starts).toEqual([5000, 5000, 5000, 5100]);
  });

  test('is not refilled by a change of another setting', async () => {
    const pipe = new Bagpipe(9, { rate: { ...rate, burst: 1 } });
    await pipe.add(clock);
    pipe.limit = 5;
    expect(await finish([pipe.add(clock)])).toEqual([100]);
  });
});
