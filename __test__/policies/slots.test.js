'use strict';

const Bagpipe = require('../..');
const { clock, tick, useFakeTime } = require('../support/fake-time');
const { block, manualTasks, nameOf, never, sleep, until } = require('../support/helpers');

useFakeTime();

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
    expect(pipe.stats()).toMatchObject({ started: 2, finished: 2, timedOut: 0, expired: 4 });
  });

  test('never starts an overdue task, even if a slot comes before the alarm', async () => {
    jest.useRealTimers();
    const { task, started, end } = manualTasks();
    const pipe = new Bagpipe(1, { maxWait: 200 }).push(task, 'first');
    let failures = 0;
    const pushAgain = () => ++failures && pipe.push(task, 'again');
    for (let count = 0; count < 4000; count++) pipe.push(task, 'late', pushAgain);
    block(210);
    pipe.options.maxWait = null;
    end('first');
    expect([started, pipe.stats().expired]).toEqual([['first', 'again'], 4000]);
    // Callbacks that would nest too deeply are called later.
    await until(() => failures === 4000);
    pipe.queue = [];
  });

  test('does not hold for retries', async () => {
    const task = ({ attempt }) => (attempt === 1 ? Promise.reject(1) : 'ok');
    const result = new Bagpipe(1, { maxWait: 5 }).add(task, { retry: 1 });
    await tick(200);
    await expect(result).resolves.toBe('ok');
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
