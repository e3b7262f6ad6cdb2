'use strict';

const { once } = require('node:events');
const { Readable } = require('node:stream');
const Bagpipe = require('../..');
const { nameOf, never, reportOf, settle, sleep, until } = require('../support/helpers');

async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** An endless input that records how far it was pulled, and whether it was closed. */
function counting(isAsync) {
  const state = { pulled: 0, isClosed: false };
  function* numbers() {
    try {
      for (;;) yield state.pulled++;
    } finally {
      state.isClosed = true;
    }
  }
  async function* later() {
    yield* numbers();
  }
  return Object.assign(state, { input: isAsync ? later() : numbers() });
}

describe.each([
  ['map', (pipe, ...args) => pipe.map(...args)],
  ['mapIterable', async (pipe, ...args) => collect(pipe.mapIterable(...args))],
])('%s', (_, map) => {
  test.each([
    ['an array', () => [30, 1, 10]],
    ['a set', () => new Set([30, 1, 10])],
    ['a stream', () => Readable.from([30, 1, 10])],
  ])('gives the results of %s in input order', async (_, input) => {
    const task = (millis, index) => sleep(millis).then(() => `${index}:${millis}`);
    expect(await map(new Bagpipe(3), input(), task)).toEqual(['0:30', '1:1', '2:10']);
  });

  test('ends on an empty input, and goes through a long one', async () => {
    const pipe = new Bagpipe(7);
    const long = Array.from({ length: 5000 }, (_, index) => index);
    expect(await map(pipe, [], never)).toEqual([]);
    expect(await map(pipe, long, (n) => (n % 500 ? n : settle().then(() => n)))).toEqual(long);
  });

  test("obeys the limit, and is never refused or 'full'", async () => {
    const full = jest.fn();
    const pipe = new Bagpipe(2, { refuse: true }).on('full', full);
    const active = await map(pipe, Array(200), () => pipe.active);
    expect([Math.max(...active), active.length, full.mock.calls]).toEqual([2, 200, []]);
  });

  test('orders by priority among the items read ahead', async () => {
    const order = [];
    await map(new Bagpipe(1), [0, 1, 2, 3], (n) => order.push(n), { priority: (n) => n });
    expect(order).toEqual([0, 3, 2, 1]);
  });

  describe.each([
    ['a generator', false],
    ['an async generator', true],
  ])('over %s', (_, isAsync) => {
    test.each([
      ['no option', 0, undefined],
      ['a fixed key and priority', 0, { key: 'a', priority: 1 }],
      ['a weight for each item', 0, { weight: () => 1 }],
      ['maxWait', 0, { maxWait: 60_000 }],
      ['readAhead: 0', 0, { readAhead: 0, key: (n) => n }],
      ['readAhead: 3', 3, { readAhead: 3 }],
      ['a key for each item', 64, { key: (n) => n }],
      ['a priority for each item', 64, { priority: () => 0 }],
    ])('with %s lets %p items wait', async (_, expected, options) => {
      const [pipe, source] = [new Bagpipe(2), counting(isAsync)];
      const result = map(pipe, source.input, never, options);
      // On a slow machine, the map yields to the event loop before it has read them all.
      await until(() => pipe.active + pipe.size >= 2 + expected);
      await settle();
      expect([source.pulled, pipe.size]).toEqual([2 + expected, expected]);
      expect(pipe.clear()).toBe(expected);
      await expect(result).rejects.toMatchObject({ name: 'AbortError' });
      await settle();
      expect(source.isClosed).toBe(true);
    });

    test('the first failure rejects, aborts the rest and closes the input', async () => {
      const [pipe, source, signals] = [new Bagpipe(3), counting(isAsync), []];
      const task = async (n, _, { signal }) => {
        signals.push(signal);
        await (n === 1 ? until(() => signals.length === 3) : once(signal, 'abort'));
        throw n;
      };
      await expect(map(pipe, source.input, task)).rejects.toBe(1);
      expect([source.isClosed, pipe.size]).toEqual([true, 0]);
      expect(signals.map((signal) => signal.reason)).toEqual([1, undefined, 1]);
      await pipe.onIdle();
    });
  });

  describe.each([
    ['pulls on demand', undefined],
    ['reads ahead', { key: (_, index) => index }],
  ])('when it %s', (_, options) => {
    afterEach(() => jest.useRealTimers());

    test("its items do not meet the pipe's maxWait", async () => {
      jest.useFakeTimers();
      const results = map(new Bagpipe(2, { maxWait: 5 }), Array(100), () => sleep(10), options);
      await jest.advanceTimersByTimeAsync(500);
      expect(await results).toHaveLength(100);
    });

    test('its own maxWait holds only while it has nothing running', async () => {
      jest.useFakeTimers();
      const pipe = new Bagpipe(2);
      const run = () =>
        nameOf(map(pipe, Array(4), () => sleep(10).then(() => 1), { ...options, maxWait: 5 }));
      const results = [run(), run()];
      await jest.advanceTimersByTimeAsync(100);
      expect(await Promise.all(results)).toEqual(['1,1,1,1', 'BagpipeWaitError']);
    });

    test("its items get no other task refused, and no 'full'", async () => {
      const full = jest.fn();
      const pipe = new Bagpipe(2, { refuse: true }).on('full', full);
      const results = map(pipe, Array(200), settle, options);
      await expect(pipe.add(() => 'ran')).resolves.toBe('ran');
      expect([(await results).length, full.mock.calls]).toEqual([200, []]);
    });

    test('it ends with its last item, though the pipe has no room to look for another', async () => {
      const pipe = new Bagpipe(5, { rate: { limit: 3, interval: 3_600_000 } });
      expect(await map(pipe, new Set([1, 2, 3]).values(), Number, options)).toEqual([1, 2, 3]);
    });
  });

  test('takes turns with other maps and tasks', async () => {
    const [pipe, order] = [new Bagpipe(1), []];
    const note = (name) => settle(order.push(name));
    await Promise.all([map(pipe, 'aaa', note), map(pipe, 'bbb', note), pipe.add(() => note('c'))]);
    expect(order.join('')).toBe('aabcabb');
  });

  test('starts enough items in each turn to fill the pipe, beside a standing backlog', async () => {
    const [pipe, order] = [new Bagpipe(3), []];
    const note = (name) => settle(order.push(name));
    const keepAdding = () => order.length > 40 || pipe.add(() => note('.')).then(keepAdding);
    const adders = Array.from({ length: 9 }, keepAdding);
    await Promise.all([map(pipe, 'mmmmmmm', note), ...adders]);
    expect(order.join('')).toMatch(/^\.+m\.+mmm\.+mmm\.+$/);
  });

  test('widens when the limit is raised, and fails when the queue is emptied', async () => {
    const [pipe, source] = [new Bagpipe(1), counting(false)];
    const result = map(pipe, source.input, never);
    pipe.limit = 3;
    expect(source.pulled).toBe(3);
    pipe.queue = pipe.queue.filter(() => true);
    expect(source.isClosed).toBe(false);
    pipe.queue = [];
    await expect(result).rejects.toThrow('dropped from the queue');
  });

  test('leaves the pipe idle, though its input paused that as it ended', async () => {
    const pipe = new Bagpipe(2);
    function* input() {
      yield* [1, 2, 3];
      pipe.pause();
    }
    expect(await map(pipe, input(), Number)).toEqual([1, 2, 3]);
    await pipe.onIdle();
  });

  test('holds no slot while it waits for its input, which may use the same pipe', async () => {
    const pipe = new Bagpipe(1);
    const doubled = pipe.mapIterable([1, 2, 3], (n) => 2 * n);
    expect(await map(pipe, doubled, (n) => n + 1)).toEqual([3, 5, 7]);
  });

  test('its signal rejects at once, even while the input hangs', async () => {
    const controller = new AbortController();
    const input = { [Symbol.asyncIterator]: () => input, next: never, return: jest.fn(never) };
    const pipe = new Bagpipe(1);
    const result = map(pipe, input, never, { signal: controller.signal });
    controller.abort('stop');
    await expect(result).rejects.toBe('stop');
    expect(input.return).toHaveBeenCalledTimes(1);
    await expect(map(pipe, [1], never, { signal: controller.signal })).rejects.toBe('stop');
    await pipe.onIdle();
  });

  test('an input that throws, or clears the pipe, ends it', async () => {
    const pipe = new Bagpipe(1);
    const cleanUp = jest.fn();
    function* input(second) {
      try {
        yield 1;
        yield second();
      } finally {
        cleanUp();
      }
    }
    await expect(
      map(
        pipe,
        input(() => JSON.parse('{')),
        settle,
      ),
    ).rejects.toThrow('JSON');
    await expect(
      map(
        pipe,
        input(() => pipe.clear()),
        settle,
      ),
    ).rejects.toThrow('cleared');
    expect(cleanUp).toHaveBeenCalledTimes(2);
    await pipe.onIdle();
  });

  test('the first failure outranks an abort from closing the input', async () => {
    const controller = new AbortController();
    const input = {
      [Symbol.iterator]: () => input,
      next: () => ({}),
      return: () => controller.abort(),
    };
    const result = map(new Bagpipe(1), input, () => Promise.reject('first'), {
      signal: controller.signal,
    });
    await expect(result).rejects.toBe('first');
  });

  test.each([true, false])(
    'closes a stream that gave nothing (aborted beforehand: %p)',
    async (isEarly) => {
      const [stream, controller] = [new Readable({ read() {} }), new AbortController()];
      if (isEarly) controller.abort('stop');
      const result = map(new Bagpipe(1), stream, never, { signal: controller.signal });
      controller.abort('stop');
      await expect(result).rejects.toBe('stop');
      expect(stream.destroyed).toBe(true);
    },
  );

  test('a task that clears the pipe ends it', async () => {
    const pipe = new Bagpipe(2);
    await expect(map(pipe, Array(9), (_, n) => n === 4 && pipe.clear())).rejects.toThrow('cleared');
    await pipe.onIdle();
    expect(pipe.stats().started).toBe(5);
  });

  test('an item that times out fails it', async () => {
    const result = map(new Bagpipe(1), ['a', 'b'], never, { timeout: 5 });
    await expect(result).rejects.toMatchObject({
      name: 'BagpipeTimeoutError',
      data: { args: ['a', 0] },
    });
  });

  test.each([
    [[5, Number], '`input` to be an iterable'],
    [[[], 5], '`fn` to be a function'],
    [[[], Number, { readAhead: -1 }], '`readAhead` to be a whole number, 0 or more'],
    [[[1], Number, { priority: () => 'high' }], '`priority` to be a number'],
  ])('rejects the arguments %j', async (args, message) => {
    await expect(map(new Bagpipe(1), ...args)).rejects.toThrow(message);
  });
});

