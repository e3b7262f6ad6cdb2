'use strict';

// What acts on a whole pipe from outside.

const check = require('../options/checks.js');
const { Op, Count, Verdict } = require('../backend/index.js');
const { abortError, copierOf, usageError } = require('./errors.js');
const { checkStack } = require('./stack.js');

/** @typedef {import('./dispatcher.js').Dispatcher} Dispatcher */

/**
 * Makes a change of several steps, and then starts what it has made room for.
 * @param {Dispatcher} pipe
 * @param {() => void} work
 */
function change(pipe, work) {
  checkStack();
  const steps = () => {
    work();
    pipe.advance();
  };
  pipe.finish(Verdict.None, steps, []);
}

/**
 * Whom a pause is for: one key, the pipe, or every pipe of its shared limit.
 * @param {unknown} given
 */
function scopeIn(given) {
  const options = check.isAbsent(given) ? {} : check.options('options', given, ['key', 'shared']);
  const key = check.optional(check.key, 'key', options.key, undefined);
  const isShared = check.optional(check.boolean, 'shared', options.shared, false);
  if (isShared && key !== undefined) throw usageError('The pause of a `key` cannot be `shared`');
  return { key, isShared };
}

/**
 * @param {Dispatcher} pipe
 * @param {unknown} ms
 * @param {unknown} options
 */
function pause(pipe, ms, options) {
  const { key, isShared } = scopeIn(options);
  // A process that died before its `resume` would stop all the others for good.
  const operands = [(isShared ? check.finite : check.notNegative)('ms', ms)];
  checkStack();
  pipe.dispatch(pipe.scheduler.askAbout(Op.Pause, key, operands, Number(isShared)));
}

/**
 * @param {Dispatcher} pipe
 * @param {unknown} options
 */
function resume(pipe, options) {
  const { key, isShared } = scopeIn(options);
  checkStack();
  pipe.dispatch(pipe.scheduler.askAbout(Op.Resume, key, [], Number(isShared)));
}

/**
 * Callbacks may push, so every task leaves the queue before the first of them is told.
 * @param {Dispatcher} pipe
 */
const cancelWaiting = (pipe) =>
  pipe.scheduler
    .native()
    .waitingTickets()
    .map((ticket) => pipe.cancel(ticket));

/**
 * @param {Dispatcher} pipe
 * @param {import('./dispatcher.js').Task[]} tasks
 * @param {Error & { code: string }} error Each task gets a copy, with its own key and label.
 * @param {import('./monitor.js').Ending} ending
 */
function rejectAll(pipe, tasks, error, ending) {
  const makeError = copierOf(error);
  for (const task of tasks) pipe.deliver(task, () => task.reject(makeError(), ending, pipe));
}

/** @param {Dispatcher} pipe */
function clear(pipe) {
  const error = abortError('The pipe was cleared');
  const count = pipe.read(Count.Waiting);
  change(pipe, () => {
    const [tasks, maps] = [cancelWaiting(pipe), pipe.idleness.openMaps()];
    for (const map of maps) map.withdraw();
    for (const map of maps) map.abort(error);
    rejectAll(pipe, tasks, error, 'aborted');
  });
  return count;
}

/** @param {Dispatcher} pipe */
function stats(pipe) {
  const { totals, abandoned } = pipe.monitor;
  return {
    running: pipe.read(Count.Running),
    waiting: pipe.read(Count.Waiting),
    abandoned,
    limit: pipe.read(Count.Limit),
    started: pipe.read(Count.Started),
    retried: pipe.read(Count.Retried),
    finished: pipe.read(Count.Finished),
    timedOut: pipe.read(Count.TimedOut) + totals.expired,
    ...totals,
  };
}

/**
 * @param {Dispatcher} pipe
 * @param {string} key
 */
function keyStats({ scheduler }, key) {
  scheduler.askAbout(Op.ReadKey, key, []);
  return { running: scheduler.result(0), waiting: scheduler.result(1) };
}

module.exports = { change, pause, resume, cancelWaiting, rejectAll, clear, stats, keyStats };
