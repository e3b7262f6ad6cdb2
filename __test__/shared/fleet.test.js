'use strict';

// Redis at a distance, with many clients and many names.

const { block, onLinux, reportOf, settle, sleep, until } = require('../support/helpers');
const { now, peak, startProcess, tasksOf, worker } = require('../support/peers');
const { DelayingProxy } = require('../support/proxy');
const { COMMAND } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { failureOf, useServer } = require('../support/shared');

describeWith([COMMAND], 'a fleet', () => {
  const state = useServer();
  const { pipeOf } = state;
  let far;
  beforeAll(async () => void (far = await DelayingProxy.start(state.server.port, 20)));
  afterAll(() => far.stop());

  async function countCalls(work) {
    await state.server.send('CONFIG', 'RESETSTAT');
    await work();
    return Number(
      /evalsha:calls=(\d+)/.exec(await state.server.send('INFO', 'commandstats'))?.[1] ?? 0,
    );
  }

  test('time spent asking is not time spent waiting', async () => {
    const pipe = pipeOf(1, { maxWait: 5, shared: { redis: far.url } });
    expect(await pipe.add(() => 'ran')).toBe('ran');
  });

  test('the tasks of one key are asked for together', async () => {
    const pipe = pipeOf(20, { perKey: 15, shared: { redis: far.url } });
    const seen = Array.from({ length: 20 }, () =>
      pipe.add(() => settle().then(() => pipe.active), { key: 'a' }),
    );
    expect((await Promise.all(seen))[0]).toBe(15);
  });

  test('a backlog passes its slots on without a call for each task', async () => {
    const pipe = pipeOf(2);
    const began = now();
    const calls = await countCalls(() => pipe.map(Array(3000), settle));
    expect(calls).toBeLessThan(10 + (now() - began) / 10);
  });

  test('a slot is passed on for no longer than a turn while another pipe waits', async () => {
    const [hog, other, starts] = [pipeOf(1), pipeOf(1), []];
    const { release } = await hog.acquire();
    const endless = {
      [Symbol.iterator]: () => ({ next: () => ({ done: other.stats().started > 0 }) }),
    };
    const backlog = hog.map(endless, () => starts.push(now()) && settle());
    const waiting = other.add(() => starts.splice(0));
    await other.ready();
    const released = now();
    release();
    // The thread can be put aside between the last decision of the turn and that task's reading.
    expect((await waiting).filter((at) => at > released + 50).length).toBeLessThanOrEqual(1);
    await backlog;
  });

  test('four distant processes keep to the limit while they pass slots on', async () => {
    const options = { shared: { ...state.shared, redis: far.url } };
    const context = { limit: 8, options, count: 600, millis: 1, weights: [1, 1, 1, 2] };
    const tasks = await tasksOf([1, 2, 3, 4].map(() => startProcess(worker, context)));
    expect([tasks.length, peak(tasks)]).toEqual([2400, 8]);
  });

  test('a thousand pipes that wait are served in order, and call seldom meanwhile', async () => {
    const { release } = await pipeOf(1).acquire();
    const order = [];
    for (let n = 0; n < 1000; n++)
      await pipeOf(1)
        .push((done) => done(null, order.push(n)))
        .ready();
    const began = now();
    expect(await countCalls(() => sleep(1000))).toBeLessThan(
      1010 * Math.ceil((now() - began) / 3000),
    );
    release();
    await until(() => order.length === 1000);
    expect(order).toEqual([...order.keys()]);
  });

  test('a lease that is shorter than the round trip is an error', async () => {
    const farther = await DelayingProxy.start(state.server.port, 70);
    const pipe = pipeOf(1, { shared: { redis: farther.url, lease: 50, connectTimeout: 2000 } });
    expect(await failureOf(pipe.add(Number)).finally(() => farther.stop())).toMatch('`lease`');
  });

  test('a grant that comes after `close` brings no flood of calls', async () => {
    const pipe = pipeOf(1);
    const calls = await countCalls(async () => {
      await pipe.ready();
      pipe.push(setImmediate);
      await settle();
      pipe.clear();
      await Promise.all([
        pipe.close(),
        Promise.resolve().then(() => Promise.resolve().then(() => block(300))),
      ]);
    });
    expect(calls).toBeLessThan(20);
  });

  test('the starts of a process that died before it reported them still count', async () => {
    const rate = { limit: 1, interval: 3_600_000 };
    const main = (options) =>
      new Bagpipe(1, options).push(() => process.kill(process.pid, 'SIGKILL'));
    await startProcess(main, { rate, shared: { ...state.shared, lease: 300 } }).ended;
    await sleep(1400);
    expect(await failureOf(pipeOf(1, { rate }).acquire({ maxWait: 0 }))).toMatch('WaitError');
  });

  test('starts that could not be reported still count after an outage', async () => {
    const proxy = await DelayingProxy.start(state.server.port);
    const shared = { redis: proxy.url, connectTimeout: 1000 };
    const pipe = pipeOf(2, { rate: { limit: 1, interval: 3_600_000 }, shared });
    await pipe.add(() => proxy.cut());
    expect(await failureOf(pipe.add(Number))).toMatch('ConnectionError');
    proxy.mend();
    await pipe.ready();
    expect(await failureOf(pipe.acquire({ maxWait: 0 })).finally(() => proxy.stop())).toMatch(
      'WaitError',
    );
  });

  test('a shared pause is sent before `process.exit()` ends the process', async () => {
    const main = (shared) =>
      process.exit(new Bagpipe(1, { shared }).pause(3_600_000, { shared: true }));
    await startProcess(main, state.shared).ended;
    expect(await failureOf(pipeOf(1).acquire({ maxWait: 0 }))).toMatch('WaitError');
  });

  onLinux()('3,000 names take a few descriptors, and none once they are closed', async () => {
    const main = async (shared) => {
      const count = () => require('node:fs').readdirSync('/proc/self/fd').length;
      const before = count();
      const pipes = Array.from(
        { length: 3000 },
        (_, n) => new Bagpipe(1, { shared: { ...shared, name: `t${n}` } }),
      );
      await Promise.all(pipes.map((pipe) => pipe.add(() => {})));
      const open = count();
      await Promise.all(pipes.map((pipe) => pipe.close()));
      await until(() => count() < open);
      console.log(open - before);
    };
    expect(await reportOf(main, { context: state.shared })).toBeLessThan(8);
  });

  test.each(['idle', 'busy'])(
    '`process.exit()` gives back the slots of a pipe that is %s',
    async (when) => {
      const main = async ({ shared, when }) => {
        const pipe = new Bagpipe(1, { shared });
        await (when === 'busy' ? pipe.acquire() : pipe.push(setImmediate).onIdle());
        process.exit();
      };
      const shared = { ...state.shared, redis: far.url, lease: 3_600_000 };
      expect(await startProcess(main, { shared, when }).ended).toBe(0);
      expect(await pipeOf(1).add(() => 'ran', { maxWait: 0 })).toBe('ran');
    },
  );
});
