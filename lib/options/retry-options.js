'use strict';

// Checks `retry`, and what its functions return.

const { expectFunction, invalid } = require('../core/errors.js');
const check = require('./checks.js');

const KEYS = ['retries', 'delay', 'maxDelay', 'when', 'after'];

const DEFAULT_DELAY = 100;
const DEFAULT_MAX_DELAY = 30_000;

/**
 * @typedef {object} Retry What a task leaves out is its pipe's, or else the default.
 * @property {number} [retries]
 * @property {number} [delay]
 * @property {number} [maxDelay]
 * @property {Function} [when]
 * @property {Function} [after]
 */

/**
 * @param {unknown} given
 * @param {boolean} inheritsRetries
 * @returns {Retry}
 */
function parseRetry(given, inheritsRetries) {
  if (typeof given !== 'object') return { retries: check.count('retry', given) };
  const { retries, delay, maxDelay, when, after } = check.options('retry', given, KEYS);
  return {
    retries:
      inheritsRetries && check.isAbsent(retries)
        ? undefined
        : check.count('retry.retries', retries),
    delay: check.optional(check.finite, 'retry.delay', delay, undefined),
    maxDelay: check.optional(check.notNegative, 'retry.maxDelay', maxDelay, undefined),
    when: check.optional(expectFunction, 'retry.when', when, undefined),
    after: check.optional(expectFunction, 'retry.after', after, undefined),
  };
}

/**
 * @param {Retry} own
 * @param {Retry} ofPipe
 * @returns {Retry}
 */
const mergeRetry = (own, ofPipe) => ({
  retries: own.retries ?? ofPipe.retries,
  delay: own.delay ?? ofPipe.delay,
  maxDelay: own.maxDelay ?? ofPipe.maxDelay,
  when: own.when ?? ofPipe.when,
  after: own.after ?? ofPipe.after,
});

/**
 * @param {Retry} retry
 * @param {unknown} error
 * @param {number} attempt
 */
const allowsRetry = ({ when }, error, attempt) =>
  when === undefined || Boolean(check.atOnce('retry.when', when(error, attempt)));

/**
 * How many ms `after` asks for, if any. A header that is missing tends to give NaN, and a date that has
 * passed a negative number.
 * @param {Retry} retry
 * @param {unknown} error
 * @param {number} attempt
 */
function waitAfter({ after }, error, attempt) {
  const wait = check.atOnce('retry.after', after?.(error, attempt));
  if (check.isAbsent(wait) || wait === false || Number.isNaN(wait)) return undefined;
  if (typeof wait === 'number' && wait < Infinity) return Math.max(wait, 0);
  const Kind = wait === Infinity ? RangeError : TypeError;
  throw Object.assign(invalid('retry.after()', 'a finite number of ms', wait, Kind), {
    cause: error,
  });
}

/**
 * @param {Retry} retry
 * @param {boolean} isPaused If so, the task waits out the pause in the queue, and so keeps its place.
 */
const backoffOf = ({ retries = 0, delay, maxDelay }, isPaused) => ({
  retries,
  delay: isPaused ? 0 : (delay ?? DEFAULT_DELAY),
  maxDelay: maxDelay ?? DEFAULT_MAX_DELAY,
});

module.exports = { parseRetry, mergeRetry, allowsRetry, waitAfter, backoffOf };
