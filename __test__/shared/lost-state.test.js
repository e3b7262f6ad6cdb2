'use strict';

// Redis forgets who holds the slots.

const { sleep, until } = require('../support/helpers');
const { DelayingProxy } = require('../support/proxy');
const { COMMAND, RedisServer } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { apart, failureOf, scenario, tryTask, useServer } = require('../support/shared');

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

describeWith([COMMAND], 'a server that loses keys', () => {
  const KEYS = ['bagpipe:v2:{limit}', 'bagpipe:v2:{limit}:index'];

  scenario('gets a grace from the first holder that it has forgotten', async ({ own, pipeOf }) => {
    const server = await own(RedisServer.start());
    const rate = { limit: 99, interval: 3_600_000 };
    const [first, second] = [0, 1].map((n) => pipeOf(2, { redis: apart(server.url, n) }, { rate }));
    const forKeys = (command) =>
      server.send('EVAL', `for _, key in ipairs(KEYS) do redis.call(${command}) end`, 2, ...KEYS);
    await Promise.all([first.add(Number), second.ready()]).then(() => first.ready());
    await forKeys("'COPY', key, key .. ':copy'");
    await Promise.all([first, second].map((pipe) => pipe.acquire().then(() => pipe.ready())));
    await forKeys("'RENAME', key .. ':copy', key");
    expect(await tryTask(first)).toBe('BagpipeWaitError');
  });

  scenario('tells a holder whose slot it has given to another', async ({ own, pipeOf }) => {
    const server = await own(RedisServer.start());
    const proxy = await own(DelayingProxy.start(server.port));
    const { signal } = await pipeOf(1, {
      redis: proxy.url,
      ...PATIENT,
      lease: 3_600_000,
    }).acquire();
    proxy.cut();
    await server.send('FLUSHALL');
    await pipeOf(1, { redis: server.url }).acquire();
    proxy.mend();
    await until(() => signal.aborted);
    expect(signal.reason.name).toBe('BagpipeLeaseError');
  });

  /** One pipe holds the only slot, and then `maxmemory` is set to what is used, plus `spare` bytes. */
  async function fill({ own, pipeOf }, policy, spare) {
    const server = await own(RedisServer.start(() => ['--enable-debug-command', 'local']));
    await server.send('DEBUG', 'POPULATE', 2000, 'filler', 10_000);
    const { release } = await pipeOf(1, { redis: server.url }).acquire();
    const used = Number(/used_memory:(\d+)/.exec(await server.send('INFO', 'memory'))[1]);
    await server.send('CONFIG', 'SET', 'maxmemory-policy', policy, 'maxmemory', used + spare);
    return { server, release };
  }

  for (const policy of ['volatile-lru', 'noeviction']) {
    scenario(
      `at \`maxmemory\` under ${policy}, starts nothing new, and names the cause`,
      async (tools) => {
        const { server } = await fill(tools, policy, -1e6);
        const shared = { redis: server.url, connectTimeout: 1000 };
        const failures = [1, 2, 3].map(() => failureOf(tools.pipeOf(1, shared).add(Number)));
        expect(await Promise.all(failures)).toEqual(
          Array(3).fill(expect.stringMatching(/ConnectionError.*maxmemory/)),
        );
      },
    );
  }

  for (const evicted of [KEYS.slice(0, 1), KEYS.slice(1), KEYS]) {
    scenario(`by evicting ${evicted}, lets the holder say so again`, async (tools) => {
      const { server, release } = await fill(tools, 'allkeys-lru', 1.5e6);
      await server.send('DEL', ...evicted);
      const pipe = tools.pipeOf(1, { redis: server.url, connectTimeout: 1900 });
      expect(await tryTask(pipe)).toBe('BagpipeWaitError');
      release();
      await pipe.acquire();
    });
  }
});
