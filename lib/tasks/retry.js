'use strict';

// Asks the functions of the option `retry` what follows from a failed attempt.

const { INVALID, invalid } = require('../core/errors.js');
const check = require('../options/checks.js');

const DEFAULT_DELAY = 100;
const DEFAULT_MAX_DELAY = 30_000;

/**
 * How many ms `after` asks for, if any. A header that is missing tends to give 0 or NaN, and a date that has
 * passed a negative number.
 * @param {unknown} wait
 * @param {unknown} cause
 */
function checkWait(wait, cause) {
  if (check.isAbsent(wait) || wait === false) return undefined;
  if (typeof wait === 'number' && wait !== Infinity) return wait > 0 ? wait : undefined;
  const Kind = wait === Infinity ? RangeError : TypeError;
  throw Object.assign(invalid('retry.after()', 'a finite number of ms', wait, Kind), { cause });
}

/**
 * A service's wish for a pause is honoured even if no retry is left.
 * @param {import('../core/dispatcher.js').Dispatcher} dispatcher
 * @param {import('../options/task-options.js').TaskOptions} options
 * @param {number} attempt
 * @param {any} error
 * @returns {import('./task.js').Failure}
 */
function judge(dispatcher, { retry: own, key }, attempt, error) {
  const {
    delay = DEFAULT_DELAY,
    maxDelay = DEFAULT_MAX_DELAY,
    when,
    after,
    ...rest
  } = {
    ...dispatcher.settings.retry,
    ...own,
  };
  const retries = dispatcher.isClosed() ? 0 : (rest.retries ?? 0);
  try {
    // Misuse would only happen again, and the attempt may have been paid for.
    if (error?.code === INVALID) return { error };
    const isAsked = when !== undefined && (attempt <= retries || after !== undefined);
    if (isAsked && !check.atOnce('retry.when', when(error, attempt))) return { error };
    const wait = checkWait(check.atOnce('retry.after', after?.(error, attempt)), error);
    if (wait !== undefined) dispatcher.scheduler.setPause(key, key === undefined, wait);
    // After a pause, the task waits in the queue, and so keeps its place.
    return { error, backoff: { retries, spent: attempt - 1, delay: wait ? 0 : delay, maxDelay } };
  } catch (thrown) {
    return { error: thrown };
  }
}

module.exports = { judge };
