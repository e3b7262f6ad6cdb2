'use strict';

// What bagpipe 0.3.5 does, checked against both it and us.

const { EventEmitter } = require('node:events');
const { manualTasks, sleep } = require('../support/helpers');

describe.each([
  ['bagpipe 0.3.5', require('bagpipe-original')],
  ['bagpipe-rs', require('../..')],
])('%s', (_, Bagpipe) => {
  let task, started, end;
  beforeEach(() => void ({ task, started, end } = manualTasks()));
  afterEach(() => jest.restoreAllMocks().useRealTimers());

  const fill = (pipe, count) => {
    for (let name = 0; name < count; name++) pipe.push(task, name);
    return pipe;
  };

  describe('constructor', () => {
    const defaults = { disabled: false, refuse: false, ratio: 1, timeout: null };

    test('makes an EventEmitter with plain fields', () => {
      const pipe = new Bagpipe(4);
      expect(pipe).toBeInstanceOf(EventEmitter);
      expect(JSON.parse(JSON.stringify(pipe))).toEqual({
        _events: {},
        _eventsCount: 0,
        ...{ limit: 4, active: 0, queue: [], queueLength: 4, options: defaults },
      });
    });

    test.each([
      [true, { disabled: true }],
      [null, {}],
      [{ unknown: 1, timeout: '5' }, { timeout: '5' }],
      [Object.create({ refuse: true }), {}],
    ])('reads the options %j', (given, expected) => {
      expect(new Bagpipe(1, given).options).toEqual({ ...defaults, ...expected });
    });

    test.each([
      [10, 0.25, 3],
      [10, 0, 10],
      ['3', '2', 6],
      [Infinity, 1, Infinity],
    ])('limit %p with ratio %p gives queueLength %p', (limit, ratio, expected) => {
      expect(new Bagpipe(limit, { ratio }).queueLength).toBe(expected);
    });

    test('keeps properties that users add, whatever their names', () => {
      const pipe = new Bagpipe(1);
      const added = { size: 'big', isPaused: 1, add: 2, map: 3, clear: 4, stats: 5, ready: 6 };
      Object.assign(pipe, added);
      fill(pipe, 2);
      end(0);
      expect(started).toEqual([0, 1]);
      expect(pipe).toMatchObject(added);
    });
  });

  describe('limit', () => {
    test.each([
      [1, 1],
      ['3', 3],
      [2.5, 3],
      [Infinity, 9],
    ])('%p runs %p at once', (limit, expected) => {
      const pipe = fill(new Bagpipe(limit), 9);
      expect([started.length, pipe.active, pipe.limit]).toEqual([expected, expected, limit]);
    });

    test.each([
      ...[0, -1, null, ''].map((limit) => [limit, {}]),
      [1, true],
      [undefined, { disabled: 1 }],
    ])('%p with options %j calls every task at once', (limit, options) => {
      jest.useFakeTimers();
      const pipe = new Bagpipe(limit, options);
      pipe.options.timeout = 10;
      const callback = jest.fn();
      for (const name of 'abc') pipe.push(task, name, callback);
      jest.advanceTimersByTime(100);
      end('b', null, 2);
      expect([started, pipe.active]).toEqual([['a', 'b', 'c'], 0]);
      expect(callback.mock.calls).toEqual([[null, 2]]);
    });

    test('tasks that wait stay while it is 0', () => {
      const pipe = fill(new Bagpipe(1), 2);
      pipe.limit = 0;
      end(0);
      pipe.push(task, 'late');
      expect([started, pipe.queue.length]).toEqual([[0, 'late'], 1]);
    });

    test('lowering it narrows the backlog', () => {
      const pipe = fill(new Bagpipe(3), 6);
      pipe.limit = 1;
      end(0);
      end(1);
      expect(started).toEqual([0, 1, 2]);
      end(2);
      expect(started).toEqual([0, 1, 2, 3]);
    });
  });

  describe('push', () => {
    describe.each([0, 1])('behind %p tasks', (ahead) => {
      test.each([0, 1, 2, 3, 4, 11])('passes %p arguments by identity', (count) => {
        for (const last of [[], [() => {}]]) {
          const pipe = fill(new Bagpipe(1), ahead);
          const args = Array.from({ length: count }, () => ({}));
          const method = jest.fn();
          expect(pipe.push(method, ...args, ...last)).toBe(pipe);
          if (ahead) end(0);
          const [received] = method.mock.calls;
          expect(received).toHaveLength(count + 1);
          args.forEach((arg, index) => expect(received[index]).toBe(arg));
          expect(received.at(-1)).toEqual(expect.any(Function));
          expect(method.mock.contexts).toEqual([null]);
        }
      });
    });

    test('a trailing undefined is an argument, and so is a function before the last', () => {
      const method = jest.fn();
      new Bagpipe(2).push(method, undefined).push(method, Math.max, () => {});
      expect(method.mock.calls.map((args) => args.slice(0, -1))).toEqual([[undefined], [Math.max]]);
    });

    test.each([[[]], [[undefined]], [['data']], [[null, 1, 2, 3, 4]]])(
      'the callback gets exactly %j',
      (args) => {
        const callback = jest.fn();
        new Bagpipe(1).push(task, 'a', callback);
        end('a', ...args);
        expect(callback.mock.calls).toStrictEqual([args]);
        expect(callback.mock.contexts).toEqual([null]);
      },
    );

    test('a returned promise ends nothing', async () => {
      const pipe = new Bagpipe(1).push(async () => {}).push(task, 'next');
      await sleep(5);
      expect([started, pipe.active]).toEqual([[], 1]);
    });

    test('the next task starts before the callback runs', () => {
      const pipe = new Bagpipe(1);
      const seen = [];
      for (const name of 'ab') pipe.push(task, name, () => seen.push([...started], pipe.active));
      end('a');
      end('b');
      expect(seen).toEqual([['a', 'b'], 1, ['a', 'b'], 0]);
    });

    test('tasks that call back at once nest', () => {
      const pipe = fill(new Bagpipe(1), 1);
      const order = [];
      const names = Array.from({ length: 60 }, (_, index) => index);
      const atOnce = (callback) => callback();
      for (const name of names) pipe.push(atOnce, () => order.push(name));
      end(0);
      expect(order).toEqual(names.reverse());
    });
  });

  test("'full' gives the length whenever more than one task waits", () => {
    const lengths = [];
    const pipe = new Bagpipe(1).on('full', (length) => lengths.push(length));
    fill(pipe, 5);
    expect(lengths).toEqual([2, 3, 4]);
  });

  describe('refuse', () => {
    test("fails the callback at once, and then emits 'full'", () => {
      const log = [];
      const pipe = fill(new Bagpipe(2, { refuse: true }), 4).on('full', (n) => log.push(n));
      pipe.push(task, 'extra', (error) => log.push(error instanceof Error, `${error}`));
      expect(log).toEqual([true, 'TooMuchAsyncCallError: Too much async call in queue', 2]);
    });

    test('refuses everything when queueLength is 0', () => {
      const callback = jest.fn();
      new Bagpipe(1, { refuse: true, ratio: 0.1 }).push(task, 'a', callback);
      expect([started, callback.mock.calls.length]).toEqual([[], 1]);
    });

    test('queueLength is writable, and does not follow limit or ratio', () => {
      const pipe = new Bagpipe(1, { refuse: true });
      pipe.limit = 2;
      pipe.options.ratio = 9;
      expect(pipe.queueLength).toBe(1);
      pipe.queueLength = 3;
      for (let name = 0; name < 9; name++) pipe.push(task, name, () => {});
      expect(pipe.queue.length).toBe(3);
    });
  });

  describe('timeout', () => {
    test('frees the slot and describes the task, on real timers', async () => {
      const pipe = new Bagpipe(1, { timeout: '20' });
      const error = await new Promise((resolve) => {
        pipe.push(task, 'slow', resolve).push((callback) => callback(started.push('next')));
      });
      expect(error).toBeInstanceOf(Error);
      expect(`${error}`).toBe('BagpipeTimeoutError: 20ms timeout');
      expect(error.data).toEqual({ name: 'task', method: task.toString(), args: ['slow'] });
      expect([started, pipe.active]).toEqual([['slow', 'next'], 0]);
    });

    test("a late error is 'outdated', and a late success is dropped", () => {
      jest.useFakeTimers();
      const [callback, outdated] = [jest.fn(), jest.fn()];
      const pipe = new Bagpipe(2, { timeout: 10 }).on('outdated', outdated);
      pipe.push(task, 'a', callback).push(task, 'b', callback);
      jest.advanceTimersByTime(10);
      end('a', 'late');
      end('b', null, 'late');
      expect([callback.mock.calls.length, outdated.mock.calls, pipe.active]).toEqual([
        2,
        [['late']],
        0,
      ]);
    });

    test.each([
      ['modern fakes', {}],
      ['fakes that leave the clocks alone', { doNotFake: ['Date', 'performance', 'hrtime'] }],
      ['a spy over modern fakes', {}, () => jest.spyOn(globalThis, 'setTimeout')],
    ])('counts from the start of each task, under %s', (_, config, spy) => {
      const pipe = new Bagpipe(2, { timeout: 100 });
      jest.useFakeTimers(config);
      spy?.();
      const firedAt = {};
      let now = 0;
      for (; now < 300; now++, jest.advanceTimersByTime(1)) {
        const name = { 0: 'a', 30: 'b', 40: 'c' }[now];
        if (name) pipe.push(task, name, () => (firedAt[name] = now));
      }
      expect(firedAt).toEqual({ a: 100, b: 130, c: 200 });
    });

    test('real time does not fire a fake timeout, and finishing clears it', async () => {
      const realSleep = sleep(40);
      jest.useFakeTimers();
      const callback = jest.fn();
      new Bagpipe(1, { timeout: 5 }).push(task, 'a', callback);
      await realSleep;
      end('a', null);
      expect([callback.mock.calls, jest.getTimerCount()]).toEqual([[[null]], 0]);
    });

    test('follows real time again when the fakes are removed', async () => {
      jest.useFakeTimers();
      const pipe = new Bagpipe(1, { timeout: 5 }).push(task, 'a');
      jest.advanceTimersByTime(60_000);
      jest.useRealTimers();
      const error = await new Promise((resolve) => pipe.push(task, 'b', resolve));
      expect(error.name).toBe('BagpipeTimeoutError');
    });

    test('fires when it is due under legacy fakes', () => {
      jest.useFakeTimers({ legacyFakeTimers: true });
      const callback = jest.fn();
      new Bagpipe(1, { timeout: 60_000 }).push(task, 'a', callback);
      jest.advanceTimersByTime(59_999);
      expect(callback).not.toHaveBeenCalled();
      jest.advanceTimersByTime(1);
      expect(callback).toHaveBeenCalledTimes(1);
    });

    test('fires when a hand-made fake says so', () => {
      const [fires, callback] = [[], jest.fn()];
      jest.spyOn(globalThis, 'setTimeout').mockImplementation((fire) => fires.push(fire));
      const pipe = new Bagpipe(1, { timeout: 60_000 }).push(task, 'a', callback);
      fires[0]();
      expect([callback.mock.calls[0][0].name, pipe.active]).toEqual(['BagpipeTimeoutError', 0]);
    });

    test('fires under a mock that calls back at once', async () => {
      jest.spyOn(globalThis, 'setTimeout').mockImplementation((fire) => void fire());
      const error = await new Promise((resolve) =>
        new Bagpipe(1, { timeout: 1e6 }).push(task, 0, resolve),
      );
      expect(error.name).toBe('BagpipeTimeoutError');
    });

    test('is read when the task starts', () => {
      jest.useFakeTimers();
      const callback = jest.fn();
      const pipe = fill(new Bagpipe(1), 1).push(task, 'b', callback);
      pipe.options = { timeout: 7 };
      end(0);
      pipe.options.timeout = 50;
      jest.advanceTimersByTime(7);
      expect(callback.mock.calls[0][0].message).toBe('7ms timeout');
    });
  });

  describe('queue', () => {
    const names = (pipe) => pipe.queue.map((entry) => entry.args[0]);

    test('is a live array of { method, args }', () => {
      const callback = () => {};
      const pipe = fill(new Bagpipe(1), 2).push(task, 'last', callback);
      const { queue } = pipe;
      expect(Array.isArray(queue)).toBe(true);
      expect(queue[1]).toEqual({ method: task, args: ['last', callback] });
      expect(queue[0].args).toEqual([1, expect.any(Function)]);
      expect([queue.indexOf(queue[1]), queue[2], Object.keys(queue)]).toEqual([
        1,
        undefined,
        ['0', '1'],
      ]);
      end(0);
      expect([queue.length, names(pipe)]).toEqual([1, ['last']]);
    });

    test('is the same array to a getter on Object.prototype, as should.js reads it', () => {
      const pipe = fill(new Bagpipe(1), 5);
      Object.defineProperty(Object.prototype, 'itself', {
        configurable: true,
        get() {
          return this.valueOf();
        },
      });
      try {
        expect([pipe.queue.itself.length, pipe.options.itself.ratio]).toEqual([4, 1]);
      } finally {
        delete Object.prototype.itself;
      }
    });

    test('is an array to node:assert, JSON and the generic array methods', () => {
      const pipe = fill(new Bagpipe(1), 4);
      const copy = Array.prototype.slice.call(pipe.queue);
      require('node:assert').deepStrictEqual(pipe.queue, copy);
      expect([[].concat(pipe.queue), JSON.stringify(pipe.queue)]).toEqual([
        copy,
        JSON.stringify(copy),
      ]);
      expect([copy.length, Object.getOwnPropertyDescriptor(pipe.queue, 'length').value]).toEqual([
        3, 3,
      ]);
    });

    test.each([
      ['= []', (pipe) => (pipe.queue = []), []],
      ['length = 0', (pipe) => (pipe.queue.length = 0), []],
      ['length = 2', (pipe) => (pipe.queue.length = 2), [1, 2]],
      [
        'saved, emptied and restored',
        (pipe) => {
          const saved = pipe.queue;
          pipe.queue = [];
          pipe.queue = saved;
        },
        [1, 2, 3, 4],
      ],
      ['shift', (pipe) => pipe.queue.shift(), [2, 3, 4]],
      ['pop', (pipe) => pipe.queue.pop(), [1, 2, 3]],
      ['splice', (pipe) => pipe.queue.splice(1, 2), [1, 4]],
      ['a generic splice, as in lodash', (pipe) => [].splice.call(pipe.queue, 1, 1), [1, 3, 4]],
      ['a swap', ({ queue }) => ([queue[0], queue[3]] = [queue[3], queue[0]]), [4, 2, 3, 1]],
      ['unshift of pop', ({ queue }) => queue.unshift(queue.pop()), [4, 1, 2, 3]],
      ['splice in forEach', ({ queue }) => queue.forEach((_, i, all) => all.splice(i, 1)), [2, 4]],
      [
        'sort',
        ({ queue }) => queue.sort((a, b) => (a.args[0] % 2) - (b.args[0] % 2)),
        [2, 4, 1, 3],
      ],
      ['reverse', (pipe) => pipe.queue.reverse(), [4, 3, 2, 1]],
      ['filter', (pipe) => (pipe.queue = pipe.queue.filter(({ args }) => args[0] % 2)), [1, 3]],
      [
        'unshift',
        (pipe) => pipe.queue.unshift({ method: task, args: [9, () => {}] }),
        [9, 1, 2, 3, 4],
      ],
    ])('%s changes what will run', (_, change, expected) => {
      const pipe = fill(new Bagpipe(1), 5);
      change(pipe);
      expect(names(pipe)).toEqual(expected);
      for (const name of started) end(name);
      expect([started, pipe.active]).toEqual([[0, ...expected], 0]);
    });
  });

  test('writing active starts nothing, and next() then starts one task', () => {
    const pipe = fill(new Bagpipe(3), 6);
    pipe.active = 0;
    expect(started).toHaveLength(3);
    pipe.next();
    expect([started.length, pipe.active]).toEqual([4, 1]);
  });

  test('_next() frees the slot of a task that never calls back', () => {
    const pipe = fill(new Bagpipe(1), 2);
    pipe._next();
    expect([started, pipe.active]).toEqual([[0, 1], 1]);
  });

  test('run() starts a task past the limit', () => {
    const callback = jest.fn();
    const pipe = fill(new Bagpipe(1), 1);
    pipe.run(task, ['forced', callback]);
    expect(pipe.active).toBe(2);
    end('forced', 'done');
    expect([callback.mock.calls, pipe.active]).toEqual([[['done']], 1]);
  });
});
