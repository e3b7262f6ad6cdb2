'use strict';

const { once } = require('node:events');
const net = require('node:net');
const Bagpipe = require('../..');
const { block, onLinux, reportOf, settle, sleep, until } = require('../support/helpers');
const { now, startProcess, worker, holder, tasksOf, peak } = require('../support/peers');
const { COMMAND, freePort } = require('../support/redis');
const { describeWith } = require('../support/requires');
const { failureOf, useServer } = require('../support/shared');

describeWith([COMMAND], 'faults of Redis and its clients', () => {
  const state = useServer();

  async function startLoad(context) {
    const options = { shared: state.shared };
    const peers = [1, 2, 3].map(() => startProcess(worker, { limit: 4, options, ...context }));
    await Promise.all(peers.map((peer) => peer.hears('began')));
    return peers;
  }

  test('a holder whose event loop is blocked for three leases keeps its slot', async () => {
    const main = (shared) => {
      const pipe = new Bagpipe(1, { shared }).on('lost', () => say('lost'));
      pipe.add(() => say('holding') ?? block(3000) ?? say(now()));
    };
    const peer = startProcess(main, { ...state.shared, lease: 1000 });
    await peer.hears('holding');
    const started = await new Bagpipe(1, { shared: state.shared }).add(now);
    await peer.ended;
    expect(peer.heard).toEqual(['holding', expect.any(Number)]);
    expect(started).toBeGreaterThan(peer.heard[1]);
  });

  test('a holder that is stopped loses its slot, is told, and is then counted again', async () => {
    const peer = startProcess(holder, { ...state.shared, lease: 1000 });
    await peer.hears('holding');
    peer.signal('SIGSTOP');
    const pipe = new Bagpipe(1, { shared: state.shared });
    await pipe.add(() => {});
    await pipe.close();
    peer.signal('SIGCONT');
    await peer.hears('BagpipeLeaseError');
    expect(peer.heard).toEqual(['holding', 'aborted', 'BagpipeLeaseError']);
    await until(
      async () => (await state.server.send('HLEN', `bagpipe:v2:{${state.shared.name}}`)) > 1,
    );
    expect(await failureOf(pipe.add(() => {}, { maxWait: 200 }))).toMatch('BagpipeWaitError');
  });

  test.each([
    ['SCRIPT FLUSH', ['SCRIPT', 'FLUSH']],
    ['dropped connections', ['CLIENT', 'KILL', 'TYPE', 'pubsub']],
  ])('under load, the limit holds through %s', async (_, command) => {
    const peers = await startLoad({ count: 200, millis: 5 });
    for (let round = 0; round < 5; round++)
      await state.server.send(...command).then(() => sleep(50));
    const tasks = await tasksOf(peers);
    expect([tasks.length, peak(tasks)]).toEqual([600, 4]);
  });

  test('under load, work goes on when the keys are deleted, and holders register again', async () => {
    const peers = await startLoad({ count: 400, millis: 5 });
    await state.server.send('FLUSHALL');
    const healed = now() + 1000;
    const tasks = await tasksOf(peers);
    expect([tasks.length, peak(tasks.filter(({ began }) => began > healed))]).toEqual([1200, 4]);
  });

  test('after an empty restart, tasks that still run are counted before any other starts', async () => {
    const release = await new Promise((started) => {
      new Bagpipe(4, { shared: state.shared }).add(() => new Promise(started), { weight: 2 });
    });
    const peers = await startLoad({ count: 30, millis: 20 });
    await state.server.restart();
    const tasks = await tasksOf(peers);
    release();
    expect([tasks.length, peak(tasks)]).toEqual([90, 2]);
  });

  test('nothing starts while the server is READONLY, and work resumes after', async () => {
    const pipe = new Bagpipe(1, { shared: { ...state.shared, connectTimeout: 1000 } });
    await pipe.add(() => {});
    await state.server.send('REPLICAOF', '127.0.0.1', await freePort());
    expect(await failureOf(pipe.add(() => {}))).toMatch(/^BagpipeConnectionError.*read ?only/i);
    const patient = new Bagpipe(1, { shared: state.shared });
    await state.server.send('CONFIG', 'RESETSTAT');
    const result = patient.add(() => 'ran');
    // It has been turned down, and has tried again.
    await until(async () =>
      /READONLY:count=([2-9]|\d\d)/.test(await state.server.send('INFO', 'errorstats')),
    );
    expect(patient.size).toBe(1);
    await state.server.send('REPLICAOF', 'NO', 'ONE');
    expect([await result, await pipe.add(() => 'ran')]).toEqual(['ran', 'ran']);
  });

  test('a server that hangs costs the holder its lease, and fails those who wait', async () => {
    const pipe = new Bagpipe(1, { shared: { ...state.shared, lease: 1000, connectTimeout: 1000 } });
    const holding = ({ signal }) => once(signal, 'abort').then(() => signal.reason.name);
    const lost = pipe.add(holding);
    await until(() => pipe.active === 1);
    state.server.process.kill('SIGSTOP');
    const outcomes = await Promise.all([lost, failureOf(pipe.add(() => {}))]);
    state.server.process.kill('SIGCONT');
    expect(outcomes).toEqual([
      'BagpipeLeaseError',
      expect.stringMatching('BagpipeConnectionError'),
    ]);
  });

  test('a process whose pipe has been dropped hardly waits for a server that hangs', async () => {
    const main = async ({ shared, server }) => {
      const { Worker } = require('node:worker_threads');
      const holding = (shared) =>
        new Bagpipe(1, { shared }).push(() =>
          require('node:worker_threads').parentPort.postMessage(setInterval(Number, 1000) && 0),
        );
      // A pipe of the main thread's own makes the process wait for departures.
      new Bagpipe(1, { shared });
      const worker = new Worker(programOf(holding, shared), { eval: true });
      await require('node:events').once(worker, 'message');
      process.kill(server, 'SIGSTOP');
      await worker.terminate();
      const began = now();
      process.on('exit', () => say(now() - began));
    };
    const peer = startProcess(main, { shared: state.shared, server: state.server.process.pid });
    await peer.ended.finally(() => state.server.process.kill('SIGCONT'));
    expect(peer.heard[0]).toBeLessThan(900);
  });

  test('a pipe that waits is woken, and does not poll', async () => {
    const peer = startProcess(holder, state.shared);
    await peer.hears('holding');
    const pipe = new Bagpipe(1, { shared: state.shared }).push(() => {});
    await pipe.ready();
    await state.server.send('CONFIG', 'RESETSTAT');
    const began = now();
    await sleep(500);
    const [, calls = 0] =
      /evalsha:calls=(\d+)/.exec(await state.server.send('INFO', 'commandstats')) ?? [];
    expect(Number(calls)).toBeLessThanOrEqual(2 * (2 + (now() - began) / 1000));
    pipe.clear();
  });
});

