'use strict';

// Each row of docs/differences.md. Those that need a process of their own are in process.test.js.

const { AsyncLocalStorage } = require('node:async_hooks');
const { inspect } = require('node:util');
const Bagpipe = require('../..');
const { block, manualTasks, reportOf, sleep } = require('../support/helpers');

let task, started, end;
beforeEach(() => void ({ task, started, end } = manualTasks()));
afterEach(() => jest.restoreAllMocks().useRealTimers());

const thrower = (error) => () => {
  throw error;
};

test('a second callback is passed on, and frees no second slot', () => {
  const callback = jest.fn();
  const pipe = new Bagpipe(1).push(task, 'a', callback).push(task, 'b').push(task, 'c');
  end('a', 1);
  end('a', 2);
  expect([callback.mock.calls, started, pipe.active]).toEqual([[[1], [2]], ['a', 'b'], 1]);
});

test('active is never negative', () => {
  const pipe = new Bagpipe(1).push(task, 'a');
  pipe._next();
  end('a');
  expect(pipe.active).toBe(0);
  pipe.active = -3;
  expect(pipe.active).toBe(0);
});

describe('a task that throws', () => {
  const error = new Error('boom');

  test('throws from its own push, and frees its slot and timeout', () => {
    jest.useFakeTimers();
    const callback = jest.fn();
    const pipe = new Bagpipe(1, { timeout: 10 });
    const method = (done) => {
      task('a', done);
      throw error;
    };
    expect(() => pipe.push(method, callback)).toThrow(error);
    expect([pipe.active, jest.getTimerCount()]).toEqual([0, 0]);
    pipe.push(task, 'b');
    end('a', 'late');
    expect([callback.mock.calls, pipe.active]).toEqual([[['late']], 1]);
  });

  test('after waiting gives its callback the error, and touches no other task', () => {
    const [first, second] = [jest.fn(), jest.fn()];
    new Bagpipe(1).push(task, 'a', first).push(thrower(error), second).push(task, 'c');
    end('a', 'ok');
    expect([first.mock.calls, second.mock.calls, started]).toEqual([
      [['ok']],
      [[error]],
      ['a', 'c'],
    ]);
  });
});

test('an exception with no caller to go to is uncaught, and the queue goes on', async () => {
  const report = await reportOf(() => {
    const log = [];
    const fail = (message) => () => {
      throw new Error(message);
    };
    process.on('uncaughtException', (error) => log.push(error.message));
    process.on('exit', () => console.log(JSON.stringify(log)));
    new Bagpipe(1)
      .push(setImmediate, () => log.push('first callback'))
      .push(fail('task without a callback'))
      .push((done) => done(), fail('callback of a synchronous task'))
      .push(() => log.push('last task'));
    new Bagpipe(2, { timeout: 50 })
      .push(() => {}, fail('timeout 1'))
      .push(() => {}, fail('timeout 2'));
  });
  expect(report.sort()).toEqual([
    'callback of a synchronous task',
    'first callback',
    'last task',
    'task without a callback',
    'timeout 1',
    'timeout 2',
  ]);
});

test('a callback or listener that throws does so to its caller, and the queue goes on', () => {
  const pipe = new Bagpipe(1).on('full', thrower(new Error('listener')));
  pipe.push(task, 'a', thrower(new Error('callback'))).push(task, 'b');
  expect(() => pipe.push(task, 'c')).toThrow('listener');
  expect(() => end('a')).toThrow('callback');
  end('b');
  expect(started).toEqual(['a', 'b', 'c']);
});

test.each([
  ['call back', 'done()'],
  ['throw', 'throw index'],
])('a million waiting tasks that %s at once start in order', async (_, body) => {
  const main = (body) => {
    const pipe = new Bagpipe(1).push(setImmediate);
    const ending = new Function('index', 'done', body);
    const report = { inOrder: 0, callbacks: 0, sawFreeSlot: false };
    const task = (index, done) => {
      if (index === report.inOrder) report.inOrder++;
      ending(index, done);
    };
    const callback = () => {
      report.callbacks++;
      report.sawFreeSlot ||= pipe.active === 0 && pipe.queue.length > 0;
    };
    for (let index = 0; index < 1e6; index++) pipe.push(task, index, callback);
    process.on('exit', () => console.log(JSON.stringify(report)));
  };
  const report = await reportOf(main, { context: body });
  expect(report).toEqual({ inOrder: 1e6, callbacks: 1e6, sawFreeSlot: false });
});

