'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const { getEventListeners } = require('node:events');
const { inspect } = require('node:util');
const Bagpipe = require('../..');
const { manualTasks, nameOf, never, reportOf, settle } = require('../support/helpers');

afterEach(() => jest.useRealTimers());

/** A task function that runs until the test calls its `open`. */
function gate() {
  const task = (context) => {
    task.context = context;
    return new Promise((resolve, reject) => Object.assign(task, { open: resolve, fail: reject }));
  };
  return task;
}

describe('add', () => {
  test('starts at once if it can, and gives the result', async () => {
    const task = jest.fn(() => 'plain value');
    const result = new Bagpipe(1).add(task);
    expect(task).toHaveBeenCalledTimes(1);
    await expect(result).resolves.toBe('plain value');
  });

  test.each([
    ['throws', () => JSON.parse('{')],
    ['rejects', async () => JSON.parse('{')],
    ['returns a thenable that throws', () => ({ then: () => JSON.parse('{') })],
  ])('rejects if the function %s, and frees the slot', async (_, task) => {
    const pipe = new Bagpipe(1);
    const names = await Promise.all([task, task, () => 'ok'].map((fn) => nameOf(pipe.add(fn))));
    expect([names, pipe.active]).toEqual([['SyntaxError', 'SyntaxError', 'ok'], 0]);
  });

  test("is refused, and emits 'full', as push is", async () => {
    const full = jest.fn();
    const pipe = new Bagpipe(1, { refuse: true, ratio: 2 }).on('full', full);
    const names = await Promise.all([1, 2, 3, 4].map((n) => nameOf(pipe.add(() => n))));
    expect([names, full.mock.calls]).toEqual([
      ['1', '2', '3', 'TooMuchAsyncCallError'],
      [[2], [2]],
    ]);
  });

  test('shares one queue with push, ordered by priority and then by age', async () => {
    const pipe = new Bagpipe(1);
    const order = [];
    const add = (name, priority) => pipe.add(() => order.push(name), { priority });
    add('first', -9);
    add('low', -1);
    add('a', -0);
    pipe.push((done) => done(order.push('b')));
    add('c', 0);
    add('high', 0.5);
    add('top', Infinity);
    add('high too', 0.5);
    await pipe.onIdle();
    expect(order).toEqual(['first', 'top', 'high', 'high too', 'a', 'b', 'c', 'low']);
  });

  test.each([
    [{ priority: '1' }, TypeError, "`priority` to be a number, but received '1'"],
    [{ priority: NaN }, RangeError, '`priority`'],
    [{ priority: () => 1 }, TypeError, '`priority`'],
    [{ timeout: 0 }, RangeError, '`timeout` to be a number above 0, but received 0'],
    [{ signal: {} }, TypeError, '`signal` to be an AbortSignal'],
    [{ signal: { aborted: false, addEventListener() {} } }, TypeError, 'an AbortSignal'],
    [{ concurrency: 2 }, TypeError, "received 'concurrency'"],
    [5, TypeError, '`options` to be an object'],
  ])('rejects the options %j, and queues nothing', async (options, Kind, message) => {
    const pipe = new Bagpipe(1);
    const result = pipe.add(never, options);
    await expect(result).rejects.toThrow(Kind);
    await expect(result).rejects.toThrow(message);
    expect(pipe.stats()).toMatchObject({ started: 0, waiting: 0 });
  });

  test('rejects what is not a function, and a limit that is not a number', async () => {
    await expect(new Bagpipe(1).add(Promise.resolve())).rejects.toThrow('`fn` to be a function');
    await expect(new Bagpipe().add(never)).rejects.toThrow('`limit` to be a number');
  });

  test('keeps the async context of its caller', async () => {
    const storage = new AsyncLocalStorage();
    const pipe = new Bagpipe(2);
    const read = () => settle().then(() => storage.getStore());
    const ways = [
      () => pipe.add(read),
      () => pipe.add(read, { priority: 1, timeout: 9000 }),
      pipe.wrap(read),
      async () => (await pipe.map([1, 2, 3], read)).at(-1),
      async () => (await pipe.mapIterable([1], read).next()).value,
    ];
    const ids = Array.from({ length: 100 }, (_, id) => id);
    expect(await Promise.all(ids.map((id) => storage.run(id, ways[id % 5])))).toEqual(ids);
  });

  test('makes no AbortController for a task that does not read its signal', async () => {
    const made = await reportOf(async () => {
      let made = 0;
      globalThis.AbortController = class extends AbortController {
        id = made++;
      };
      const pipe = new Bagpipe(1, { timeout: 5 });
      await Promise.allSettled([pipe.add(never), pipe.map([1], never)]);
      const before = made;
      await pipe.add(({ signal }) => signal);
      console.log(JSON.stringify([before, made]));
    });
    expect(made).toEqual([0, 1]);
  });

  test.each([
    [0, {}],
    [1, { disabled: true }],
  ])(
    'has unlimited slots under the limit %p with %j, and all else holds',
    async (limit, options) => {
      const pipe = new Bagpipe(limit, { ...options, timeout: 5 });
      pipe.pause();
      const results = [1, 2, 3].map(() => nameOf(pipe.add(never)));
      expect(pipe.size).toBe(3);
      pipe.resume();
      expect([pipe.active, pipe.stats().running]).toEqual([0, 3]);
      await pipe.onIdle();
      expect(await Promise.all(results)).toEqual(Array(3).fill('BagpipeTimeoutError'));
    },
  );
});

