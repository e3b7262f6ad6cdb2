'use strict';

const { Readable } = require('node:stream');
const Bagpipe = require('../..');
const { clock, finish, tick, useFakeTime } = require('../support/fake-time');
const {
  manualTasks,
  nameOf,
  never,
  onAddon,
  reportOf,
  sleep,
  until,
} = require('../support/helpers');

const CLOSED = 'BagpipeClosedError';
const errorOf = (promise) =>
  promise.then(
    () => undefined,
    (error) => error,
  );
const slowly = (ms) => (ms === Infinity ? never() : sleep(ms).then(() => `after ${ms}`));

describe('on a fake clock', () => {
  useFakeTime();

  test('what waits or comes later fails, and what runs delivers, even on a paused pipe', async () => {
    const pipe = new Bagpipe(1);
    const [running, waiting] = [10, 10].map((ms) => nameOf(pipe.add(() => slowly(ms))));
    const callback = jest.fn();
    pipe.push(callback, callback).pause();
    const ended = pipe.shutdown().then(clock);
    const later = [
      pipe.add(callback),
      pipe.acquire(),
      pipe.map([], callback),
      pipe.mapIterable([1], callback).next(),
    ];
    pipe.push(callback, callback).run(callback, [callback]);
    const names = [running, waiting, ...later.map(nameOf)];
    expect(await finish([ended, ...names])).toEqual([10, 'after 10', ...Array(5).fill(CLOSED)]);
    expect(callback.mock.calls.map(([{ name }]) => name)).toEqual([CLOSED, CLOSED, CLOSED]);
  });

  test('nothing is retried', async () => {
    const pipe = new Bagpipe(3, { retry: 5 });
    const backingOff = pipe.add(() => Promise.reject('early'));
    const failing = pipe.add(() => sleep(20).then(() => Promise.reject('late')));
    const held = pipe.add(() => sleep(20), { timeout: 5, onTimeout: 'hold' });
    const names = [backingOff, failing, held].map(nameOf);
    await tick(10);
    expect(await finish([...names, pipe.shutdown()])).toEqual([
      CLOSED,
      'late',
      'BagpipeTimeoutError',
      undefined,
    ]);
    expect(pipe.stats()).toMatchObject({ started: 3, retried: 0 });
  });

  test.each([{}, { timeout: 1000 }, { disabled: true }])(
    'at the deadline, what runs is given up, with %p',
    async (options) => {
      const [pipe, { task, end }] = [new Bagpipe(9, options), manualTasks()];
      const [callback, outdated] = [jest.fn(), jest.fn()];
      let signal;
      const hung = errorOf(pipe.add((context) => never((signal = context.signal)), { key: 'k' }));
      const permit = await pipe.acquire();
      pipe.on('outdated', outdated).push(task, 'a', callback);
      const ended = pipe.shutdown({ timeout: 50 }).then(clock);
      await tick(50);
      expect(await ended).toBe(50);
      expect(await hung).toMatchObject({ name: CLOSED, code: 'ERR_BAGPIPE_CLOSED', key: 'k' });
      expect([signal.reason, permit.signal.reason.name]).toEqual([await hung, CLOSED]);
      end('a', 'late');
      expect([callback.mock.calls.map(([{ name }]) => name), outdated.mock.calls]).toEqual([
        [CLOSED],
        [['late']],
      ]);
      expect(pipe.stats()).toMatchObject({ running: 0, aborted: 3, abandoned: 2, finished: 0 });
      expect([pipe.running(), jest.getTimerCount()]).toEqual([[], 0]);
    },
  );

  test('a second call can bring the deadline forward, but not put it off', async () => {
    const pipe = new Bagpipe(1);
    pipe.push(never);
    const ends = [500, 20, 900, undefined].map((timeout) => pipe.shutdown({ timeout }).then(clock));
    expect(await finish(ends)).toEqual([20, 20, 20, 20]);
  });

  test('a bad option closes nothing', async () => {
    const pipe = new Bagpipe(1);
    for (const options of [5, { timeout: -1 }, { timout: 1 }])
      await expect(pipe.shutdown(options)).rejects.toMatchObject({ code: 'ERR_BAGPIPE_INVALID' });
    expect(await pipe.add(() => 1)).toBe(1);
  });

  test.each([false, true])(
    'an unfinished map has what did finish, with `settled: %p`',
    async (settled) => {
      const pipe = new Bagpipe(4);
      const work = (ms) => (ms === 25 ? sleep(ms).then(() => Promise.reject('bad')) : slowly(ms));
      const error = errorOf(
        pipe.map([Infinity, 5, 25, 30, 20, 1], work, { settled, readAhead: 1 }),
      );
      await tick(10);
      const [{ name, results }] = await finish([error, pipe.shutdown({ timeout: 100 })]);
      expect([name, ...results]).toEqual([
        CLOSED,
        { status: 'fulfilled', value: 'after 5', item: 5, index: 1 },
        { status: 'rejected', reason: 'bad', item: 25, index: 2 },
        { status: 'fulfilled', value: 'after 30', item: 30, index: 3 },
        { status: 'fulfilled', value: 'after 20', item: 20, index: 4 },
      ]);
    },
  );

  test('a map of an array whose last items run is finished, unless the array grows', async () => {
    const pipe = new Bagpipe(3);
    const growing = [1];
    const maps = [
      pipe.map([5, 9], slowly),
      nameOf(pipe.map(growing, () => sleep(5).then(() => growing.push(2)))),
    ];
    expect(await finish([...maps, pipe.shutdown()])).toEqual([
      ['after 5', 'after 9'],
      CLOSED,
      undefined,
    ]);
  });

  test.each([true, false])(
    'mapIterable yields what has finished and then throws, with `ordered: %p`',
    async (ordered) => {
      const [pipe, seen] = [new Bagpipe(3), []];
      async function* input() {
        try {
          yield* [Infinity, 20, 15, 1];
        } finally {
          await sleep(500);
          seen.push('closed');
        }
      }
      const consume = async () => {
        for await (const result of pipe.mapIterable(input(), slowly, { ordered }))
          seen.push(result);
      };
      const name = nameOf(consume());
      await tick(10);
      expect(await finish([name, pipe.shutdown({ timeout: 50 }).then(clock)])).toEqual([
        CLOSED,
        60,
      ]);
      expect(seen).toEqual([
        ...(ordered ? ['after 20', 'after 15'] : ['after 15', 'after 20']),
        'closed',
      ]);
    },
  );

  test('a retry that is denied to the last items of a map does not cost the other results', async () => {
    const pipe = new Bagpipe(3, { retry: 3 });
    const work = (ms) => (ms > 5 ? slowly(ms) : sleep(ms).then(() => Promise.reject('again')));
    const [{ results }] = await finish([errorOf(pipe.map([5, 20], work)), pipe.shutdown()]);
    expect(results.map(({ reason, value }) => reason ?? value)).toEqual(['again', 'after 20']);
  });

  test('a task that backs off has its last error as the cause', async () => {
    const pipe = new Bagpipe(1, { retry: 1 });
    const error = errorOf(pipe.add(() => Promise.reject('first')));
    await tick(1);
    await pipe.shutdown();
    expect(await error).toMatchObject({ name: CLOSED, cause: 'first' });
  });

  test('an entry that is put in `queue` is refused', async () => {
    const [pipe, callback] = [new Bagpipe(1), jest.fn()];
    await pipe.shutdown();
    pipe.queue.push({ method: never, args: [callback] });
    expect([callback.mock.calls[0][0].name, pipe.queue.length]).toEqual([CLOSED, 0]);
  });

  test('neither a stalled loop nor a silent input holds it up', async () => {
    const pipe = new Bagpipe(2);
    await pipe.mapIterable(Array(500).keys(), async (n) => n).next();
    const silent = nameOf(pipe.map({ [Symbol.asyncIterator]: () => ({ next: never }) }, slowly));
    expect(await Promise.all([silent, pipe.shutdown()])).toEqual([CLOSED, undefined]);
  });

  test('a callback that pushes the next job on each error does not overflow the stack', async () => {
    const pipe = new Bagpipe(1);
    await pipe.shutdown();
    let left = 20_000;
    const next = () => left-- > 0 && pipe.push(never, next);
    next();
    await jest.runAllTimersAsync();
    expect(pipe.stats().refused).toBe(20_000);
  });
});

