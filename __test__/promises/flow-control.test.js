'use strict';

const Bagpipe = require('../..');
const { manualTasks, nameOf, never, settle, sleep, startChild } = require('../support/helpers');

afterEach(() => jest.useRealTimers());

describe('clear', () => {
  test('settles what waits, and the pipe goes on', async () => {
    const pipe = new Bagpipe(1);
    const results = Array.from({ length: 9 }, () => nameOf(pipe.add(() => 'ran')));
    results.push(new Promise((resolve) => pipe.push(never, ({ name }) => resolve(name))));
    expect(pipe.clear()).toBe(9);
    results.push(pipe.add(() => 'new'));
    expect(await Promise.all(results)).toEqual(['ran', ...Array(9).fill('AbortError'), 'new']);
  });

  test("with a key drops only that key's tasks, those that back off too", async () => {
    const pipe = new Bagpipe(1);
    const retry = { retries: 1, delay: 1e6, maxDelay: 1e6 };
    const results = [nameOf(pipe.add(() => Promise.reject('no'), { key: 'dead', retry }))];
    await settle();
    pipe.pause();
    for (const key of ['dead', 'alive', null, 'dead'])
      results.push(nameOf(pipe.add(() => 'ran', { key })));
    expect(() => pipe.clear({ key: undefined })).toThrow(TypeError);
    expect([pipe.clear({ key: 'unknown' }), pipe.clear({ key: 'dead' })]).toEqual([0, 3]);
    pipe.resume();
    const aborted = 'AbortError';
    expect(await Promise.all(results)).toEqual([aborted, aborted, 'ran', 'ran', aborted]);
  });

  test('leaves alone what its callbacks push', () => {
    const { task, started } = manualTasks();
    const pipe = new Bagpipe(1);
    pipe.pause();
    for (const name of 'ab') pipe.push(task, name, () => pipe.push(task, `${name} again`));
    expect([pipe.clear(), pipe.size]).toEqual([2, 2]);
    pipe.resume();
    expect(started).toEqual(['a again']);
  });

  test('a promise task that was taken from queue cannot be put back', async () => {
    const pipe = new Bagpipe(1).push(never);
    const result = nameOf(pipe.add(never));
    expect(() => pipe.queue.push(pipe.queue.shift())).toThrow(TypeError);
    expect([await result, pipe.size]).toEqual(['AbortError', 0]);
  });

  test('queue = [] rejects promises, and drops pushed tasks without a word', async () => {
    const callback = jest.fn();
    const pipe = new Bagpipe(1).push(never).push(never, callback);
    const results = [pipe.add(never), pipe.map([1, 2], never)].map(nameOf);
    pipe.queue = [];
    expect(await Promise.all(results)).toEqual(['AbortError', 'AbortError']);
    expect([callback.mock.calls, pipe.size]).toEqual([[], 0]);
  });
});

describe('pause', () => {
  test('holds every kind of task until resume', () => {
    const { task, started } = manualTasks();
    const pipe = new Bagpipe(2);
    pipe.pause();
    pipe.push(task, 'pushed').add(() => started.push('added'));
    expect([started, pipe.isPaused, pipe.size]).toEqual([[], true, 2]);
    pipe.resume();
    expect([started, pipe.isPaused]).toEqual([['pushed', 'added'], false]);
  });

  test('with a time ends by itself, and a shorter one does not cut it short', () => {
    jest.useFakeTimers();
    const { task, started } = manualTasks();
    const pipe = new Bagpipe(1);
    pipe.pause(100);
    pipe.pause(10);
    pipe.push(task, 'a');
    jest.advanceTimersByTime(99);
    expect([started, pipe.isPaused]).toEqual([[], true]);
    jest.advanceTimersByTime(1);
    expect([started, pipe.isPaused]).toEqual([['a'], false]);
    expect(() => pipe.pause('1')).toThrow('`ms` to be a number');
  });

  test('holds the process only if it will end, and a task waits for that', async () => {
    const { stdout, stderr } = await startChild(() => {
      const pipes = [20, 3_600_000, undefined].map((ms) => {
        const pipe = new Bagpipe(1);
        pipe.pause(ms);
        return pipe;
      });
      pipes[0].add(() => console.log('timed'));
      pipes[2].add(() => console.log('open-ended'));
    }).result;
    expect([stdout, stderr]).toEqual(['timed\n', expect.stringContaining('1 waiting task,')]);
  });
});

