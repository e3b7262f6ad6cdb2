'use strict';

// Redis forgets who holds the slots.

const { sleep, until } = require('../support/helpers');
const { DelayingProxy } = require('../support/proxy');
const { COMMAND } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { failureOf, useServer } = require('../support/shared');

const PATIENT = { lease: 60_000, connectTimeout: 60_000 };

describeWith([COMMAND], 'after a restart', () => {
  const state = useServer(() => ['--enable-debug-command', 'local']);
  const { pipeOf } = state;

  /** Each holder is behind the proxy, and each name has its only slot taken. */
  async function holdNames(proxy) {
    const names = Array.from({ length: 20 }, (_, n) => `${state.shared.name} ${n}`);
    const permits = await Promise.all(
      names.map((name) => pipeOf(1, { shared: { name, redis: proxy.url, ...PATIENT } }).acquire()),
    );
    const waitFor = (redis) =>
      names.map((name) =>
        pipeOf(1, { shared: { name, redis, ...PATIENT } }).push((done) => done()),
      );
    return { permits, waitFor };
  }

  async function expectNoneToStart(waiters, permits) {
    await Promise.all(waiters.map((pipe) => pipe.ready()));
    await sleep(100);
    expect(waiters.filter((pipe) => pipe.stats().started > 0)).toHaveLength(0);
    for (const { release } of permits) release();
    await Promise.all(waiters.map((pipe) => pipe.onIdle()));
  }

  test('from a snapshot that takes seconds to load, and lacks our keys, the limit holds', async () => {
    await state.server.send('DEBUG', 'POPULATE', 400, 'filler', 2000);
    await state.server.send('CONFIG', 'SET', 'rdbcompression', 'no');
    await state.server.send('SAVE');
    const proxy = await DelayingProxy.start(state.server.port, 60);
    const { permits, waitFor } = await holdNames(proxy);
    const waiters = waitFor(state.server.url);
    await state.server.restart([
      '--key-load-delay',
      10_000,
      '--loading-process-events-interval-bytes',
      1024,
    ]);
    expect(await state.server.send('INFO', 'server')).not.toMatch(/uptime_in_seconds:[0-3]\s/);
    await expectNoneToStart(waiters, permits).finally(() => state.server.send('FLUSHALL'));
    await state.server.send('SAVE').then(() => proxy.stop());
  });

  test('that nobody could reach for a while, a newcomer lets the holders go first', async () => {
    const proxy = await DelayingProxy.start(state.server.port);
    const { permits, waitFor } = await holdNames(proxy);
    proxy.cut();
    await state.server.restart().then(() => sleep(3500));
    const waiters = waitFor(state.server.url);
    await until(async () => (await state.server.send('DBSIZE')) === 40);
    proxy.mend();
    await expectNoneToStart(waiters, permits).finally(() => proxy.stop());
  });
});

describeWith([COMMAND], 'a server at `maxmemory`', () => {
  const state = useServer(() => ['--enable-debug-command', 'local']);
  const { pipeOf } = state;
  const configure = (...settings) => state.server.send('CONFIG', 'SET', ...settings);
  const usedMemory = async () =>
    Number(/used_memory:(\d+)/.exec(await state.server.send('INFO', 'memory'))[1]);
  beforeAll(() => state.server.send('DEBUG', 'POPULATE', 2000, 'filler', 10_000));
  afterEach(() => configure('maxmemory', 0));

  test.each(['volatile-lru', 'noeviction'])(
    'under %s starts nothing new, and names the cause',
    async (policy) => {
      const options = { rate: { limit: 100, interval: 1000 }, shared: { connectTimeout: 1000 } };
      await pipeOf(2, options).acquire({ weight: 2 });
      await configure('maxmemory-policy', policy, 'maxmemory', (await usedMemory()) - 1e6);
      const failures = [1, 2, 3].map(() => failureOf(pipeOf(2, options).add(Number)));
      expect(await Promise.all(failures)).toEqual(
        Array(3).fill(expect.stringMatching(/ConnectionError.*maxmemory/)),
      );
    },
  );

  test.each([[['']], [[':index']], [['', ':index']]])(
    'that has evicted the keys %j lets the holder say so again',
    async (suffixes) => {
      await configure('maxmemory-policy', 'allkeys-lru', 'maxmemory', (await usedMemory()) + 1.5e6);
      const { release } = await pipeOf(1).acquire();
      await state.server.send(
        'DEL',
        ...suffixes.map((suffix) => `bagpipe:v2:{${state.shared.name}}${suffix}`),
      );
      expect(await failureOf(pipeOf(1).acquire({ maxWait: 0 }))).toMatch('BagpipeWaitError');
      release();
      await pipeOf(1).acquire();
    },
  );
});
