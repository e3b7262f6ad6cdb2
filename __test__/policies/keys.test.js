'use strict';

const Bagpipe = require('../..');
const { clock, finish, tick, useFakeTime } = require('../support/fake-time');
const { nameOf, never, onAddon, onLinux, reportOf, sleep } = require('../support/helpers');

useFakeTime();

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

describe("a key's rate", () => {
  const rate = { limit: 2, interval: 100 };

  test('holds up no other key, and no task without one', async () => {
    const pipe = new Bagpipe(1, { perKey: { rate } });
    const keys = ['a', 'a', 'a', 'b', undefined, undefined, undefined, 'a', 'a'];
    const starts = await finish(keys.map((key) => pipe.add(clock, { key })));
    expect(starts).toEqual([0, 0, 100, 0, 0, 0, 0, 100, 200]);
  });

  test('outlasts the last task of the key', async () => {
    const pipe = new Bagpipe(1, { perKey: { rate } });
    for (const wait of [30, 30]) await pipe.add(clock, { key: 'a' }).then(() => tick(wait));
    expect(await finish([pipe.add(clock, { key: 'a' })])).toEqual([100]);
  });

  test.each([false, true])('never keeps the process alive (with a spy: %p)', async (isSpiedOn) => {
    const main = async (isSpiedOn) => {
      const real = setTimeout;
      if (isSpiedOn) globalThis.setTimeout = (...args) => real(...args);
      process.removeAllListeners('warning');
      const pipe = new Bagpipe(1, { perKey: { rate: { limit: 1, interval: 3_600_000 } } });
      console.log(await pipe.add(() => 1, { key: 'a' }));
      pipe.pause();
      pipe.add(Number, { key: 'b' });
    };
    expect(await reportOf(main, { context: isSpiedOn })).toBe(1);
  });

  onAddon(onLinux()).each([
    ['once the windows have passed', 2000],
    ['while the event loop never turns', 1],
  ])('takes no memory %s', async (_, interval) => {
    const main = async (interval) => {
      const pipe = new Bagpipe(9, { perKey: { rate: { limit: 1, interval } } });
      const before = process.memoryUsage.rss();
      const isSmall = () => gc() ?? process.memoryUsage.rss() - before < 30 * 2 ** 20;
      for (let key = 0; key < 3e5; key++) await pipe.add(Number, { key });
      if (interval > 1) await until(isSmall, block(interval));
      console.log(isSmall() && pipe.size === 0);
    };
    const flags = ['--expose-gc', '--max-semi-space-size=1'];
    expect(await reportOf(main, { context: interval, flags })).toBe(true);
  });
});

test('perKey.maxQueue refuses only a task that would wait behind that many of its key', async () => {
  const pipe = new Bagpipe(2, { perKey: { limit: 1, maxQueue: 1 } });
  const results = [...'aaabbb'].map((key) =>
    nameOf(pipe.add(() => sleep(1).then(() => key), { key })),
  );
  results.push(pipe.map([1, 2, 3], Number, { key: 'a', readAhead: 3 }).then(String));
  const refused = 'TooMuchAsyncCallError';
  expect(await finish(results)).toEqual(['a', 'a', refused, 'b', 'b', refused, '1,2,3']);
  expect(pipe.stats().refused).toBe(2);
});

describe('perKey.fair', () => {
  /** A capital has a higher priority, and a dash no key. */
  const adding = (pipe, order) => (name) =>
    pipe.add(() => sleep(10, order.push(name)), {
      key: name === '-' ? undefined : name.toLowerCase(),
      priority: Number(/[A-Z]/.test(name)),
    });

  test('has keys take turns within a priority, and counts no key as one', async () => {
    const [pipe, order] = [new Bagpipe(1, { perKey: { fair: true } }), []];
    pipe.pause(1);
    await finish([...'aaaa---bbCC'].map(adding(pipe, order)));
    expect(order.join('')).toBe('CCa-ba-ba-a');
  });

  test('lets a quiet key wait for one turn of the others', async () => {
    const [pipe, order] = [new Bagpipe(1, { perKey: { fair: true } }), []];
    const backlog = [...'a'.repeat(50), ...'b'.repeat(50)].map(adding(pipe, order));
    await tick(55);
    const { length } = order;
    await finish([...backlog, adding(pipe, order)('q')]);
    expect(order.slice(length, length + 3).sort()).toEqual(['a', 'b', 'q']);
  });
});

