'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const diagnostics = require('node:diagnostics_channel');
const Bagpipe = require('../..');
const { fail, finish, tick, useFakeTime } = require('../support/fake-time');
const { manualTasks, never, reportOf, sleep, startChild } = require('../support/helpers');

const errorOf = (promise) => promise.catch((error) => error);

function watched(...args) {
  const [pipe, events] = [new Bagpipe(...args), []];
  return [pipe.on('settled', (event) => events.push(event)), events];
}

describe('on a fake clock', () => {
  useFakeTime();

  test('an event has the time in all attempts, and the rest as its wait', async () => {
    const [pipe, events] = watched(1);
    pipe.push(function first(done) {
      setTimeout(done, 30);
    });
    const flaky = ({ attempt }) => sleep(10).then(() => attempt < 3 && Promise.reject('again'));
    await finish([pipe.add(flaky, { key: 7, retry: { retries: 2, delay: 5, maxDelay: 5 } })]);
    const common = { outcome: 'fulfilled', error: undefined };
    expect(events).toStrictEqual([
      { ...common, label: 'first', key: undefined, attempts: 1, waitMs: 0, runMs: 30 },
      { ...common, label: 'flaky', key: '7', attempts: 3, waitMs: 40, runMs: 30 },
    ]);
  });

  test('the times stay right as listeners come and go, and as other pipes are made', async () => {
    const [pipe, times] = [new Bagpipe(1), []];
    const listener = ({ waitMs, runMs }) => times.push([waitMs, runMs]);
    const wait = (done) => setTimeout(done, 10);
    for (const isHeard of [true, false, true, true]) {
      pipe.removeAllListeners('settled');
      if (isHeard) pipe.on('settled', listener);
      await finish([pipe.push(wait).push(wait).onIdle()]);
      await finish([new Bagpipe(1).add(() => sleep(7))]);
    }
    expect(times.join(' ')).toBe('0,10 10,10 0,10 10,10 0,10 10,10');
  });

  const blocked = (pipe) => (pipe.pause(), pipe);
  const aborted = () => AbortSignal.abort();
  const throwing = () => null.key;

  test.each([
    ['a rejection', 'failed', 1, {}, (pipe) => pipe.add(fail('no'))],
    ['an error for a callback', 'failed', 1, {}, (pipe) => pipe.push((done) => done('no'))],
    ['a throw from push', 'failed', 1, {}, (pipe) => pipe.push(throwing)],
    [
      'two calls of a callback',
      'fulfilled',
      1,
      {},
      (pipe) => pipe.push((done) => done() + done('no')),
    ],
    ['a weight above the limit', 'failed', 0, {}, (pipe) => pipe.add(never, { weight: 2 })],
    ['a key that throws', 'failed', 0, {}, (pipe) => pipe.wrap(never, { key: throwing })()],
    ['a timeout', 'timedOut', 2, { timeout: 5, retry: 1 }, (pipe) => pipe.add(never)],
    [
      'a held timeout',
      'timedOut',
      1,
      { timeout: 5, onTimeout: 'hold' },
      (pipe) => pipe.push((done) => setTimeout(done, 9)),
    ],
    ['maxWait', 'expired', 0, { maxWait: 5 }, (pipe) => blocked(pipe).push(never)],
    ['refuse', 'refused', 0, { refuse: true, ratio: 0.1 }, (pipe) => pipe.push(never)],
    ['a signal', 'aborted', 0, {}, (pipe) => pipe.add(never, { signal: aborted() })],
    ['clear', 'aborted', 0, {}, (pipe) => blocked(pipe).push(never).clear()],
    ['a write to queue', 'aborted', 0, {}, (pipe) => (blocked(pipe).push(never).queue = [])],
    ['_next', 'fulfilled', 1, {}, (pipe) => pipe.push(never)._next()],
    ['a write to active', 'aborted', 1, {}, (pipe) => (pipe.push(never).active = 0)],
    ['a deadline', 'aborted', 1, {}, (pipe) => pipe.push(never).shutdown({ timeout: 1 })],
  ])('%s gives one event, which is %s', async (_, outcome, attempts, options, act) => {
    const [pipe, events] = watched(1, options);
    await finish([errorOf((async () => act(pipe))())]);
    expect(events).toEqual([expect.objectContaining({ outcome, attempts })]);
    expect(events[0].error === undefined).toBe(outcome === 'fulfilled');
    const stats = pipe.stats();
    for (const name of ['failed', 'expired', 'refused', 'aborted'])
      expect(stats[name]).toBe(Number(name === outcome));
  });

  test('tasks that came before the listener are reported too', async () => {
    const [pipe, listener] = [new Bagpipe(2, { perKey: 1 }), jest.fn()];
    pipe.push((done) => setTimeout(done, 10));
    const tasks = [10, 10].map((ms) => pipe.add(() => sleep(ms), { key: 'k' }));
    pipe.once('settled', () => {}).prependListener('settled', listener);
    await finish(tasks);
    expect(listener.mock.calls.map(([{ key, runMs }]) => [key, runMs])).toEqual([
      [undefined, 0],
      ['k', 10],
      ['k', 10],
    ]);
  });

  test('the channel hears of every pipe', async () => {
    const [pipe, subscriber] = [new Bagpipe(1), jest.fn()];
    diagnostics.subscribe('bagpipe:settled', subscriber);
    await finish([pipe.add(() => sleep(3), { label: 'é\n😀' })]);
    diagnostics.unsubscribe('bagpipe:settled', subscriber);
    // The channel belongs to the process, where a pipe of an earlier file may still be at work.
    const events = subscriber.mock.calls
      .map(([event]) => event)
      .filter((event) => event.pipe === pipe);
    expect(events).toMatchObject([{ label: 'é\n😀', runMs: 3 }]);
  });

  test('a listener that throws or pushes harms no task, and idleness waits for it', async () => {
    const warn = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const [pipe, events] = watched(1);
    pipe.on('settled', () =>
      throwing(events.length < 5 && pipe.push((done) => setTimeout(done, 1))),
    );
    const callback = jest.fn();
    pipe.push((done) => done(null, 1), callback);
    const results = [pipe.add(() => 2), pipe.onIdle().then(() => events.length)];
    expect([await finish(results), callback.mock.calls]).toEqual([[2, 6], [[null, 1]]]);
    expect(warn).toHaveBeenCalledTimes(1);
  });

  test("a listener is in the task's async context, and sees its slot free", async () => {
    const [pipe, storage, seen] = [new Bagpipe(1), new AsyncLocalStorage(), []];
    pipe.on('settled', () => seen.push([storage.getStore(), pipe.stats().finished]));
    await finish(['a', 'b'].map((name) => storage.run(name, () => pipe.add(() => sleep(1)))));
    expect(seen).toEqual([
      ['a', 1],
      ['b', 2],
    ]);
  });

  test('running() lists what holds the slots, oldest first', async () => {
    const pipe = new Bagpipe(5, { perKey: 1 });
    pipe.push(never);
    pipe.add(() => sleep(5), { key: 'ÿ😀\ud800' });
    pipe.add(never, { key: 'ÿ😀\ud800' });
    pipe.add(({ attempt }) => (attempt === 1 ? Promise.reject() : never()), {
      label: 'again',
      retry: { retries: 1, delay: 2, maxDelay: 2 },
    });
    pipe.map(['x'], never, { label: (item) => `item ${item}` });
    await tick(20);
    pipe.on('settled', () => {}).push(never);
    await tick(1);
    expect(pipe.running()).toStrictEqual([
      { label: 'never', key: undefined, attempt: 1, ms: undefined },
      { label: 'item x', key: undefined, attempt: 1, ms: 21 },
      { label: 'again', key: undefined, attempt: 2, ms: 19 },
      { label: 'never', key: 'ÿ😀\ud800', attempt: 1, ms: 16 },
      { label: 'never', key: undefined, attempt: 1, ms: 1 },
    ]);
  });

  test('running() is right however many start and end around a task', () => {
    const [[pipe], { task, end }, left] = [watched(Infinity), manualTasks(), new Set()];
    for (let n = 0; n < 30_000; n++) {
      pipe.push(Object.defineProperty(task.bind(null), 'name', { value: `${n}` }), n);
      left.add(n);
      const victim = n - ((n * 7919) % 3000);
      if (n % 50 !== 0 && left.delete(victim)) end(victim);
    }
    expect(pipe.running().map(({ label }) => Number(label))).toEqual([...left]);
  });

  test('`abandoned` counts the functions that run on after their timeout', async () => {
    const pipe = new Bagpipe(1, { timeout: 10 });
    errorOf(pipe.add(() => sleep(24), { retry: { retries: 1, delay: 0 } }));
    const counts = [];
    for (let step = 0; step < 4; step++)
      counts.push(await tick(11).then(() => pipe.stats().abandoned));
    expect(counts).toEqual([1, 2, 1, 0]);
  });

  test.each([
    ['ERR_BAGPIPE_TIMEOUT', { timeout: 5 }, (pipe) => pipe.resume()],
    ['ERR_BAGPIPE_MAX_WAIT', { maxWait: 5 }, () => {}],
    ['ERR_BAGPIPE_REFUSED', { refuse: true, ratio: 0.1 }, () => {}],
    ['ERR_BAGPIPE_CLOSED', {}, (pipe) => pipe.shutdown()],
    ['ABORT_ERR', {}, (pipe) => pipe.clear()],
  ])(
    '%s names its task, and for a push keeps the enumerable keys of the original',
    async (code, options, act) => {
      const pipe = blocked(new Bagpipe(3, options));
      const pushed = new Promise((resolve) => pipe.push(never, resolve));
      const added = [{ key: 'a' }, { key: 'b', label: 'mine' }].map((own) =>
        errorOf(pipe.add(never, own)),
      );
      act(pipe);
      const errors = await finish([pushed, ...added]);
      expect(errors.map((error) => [error.code, error.key, error.label])).toEqual([
        [code, undefined, 'never'],
        [code, 'a', 'never'],
        [code, 'b', 'mine'],
      ]);
      expect(Object.keys(errors[0])).toEqual(options.timeout ? ['name', 'data'] : ['name']);
    },
  );
});

