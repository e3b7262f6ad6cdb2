'use strict';

// A real cluster, and a real primary with a replica and sentinels, all on loopback.

const { until } = require('./helpers');
const { RedisServer, freePort } = require('./redis');

const QUICK_SYNC = ['--repl-diskless-sync-delay', 0];

/** Whether the reply of each server matches. One that fails does not. */
async function allSay(servers, command, pattern) {
  const replies = servers.map((server) => server.send(...command).catch(() => ''));
  return (await Promise.all(replies)).every((reply) => pattern.test(reply));
}

const isInSync = (replicas) => allSay(replicas, ['INFO', 'replication'], /master_link_status:up/);

/** A cluster of one node. It has every hash slot, or only those of `tags`. */
async function startLoneNode(argsFor = () => [], { tags, ...options } = {}) {
  const args = (port) => [
    '--cluster-enabled',
    'yes',
    '--cluster-announce-ip',
    '127.0.0.1',
    ...argsFor(port),
  ];
  // Before Redis 7, the port of the bus cannot be chosen, and is 10,000 above the server's.
  const node = await RedisServer.start(args, { ...options, maxPort: 55_535 });
  const slots = tags?.map((tag) => node.send('CLUSTER', 'KEYSLOT', tag)) ?? Array(16_384).keys();
  await node.send('CLUSTER', 'ADDSLOTS', ...(await Promise.all(slots)));
  await until(() => allSay([node], ['CLUSTER', 'INFO'], /cluster_state:ok/));
  return node;
}