describe('idle', () => {
  test.each([
    ['callbacks', (pipe, then) => pipe.push(setImmediate, then)],
    ['synchronous callbacks', (pipe, then) => pipe.push((done) => done(), then)],
    ['promise reactions', (pipe, then) => pipe.add(settle).then(then)],
  ])('comes once to a walk that pushes from %s', async (_, visit) => {
    for (const limit of [0, 1, 3]) {
      let visited = 0;
      const seen = [];
      const pipe = new Bagpipe(limit).on('idle', () => seen.push(visited));
      const walk = (depth) =>
        visit(pipe, () => {
          visited++;
          if (depth < 4) [1, 2].forEach(() => walk(depth + 1));
        });
      walk(0);
      await pipe.onIdle();
      await settle();
      expect(seen).toEqual([31]);
    }
  });

  test('waits for a map with input left', async () => {
    const idle = jest.fn();
    const pipe = new Bagpipe(1).on('idle', idle);
    async function* slowly() {
      for (const item of 'abc') yield sleep(5).then(() => item);
    }
    const seen = [];
    pipe.map(slowly(), (item) => seen.push(item));
    await pipe.onIdle();
    expect([seen, idle.mock.calls.length]).toEqual([['a', 'b', 'c'], 1]);
  });

  test.each([
    ['_next()', (pipe) => pipe._next()],
    ['writing active', (pipe) => (pipe.active = 0)],
  ])('follows %s', async (_, free) => {
    for (const limit of [0, 1]) {
      const pipe = new Bagpipe(limit).push(never);
      const idle = pipe.onIdle().then(() => pipe.stats().running);
      await settle();
      free(pipe);
      await expect(idle).resolves.toBe(0);
    }
  });

  test('waits for the reactions to a task that never started', async () => {
    const pipe = new Bagpipe(1);
    pipe.pause();
    pipe.add(never, { maxWait: 1 }).catch(() => pipe.resume() ?? pipe.add(settle));
    await pipe.onIdle();
    expect(pipe.stats()).toMatchObject({ waiting: 0, finished: 1 });
  });

  test('is not emitted by a pipe that was never busy', () => {
    const idle = jest.fn();
    const pipe = new Bagpipe(1).on('idle', idle);
    pipe.clear();
    pipe.resume();
    pipe.active = 0;
    expect(idle).not.toHaveBeenCalled();
  });

  test('never comes to tasks that await their own pipe, and the exit warning says so', async () => {
    const { stderr } = await startChild(() => {
      const pipe = new Bagpipe(2);
      for (const _ of 'ab') pipe.add(() => settle(_).then(() => pipe.add(() => {})));
    }).result;
    expect(stderr).toContain('2 waiting tasks, and 2 running tasks that never finished');
  });
});

test('onSizeLessThan holds a producer back', async () => {
  const pipe = new Bagpipe(2);
  let longest = 0;
  for (let count = 0; count < 50; count++) {
    await pipe.onSizeLessThan(5);
    pipe.add(settle);
    longest = Math.max(longest, pipe.size);
  }
  await Promise.all(
    [1, 3].map(async (limit) => {
      await pipe.onSizeLessThan(limit);
      expect(pipe.size).toBeLessThan(limit);
    }),
  );
  expect(longest).toBe(5);
  await expect(pipe.onSizeLessThan(0)).rejects.toThrow(RangeError);
});
