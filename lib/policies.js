'use strict';

// Checks the options of the policies, which `src/scheduler/policies` carries out.

const check = require('./checks');
const { expectFunction, invalid } = require('./errors');

const MAX_WINDOWS = 100;
const DEFAULT_DELAY = 100;
const DEFAULT_MAX_DELAY = 30_000;

/**
 * @param {string} name
 * @param {unknown} given
 */
function parseWindow(name, given) {
  const { limit, interval } = check.options(name, given, ['limit', 'interval']);
  return Object.freeze({
    limit: check.positiveCount(`${name}.limit`, limit),
    interval: check.period(`${name}.interval`, interval),
  });
}

/**
 * Leaves a frozen copy in `values.rate`: a change made inside it would otherwise pass unheeded.
 * @param {Record<string, unknown>} values
 * @returns {import('./binding').Policies}
 */
function parsePolicies(values) {
  const { rate, maxWait, perKey } = values;
  const windows = Array.isArray(rate)
    ? Object.freeze(
        check
          .atMost('rate', rate, MAX_WINDOWS)
          .map((window, index) => parseWindow(`rate[${index}]`, window)),
      )
    : check.optional(parseWindow, 'rate', rate, /** @type {undefined} */ (rate));
  values.rate = windows;
  return {
    maxWait: check.optional(check.notNegative, 'maxWait', maxWait, Infinity),
    perKey: check.optional(check.positiveCount, 'perKey', perKey, Infinity),
    rate: [windows ?? []].flat().map(({ limit, interval }) => [limit, interval]),
  };
}

/**
 * @param {string} name
 * @param {unknown} given
 */
function parseRetry(name, given) {
  const isCount = typeof given !== 'object';
  const { retries, delay, maxDelay, when } = isCount
    ? /** @type {Record<string, unknown>} */ ({ retries: given })
    : check.options(name, given, ['retries', 'delay', 'maxDelay', 'when']);
  const decide = check.optional(expectFunction, `${name}.when`, when, undefined);
  return {
    retries: check.count(isCount ? name : `${name}.retries`, retries),
    delay: check.optional(check.finite, `${name}.delay`, delay, DEFAULT_DELAY),
    maxDelay: check.optional(check.notNegative, `${name}.maxDelay`, maxDelay, DEFAULT_MAX_DELAY),
    /**
     * @param {unknown} error
     * @param {number | undefined} attempt
     */
    allows(error, attempt) {
      const verdict = decide ? decide(error, attempt) : true;
      if (typeof verdict?.then !== 'function') return Boolean(verdict);
      // A promise is truthy, so it would retry everything.
      verdict.then(undefined, () => {});
      throw invalid(`${name}.when`, 'a function that answers at once', verdict);
    },
  };
}

module.exports = { parsePolicies, parseRetry };
