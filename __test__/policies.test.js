'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const Bagpipe = require('..');
const { block, manualTasks, nameOf, never, reportOf, sleep } = require('./support/helpers');

/** Milliseconds on the fake clock since the test began. */
let clock;
beforeEach(() => {
  jest.useFakeTimers();
  clock = () => performance.now();
});
afterEach(() => jest.restoreAllMocks().useRealTimers());

const tick = (millis) => jest.advanceTimersByTimeAsync(millis);
const fail = (error) => () => Promise.reject(error);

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

describe('maxWait', () => {
  test('fails a task that has not started in time, on the pipe or on the task', async () => {
    const callback = jest.fn();
    const pipe = new Bagpipe(1, { maxWait: 50 });
    pipe.add(() => sleep(100));
    pipe.push(never, callback);
    const results = [0, 20, undefined, Infinity].map((maxWait) =>
      nameOf(pipe.add(() => 'ran', { maxWait })),
    );
    await tick(49);
    expect([pipe.size, callback.mock.calls]).toEqual([3, []]);
    await tick(51);
    expect(await Promise.all(results)).toEqual([...Array(3).fill('BagpipeWaitError'), 'ran']);
    expect(callback.mock.calls).toEqual([[expect.objectContaining({ name: 'BagpipeWaitError' })]]);
    expect(pipe.stats()).toMatchObject({ started: 2, finished: 2, timedOut: 4 });
  });

  test('never starts an overdue task, even if a slot comes before the alarm', () => {
    jest.useRealTimers();
    const { task, started, end } = manualTasks();
    const pipe = new Bagpipe(1, { maxWait: 200 }).push(task, 'first');
    let failures = 0;
    const pushAgain = () => ++failures && pipe.push(task, 'again');
    for (let count = 0; count < 4000; count++) pipe.push(task, 'late', pushAgain);
    block(210);
    pipe.options.maxWait = null;
    end('first');
    expect([started, failures]).toEqual([['first', 'again'], 4000]);
    pipe.queue = [];
  });

  test('does not hold for retries', async () => {
    const task = ({ attempt }) => (attempt === 1 ? Promise.reject(1) : 'ok');
    const result = new Bagpipe(1, { maxWait: 5 }).add(task, { retry: 1 });
    await tick(200);
    await expect(result).resolves.toBe('ok');
  });
});

describe('perKey', () => {
  test('limits each key, and a busy key holds up no other', async () => {
    const pipe = new Bagpipe(4, { perKey: 2 });
    const starts = [];
    const task = (name) => starts.push(`${name}@${clock()}`) && sleep(10);
    pipe.map(['a1', 'a2', 'a3', 'a4', 'a5', 'b1', '-1', '-2'], task, {
      key: ([first]) => (first === '-' ? undefined : first),
    });
    await tick(100);
    expect(starts).toEqual(['a1@0', 'a2@0', 'b1@0', '-1@0', 'a3@10', 'a4@10', '-2@10', 'a5@20']);
  });

  test('is writable, and 1 and "1" are one key', () => {
    const pipe = new Bagpipe(9, { perKey: 1 });
    for (const key of [1, '1', 1n]) pipe.add(never, { key });
    expect([pipe.active, pipe.queue.length]).toEqual([1, 2]);
    pipe.options.perKey = 3;
    expect(pipe.active).toBe(3);
  });

  test('long keys and lone surrogates are told apart', () => {
    const long = [255, 256, 257, 512, 5000].flatMap((length) =>
      ['a', 'b'].map((end) => end.padStart(length)),
    );
    const keys = [
      ...long,
      'a'.padEnd(600),
      'b'.padEnd(600),
      '',
      '\ud800',
      '\ud801',
      '\xff\0a',
      'a',
      '\xff',
    ];
    const pipe = new Bagpipe(Infinity, { perKey: 1 });
    for (const key of [...keys, ...keys]) pipe.add(never, { key });
    expect([pipe.active, pipe.size]).toEqual([keys.length, keys.length]);
  });

  test.each([
    ['added', (pipe) => pipe.add(never, { key: 'quiet' })],
    ['pushed', (pipe) => pipe.push(never)],
  ])(
    "a task that is %s and can start is not refused for another key's backlog",
    async (_, submit) => {
      const pipe = new Bagpipe(10, { perKey: 2, refuse: true });
      for (let count = 0; count < 12; count++) pipe.add(never, { key: 'noisy' });
      submit(pipe);
      expect([pipe.active, pipe.stats().refused]).toEqual([3, 0]);
      expect(await nameOf(pipe.add(never, { key: 'noisy' }))).toBe('TooMuchAsyncCallError');
    },
  );

  test('an idle key takes no memory', async () => {
    const main = async () => {
      const pipe = new Bagpipe(10, { perKey: 1 });
      pipe.add(never, { key: 'busy' });
      const sizes = [];
      for (let round = 0; round < 6; round++) {
        await pipe.map(Array(5e4), Number, { key: (_, n) => `${round} ${n}`.padEnd(300) });
        sizes.push(gc() ?? process.memoryUsage.rss());
      }
      console.log((sizes[5] - sizes[1]) / 2 ** 20);
    };
    expect(
      await reportOf(main, { flags: ['--expose-gc', '--max-semi-space-size=2'] }),
    ).toBeLessThan(25);
  });
});

