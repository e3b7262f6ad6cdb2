'use strict';

// A pipe that is idle, with nothing to remember, drops its state in Rust, and the next new pipe gets its id.
// That must never show.

const Bagpipe = require('../..');
const { manualTasks, nameOf, never, settle } = require('../support/helpers');

/** Gives every free id to a new pipe, and keeps that busy. */
function takeFreeIds() {
  for (let count = 0; count < 50; count++) new Bagpipe(1).push(never).push(never);
}

test('totals are kept, and are not passed on', async () => {
  const pipe = new Bagpipe(1, { refuse: true });
  await Promise.allSettled([pipe.add(never, { timeout: 1 }), pipe.add(Number), pipe.add(Number)]);
  const before = pipe.stats();
  expect(new Bagpipe(1).stats().started).toBe(0);
  takeFreeIds();
  expect(pipe.stats()).toEqual(before);
  expect(before).toMatchObject({ started: 2, finished: 1, timedOut: 1, refused: 1 });
});

test.each([
  ['a pause', {}, (pipe) => pipe.pause()],
  ['a pause that will end', {}, (pipe) => pipe.pause(3_600_000)],
  ['a full rate window', { rate: { limit: 1, interval: 3_600_000 } }, () => {}],
  ['a limit lowered to 0', {}, (pipe) => (pipe.limit = 0)],
])('%s still holds', async (_, options, change) => {
  const pipe = new Bagpipe(1, options);
  await pipe.add(Number);
  change(pipe);
  takeFreeIds();
  expect(await nameOf(pipe.add(Number, { maxWait: 1 }))).toBe('BagpipeWaitError');
});

test('timeouts reach the pipe that has the id now', async () => {
  const pipes = [1, 2, 3].map(() => new Bagpipe(1, { timeout: 2 }));
  for (let round = 0; round < 20; round++) {
    for (const pipe of pipes) {
      await pipe.add(Number, { timeout: 1 });
      expect(await nameOf(pipe.add(never))).toBe('BagpipeTimeoutError');
    }
  }
  expect(pipes.map((pipe) => pipe.stats().timedOut)).toEqual([20, 20, 20]);
});

test('a view of the queue does not take a later queue for an earlier one', () => {
  const { task, started, end } = manualTasks();
  const pipe = new Bagpipe(1);
  for (const names of ['abc', 'xyz']) {
    for (const name of names) pipe.push(task, name);
    expect(pipe.queue.map(({ args }) => args[0]).join('')).toBe(names.slice(1));
    for (const name of names) end(name);
    takeFreeIds();
  }
  expect(started.join('')).toBe('abcxyz');
});

test('a pipe stays on real timers while another is used, or it is read, under fakes', async () => {
  const pipe = new Bagpipe(5, { rate: { limit: 1, interval: 10 } });
  const results = pipe.map([1, 2, 3], Number);
  await settle();
  jest.useFakeTimers();
  takeFreeIds(pipe.stats());
  jest.useRealTimers();
  expect(await results).toEqual([1, 2, 3]);
});

test('running tasks keep their slots, and their end is still announced', async () => {
  const { task, started, end } = manualTasks();
  const idle = jest.fn();
  const pipe = new Bagpipe(2).on('idle', idle).push(task, 'a').push(task, 'b');
  takeFreeIds();
  expect([pipe.push(task, 'c').active, started]).toEqual([2, ['a', 'b']]);
  for (const name of 'abc') takeFreeIds(end(name));
  expect([pipe.active, idle.mock.calls.length]).toEqual([0, 1]);
});

test('a callback may make a pipe, and then go on with its own', () => {
  const [pipe, active] = [new Bagpipe(1), []];
  const callback = () => active.push(takeFreeIds() ?? pipe.push(never).active);
  pipe.push((done) => done(), callback);
  expect(active).toEqual([1]);
});