test('on the real clock, a task has run for at least as long as it really has', async () => {
  const pipe = new Bagpipe(1);
  const before = performance.now();
  await pipe.acquire();
  const started = performance.now();
  await sleep(30);
  const [least, [{ ms }], most] = [
    performance.now() - started,
    pipe.running(),
    performance.now() - before,
  ];
  expect(ms).toBeGreaterThan(least - 0.01);
  expect(ms).toBeLessThan(most + 1000);
});

test('pushed tasks that never call back do not pile up on a pipe with no limit', async () => {
  const main = () => {
    const pipe = new Bagpipe(0);
    for (let n = 0; n < 200_000; n++) pipe.push(never, () => n);
    console.log(pipe.running().length);
  };
  expect(await reportOf(main)).toBeLessThan(15_000);
});

test.each([
  ['', /Set NODE_DEBUG=bagpipe/],
  ['http,bagpipe', /label: 'forgetful'.*\n.*label: 'outer', key: 'k'/],
])('with NODE_DEBUG=%s, the warning at exit says %p', async (NODE_DEBUG, expected) => {
  const main = () => {
    const pipe = new Bagpipe(2).push(function forgetful() {});
    pipe.add(() => pipe.add(() => {}), { label: 'outer', key: 'k' });
    gc();
  };
  const { stderr } = await startChild(main, {
    flags: ['--expose-gc'],
    env: { ...process.env, NODE_DEBUG },
  }).result;
  expect(stderr).toMatch(expected);
});

test.each([2, 9])('under NODE_DEBUG, a stuck map of %i items is named at exit', async (length) => {
  const main = (length) =>
    void new Bagpipe(2).map(Array(length).keys(), never, { label: (n) => n });
  const env = { ...process.env, NODE_DEBUG: 'bagpipe' };
  const { stderr } = await startChild(main, { context: length, env }).result;
  expect(stderr).toMatch(/2 running tasks[^]*label: '0'.*\n.*label: '1'/);
});

test('a listener does not keep a stuck pipe from being collected', async () => {
  const main = async () => {
    const reference = new WeakRef(
      new Bagpipe(1)
        .on('settled', () => {})
        .push(never)
        .push(never),
    );
    process.removeAllListeners('beforeExit');
    for (const _ of 'abc') await sleep(10).then(() => gc());
    console.log(reference.deref() === undefined);
  };
  expect(await reportOf(main, { flags: ['--expose-gc'] })).toBe(true);
});