describe('weight', () => {
  test('takes that many slots, and a heavy task is not overtaken', async () => {
    const pipe = new Bagpipe(4);
    const starts = [];
    pipe.map([3, 4, 1], (weight) => starts.push([weight, pipe.active, clock()]) && sleep(10), {
      weight: (weight) => weight,
    });
    expect(pipe.stats()).toMatchObject({ running: 1, waiting: 1 });
    await tick(100);
    expect(starts).toEqual([
      [3, 3, 0],
      [4, 4, 10],
      [1, 1, 20],
    ]);
  });

  test('above the limit, rounded up, is a RangeError', async () => {
    const pipe = new Bagpipe(2.5);
    await expect(pipe.add(() => pipe.active, { weight: 3 })).resolves.toBe(3);
    const result = pipe.add(never, { weight: 4 });
    await expect(result).rejects.toThrow(RangeError);
    await expect(result).rejects.toThrow('`weight` to be at most the limit, 2.5, but received 4');
  });

  test('runs alone if the limit drops below it', async () => {
    const pipe = new Bagpipe(5);
    const results = [1, 5, 1].map((weight) =>
      pipe.add(() => sleep(5).then(() => pipe.active), { weight }),
    );
    pipe.limit = 2;
    await tick(100);
    expect(await Promise.all(results)).toEqual([1, 5, 1]);
  });

  test('can be a count of bytes', async () => {
    const pipe = new Bagpipe(8e9);
    await expect(pipe.add(() => pipe.active, { weight: 5e9 })).resolves.toBe(5e9);
  });

  test('a heavy task whose key fills up no longer holds up those behind it', () => {
    const pipe = new Bagpipe(4, { perKey: 1 });
    for (const options of [{}, { key: 'a', weight: 4 }, {}, { key: 'a', priority: 1 }])
      pipe.add(never, options);
    expect([pipe.active, pipe.size]).toEqual([3, 1]);
  });

  test('a write to active does not narrow a backlog of promise tasks', async () => {
    const pipe = new Bagpipe(4);
    pipe.add(Number, { weight: 4 });
    for (let count = 0; count < 9; count++) pipe.add(never);
    pipe.active = 4;
    await tick(0);
    expect(pipe.active).toBe(4);
  });

  test('a map of heavy items that has none left holds up no lighter task', () => {
    const pipe = new Bagpipe(3);
    pipe.map([1], never, { weight: 2 });
    pipe.add(never);
    expect(pipe.active).toBe(3);
  });

  test('aborting a heavy task lets those behind it start', () => {
    const pipe = new Bagpipe(2);
    const controller = new AbortController();
    pipe.add(never);
    nameOf(pipe.add(never, { weight: 2, signal: controller.signal }));
    pipe.add(never);
    controller.abort();
    expect([pipe.active, pipe.size]).toEqual([2, 0]);
  });
});

