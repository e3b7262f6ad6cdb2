'use strict';

// What hosted services do differently, mimicked by proxies and settings. No such service is reached.

const { sleep, until } = require('../support/helpers');
const { OldPipe, RECORDED } = require('../support/old-pipe');
const { now } = require('../support/peers');
const { DelayingProxy, HostedProxy } = require('../support/proxy');
const { COMMAND, RedisServer } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { apart, failureOf, scenario, tryTask } = require('../support/shared');
const { Cluster, startLoneNode } = require('../support/topologies');

const EXPIRED = 'BagpipeWaitError';
const PATIENT = { lease: 60_000, connectTimeout: 60_000 };

// One block, because only the tests of one block run at the same time.
describeWith([COMMAND], 'hosted Redis', () => {
  /** One pipe takes the only slot, of which the standby knows nothing. Two more are connected and idle. */
  async function expectSlotToBeKept({ own, pipeOf }, { rewrite, prepare }) {
    const [primary, standby] = await Promise.all([1, 2].map(() => own(RedisServer.start())));
    const proxy = await own(HostedProxy.start(primary.port, { rewrite }));
    const pipes = [0, 1, 2].map((n) => pipeOf(1, { redis: apart(proxy.url, n), ...PATIENT }));
    const [holder, ...others] = pipes;
    await Promise.all(pipes.map((pipe) => pipe.ready()));
    await prepare?.(proxy, standby);
    const { signal, release } = await holder.acquire();
    await proxy.failOver(standby.port);
    // The second asks when the first has had time to load a script.
    const outcomes = others.map((pipe, n) => sleep(200 * n).then(() => tryTask(pipe)));
    expect([await Promise.all(outcomes), signal.aborted]).toEqual([[EXPIRED, EXPIRED], false]);
    release();
    expect(await others[0].add(() => 'ran')).toBe('ran');
  }

  scenario(
    'behind a proxy that fails over, a missing script begins a grace for every process',
    (tools) =>
      expectSlotToBeKept(tools, {
        rewrite: (command) => (command[0] === 'INFO' ? ['REFUSED'] : command),
      }),
  );

  scenario('behind a proxy that fails over, another `run_id` begins a grace', (tools) =>
    expectSlotToBeKept(tools, {
      async prepare({ scripts }, standby) {
        for (const text of scripts.values()) await standby.send('SCRIPT', 'LOAD', text);
        // A process asks for `INFO` at most once a second.
        await sleep(1000);
      },
    }),
  );

  /** The node has only the hash slots that the keys need, and a script may use no key in any other. */
  const ONE_HASH_SLOT = `
    if name == 'PUBLISH' and real.pcall('EXISTS', key) ~= 0 then
      return 'ERR Script attempted to access keys that do not hash to the same slot'
    end`;
  const needsKey = (command) =>
    command[0] === 'EVALSHA' && command[2] === '0' ? ['NOKEY'] : command;

  async function startService({ own }, name) {
    const proxy = await own(HostedProxy.start(0, { guard: ONE_HASH_SLOT, rewrite: needsKey }));
    const settings = [
      '--cluster-require-full-coverage',
      'no',
      '--cluster-announce-port',
      proxy.port,
    ];
    const tags = [name, 'bagpipe:v2:{}'];
    const node = await own(startLoneNode(() => settings, { tags }));
    proxy.target = node.port;
    return { proxy, node, redis: { cluster: [proxy.url] } };
  }

  scenario(
    'where a script keeps to one hash slot, it still wakes the pipes that wait',
    async (tools) => {
      const { proxy } = await startService(tools, 'limit');
      const pipes = [0, 1, 2].map((n) =>
        tools.pipeOf(1, { redis: { cluster: [apart(proxy.url, n)] }, ...PATIENT }),
      );
      await Promise.all(pipes.map((pipe) => pipe.ready()));
      const began = now();
      await Promise.all(pipes.map((pipe) => pipe.map(Array(4), () => sleep(60))));
      // Without wakes, most of the twelve tasks would wait for seconds.
      expect(now() - began).toBeLessThan(8000);
      expect(proxy.commands.filter(([name]) => name === 'PUBLISH')).toEqual([]);
    },
  );

  scenario(
    'where a script keeps to one hash slot, an older process is woken by the caller',
    async (tools) => {
      const { name } = RECORDED.plain;
      const { node, redis } = await startService(tools, encodeURIComponent(name));
      const { release } = await tools.pipeOf(1, { name, redis, ...PATIENT }).acquire();
      const old = await tools.own(OldPipe.start(node, { isCluster: true }));
      await old.ask();
      expect(old.granted).toBe(0);
      release();
      await until(() => old.granted === 1);
    },
  );

  scenario(
    'a script that fails is reported, though a second try would succeed',
    async ({ own, pipeOf }) => {
      const server = await own(RedisServer.start());
      const guard =
        "if name == 'PEXPIREAT' and real.call('DEL', 'fail') == 1 then return 'ERR once' end";
      const proxy = await own(HostedProxy.start(server.port, { guard }));
      const pipe = pipeOf(1, { redis: proxy.url, ...PATIENT });
      await pipe.ready();
      await server.send('SET', 'fail', 1);
      expect(await failureOf(pipe.add(Number))).toMatch(/^BagpipeConnectionError.*once/);
      expect(await pipe.add(() => 'ran')).toBe('ran');
    },
  );

  const NO_INFO = "if name == 'INFO' then return 'ERR This command is not allowed from script' end";

  scenario(
    'without `INFO` in scripts, an eviction begins a grace, though memory is free again',
    async ({ own, pipeOf }) => {
      const server = await own(RedisServer.start(() => ['--maxmemory-policy', 'volatile-lru']));
      const proxy = await own(HostedProxy.start(server.port, { guard: NO_INFO }));
      const [holder, other] = [0, 1].map((n) =>
        pipeOf(1, { redis: apart(proxy.url, n), ...PATIENT }),
      );
      await Promise.all([holder.ready(), other.ready()]);
      const { release } = await holder.acquire();
      await server.send('CONFIG', 'SET', 'maxmemory', 1);
      await until(async () => (await server.send('DBSIZE')) === 0);
      await server.send('CONFIG', 'SET', 'maxmemory', '1gb');
      expect(await tryTask(other)).toBe(EXPIRED);
      release();
      expect(await other.add(() => 'ran')).toBe('ran');
    },
  );

  scenario(
    'without `INFO` in scripts, a new name gets no grace if nothing was evicted',
    async ({ own, pipeOf }) => {
      const settings = ['--maxmemory-policy', 'volatile-lru', '--maxmemory', '1gb'];
      const server = await own(RedisServer.start(() => settings));
      const proxy = await own(HostedProxy.start(server.port, { guard: NO_INFO }));
      await pipeOf(1, { redis: proxy.url, name: 'first' }).ready();
      await pipeOf(1, { redis: proxy.url }).acquire();
      const graceEnd = "return cmsgpack.unpack(redis.call('HGET', KEYS[1], 'state')).grace_until";
      expect(await server.send('EVAL', graceEnd, 1, 'bagpipe:v2:{limit}')).toBe(0);
    },
  );

  /** Returns a name on another shard than `bagpipe:v2:{}`, the two shards' nodes, and an address with both. */
  async function startCluster({ own }) {
    const args = () => ['--cluster-require-full-coverage', 'no'];
    const cluster = await own(Cluster.start({ args, replicas: 0 }));
    const { owner: other } = await cluster.locate('bagpipe:v2:{}');
    for (let number = 0; ; number++) {
      const { owner } = await cluster.locate(`name${number}`);
      if (owner !== other)
        return { name: `name${number}`, owner, other, redis: { cluster: [other.url, owner.url] } };
    }
  }

  scenario('a name keeps its lease when another shard dies', async (tools) => {
    const { name, owner, other, redis } = await startCluster(tools);
    const { signal, release } = await tools.pipeOf(1, { name, redis, lease: 5000 }).acquire();
    await other.kill();
    const hasFailed = async () => /master,fail /.test(await owner.send('CLUSTER', 'NODES'));
    await Promise.all([sleep(5500), until(hasFailed)]);
    const newcomer = tools.pipeOf(1, {
      name,
      redis: { cluster: [other.url, apart(owner.url, 1)] },
    });
    expect([await tryTask(newcomer), signal.aborted]).toEqual([EXPIRED, false]);
    release();
    expect(await newcomer.add(() => 'ran')).toBe('ran');
  });

  scenario(
    'a name keeps no socket to another node, and does not wait for one that is silent',
    async (tools) => {
      const { name, other, redis } = await startCluster(tools);
      await tools.pipeOf(100, { name, redis }).ready();
      await until(async () => /connected_clients:1\s/.test(await other.send('INFO', 'clients')));
      other.process.kill('SIGSTOP');
      // An attempt to reach the silent node takes 5 s to fail.
      const shared = {
        name,
        redis: { cluster: redis.cluster.map((url) => apart(url, 1)) },
        connectTimeout: 4500,
      };
      expect(await tryTask(tools.pipeOf(100, shared))).toBe('ran');
    },
  );

  scenario(
    'a socket that turns out to be closed costs no task its one attempt',
    async ({ own, pipeOf }) => {
      const server = await own(RedisServer.start());
      let closesNext = false;
      const rewrite = (command) => {
        if (closesNext) for (const socket of proxy.sockets) socket.destroy();
        closesNext = false;
        return command;
      };
      const proxy = await own(HostedProxy.start(server.port, { rewrite }));
      const pipe = pipeOf(100, { redis: proxy.url });
      await pipe.ready();
      closesNext = true;
      expect([await tryTask(pipe), closesNext]).toEqual(['ran', false]);
    },
  );

  scenario(
    'a sentinel is used though it is 600 ms away, and the one before it is silent',
    async ({ own, pipeOf }) => {
      const primary = await own(RedisServer.start());
      const config = { sentinel: `sentinel monitor main 127.0.0.1 ${primary.port} 1` };
      const [silent, sentinel] = await Promise.all(
        [1, 2].map(() => own(RedisServer.start(undefined, config))),
      );
      silent.process.kill('SIGSTOP');
      const far = await own(DelayingProxy.start(sentinel.port, 1200));
      const redis = { sentinels: [silent.url, far.url], primary: 'main' };
      expect(await pipeOf(1, { redis, ...PATIENT }).add(() => 'ran')).toBe('ran');
    },
  );
});
