'use strict';

const { nameOf, sleep, until } = require('../support/helpers');
const { COMMAND } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { failureOf, useLimit } = require('../support/shared');
const { startProcess, tasksOf, peak } = require('../support/peers');
const { Cluster, SentinelGroup } = require('../support/topologies');

/** A lease and a patience that outlast any failover, however busy the machine is. */
const PATIENT = { lease: 60_000, connectTimeout: 60_000 };

jest.setTimeout(110_000);

/** A peer's program: keeps a limit of 4 busy until SIGTERM, and says when each task began and ended. */
async function busy(shared) {
  const pipe = new Bagpipe(4, { shared }).on('lost', (error) => console.error(error));
  let isOver = false;
  process.on('SIGTERM', () => (isOver = true));
  const endless = { [Symbol.iterator]: () => ({ next: () => ({ done: isOver }) }) };
  const task = async (_, index) => {
    const began = now();
    if (index % 20 === 0) say('working');
    await sleep(5);
    return { began, ended: now(), weight: 1 };
  };
  say(await pipe.map(endless, task));
}

/** Through the fault, one long task keeps half of the limit, and three processes share the rest. */
async function expectLimitToHold({ shared, pipeOf }, fault) {
  const { signal } = await pipeOf(4).acquire({ weight: 2 });
  const peers = [1, 2, 3].map(() => startProcess(busy, shared));
  async function untilAllWork() {
    const before = peers.map(({ heard }) => heard.length);
    await until(() => peers.every(({ heard }, index) => heard.length > before[index]));
  }
  await untilAllWork()
    .then(() => fault(() => peers.push(startProcess(busy, shared))))
    .then(untilAllWork);
  for (const peer of peers) peer.signal('SIGTERM');
  expect([peak(await tasksOf(peers)), signal.aborted]).toEqual([2, false]);
}

describeWith([COMMAND], 'a cluster', () => {
  let cluster;
  beforeAll(async () => void (cluster = await Cluster.start()));
  const state = useLimit(() => ({ redis: cluster.redis, ...PATIENT }));
  afterAll(() => cluster.stop());

  test('one node is enough to find every name', async () => {
    const redis = { cluster: [cluster.nodes[4].url.replace('127.0.0.1', 'localhost')] };
    for (let name = 0; name < 12; name++) {
      const [first, second] = [1, 2].map(() =>
        state.pipeOf(1, { shared: { name: `${name}`, redis } }),
      );
      const { release } = await first.acquire();
      expect(await nameOf(second.acquire({ maxWait: 0 }))).toBe('BagpipeWaitError');
      await Promise.all([second.add(() => {}), second.ready().then(release)]);
    }
  });

  test('a plain URL of a node gets an error that names the right form', async () => {
    const pipe = state.pipeOf(1, { shared: { redis: cluster.nodes[0].url } });
    expect(await failureOf(pipe.add(Number))).toMatch('{ cluster: [url] }');
  });

  test('the limit holds through a migration of its slot', () =>
    expectLimitToHold(state, () => cluster.migrate(state.shared.name, () => sleep(300))));

  test('the limit holds through a failover', () =>
    expectLimitToHold(state, () => cluster.failOver(state.shared.name)));

  test('the other nodes are remembered, for when the only one that was given is down', async () => {
    const { owner } = await cluster.locate(state.shared.name);
    const pipe = state.pipeOf(1, { shared: { redis: { cluster: [owner.url] } } });
    await pipe.ready();
    await owner.kill();
    expect(await pipe.add(() => 'ran')).toBe('ran');
  });
});

describeWith([COMMAND], 'Sentinel', () => {
  let group;
  beforeAll(async () => void (group = await SentinelGroup.start({ password: 'p@ss' })));
  const state = useLimit(() => ({ redis: group.redis, ...PATIENT }));
  afterAll(() => group.stop());

  test("the password in the sentinels' URLs is the primary's too", async () => {
    const sentinels = group.redis.sentinels.map((url) => `${url.replace('//', '//:p%40ss@')}/2`);
    await state.pipeOf(1, { shared: { redis: { sentinels, primary: 'main' } } }).acquire();
    expect(await group.primary.send('INFO', 'keyspace')).toMatch('db2:keys=2');
  });

  test('a wrong form, name or password gets an error that says so', async () => {
    const failure = (redis, connectTimeout) =>
      failureOf(state.pipeOf(1, { shared: { redis, connectTimeout } }).ready());
    expect(await failure(group.sentinels[0].url, 3_600_000)).toMatch('{ sentinels: [url]');
    expect(await failure({ ...group.redis, password: 'wrong' }, 3_600_000)).toMatch(/auth|pass/i);
    expect(await failure({ ...group.redis, primary: 'other' }, 2000)).toMatch(/not found/i);
  });

  test('the limit holds when the primary dies', () =>
    expectLimitToHold(state, () => group.failOver(false)));

  test('the limit holds while the old primary still takes writes, and a newcomer goes to the new', () =>
    expectLimitToHold(state, async (addPeer) => {
      await group.failOver(true);
      addPeer();
    }));

  test('it goes on without the first sentinel', async () => {
    await group.sentinels[0].kill();
    const redis = { ...group.redis, username: 'default' };
    expect(await state.pipeOf(1, { shared: { redis } }).add(() => 'ran')).toBe('ran');
  });
});
