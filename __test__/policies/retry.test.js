'use strict';

const Bagpipe = require('../..');
const { clock, fail, finish, tick, useFakeTime } = require('../support/fake-time');
const { nameOf, never, sleep } = require('../support/helpers');

useFakeTime();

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

describe('a task that waits for a retry', () => {
  test.each([
    ['its backoff', {}, fail('no')],
    ['no delay', { retry: { retries: 2, delay: 0 } }, fail('no')],
    ['an `after` of 0', { retry: { retries: 2, after: () => 0 } }, fail('no')],
    ['an `after` of 50', { retry: { retries: 2, after: () => 50 } }, fail('no')],
    ['a timeout', { timeout: 10 }, never],
    ['a timeout that holds its slot', { timeout: 10, onTimeout: 'hold' }, () => sleep(30)],
  ])('stays ahead of the rest of its key, with %s', async (_, options, firstAttempt) => {
    const [pipe, order] = [new Bagpipe(9, { perKey: 1, retry: 2, ...options }), []];
    const add = (name) =>
      pipe.add(
        ({ attempt }) => (name === 'deposit' && attempt === 1 ? firstAttempt() : order.push(name)),
        { key: 'account' },
      );
    await finish(['deposit', 'withdraw', 'close'].map(add));
    expect(order).toEqual(['deposit', 'withdraw', 'close']);
  });

  test("gives up the pipe's slot, and its key once it is aborted", async () => {
    const pipe = new Bagpipe(1, { perKey: 1, retry: { retries: 1, delay: 500 } });
    const controller = new AbortController();
    pipe.add(fail('no'), { key: 'a', signal: controller.signal }).catch(() => {});
    setTimeout(() => controller.abort(), 50);
    expect(await finish([...'ab'].map((key) => pipe.add(clock, { key })))).toEqual([50, 0]);
  });
});

test.each([
  ['is not retried if the pipe raised it for misuse', ({ setCost }) => setCost(undefined), 1],
  ["is retried if it is the task's own", () => Promise.reject(new TypeError('fetch failed')), 4],
])('a TypeError %s', async (_, body, attempts) => {
  const task = jest.fn(body);
  const pipe = new Bagpipe(1, { retry: 3, rate: { limit: 99, interval: 1, counts: 'cost' } });
  expect(await finish([nameOf(pipe.add(task))])).toEqual(['TypeError']);
  expect(task).toHaveBeenCalledTimes(attempts);
});

describe("the pipe's retry", () => {
  test('holds for add, wrap and maps, but not for push', async () => {
    const pipe = new Bagpipe(9, { retry: { retries: 2, delay: 1 } });
    const [add, wrapped, item] = [1, 2, 3].map(() => jest.fn(fail('no')));
    const pushed = jest.fn((done) => done('no'));
    await finish(
      [pipe.push(pushed).add(add), pipe.wrap(wrapped)(), pipe.map([1], item)].map(nameOf),
    );
    expect([add, wrapped, item, pushed].map(({ mock }) => mock.calls.length)).toEqual([3, 3, 3, 1]);
  });

  test('gives a task what its own leaves out', async () => {
    const pipe = new Bagpipe(9, { retry: { retries: 9, delay: 7, maxDelay: 7 } });
    const endOf = (retry) => pipe.add(fail('no'), { retry }).catch(clock);
    expect(await finish([0, 2, { maxDelay: 3 }].map(endOf))).toEqual([0, 14, 27]);
  });
});

describe('retry.after', () => {
  const after = (error) => error.wait;
  const busyOnce =
    (wait) =>
    ({ attempt }) =>
      attempt === 1 ? Promise.reject({ wait }) : clock();

  test.each([
    ['its key', 'a', [60_000, 60_000, 0]],
    ['the pipe, if it has no key', undefined, [60_000, 60_000, 60_000]],
  ])('has the task wait, beyond maxDelay too, and %s', async (_, key, expected) => {
    const pipe = new Bagpipe(1, { retry: { retries: 1, after } });
    const results = [
      pipe.add(busyOnce(60_000), { key }),
      pipe.add(clock, { key }),
      pipe.add(clock, { key: 'b' }),
    ];
    expect(await finish(results)).toEqual(expected);
  });

  test('keeps the task ahead of the younger ones of its key', async () => {
    const pipe = new Bagpipe(1, { retry: { retries: 1, after } });
    const slow = (context) => sleep(10).then(() => busyOnce(500)(context));
    expect(await finish([slow, clock].map((task) => pipe.add(task, { key: 'a' })))).toEqual([
      520, 520,
    ]);
  });

  test('holds up no other key in a map over an array', async () => {
    const pipe = new Bagpipe(4, { retry: { retries: 1, after } });
    const task = (_, index, context) => (index === 0 ? busyOnce(3000)(context) : clock());
    const [starts] = await finish([pipe.map(Array(800), task, { key: (_, index) => index % 2 })]);
    expect([starts[798], starts[799]]).toEqual([3000, 0]);
  });

  test.each([
    ['no retry is left', { retries: 0 }, 500],
    ['`when` declines', { retries: 1, when: () => false }, 0],
    ['`when` declines the last attempt', { retries: 0, when: () => false }, 0],
  ])('if %s, the next task of the key starts at %j ms', async (_, retry, expected) => {
    const pipe = new Bagpipe(1, { retry: { ...retry, after } });
    const results = [busyOnce(500), clock].map((task) => pipe.add(task, { key: 'a' }).catch(after));
    expect(await finish(results)).toEqual([500, expected]);
  });

  test.each([
    [undefined, '20'],
    [NaN, '20'],
    [0, '20'],
    [-5, '20'],
    ['3', 'TypeError'],
    [Infinity, 'RangeError'],
    [Promise.resolve(1), 'TypeError'],
  ])('an answer of %p gives %s', async (wait, expected) => {
    const pipe = new Bagpipe(1, { retry: { retries: 1, delay: 20, maxDelay: 20, after } });
    expect(await finish([nameOf(pipe.add(busyOnce(wait)))])).toEqual([expected]);
    expect([pipe.isPaused, pipe.active]).toEqual([false, 0]);
  });
});