describe('perKey.overrides', () => {
  test('replaces the limits that it gives, and leaves the others', async () => {
    const tiers = {
      paid: { limit: 3 },
      slow: { rate: { limit: 1, interval: 25 } },
      free: { rate: [] },
    };
    const rate = { limit: 2, interval: 100 };
    const pipe = new Bagpipe(99, { perKey: { limit: 1, rate, overrides: (key) => tiers[key] } });
    const startsOf = (key) => pipe.map(Array(3), () => Promise.all([clock(), sleep(10)]), { key });
    const starts = await finish(['other', 'paid', 'slow', 'free'].map(startsOf));
    expect(starts.map((each) => each.map(([at]) => at).join())).toEqual([
      '0,10,100',
      '0,0,100',
      '0,25,50',
      '0,10,20',
    ]);
  });

  test("is asked for each task, with the key as text, and a new answer holds for all the key's tasks", async () => {
    const overrides = jest.fn(() => ({ limit: 1 }));
    const pipe = new Bagpipe(9, { perKey: { overrides } });
    for (const key of [7, 7, undefined]) pipe.add(never, { key });
    overrides.mockReturnValue({ limit: 2 });
    pipe.wrap(never, { key: () => 7n })();
    expect([pipe.stats({ key: 7 }), overrides.mock.calls]).toEqual([
      { running: 2, waiting: 1 },
      Array(3).fill(['7']),
    ]);
  });

  test.each([
    [() => JSON.parse('{'), 'JSON'],
    [() => 5, '`perKey.overrides()` to be an object'],
    [() => ({ limit: 0 }), '`perKey.overrides().limit` to be a whole number above 0'],
    [() => ({ fair: true }), "received 'fair'"],
    [async () => ({}), 'answers at once'],
  ])('%p rejects the task, and leaves no trace', async (overrides, message) => {
    const pipe = new Bagpipe(1, { perKey: { overrides } });
    await expect(pipe.add(never, { key: 'a' })).rejects.toThrow(message);
    await expect(pipe.map([1], never, { key: 'a' })).rejects.toThrow(message);
    expect(pipe.stats()).toMatchObject({ started: 0, waiting: 0 });
  });
});

test('one key can be paused, before it has a task too, and resumed', async () => {
  const [pipe, long] = [new Bagpipe(1), 'x'.repeat(1000)];
  pipe.pause(100, { key: 1 });
  pipe.pause(50, { key: 1 });
  pipe.pause(undefined, { key: long });
  const starts = ['1', long, `${long}y`].map((key) => pipe.add(clock, { key }));
  await tick(200);
  pipe.resume();
  expect([pipe.isPaused, pipe.stats({ key: long }), pipe.stats({ key: 'unknown' })]).toEqual([
    false,
    { running: 0, waiting: 1 },
    { running: 0, waiting: 0 },
  ]);
  pipe.resume({ key: long });
  expect(await Promise.all(starts)).toEqual([100, 200, 0]);
});

test.each(['a', { keys: 'a' }, { key: {} }])('%j does not name a key', (options) => {
  const pipe = new Bagpipe(1);
  for (const call of [
    () => pipe.pause(1, options),
    () => pipe.resume(options),
    () => pipe.stats(options),
  ])
    expect(call).toThrow(TypeError);
});

test('a key may have 2 ** 20 characters, and no more', async () => {
  const [pipe, key] = [new Bagpipe(1), 'x'.repeat(2 ** 20)];
  expect(await pipe.add(() => 'ran', { key })).toBe('ran');
  await expect(pipe.add(Number, { key: `${key}x` })).rejects.toThrow(/`key` to be at most 1048576/);
});