describe('a limit that is changed under load', () => {
  test.each([
    ['add', (pipe, task) => Promise.all(Array.from({ length: 20 }, () => pipe.add(task)))],
    ['map', (pipe, task) => pipe.map(Array(20), task)],
  ])('holds %s at 0.5 and at 0, until it is raised or lifted', async (_, submit) => {
    for (const lift of [
      (pipe) => (pipe.limit = Infinity),
      (pipe) => (pipe.options.disabled = true),
    ]) {
      const [pipe, ends] = [new Bagpipe(2), []];
      let isLifted = false;
      const task = () => isLifted || new Promise((end) => ends.push(end));
      pipe.limit = 0.5;
      const first = submit(pipe, task);
      expect(ends).toHaveLength(1);
      pipe.limit = 0;
      const second = submit(pipe, task);
      await settle(ends[0]());
      expect([ends.length, pipe.active]).toEqual([1, 0]);
      lift(pipe, (isLifted = true));
      await Promise.all([first, second]);
    }
  });

  test('a heavy task waits under 0, and a push goes past it', () => {
    const [pipe, pushed] = [new Bagpipe(2), jest.fn()];
    pipe.limit = 0;
    pipe.add(never, { weight: 2 });
    pipe.push(pushed);
    expect([pipe.size, pushed.mock.calls.length]).toEqual([1, 1]);
  });
});

describe('timeout', () => {
  test('does not show the arguments or the source when its error is logged', async () => {
    const secretive = function (_token) {
      return never('source');
    };
    const error = await new Bagpipe(1, { timeout: 1 })
      .wrap(secretive)('token')
      .catch((error) => error);
    expect(`${JSON.stringify(error)} ${inspect({ ...error })}`).not.toMatch(/token|source/);
    expect(error.data).toEqual({ name: 'secretive', method: `${secretive}`, args: ['token'] });
  });

  test('lowers no total, as an abort listener sees them', async () => {
    const pipe = new Bagpipe(1);
    await pipe.add(Number);
    const seen = [];
    const task = ({ signal }) =>
      never(signal.addEventListener('abort', () => seen.push(pipe.stats().finished)));
    await nameOf(pipe.add(task, { timeout: 1 }));
    expect([seen, pipe.stats()]).toMatchObject([[1], { finished: 1, timedOut: 1 }]);
  });

  test("overrides the pipe's, aborts the signal and frees the slot", async () => {
    jest.useFakeTimers();
    const pipe = new Bagpipe(1, { timeout: 10 });
    const [slow, endless] = [gate(), gate()];
    const result = pipe.add(slow, { timeout: 50 });
    pipe.add(endless, { timeout: Infinity });
    jest.advanceTimersByTime(49);
    expect(slow.context.signal.aborted).toBe(false);
    jest.advanceTimersByTime(1000);
    await expect(result).rejects.toThrow('50ms timeout');
    await expect(result).rejects.toBe(slow.context.signal.reason);
    expect([endless.context.signal.aborted, pipe.active]).toEqual([false, 1]);
  });

  test("a late error is 'outdated', unless it only repeats the timeout", async () => {
    const outdated = jest.fn();
    const pipe = new Bagpipe(2, { timeout: 5 }).on('outdated', outdated);
    const late = gate();
    const obedient = ({ signal }) => require('node:timers/promises').setTimeout(9e3, 0, { signal });
    await Promise.allSettled([pipe.add(late), pipe.add(obedient)]);
    late.fail('late');
    await settle();
    expect([outdated.mock.calls, pipe.active]).toEqual([[['late']], 0]);
  });

  test("the timeout of another pipe is 'outdated', though it has the same name", async () => {
    const outdated = jest.fn();
    const foreign = await new Bagpipe(1, { timeout: 1 }).add(never).catch((error) => error);
    const pipe = new Bagpipe(1, { timeout: 1 }).on('outdated', outdated);
    let reject;
    const own = await nameOf(pipe.add(() => new Promise((_, fail) => (reject = fail))));
    reject(foreign);
    await settle();
    expect([own, outdated.mock.calls.length]).toEqual([foreign.name, 1]);
    expect(outdated.mock.calls[0][0]).toBe(foreign);
  });
});

