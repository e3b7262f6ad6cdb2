'use strict';

const { spawn } = require('node:child_process');
const path = require('node:path');

const ROOT = path.resolve(__dirname, '../..');

const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

/** Lets every pending promise job and tick run. */
const settle = () => new Promise((resolve) => setImmediate(resolve));

const never = () => new Promise(() => {});

/** The result as text, or the name of the error. */
const nameOf = (promise) => promise.then(String, (error) => error.name ?? error);

/** Keeps the thread busy. */
function block(millis) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis);
}

/** Resolves once `condition()` holds. The test's own timeout bounds the wait. */
async function until(condition) {
  while (!(await condition())) await sleep(5);
}

/** A callback task that the test ends by hand: `started` has the names, and `end(name)` calls back. */
function manualTasks() {
  const callbacks = new Map();
  const started = [];
  const task = (name, callback) => {
    started.push(name);
    callbacks.set(name, callback);
  };
  return { task, started, end: (name, ...args) => callbacks.get(name)(...args) };
}

/** The source of a program that calls `main(context)`, with `Bagpipe` and these helpers in scope. */
function programOf(main, context) {
  return `
    const ROOT = ${JSON.stringify(ROOT)};
    const Bagpipe = require(ROOT);
    const { sleep, settle, never, block, until, programOf } = require(${JSON.stringify(__filename)});
    (${main})(${JSON.stringify(context)});`;
}

/** Starts a command. `child.result` resolves to `{ code, signal, stdout, stderr }`. */
function start(command, args, options) {
  const child = spawn(command, args, { timeout: 110_000, killSignal: 'SIGKILL', ...options });
  child.output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => (child.output[stream] += text));
  }
  child.result = new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (code, signal) => resolve({ code, signal, ...child.output }));
  });
  return child;
}

/** Runs `main(context)` in a new process. `main` can use nothing from the scope around it. */
function startChild(main, { context, flags = [], descriptors, ...options } = {}) {
  const args = [...flags, '-e', programOf(main, context)];
  if (!descriptors) return start(process.execPath, args, options);
  const script = `ulimit -n ${descriptors} && exec "$@"`;
  return start('sh', ['-c', script, 'sh', process.execPath, ...args], options);
}

/** Runs `main` in a new process, which must exit cleanly, and parses what it printed. */
async function reportOf(main, options) {
  const { stdout, ...ending } = await startChild(main, options).result;
  expect(ending).toEqual({ code: 0, signal: null, stderr: '' });
  return JSON.parse(stdout);
}

/** For tests that need what only Linux has, such as /proc. */
const onLinux = () => (process.platform === 'linux' ? test : test.skip);

/** For tests of shared limits, of threads, and of memory that goes back to the system. */
const onAddon = (base = test) => (process.env.BAGPIPE_BACKEND === 'wasm' ? test.skip : base);

/** Wine 8 makes no links, and Node's `fetch` cannot connect under it. */
const notOnWine = (base = test) => (process.env.UNDER_WINE ? base.skip : base);

module.exports = {
  notOnWine,
  onAddon,
  ROOT,
  sleep,
  settle,
  never,
  nameOf,
  block,
  until,
  manualTasks,
  programOf,
  start,
  startChild,
  reportOf,
  onLinux,
};