describe('mapIterable', () => {
  test('yields as results come if it is not ordered', async () => {
    const task = (n) =>
      Array(n)
        .fill()
        .reduce((wait) => wait.then(settle), settle())
        .then(() => n);
    const results = new Bagpipe(3).mapIterable([9, 1, 5], task, { ordered: false });
    expect(await collect(results)).toEqual([1, 5, 9]);
  });

  test.each([
    [2, 2],
    [Infinity, 1024],
  ])('under the limit %p runs a bounded way ahead of its consumer', async (limit, width) => {
    const source = counting(false);
    const results = new Bagpipe(limit).mapIterable(source.input, Number, { readAhead: 5 });
    expect(source.pulled).toBe(0);
    await results.next();
    await until(() => source.pulled >= 1 + width + 5).then(settle);
    expect(source.pulled).toBe(1 + width + 5);
  });

  test.each([
    ['an array', () => Array(200)],
    ['a generator', () => Array(200).keys()],
  ])('with a readAhead of 0 runs only its limit past the last result of %s', async (_, inputOf) => {
    const task = jest.fn(async () => {});
    const results = new Bagpipe(2).mapIterable(inputOf(), task, { readAhead: 0 });
    await results.next();
    await until(() => task.mock.calls.length >= 3);
    await sleep(20);
    expect(task).toHaveBeenCalledTimes(3);
    await results.return();
  });

  test('runs on past one slow item', async () => {
    const source = counting(false);
    const pipe = new Bagpipe(1);
    pipe.mapIterable(source.input, (n) => n || never()).next();
    for (const limit of [2, 200]) {
      pipe.limit = limit;
      await until(() => source.pulled >= limit + 64).then(settle);
      expect(source.pulled).toBe(limit + 64);
    }
  });

  test('answers calls of next in order, and yields what came before a failure', async () => {
    const task = (n) => (n < 2 ? n : Promise.reject(new Error('third')));
    const results = new Bagpipe(1).mapIterable([0, 1, 2, 3], task);
    const steps = await Promise.allSettled([1, 2, 3, 4].map(() => results.next()));
    expect(steps.map(({ value, reason }) => reason?.message ?? value.value)).toEqual([
      0,
      1,
      'third',
      undefined,
    ]);
  });

  test('leaving the loop aborts the rest and closes the input', async () => {
    const [pipe, source, signals] = [new Bagpipe(2), counting(true), []];
    const task = (n, _, { signal }) =>
      signals.push(signal) && (n ? once(signal, 'abort') : settle());
    for await (const _ of pipe.mapIterable(source.input, task)) break;
    expect([source.isClosed, pipe.size]).toEqual([true, 0]);
    expect(signals.slice(0, 2).map(({ aborted }) => aborted)).toEqual([false, true]);
    await pipe.onIdle();
  });

  test('its signal ends the loop though every result is ready', async () => {
    const controller = new AbortController();
    const results = new Bagpipe(4).mapIterable([1, 2, 3], Number, { signal: controller.signal });
    await results.next().then(settle);
    controller.abort('stop');
    await expect(results.next()).rejects.toBe('stop');
  });

  test('streams a huge generator in a small heap', async () => {
    const main = async () => {
      const report = { last: 0, isClosed: false };
      function* input() {
        try {
          for (let n = 0; n < 1e7; n++) yield n;
        } finally {
          report.isClosed = true;
        }
      }
      for await (const [n] of new Bagpipe(10).mapIterable(input(), (n) => Array(30).fill(n))) {
        if (n % 1e5 === 0) await sleep(10);
        if ((report.last = n) === 2e6) break;
      }
      console.log(JSON.stringify(report));
    };
    const report = await reportOf(main, { flags: ['--max-old-space-size=32'] });
    expect(report).toEqual({ last: 2e6, isClosed: true });
  });
});