test('the deadline keeps the process alive for a hung task, but not for one that has ended', async () => {
  const main = async () => {
    const [hung, quick] = [new Bagpipe(1), new Bagpipe(1)];
    const names = [hung.add(never), quick.add(() => sleep(5))].map((task) =>
      task.catch(({ name }) => name),
    );
    await Promise.all([hung.shutdown({ timeout: 100 }), quick.shutdown({ timeout: 3_600_000 })]);
    console.log(JSON.stringify(await Promise.all(names)));
  };
  expect(await reportOf(main)).toEqual([CLOSED, null]);
});

test('a map that waits for more of a stream keeps its results', async () => {
  const [pipe, stream] = [new Bagpipe(3), new Readable({ objectMode: true, read() {} })];
  const error = errorOf(pipe.map(stream, (ms) => slowly(ms)));
  stream.push(30);
  await until(() => pipe.stats().started === 1);
  await pipe.shutdown();
  expect((await error).results).toMatchObject([{ value: 'after 30' }]);
});

test('a listener that pushes on every event neither blocks the process nor keeps it alive', async () => {
  const main = async () => {
    const pipe = new Bagpipe(1);
    pipe.on('settled', () => pipe.push(setImmediate).push(setImmediate)).push(setImmediate);
    await pipe.shutdown();
    await sleep(20);
    console.log(pipe.stats().refused > 20);
  };
  expect(await reportOf(main)).toBe(true);
});

onAddon()('shared slots are given back', async () => {
  const [first, second] = [0, 1].map(() => new Bagpipe(2, { shared: { name: 'shutdown' } }));
  await first.acquire({ weight: 2 });
  const next = second.add(() => 'started', { weight: 2 });
  await first.shutdown({ timeout: 5 });
  expect(await next).toBe('started');
});

test('a pipe stays closed after it has lent its native half', async () => {
  const pipe = new Bagpipe(1);
  await pipe.add(() => {});
  await pipe.shutdown();
  for (let count = 0; count < 50; count++) new Bagpipe(1).push(never);
  expect(await nameOf(pipe.add(() => {}))).toBe(CLOSED);
});