test.each([
  ['call back from deep in the stack', '(function dive(n) { n ? dive(n - 1) + 0 : done(); })(60)'],
  ['free their own slots', 'pipe._next()'],
])('5,000 waiting tasks that %s all run', async (_, body) => {
  const main = (body) => {
    const [pipe, ending] = [new Bagpipe(1).push(setImmediate), new Function('pipe', 'done', body)];
    for (let count = 0; count < 5000; count++) pipe.push(ending, pipe);
    pipe.onIdle().then(() => console.log(pipe.stats().started));
  };
  expect(await reportOf(main, { context: body })).toBe(5001);
});

test('a backlog whose tasks each push more does not overflow when the limit is lifted', () => {
  const pipe = new Bagpipe(1).push(task, 'first');
  for (let index = 0; index < 5000; index++) pipe.push(() => pipe.push(task, index));
  pipe.limit = Infinity;
  expect(started).toHaveLength(5001);
});

describe('AsyncLocalStorage', () => {
  const storage = new AsyncLocalStorage();

  test.each([
    ['call back later', {}, (done) => setImmediate(done)],
    ['call back at once, past the nesting depth', {}, (done) => done()],
    ['time out', { timeout: 1 }, () => {}],
    ['throw', {}, thrower(new Error('boom'))],
  ])('tasks that %s, and their callbacks, see their own store', async (_, options, body) => {
    const pipe = new Bagpipe(2, options).push(setImmediate).push(setImmediate);
    const ids = Array.from({ length: 600 }, (_, id) => id);
    const stores = ids.map(
      (id) =>
        new Promise((resolve) => {
          let inTask;
          const method = (done) => body(done, (inTask = storage.getStore()));
          storage.run(id, () => pipe.push(method, () => resolve([inTask, storage.getStore()])));
        }),
    );
    expect(await Promise.all(stores)).toEqual(ids.map((id) => [id, id]));
  });

  test('otherwise the callback runs where the task calls it', () => {
    let seen;
    storage.run('push', () => new Bagpipe(1).push(task, 'a', () => (seen = storage.getStore())));
    storage.run('caller', () => end('a'));
    expect(seen).toBe('caller');
  });
});

test('raising the limit starts waiting tasks at once', () => {
  const pipe = new Bagpipe(1);
  for (const name of 'abcd') pipe.push(task, name);
  pipe.limit = 3;
  expect(started).toEqual(['a', 'b', 'c']);
});

test('a refused push needs no callback', () => {
  const pipe = new Bagpipe(1, { refuse: true });
  for (const name of 'abc') pipe.push(task, name);
  expect(pipe.queue.length).toBe(1);
});

test.each([
  [undefined, 'undefined'],
  ['ten', "'ten'"],
])(
  'a push under the limit %p fails its callback, and throws only if it has none',
  (limit, shown) => {
    const message = `Expected \`limit\` to be a number, but received ${shown}`;
    const callback = jest.fn();
    new Bagpipe(limit).push(task, 'a', callback);
    expect([callback.mock.calls, started]).toEqual([[[new TypeError(message)]], []]);
    expect(() => new Bagpipe(limit).push(task, 'a')).toThrow(new TypeError(message));
  },
);

test('a limit between 0 and 1 is 1', () => {
  const pipe = new Bagpipe(0.4, { refuse: true }).push(task, 'a').push(task, 'b');
  expect([started, pipe.active, pipe.size]).toEqual([['a'], 1, 1]);
});

test('disabling a pipe starts what waits', () => {
  const pipe = new Bagpipe(1).push(task, 'a').push(task, 'b').push(task, 'c');
  pipe.options.disabled = true;
  expect([started, pipe.active]).toEqual([['a', 'b', 'c'], 1]);
});

test('queue = null drops what waits', () => {
  const pipe = new Bagpipe(1).push(task, 'a').push(task, 'b');
  pipe.queue = null;
  expect(pipe.queue).toEqual([]);
});