describeWith([COMMAND, 'faketime'], 'clients whose clocks differ by a minute', () => {
  const state = useServer();

  test('keep to one limit and one rate', async () => {
    const options = { shared: state.shared, rate: { limit: 10, interval: 100 } };
    const peers = [-60, 0, 60].map((seconds) => {
      const prefix = [
        'faketime',
        '--exclude-monotonic',
        '-m',
        '-f',
        `${seconds < 0 ? '' : '+'}${seconds}s`,
      ];
      return startProcess(
        `(context) => say(Date.now()) ?? (${worker})(context)`,
        { limit: 2, options, count: 20, millis: 3 },
        { prefix },
      );
    });
    const tasks = await tasksOf(peers);
    const starts = tasks.map(({ began }) => began).sort((a, b) => a - b);
    expect(peers[2].heard[0] - peers[0].heard[0]).toBeGreaterThan(100_000);
    expect(peak(tasks)).toBe(2);
    expect(Math.min(...starts.slice(10).map((at, i) => at - starts[i]))).toBeGreaterThanOrEqual(
      100,
    );
  });
});

test('with nothing at the address, tasks fail after connectTimeout, and later ones try again', async () => {
  const shared = {
    name: 'a',
    redis: `redis://:secret@127.0.0.1:${await freePort()}`,
    connectTimeout: 300,
  };
  const pipe = new Bagpipe(1, { shared });
  for (const attempt of [() => pipe.add(Number), () => pipe.add(Number), () => pipe.ready()]) {
    const began = now();
    expect(await failureOf(attempt())).toMatch(
      /^BagpipeConnectionError: Cannot use Redis at 127.0.0.1:\d+: /,
    );
    expect(now() - began).toBeGreaterThanOrEqual(300);
  }
  expect(pipe.stats()).toMatchObject({ started: 0, refused: 2 });
});

test('a ready that fails by an earlier attempt leaves no other attempt to wait for', async () => {
  const shared = { name: 'a', redis: `redis://127.0.0.1:${await freePort()}`, connectTimeout: 200 };
  const pipe = new Bagpipe(1, { shared }).push(() => {});
  block(500);
  expect(await failureOf(pipe.ready())).toMatch('BagpipeConnectionError');
  expect(await Promise.race([pipe.close().then(() => 'closed'), settle()])).toBe('closed');
});

test('a server that accepts and never answers is no hang', async () => {
  const sockets = [];
  const server = net.createServer((socket) => sockets.push(socket)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const shared = {
    name: 'a',
    redis: `redis://127.0.0.1:${server.address().port}`,
    connectTimeout: 200,
  };
  expect(await failureOf(new Bagpipe(1, { shared }).add(Number))).toMatch('did not answer in time');
  sockets.forEach((socket) => socket.destroy());
  await once(server.close(), 'close');
});

onLinux()('a pipe opens no socket until a task needs Redis', async () => {
  const main = async () => {
    const count = () => require('node:fs').readdirSync('/proc/self/fd').length;
    const before = count();
    new Bagpipe(1, { shared: { name: 'a', redis: 'redis://127.0.0.1:1' } });
    await new Bagpipe(1, { timeout: 1000, shared: { name: 'a' } }).add(() => sleep(20));
    console.log(count() - before);
  };
  expect(await reportOf(main)).toBe(0);
});
