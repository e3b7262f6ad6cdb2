'use strict';

const Bagpipe = require('../..');
const { clock, fail, finish, tick, useFakeTime } = require('../support/fake-time');
const { manualTasks, sleep } = require('../support/helpers');

useFakeTime();

const slow = (result) => () => sleep(50).then(result);

test.each([
  ['the pipe', { onTimeout: 'hold' }, {}, 50],
  ['the task', {}, { onTimeout: 'hold' }, 50],
  ["the pipe, but 'release' on the task", { onTimeout: 'hold' }, { onTimeout: 'release' }, 10],
])("with 'hold' on %s", async (_, pipeOptions, options, nextStart) => {
  const pipe = new Bagpipe(2, { perKey: 1, timeout: 10, ...pipeOptions });
  const task = jest.fn(slow());
  const results = [
    pipe.add(task, { key: 'a', ...options }).catch(clock),
    pipe.add(clock, { key: 'a' }),
  ];
  await tick(10);
  expect([task.mock.calls[0][0].signal.aborted, pipe.stats().timedOut]).toEqual([true, 1]);
  expect(await finish(results)).toEqual([10, nextStart]);
  expect(pipe.stats()).toMatchObject({ running: 0, started: 2, finished: 1, timedOut: 1 });
});

test('a retry waits for the attempt to settle, and a late error is outdated', async () => {
  const outdated = jest.fn();
  const pipe = new Bagpipe(9, { onTimeout: 'hold', timeout: 10 }).on('outdated', outdated);
  const task = ({ attempt }) =>
    attempt < 3 ? slow(attempt === 1 ? Number : fail('late'))() : clock();
  const retry = { retries: 2, delay: 5, maxDelay: 5 };
  expect([await finish([pipe.add(task, { retry })]), outdated.mock.calls]).toEqual([
    [110],
    [['late']],
  ]);
});

test('a task that is aborted while it holds on is not retried', async () => {
  const [pipe, controller] = [
    new Bagpipe(1, { onTimeout: 'hold', timeout: 10 }),
    new AbortController(),
  ];
  const task = jest.fn(slow());
  const result = pipe.add(task, { retry: 9, signal: controller.signal }).catch(clock);
  await tick(20).then(() => controller.abort());
  expect([await finish([result, pipe.onIdle().then(clock)]), task.mock.calls.length]).toEqual([
    [20, 50],
    1,
  ]);
});

test('a pushed task gets its error at once, and frees its slot once, when it calls back', async () => {
  const [{ task, started, end }, callback] = [manualTasks(), jest.fn()];
  const pipe = new Bagpipe(1, { onTimeout: 'hold', timeout: 10 });
  pipe.push(task, 'a', callback).push(task, 'b').push(task, 'c');
  await tick(100);
  expect([callback.mock.calls[0][0].name, started]).toEqual(['BagpipeTimeoutError', ['a']]);
  end('a');
  end('a');
  expect([started, pipe.active, callback.mock.calls.length]).toEqual([['a', 'b'], 1, 1]);
});
