'use strict';

// What acts on a whole pipe from outside.

const check = require('../options/checks.js');
const { Count } = require('../scheduler/codes.js');
const { abortError, copierOf, usageError } = require('./errors.js');

/** @typedef {import('./dispatcher.js').Dispatcher} Dispatcher */

/**
 * The one key that a member is to act on. Without `key` it acts on the whole pipe, which a header that was
 * missing must not bring about.
 * @param {Record<string, unknown>} options
 * @param {boolean} isVital If not, a `key` that is `null` or `undefined` counts as left out.
 */
const keyOf = (options, isVital) =>
  isVital && 'key' in options
    ? check.key('key', options.key)
    : check.optional(check.key, 'key', options.key, undefined);

/**
 * Whom a pause is for: one key, the pipe, or every pipe of its shared limit.
 * @param {Dispatcher} dispatcher
 * @param {unknown} given
 */
function targetIn({ settings }, given) {
  const options = check.memberOptions(given, ['key', 'shared']);
  const key = keyOf(options, settings.perKey.isLimited);
  const isShared = check.optional(check.boolean, 'shared', options.shared, false);
  if (isShared && key !== undefined) throw usageError('The pause of a `key` cannot be `shared`');
  return { key, isShared };
}

/** @type {(dispatcher: Dispatcher, ms: unknown, options: unknown) => void} */
function pause(dispatcher, ms, options) {
  const { key, isShared } = targetIn(dispatcher, options);
  // A process that died before its `resume` would stop all the others for good.
  const millis = (isShared ? check.finite : check.notNegative)('ms', ms);
  dispatcher.scheduler.checkStack();
  dispatcher.dispatch(dispatcher.scheduler.setPause(key, isShared, millis));
}

/** @type {(dispatcher: Dispatcher, options: unknown) => void} */
function resume(dispatcher, options) {
  const { key, isShared } = targetIn(dispatcher, options);
  dispatcher.scheduler.checkStack();
  dispatcher.dispatch(dispatcher.scheduler.setPause(key, isShared, null));
}

/**
 * New limits for keys hold at once, also for the keys that have tasks.
 * @param {Dispatcher} dispatcher
 * @param {import('../options/pipe-options.js').Settings} settings
 */
function configure(dispatcher, settings) {
  const { scheduler } = dispatcher;
  const { limits, limitsFor } = settings.perKey;
  scheduler.checkStack();
  if (limitsFor !== undefined && settings.perKey !== dispatcher.settings.perKey) {
    const keys = new Set(dispatcher.entries.flatMap((task) => task?.options.key ?? []));
    // `overrides` may throw, so it is asked about every key before any is changed.
    const answers = Array.from(keys, (key) => ({ key, own: limitsFor(key) ?? limits }));
    for (const { key, own } of answers) scheduler.setKeyLimits(key, own);
  }
  dispatcher.dispatch(scheduler.configure(settings));
  if (dispatcher.idleness.maps !== null) require('../map/to-iterable.js').widenWindows(dispatcher);
}

/**
 * Callbacks may push, so every task leaves the queue before the first of them is told.
 * @param {Dispatcher} dispatcher
 * @param {string} [key]
 */
const cancelWaiting = (dispatcher, key) =>
  dispatcher.scheduler.waitingTickets(key).map((ticket) => dispatcher.cancel(ticket));

/**
 * @param {Dispatcher} dispatcher
 * @param {import('./dispatcher.js').Entry[]} tasks
 * @param {Error & { code: string }} error Each task gets a copy, with its own key and label.
 * @param {import('./monitor.js').Ending} ending
 */
function rejectAll(dispatcher, tasks, error, ending) {
  const makeError = copierOf(error);
  for (const task of tasks) dispatcher.deliver(task, () => task.reject(makeError(), ending));
}

/**
 * @param {Dispatcher} dispatcher
 * @param {unknown} given
 */
function clear(dispatcher, given) {
  const key = keyOf(check.memberOptions(given, ['key']), true);
  const error = abortError(key === undefined ? 'The pipe was cleared' : 'The key was cleared');
  let tasks = [];
  dispatcher.change(() => {
    const maps = dispatcher.idleness
      .openMaps()
      .filter((map) => key === undefined || map.options.key === key);
    tasks = cancelWaiting(dispatcher, key);
    for (const map of maps) map.withdraw();
    for (const map of maps) map.abort(error);
    rejectAll(dispatcher, tasks, error, 'aborted');
  });
  return tasks.length;
}

/**
 * @param {Dispatcher} dispatcher
 * @param {unknown} given
 */
function stats({ scheduler, monitor, settings }, given) {
  const key = keyOf(check.memberOptions(given, ['key']), settings.perKey.isLimited);
  if (key !== undefined) return scheduler.readKey(key);
  return {
    running: scheduler.read(Count.Running),
    waiting: scheduler.read(Count.Waiting),
    abandoned: monitor.abandoned,
    limit: scheduler.read(Count.Limit),
    ...monitor.totals,
  };
}

module.exports = { configure, pause, resume, cancelWaiting, rejectAll, clear, stats };