describe('retry', () => {
  test('backs off from delay up to maxDelay, and rejects with the last error', async () => {
    const starts = [];
    const task = ({ attempt }) => starts.push(clock()) && Promise.reject(attempt);
    const result = nameOf(new Bagpipe(1).add(task, { retry: { retries: 4, maxDelay: 600 } }));
    await tick(5000);
    expect(await result).toBe(5);
    [
      [100, 150],
      [200, 300],
      [400, 600],
      [400, 600],
    ].forEach(([least, most], index) => {
      expect(starts[index + 1] - starts[index]).toBeGreaterThanOrEqual(least);
      expect(starts[index + 1] - starts[index]).toBeLessThanOrEqual(most);
    });
  });

  test('a task that backs off holds no slot, is not idle, fills no queue and can be cleared', async () => {
    const [idle, full] = [jest.fn(), jest.fn()];
    const pipe = new Bagpipe(1, { refuse: true }).on('idle', idle).on('full', full);
    const results = [];
    for (const _ of 'abc') {
      results.push(nameOf(pipe.add(fail('no'), { retry: 1 })));
      await tick(1);
    }
    expect([pipe.active, pipe.size, pipe.queue.length, idle.mock.calls, full.mock.calls]).toEqual([
      0,
      3,
      0,
      [],
      [],
    ]);
    expect(pipe.clear()).toBe(3);
    expect(await Promise.all(results)).toEqual(Array(3).fill('AbortError'));
    expect([idle.mock.calls.length, jest.getTimerCount()]).toEqual([1, 0]);
  });

  test('retries a timeout, with a fresh signal', async () => {
    const signals = [];
    const task = ({ signal }) => (signals.push(signal) < 3 ? never() : 'ok');
    const result = new Bagpipe(1).add(task, { timeout: 10, retry: { retries: 5, delay: 0 } });
    await tick(100);
    expect([await result, signals.map(({ aborted }) => aborted)]).toEqual([
      'ok',
      [true, true, false],
    ]);
  });

  test.each([5, 50])("does not retry the caller's abort after %p ms", async (millis) => {
    const controller = new AbortController();
    const task = jest.fn(() => sleep(10).then(fail('no')));
    const pipe = new Bagpipe(1);
    const result = nameOf(pipe.add(task, { signal: controller.signal, retry: 9 }));
    await tick(millis);
    controller.abort('stop');
    await tick(60_000);
    expect([await result, task.mock.calls.length, pipe.size]).toEqual(['stop', 1, 0]);
  });

  test.each([
    ['declines', (error, attempt) => error === 'no' && attempt < 2, 'no', 2],
    ['throws', () => JSON.parse('{'), 'SyntaxError', 1],
    ['is async', async () => true, 'TypeError', 1],
  ])('stops if `when` %s', async (_, when, expected, attempts) => {
    const task = jest.fn(fail('no'));
    const result = nameOf(new Bagpipe(1).add(task, { retry: { retries: 9, when } }));
    await tick(60_000);
    expect([await result, task.mock.calls.length]).toEqual([expected, attempts]);
  });

  test('a map whose items all back off stops pulling', async () => {
    const pipe = new Bagpipe(2);
    const result = nameOf(pipe.map(Array(1000), fail('no'), { retry: 1, readAhead: 5 }));
    await tick(50);
    expect(pipe.size).toBeLessThanOrEqual(7);
    await tick(500);
    expect([await result, pipe.size]).toEqual(['no', 0]);
  });
});

test.each([
  [{ rate: 5 }, '`rate` to be an object'],
  [{ rate: { limit: 5 } }, '`rate.interval` to be a finite number above 0, but received undefined'],
  [{ rate: [{ limit: 1.5, interval: 1 }] }, '`rate[0].limit` to be a whole number above 0'],
  [{ maxWait: -1 }, '`maxWait` to be a number, 0 or more'],
  [{ perKey: 0 }, '`perKey` to be a whole number above 0'],
  [{ perkey: 1 }, "received 'perkey'"],
  [{ timeout: 5, MaxWait: 1 }, "received 'MaxWait'"],
  [{ rate: undefined, timout: 5 }, "received 'timout'"],
  [{ perKey: 1, timout: 5 }, "received 'timout'"],
  [{ shared: { name: 'a' }, limit: 5 }, "received 'limit'"],
])('the pipe options %j throw', (options, message) => {
  expect(() => new Bagpipe(1, options)).toThrow(message);
  expect(() => (new Bagpipe(1).options = options)).toThrow(message);
});

test('our options may be inherited, and then so may those of the original', () => {
  class Settings {
    get perKey() {
      return 1;
    }
  }
  const defaults = { rate: { limit: 1, interval: 100 }, timeout: 5 };
  expect(new Bagpipe(1, Object.create(defaults)).options).toMatchObject(defaults);
  expect(new Bagpipe(1, new Settings()).options.perKey).toBe(1);
});

test('a pipe cannot be made shared later', () => {
  expect(() => (new Bagpipe(1).options = { shared: { name: 'a' } })).toThrow(
    'only to the constructor',
  );
});

test.each([
  [{ key: {} }, '`key` to be a string or a number'],
  [{ weight: 0 }, '`weight` to be a whole number above 0'],
  [{ retry: true }, '`retry` to be a whole number'],
  [{ retry: {} }, '`retry.retries`'],
  [{ retry: { retries: 1, when: 1 } }, '`retry.when` to be a function'],
  [{ retries: 1 }, "received 'retries'"],
])('the task options %j reject', async (options, message) => {
  await expect(new Bagpipe(1).add(never, options)).rejects.toThrow(message);
});