test('writes to the limit stay cheap beside 20,000 open maps', async () => {
  const main = async () => {
    const pipe = new Bagpipe(1).push(never);
    const before = process.cpuUsage();
    for (let count = 0; count < 20_000; count++) pipe.map([1, 2], never);
    await settle();
    const opened = process.cpuUsage();
    for (let count = 0; count < 20_000; count++) pipe.limit = 1 + (count % 2);
    await settle();
    console.log(process.cpuUsage(opened).user / (opened.user - before.user));
    process.exit();
  };
  // As a multiple of the time to open them. If each write woke each map, it would be about 100.
  expect(await reportOf(main)).toBeLessThan(10);
});

test('an item whose options are bad holds up no other task', async () => {
  const pipe = new Bagpipe(2);
  const task = (item) => settle().then(() => item === 0 && other);
  const weight = (item) => (item === 2 ? NaN : 1);
  const results = pipe.map([0, 1, 2, 3], task, { settled: true, weight });
  const other = pipe.add(() => 'other');
  expect((await results).map(({ value }) => value)).toEqual(['other', false, undefined, false]);
});

test('an item that comes after the pipe was idle is ahead of later tasks', async () => {
  const pipe = new Bagpipe(4);
  const releases = [];
  const hold = () => new Promise((resolve) => releases.push(resolve));
  const releaseAll = () => settle().then(() => releases.splice(0).forEach((release) => release()));
  pipe.add(hold);
  for (let count = 0; count < 100; count++) await pipe.add(() => {});
  let resumeInput;
  async function* input() {
    yield 'first';
    yield await new Promise((resolve) => (resumeInput = resolve));
  }
  const starts = [];
  const done = pipe.map(input(), (item) => starts.push(item) && settle());
  await releaseAll();
  await until(() => pipe.active === 0 && resumeInput);
  for (let count = 0; count < 4; count++) pipe.add(hold);
  resumeInput('item');
  await settle();
  const later = pipe.add(() => starts.push('later'));
  await Promise.all([releaseAll(), done, later]);
  expect(starts).toEqual(['first', 'item', 'later']);
});
