'use strict';

// What both back ends of a shared limit promise.

const { AsyncLocalStorage } = require('node:async_hooks');
const Bagpipe = require('../..');
const { never, reportOf, settle, sleep, until } = require('../support/helpers');
const { now, worker, holder, tasksOf, peak } = require('../support/peers');
const { describeBackEnds } = require('../support/shared');

const LONGER_THAN_A_TURN = 55;

describeBackEnds((state) => {
  const { pipes, pipeOf, startPeer } = state;
  let shared;
  beforeEach(() => void ({ shared } = state));
  const startWorkers = (context) => [1, 2, 3, 4].map(() => startPeer(worker, context));

  /** Resolves, once a task holds its slots, to a function that ends it. */
  const hold = (pipe, options) =>
    new Promise((started) => pipe.add(() => new Promise(started), options));

  test.each([[[1]], [[1, 3, 1, 5]]])(
    'four peers with the weights %j keep to one limit',
    async (weights) => {
      const tasks = await tasksOf(
        startWorkers({ limit: 5, options: { shared }, count: 100, millis: 2, weights }),
      );
      expect([tasks.length, peak(tasks)]).toEqual([400, 5]);
    },
  );

  test('four peers keep to one rate, in every window', async () => {
    const rate = [
      { limit: 4, interval: 50 },
      { limit: 10, interval: 300 },
    ];
    const tasks = await tasksOf(startWorkers({ limit: 50, options: { shared, rate }, count: 10 }));
    const starts = tasks.map(({ began }) => began).sort((a, b) => a - b);
    for (const { limit, interval } of rate) {
      expect(
        Math.min(...starts.slice(limit).map((at, i) => at - starts[i])),
      ).toBeGreaterThanOrEqual(interval);
    }
  });

  test('a start counts from when it really happens, though the event loop was blocked', async () => {
    const rate = { limit: 1, interval: 200 };
    const blocked = startPeer(
      async ({ shared, rate }) => {
        const pipe = new Bagpipe(9, { shared, rate });
        await pipe.add(() => {});
        const second = pipe.add(now);
        say('blocking');
        block(500);
        say(await second);
      },
      { shared, rate },
    );
    await blocked.hears('blocking');
    const starts = await pipeOf(9, { rate }).map([1, 2, 3], now);
    await blocked.ended;
    starts.push(blocked.heard.at(-1));
    starts.sort((a, b) => a - b);
    expect(Math.min(...starts.slice(1).map((at, i) => at - starts[i]))).toBeGreaterThanOrEqual(200);
  });

  test('a window outlasts its pipe, and other intervals are kept apart', async () => {
    await tasksOf([
      startPeer(worker, {
        limit: 1,
        options: { shared, rate: { limit: 1, interval: 60_000 } },
        count: 1,
      }),
    ]);
    const add = (interval, maxWait) =>
      pipeOf(1, { rate: { limit: 1, interval } }).add(() => 'ran', { maxWait });
    await expect(add(59_000)).resolves.toBe('ran');
    await expect(add(60_000, 200)).rejects.toMatchObject({ name: 'BagpipeWaitError' });
  });

  test('pipes that wait are served in turn', async () => {
    const release = await hold(pipeOf(1));
    const order = [];
    const results = [];
    for (const name of 'abc') {
      const pipe = pipeOf(1);
      results.push(pipe.map([1, 2, 3], () => order.push(name) && sleep(LONGER_THAN_A_TURN)));
      await pipe.ready();
    }
    release();
    await Promise.all(results);
    expect(order.join('')).toBe('abcabcabc');
  });

  test('each pipe goes by its own limit, and one that is blocked is skipped', async () => {
    const release = await hold(pipeOf(2));
    const narrow = pipeOf(1);
    const blocked = narrow.add(() => 'narrow');
    await narrow.ready();
    expect([await pipeOf(2).add(() => 'wide'), narrow.size]).toEqual(['wide', 1]);
    narrow.limit = 2;
    expect(await blocked).toBe('narrow');
    release();
  });

  test('a heavy task is not starved by the light ones of another pipe', async () => {
    let [started, isOver] = [0, false];
    const endless = { [Symbol.iterator]: () => ({ next: () => ({ done: isOver }) }) };
    const light = pipeOf(4).map(endless, () => sleep(++started % 5));
    await until(() => started > 10);
    await expect(pipeOf(4).add(() => (isOver = true), { weight: 4 })).resolves.toBe(true);
    await light;
  });

  test('a timeout frees the slot for other pipes, and a pause or a clear gives up its turn', async () => {
    const timedOut = pipeOf(1)
      .add(never, { timeout: 50 })
      .catch((error) => error.name);
    await until(() => pipes[0].active === 1);
    const [paused, cleared] = [pipeOf(1).push(settle), pipeOf(1).push(settle)];
    paused.pause();
    cleared.clear();
    expect([await pipeOf(1).add(() => 'ran'), await timedOut]).toEqual([
      'ran',
      'BagpipeTimeoutError',
    ]);
    expect(paused.clear()).toBe(1);
  });

  test('push works, with its own async context, priorities and keys', async () => {
    const [storage, pipe] = [new AsyncLocalStorage(), pipeOf(2, { perKey: 1 })];
    const push = () =>
      new Promise((resolve) => pipe.push(setImmediate, () => resolve(storage.getStore())));
    const add = (id) => pipe.add(() => storage.getStore(), { key: id % 3, priority: id % 5 });
    const ids = Array.from({ length: 100 }, (_, id) => id);
    expect(await Promise.all(ids.map((id) => storage.run(id, id % 2 ? push : add, id)))).toEqual(
      ids,
    );
  });

  test("a task that can start is not refused for another key's backlog", async () => {
    const pipe = pipeOf(4, { perKey: 1, refuse: true });
    const release = await hold(pipe, { key: 'noisy' });
    const backlog = [1, 2, 3, 4].map(() => pipe.add(Number, { key: 'noisy' }));
    await expect(pipe.add(() => 'ran', { key: 'quiet' })).resolves.toBe('ran');
    await Promise.all(backlog, release());
  });

  test('different names, however odd, are different limits', async () => {
    const odd = [
      '{',
      '}',
      '{}',
      '%7B',
      'a}:b',
      "'); redis.call('FLUSHALL') --",
      'a\r\nb',
      '\0',
      'é😀',
    ];
    const releases = await Promise.all(odd.map((name) => hold(pipeOf(1, { shared: { name } }))));
    expect(pipes.map((pipe) => pipe.active)).toEqual(odd.map(() => 1));
    releases.forEach((release) => release());
  });

  test('the slot of a peer that is killed comes back', async () => {
    const peer = startPeer(holder, { ...shared, lease: 1000 });
    await peer.hears('holding');
    const result = pipeOf(1).add(now);
    await pipes[0].ready();
    const before = now();
    await peer.kill();
    const killed = now();
    expect(await result).toBeGreaterThan(before);
    // The margin is for a busy machine. The exact expiry is checked in layout.test.js.
    expect(await result).toBeLessThan(killed + 2 * 1000);
  });

  test('a peer that ends by itself gives its slot back first, and is kept alive while it waits', async () => {
    const options = { shared: { ...shared, lease: 3_600_000 } };
    const release = await hold(pipeOf(1));
    const peer = startPeer(async (options) => {
      const pipe = new Bagpipe(1, options);
      const result = pipe.add(() => 'ran');
      await pipe.ready();
      say(`${pipe.size} waiting`);
      say(await result);
    }, options);
    await peer.hears('1 waiting');
    release();
    expect([await peer.ended, peer.heard]).toEqual([0, ['1 waiting', 'ran']]);
    await expect(pipeOf(1).add(() => 'ran')).resolves.toBe('ran');
  });

  test('a pipe that holds a slot is not collected, though nothing refers to it', async () => {
    const main = async (shared) => {
      await new Promise((started) => void new Bagpipe(1, { shared }).add(() => never(started())));
      for (const _ of 'abc') await sleep(20).then(() => gc());
      const second = new Bagpipe(1, { shared }).add(() => 'ran', { maxWait: 100 });
      console.log(JSON.stringify(await second.catch((error) => error.name)));
    };
    expect(await reportOf(main, { context: shared, flags: ['--expose-gc'] })).toBe(
      'BagpipeWaitError',
    );
  });

  test('ready and close keep the process alive until they resolve', async () => {
    const main = async (shared) => {
      const pipe = new Bagpipe(1, { shared });
      for (const _ of 'abc') await pipe.ready().then(() => pipe.close());
      console.log(1);
    };
    expect(await reportOf(main, { context: shared })).toBe(1);
  });

  test('a pipe can be used again after close', async () => {
    const pipe = pipeOf(1);
    const first = pipe.add(() => sleep(20));
    await pipe.close();
    expect(pipe.stats()).toMatchObject({ finished: 1 });
    await expect(Promise.all([first, pipe.add(() => 'again')])).resolves.toEqual([
      undefined,
      'again',
    ]);
  });

  test('500 workers are terminated with timeouts, reads and shared slots in flight', async () => {
    const inWorker = (shared) => {
      const { readFile, walk } = require(`${ROOT}/fs`);
      const { parentPort } = require('node:worker_threads');
      const pipe = new Bagpipe(4, { shared, timeout: 1 });
      const again = () =>
        pipe.push(readFile, `${ROOT}/LICENSE`, again).push(() => parentPort.postMessage(0));
      again();
      walk(`${ROOT}/lib`, { read: true }).toArray();
    };
    const main = async ({ shared, source }) => {
      const { once } = require('node:events');
      const { Worker } = require('node:worker_threads');
      const churn = async () => {
        for (let round = 0; round < 125; round++) {
          const worker = new Worker(programOf(source, shared), { eval: true });
          await once(worker, 'message');
          await worker.terminate();
        }
      };
      await Promise.all([churn(), churn(), churn(), churn()]);
      console.log(await new Bagpipe(4, { shared }).add(() => 4, { weight: 4 }));
    };
    const context = { shared: { ...shared, lease: 3_600_000 }, source: `${inWorker}` };
    expect(await reportOf(main, { context })).toBe(4);
  }, 120_000);
});

test('among threads, the work for each pipe that waits does not grow if one has another limit', async () => {
  // If each call visited every pipe that waits, this would take minutes.
  const main = async () => {
    const pipeOf = (limit) => new Bagpipe(limit, { shared: { name: 'many' } });
    const { release } = await pipeOf(2).acquire({ weight: 2 });
    const results = Array.from({ length: 40_000 }, (_, n) =>
      pipeOf(n === 20_000 ? 2 : 1).add(() => 1),
    );
    release();
    console.log((await Promise.all(results)).length);
  };
  expect(await reportOf(main)).toBe(40_000);
});

test('among threads, a task starts before push returns if no other pipe wants the slot', () => {
  const task = jest.fn((done) => done());
  new Bagpipe(1, { shared: { name: 'alone' } }).push(task).push(task);
  expect(task).toHaveBeenCalledTimes(2);
});
