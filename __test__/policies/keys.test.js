'use strict';

const Bagpipe = require('../..');
const { clock, finish, tick, useFakeTime } = require('../support/fake-time');
const { nameOf, never, reportOf, sleep } = require('../support/helpers');

useFakeTime();

describe('perKey', () => {
  test('limits each key, and a busy key holds up no other', async () => {
    const pipe = new Bagpipe(4, { perKey: 2 });
    const starts = [];
    const task = (name) => starts.push(`${name}@${clock()}`) && sleep(10);
    pipe.map(['a1', 'a2', 'a3', 'a4', 'a5', 'b1', '-1', '-2'], task, {
      key: ([first]) => (first === '-' ? null : first),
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

  test('new settings hold for the keys that have tasks', async () => {
    const pipe = new Bagpipe(20, { perKey: { limit: 1 } });
    const starts = [...'aaabbb'].map((key) =>
      pipe.add(() => Promise.all([clock(), sleep(10)]), { key }).then(([at]) => `${key}@${at}`),
    );
    pipe.options.perKey = { limit: 10, overrides: (key) => (key === 'a' ? { limit: 1 } : null) };
    expect(await finish(starts)).toEqual(['a@0', 'a@10', 'a@20', 'b@0', 'b@0', 'b@0']);
  });

  test.each([
    ['an array', (hosts) => hosts],
    ['a Set', (hosts) => new Set(hosts)],
  ])('a map over %s that is sorted by key fills the pipe', async (_, inputOf) => {
    const pipe = new Bagpipe(10, { perKey: 2 });
    const urls = Array.from({ length: 1000 }, (_, n) => ({ host: Math.floor(n / 200) }));
    const results = pipe.map(inputOf(urls), () => sleep(10), { key: ({ host }) => host });
    const active = new Set();
    for (let round = 0; round < 90; round++) active.add(await tick(10).then(() => pipe.active));
    await finish([results]);
    expect([...active]).toEqual([10]);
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

describe.each([
  ['a limit', { perKey: 1 }],
  ['a rate', { perKey: { rate: { limit: 9, interval: 1 } } }],
  ['overrides', { perKey: { overrides() {} } }],
])('on a pipe with %s for each key', (_, options) => {
  test.each([
    ['add', (pipe) => pipe.add(never, { key: undefined })],
    ['acquire', (pipe) => pipe.acquire({ key: undefined })],
    ['the key function of wrap', (pipe) => pipe.wrap(never, { key() {} })()],
    ['the key function of a map', (pipe) => pipe.map([1], never, { key() {} })],
    ['pause', (pipe) => pipe.pause(1, { key: undefined })],
    ['resume', (pipe) => pipe.resume({ key: undefined })],
    ['stats', (pipe) => pipe.stats({ key: undefined })],
  ])('an undefined key from %s is a TypeError', async (_, use) => {
    const pipe = new Bagpipe(9, options);
    const error = await (async () => use(pipe))().catch((error) => error);
    expect(`${error}`).toMatch(/^TypeError: .*`key`.*received undefined/);
    expect([pipe.stats().started, pipe.isPaused]).toEqual([0, false]);
  });

  test('null, or leaving it out, means no key', () => {
    const pipe = new Bagpipe(9, options);
    for (const given of [{ key: null }, { key: null }, {}, {}]) pipe.add(never, given);
    pipe.wrap(never, { key: () => null })();
    expect(pipe.active).toBe(5);
  });
});

test('an undefined key means no key on a pipe that has no limits for keys', async () => {
  expect(await new Bagpipe(1).add(() => 'ran', { key: undefined })).toBe('ran');
});

describe("a key's rate", () => {
  const rate = { limit: 2, interval: 100 };

  test('holds up no other key, and no task without one', async () => {
    const pipe = new Bagpipe(1, { perKey: { rate } });
    const keys = ['a', 'a', 'a', 'b', null, null, null, 'a', 'a'];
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

  test.each([
    ['once their windows have passed', 300],
    ['while the event loop never turns', 1],
  ])('leaves the memory of old keys to new ones %s', async (_, interval) => {
    const main = async (interval) => {
      const pipe = new Bagpipe(9, { perKey: { rate: { limit: 1, interval } } });
      const sizes = [];
      for (let round = 0; round < 8; round++) {
        for (let n = 0; n < 1e4; n++) await pipe.add(Number, { key: `${round} ${n}`.padEnd(1500) });
        if (interval > 1) await sleep(interval + 50);
        sizes.push(gc() ?? process.memoryUsage.rss());
      }
      console.log((sizes[7] - sizes[1]) / 2 ** 20);
    };
    // The keys of the last six rounds are 90 MB of text.
    const flags = ['--expose-gc', '--max-semi-space-size=1'];
    expect(await reportOf(main, { context: interval, flags })).toBeLessThan(45);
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
      key: name === '-' ? null : name.toLowerCase(),
      priority: Number(/[A-Z]/.test(name)),
    });

  test('has keys take turns within a priority, and counts no key as one', async () => {
    const [pipe, order] = [new Bagpipe(1, { perKey: { fair: true } }), []];
    pipe.pause(1);
    await finish([...'aaaa---bbCC'].map(adding(pipe, order)));
    expect(order.join('')).toBe('CCa-ba-ba-a');
  });

  test('starts the key with the fewest running tasks first', async () => {
    const [pipe, order] = [new Bagpipe(3, { perKey: { fair: true } }), []];
    for (const _ of 'aa') pipe.add(never, { key: 'a' });
    await finish([...'bbbaac'].map(adding(pipe, order)));
    expect(order.slice(-2)).toEqual(['a', 'a']);
  });

  test('leaves the keys that answer 40% of their throughput while a third of the keys hang', async () => {
    async function answersBeside(hanging) {
      const pipe = new Bagpipe(20, { perKey: { limit: 2, fair: true }, timeout: 1000 });
      let answers = 0;
      const ask = (key) =>
        pipe.add(key < hanging ? never : () => sleep(20), { key }).then(
          () => ask(key, answers++),
          ({ name }) => name === 'BagpipeTimeoutError' && ask(key),
        );
      for (let n = 0; n < 4 * (hanging + 20); n++) ask(n % (hanging + 20));
      await tick(3000);
      const total = answers;
      await finish([pipe.shutdown({ timeout: 0 })]);
      return total;
    }
    const share = (await answersBeside(10)) / (await answersBeside(0));
    expect(share).toBeGreaterThanOrEqual(0.4);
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
    for (const key of [7, 7, null]) pipe.add(never, { key });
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

test.each([undefined, null])('a key of %s does not stand for the whole pipe', (key) => {
  const pipe = new Bagpipe(1, { perKey: 1 });
  expect(() => pipe.clear({ key })).toThrow(/`key`/);
  expect(() => pipe.pause(10, { key })).toThrow(/`key`/);
  expect(() => pipe.resume({ key })).toThrow(/`key`/);
  expect(() => pipe.stats({ key })).toThrow(/`key`/);
});

test('a fair map serves the key at the end of a sorted array', async () => {
  const pipe = new Bagpipe(2, { perKey: { fair: true } });
  const [keys, starts] = [[...'a'.repeat(500), 'b'], []];
  await finish([pipe.map(keys, (key) => sleep(starts.push(key) && 1), { key: (key) => key })]);
  expect(starts.indexOf('b')).toBeLessThan(5);
});