test('wrap passes this and arguments, and can take its priority from them', async () => {
  const order = [];
  const method = function (...args) {
    order.push(args[0]);
    return [this, args];
  };
  const self = { limited: new Bagpipe(1).wrap(method, { priority: (n) => n }) };
  const [first] = await Promise.all([self.limited(1, 'x'), self.limited(2), self.limited(3)]);
  expect([first, order]).toEqual([
    [self, [1, 'x']],
    [1, 3, 2],
  ]);
  await expect(self.limited('high')).rejects.toThrow('`priority` to be a number');
});

describe('signal', () => {
  test('rejects a running and a waiting task at once, and the limit still holds', async () => {
    const pipe = new Bagpipe(1);
    const controller = new AbortController();
    const [running, waiting, next] = [gate(), jest.fn(), jest.fn()];
    const results = [running, waiting].map((task) => pipe.add(task, { signal: controller.signal }));
    pipe.add(next);
    controller.abort('stop');
    for (const result of results) await expect(result).rejects.toBe('stop');
    expect([running.context.signal.reason, pipe.active, pipe.size]).toEqual(['stop', 1, 1]);
    running.fail('ignored');
    await pipe.onIdle();
    expect([waiting.mock.calls.length, next.mock.calls.length]).toEqual([0, 1]);
    expect(pipe.stats()).toMatchObject({
      limit: 1,
      running: 0,
      waiting: 0,
      started: 2,
      finished: 2,
      timedOut: 0,
      refused: 0,
      aborted: 2,
    });
  });

  test('that has already aborted rejects without waiting for a slot', async () => {
    const pipe = new Bagpipe(1);
    pipe.add(never);
    await expect(pipe.add(never, { signal: AbortSignal.abort('gone') })).rejects.toBe('gone');
    expect(pipe.size).toBe(0);
  });

  test('is heard though an earlier listener stops the event', async () => {
    const controller = new AbortController();
    controller.signal.addEventListener('abort', (event) => event.stopImmediatePropagation());
    const result = new Bagpipe(1).add(never, { signal: controller.signal });
    controller.abort('stop');
    await expect(result).rejects.toBe('stop');
  });

  test('starts nothing even if an earlier listener frees a slot', async () => {
    const { task, end } = manualTasks();
    const controller = new AbortController();
    controller.signal.addEventListener('abort', () => end('a'));
    const waiting = jest.fn();
    const result = new Bagpipe(1).push(task, 'a').add(waiting, { signal: controller.signal });
    controller.abort('stop');
    await expect(result).rejects.toBe('stop');
    expect(waiting).not.toHaveBeenCalled();
  });

  test('shared by 100,000 tasks on many pipes has one listener, and then none', async () => {
    const { signal } = new AbortController();
    const pipes = Array.from({ length: 20 }, () => new Bagpipe(5));
    const results = Array.from({ length: 1e5 }, (_, n) => pipes[n % 20].add(Number, { signal }));
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    await Promise.all(results);
    expect(getEventListeners(signal, 'abort')).toHaveLength(0);
  });

  test('takes 100,000 tasks out of the queue in reverse order', async () => {
    const left = await reportOf(async () => {
      const pipe = new Bagpipe(1);
      pipe.pause();
      const controllers = Array.from({ length: 1e5 }, () => new AbortController());
      const add = ({ signal }, n) => pipe.add(never, { signal, priority: n % 3 }).catch(() => {});
      controllers.forEach(add);
      for (const controller of controllers.reverse()) controller.abort(0);
      await pipe.onIdle();
      console.log(pipe.stats().aborted);
    });
    expect(left).toBe(1e5);
  });
});

test('a listener that throws is an uncaught exception, and never a lost rejection', async () => {
  const log = await reportOf(async () => {
    const log = new Set();
    process.on('uncaughtException', (error, origin) => log.add(`${origin} ${error}`));
    process.on('exit', () => console.log(JSON.stringify([...log].sort())));
    const pipe = new Bagpipe(1);
    for (const event of ['full', 'idle', 'outdated']) {
      pipe.on(event, () => {
        throw event;
      });
    }
    const late = ({ signal }) =>
      new Promise((_, reject) => (signal.onabort = () => reject(new Error('late'))));
    await Promise.allSettled([pipe.add(late, { timeout: 1 }), pipe.add(Number), pipe.add(Number)]);
    await pipe.map([1, 2, 3], () => Promise.reject(new Error('each'))).catch(() => {});
  });
  expect(log).toEqual(['full', 'idle', 'outdated'].map((event) => `uncaughtException ${event}`));
});