/** Three primaries, and a replica for each unless `replicas` is 0. */
class Cluster {
  static async start({ args = () => [], replicas = 3, ...options } = {}) {
    const nodes = [];
    for (let count = 0; count < 3 + replicas; count++) {
      const busPort = await freePort();
      const own = [
        '--cluster-enabled',
        'yes',
        '--cluster-port',
        busPort,
        '--cluster-node-timeout',
        1500,
      ];
      const node = await RedisServer.start(
        (port) => [...own, ...QUICK_SYNC, '--cluster-replica-validity-factor', 0, ...args(port)],
        options,
      );
      nodes.push(Object.assign(node, { busPort, id: await node.send('CLUSTER', 'MYID') }));
    }
    const cluster = Object.assign(new Cluster(), {
      nodes,
      redis: { cluster: nodes.map(({ url }) => url) },
    });
    for (const [index, node] of nodes.entries()) {
      await node.send('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
      if (index < 3)
        await node.send(
          'CLUSTER',
          'ADDSLOTSRANGE',
          index * 5462,
          Math.min(index * 5462 + 5461, 16_383),
        );
    }
    for (const [index, node] of nodes.entries()) {
      for (const other of nodes.slice(0, index))
        await node.send('CLUSTER', 'MEET', '127.0.0.1', other.port, other.busPort);
    }
    for (const [index, replica] of nodes.slice(3).entries())
      await until(() => allSay([replica], ['CLUSTER', 'REPLICATE', nodes[index].id], /OK/));
    await cluster.settle();
    return cluster;
  }

  /** Resolves when every node is up, and knows of every primary and replica. */
  async settle() {
    const { nodes } = this;
    await until(async () => {
      const views = await Promise.all(
        nodes.map((node) => node.send('CLUSTER', 'NODES').catch(() => '')),
      );
      const replicas = nodes.filter((_, index) => views[index].includes('myself,slave'));
      const isWhole = (view) =>
        view.split('slave').length - 1 === nodes.length - 3 && !/fail|handshake/.test(view);
      return (
        views.every(isWhole) &&
        (await isInSync(replicas)) &&
        allSay(nodes, ['CLUSTER', 'INFO'], /cluster_state:ok/)
      );
    });
  }

  /** The slot of a limit, its primary, and the other primaries. */
  async locate(name) {
    const slot = await this.nodes[0].send('CLUSTER', 'KEYSLOT', name);
    const ranges = await this.nodes[0].send('CLUSTER', 'SLOTS');
    const nodeOf = ([, , [, port]]) => this.nodes.find((node) => node.port === port);
    const owner = nodeOf(ranges.find(([first, last]) => first <= slot && slot <= last));
    return {
      slot,
      owner,
      others: [...new Set(ranges.map(nodeOf))].filter((node) => node !== owner),
    };
  }

  /** Moves a limit to another primary, one key at a time, and awaits `between` after each step. */
  async migrate(name, between) {
    const { slot, owner, others } = await this.locate(name);
    const [target] = others;
    await target.send('CLUSTER', 'SETSLOT', slot, 'IMPORTING', owner.id);
    await owner.send('CLUSTER', 'SETSLOT', slot, 'MIGRATING', target.id).then(between);
    for (let key; (key = (await owner.send('CLUSTER', 'GETKEYSINSLOT', slot, 1))[0]);)
      await owner.send('MIGRATE', '127.0.0.1', target.port, key, 0, 5000).then(between);
    for (const node of [...others, owner])
      await node.send('CLUSTER', 'SETSLOT', slot, 'NODE', target.id);
    await until(async () => (await this.locate(name)).owner === target);
  }

  /** Kills the primary of a limit, and brings it back as a replica once another has its place. */
  async failOver(name) {
    const { owner } = await this.locate(name);
    await owner.kill();
    const others = this.nodes.filter((node) => node !== owner);
    await until(() => allSay(others, ['CLUSTER', 'NODES'], /master,fail - [\d ]+disconnected\n/));
    await owner.launch();
    await this.settle();
  }

  async stop() {
    await Promise.all(this.nodes.map((node) => node.stop()));
  }
}

/** A primary, a replica and three sentinels. */
class SentinelGroup {
  static async start({ password } = {}) {
    const auth = password ? ['--requirepass', password, '--masterauth', password] : [];
    const primary = await RedisServer.start(() => [...auth, ...QUICK_SYNC], { password });
    const replica = await RedisServer.start(
      () => [...auth, ...QUICK_SYNC, '--replicaof', '127.0.0.1', primary.port],
      { password },
    );
    await until(() => isInSync([replica]));
    const config = [
      `sentinel monitor main 127.0.0.1 ${primary.port} 2`,
      'sentinel down-after-milliseconds main 1000',
      'sentinel failover-timeout main 2000',
      ...(password ? [`sentinel auth-pass main ${password}`] : []),
    ].join('\n');
    const sentinels = [];
    for (let count = 0; count < 3; count++)
      sentinels.push(await RedisServer.start(() => [], { sentinel: config }));
    await until(() => allSay(sentinels, ['INFO', 'sentinel'], /status=ok.*slaves=1,sentinels=3/));
    const redis = { sentinels: sentinels.map(({ url }) => url), primary: 'main', password };
    return Object.assign(new SentinelGroup(), { primary, replica, sentinels, redis });
  }

  /** Whether the first sentinel gives this server as the primary. */
  isNamed({ port }) {
    const command = ['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'main'];
    return allSay([this.sentinels[0]], command, new RegExp(`,${port}$`));
  }

  /**
   * With `isOrdered`, the old primary is not killed, and takes writes until a sentinel demotes it.
   * On a busy machine, the sentinels may have failed over by themselves, and may abort an order.
   */
  async failOver(isOrdered) {
    await until(async () => {
      if (await this.isNamed(this.replica))
        [this.primary, this.replica] = [this.replica, this.primary];
      return isInSync([this.replica]);
    });
    const { primary, replica, sentinels } = this;
    if (!isOrdered) await primary.kill();
    const hasMoved = new RegExp(`status=ok,address=127.0.0.1:${replica.port}`);
    await until(async () => {
      if (isOrdered && (await this.isNamed(primary)))
        await sentinels[0].send('SENTINEL', 'FAILOVER', 'main').catch(() => {});
      return allSay(sentinels, ['INFO', 'sentinel'], hasMoved);
    });
    if (!isOrdered) await primary.launch(['--replicaof', '127.0.0.1', replica.port]);
    [this.primary, this.replica] = [replica, primary];
  }

  async stop() {
    await Promise.all(
      [this.primary, this.replica, ...this.sentinels].map((server) => server.stop()),
    );
  }
}

module.exports = { Cluster, SentinelGroup, startLoneNode };
