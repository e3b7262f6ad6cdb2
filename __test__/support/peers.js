'use strict';

// Other users of a shared limit. A peer runs `main(context)`, and what it passes to `say` is `heard`.

const { once } = require('node:events');
const readline = require('node:readline');
const { Worker } = require('node:worker_threads');
const { programOf, start, until } = require('./helpers');

const CLOCK = 'globalThis.now = () => Number(process.hrtime.bigint()) / 1e6;';

/** Milliseconds on a clock that all the processes of this machine share. */
const now = () => Number(process.hrtime.bigint()) / 1e6;

const living = new Set();

function peerOf(kill, ended) {
  const heard = [];
  const peer = {
    heard,
    ended,
    kill: () => kill() && ended,
    hears: (message) => until(() => heard.includes(message)),
  };
  living.add(peer);
  return peer;
}

function startThread(main, context) {
  const say =
    "globalThis.say = (message) => require('node:worker_threads').parentPort.postMessage(message);";
  const worker = new Worker(CLOCK + say + programOf(main, context), { eval: true });
  const peer = peerOf(
    () => worker.terminate(),
    once(worker, 'exit').then(([code]) => code),
  );
  worker.on('message', (message) => peer.heard.push(message));
  return peer;
}

/** `prefix` is a command to run Node under. */
function startProcess(main, context, { prefix = [], env } = {}) {
  const say = 'globalThis.say = (message) => console.log(JSON.stringify(message));';
  const [command, ...args] = [
    ...prefix,
    process.execPath,
    '-e',
    CLOCK + say + programOf(main, context),
  ];
  const child = start(command, args, { env: { ...process.env, ...env } });
  const peer = peerOf(
    () => child.kill('SIGKILL') || true,
    child.result.then(({ code, stderr }) => stderr || code),
  );
  readline.createInterface(child.stdout).on('line', (line) => peer.heard.push(JSON.parse(line)));
  return Object.assign(peer, { signal: (name) => child.kill(name) });
}

async function killPeers() {
  await Promise.all([...living].map((peer) => peer.kill()));
  living.clear();
}

/** A peer's program: runs tasks through a shared pipe, and says when each began and ended. */
async function worker({ limit, options, count, millis, weights = [1] }) {
  const pipe = new Bagpipe(limit, options);
  const weight = (_, index) => weights[index % weights.length];
  const task = async (_, index) => {
    const began = now();
    if (index === 0) say('began');
    await (millis ? sleep(millis) : settle());
    return { began, ended: now(), weight: weight(_, index) };
  };
  say(await pipe.map(Array(count), task, { weight }));
}

/** A peer's program: takes the only slot, and keeps it. */
function holder(shared) {
  const pipe = new Bagpipe(1, { shared }).on('lost', (error) => say(error.name));
  pipe.add(({ signal }) => {
    signal.addEventListener('abort', () => say('aborted'));
    say('holding');
    return sleep(100_000);
  });
}

/** The tasks of these `worker` peers, once all have ended well. */
async function tasksOf(peers) {
  expect(await Promise.all(peers.map((peer) => peer.ended))).toEqual(peers.map(() => 0));
  return peers.flatMap((peer) => peer.heard.at(-1));
}

/** The most weight that ran at any one moment. */
function peak(tasks) {
  const changes = tasks.flatMap(({ began, ended, weight }) => [
    [began, weight],
    [ended, -weight],
  ]);
  let running = 0;
  changes.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  return changes.reduce((most, [, change]) => Math.max(most, (running += change)), 0);
}

module.exports = { now, startThread, startProcess, killPeers, worker, holder, tasksOf, peak };