test('a task that is not a function throws, and nothing is queued', () => {
  const pipe = new Bagpipe(1).push(task, 'a');
  expect(() => pipe.push('readFile', () => {})).toThrow(TypeError);
  expect([pipe.active, pipe.queue.length]).toEqual([1, 0]);
});

test.each([Infinity, 2 ** 31, 1e300])('a timeout of %p does not fire early', async (timeout) => {
  const callback = jest.fn();
  new Bagpipe(1, { timeout }).push(task, 'a', callback);
  await sleep(20);
  end('a', 'ok');
  expect(callback.mock.calls).toEqual([['ok']]);
});

test('a timeout above 2 ** 31 fires when due', () => {
  jest.useFakeTimers();
  const callback = jest.fn();
  new Bagpipe(1, { timeout: 2 ** 33 }).push(task, 'a', callback);
  jest.advanceTimersByTime(2 ** 33 - 1);
  expect(callback).not.toHaveBeenCalled();
  jest.advanceTimersByTime(1);
  expect(callback).toHaveBeenCalledTimes(1);
});

test('a result that reaches the pipe before its overdue timeout wins', async () => {
  const callback = jest.fn();
  new Bagpipe(1, { timeout: 5 }).push(task, 'a', callback);
  block(30);
  end('a', 'ok');
  await sleep(10);
  expect(callback.mock.calls).toEqual([['ok']]);
});

test('a timeout never fires early, even if it was set late in a long tick', async () => {
  const pipe = new Bagpipe(1, { timeout: 20 });
  block(30);
  const before = performance.now();
  await new Promise((resolve) => pipe.push(task, 'a', resolve));
  expect(performance.now() - before).toBeGreaterThanOrEqual(20);
});

describe('a pipe has one timer', () => {
  let failed;
  beforeEach(() => void (failed = []));
  const push = (pipe, name) => pipe.push(task, name, () => failed.push(name));

  test('for all its timeouts', () => {
    jest.useFakeTimers();
    const pipe = new Bagpipe(3, { timeout: 100 });
    for (const name of 'abc') jest.advanceTimersByTime(10, push(pipe, name));
    expect(jest.getTimerCount()).toBe(1);
  });

  test('so under fakes that show no clock, a later timeout fires with the first', () => {
    jest.useFakeTimers({ legacyFakeTimers: true });
    const pipe = new Bagpipe(2, { timeout: 60_000 });
    for (const name of 'ab') jest.advanceTimersByTime(20_000, push(pipe, name));
    expect(failed).toEqual([]);
    jest.advanceTimersByTime(30_000);
    expect(failed).toEqual(['a', 'b']);
  });

  test('which the next task sets again after the fake timers were cleared', () => {
    jest.useFakeTimers();
    const pipe = push(new Bagpipe(2, { timeout: 10 }), 'a');
    jest.clearAllTimers();
    push(pipe, 'b');
    jest.advanceTimersByTime(10);
    expect(failed).toEqual(['a', 'b']);
  });

  test('which the next task moves to fakes that were installed since', () => {
    const pipe = push(new Bagpipe(2, { timeout: 60_000 }), 'real');
    jest.useFakeTimers();
    push(pipe, 'fake');
    jest.advanceTimersByTime(60_000);
    expect(failed).toEqual(['real', 'fake']);
  });
});

test('the class can be extended, and used behind a Proxy', () => {
  class Counting extends Bagpipe {
    pushes = 0;
    push(...args) {
      this.pushes++;
      return super.push(...args);
    }
  }
  const pipe = new Proxy(new Counting(1), {}).push(task, 'a');
  expect([pipe.pushes, pipe.active]).toEqual([1, 1]);
});

test('limitify pushes each call', () => {
  const callback = jest.fn();
  const limited = Bagpipe.limitify(task, new Bagpipe(1));
  limited('a', callback);
  limited('b');
  expect(started).toEqual(['a']);
  end('a', 'ok');
  expect([started, callback.mock.calls]).toEqual([['a', 'b'], [['ok']]]);
});

test('console.log shows the fields, and not their accessors', () => {
  const shown = inspect(new Bagpipe(1).push(task, 'a').push(task, 'b'), { depth: 4 });
  expect(shown).toMatch(/limit: 1,\s+active: 1,[^]*timeout: null[^]*args: \[ 'b',/);
});
