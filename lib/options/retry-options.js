'use strict';

// Checks `retry`.

const { expectFunction } = require('../core/errors.js');
const check = require('./checks.js');

const KEYS = ['retries', 'delay', 'maxDelay', 'when', 'after'];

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
  return check.frozen({
    retries:
      inheritsRetries && check.isAbsent(retries)
        ? undefined
        : check.count('retry.retries', retries),
    delay: check.optional(check.finite, 'retry.delay', delay, undefined),
    maxDelay: check.optional(check.notNegative, 'retry.maxDelay', maxDelay, undefined),
    when: check.optional(expectFunction, 'retry.when', when, undefined),
    after: check.optional(expectFunction, 'retry.after', after, undefined),
  });
}

module.exports = { parseRetry };
