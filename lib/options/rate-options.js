'use strict';

// Checks a `rate`: that of a pipe, of each key, or of one key.

const { invalid } = require('../core/errors.js');
const check = require('./checks.js');

/** @typedef {{ limit: number, interval: number, counts?: string, burst?: number }} Window */

const MAX_WINDOWS = 100;

const counted = check.oneOf('starts', 'cost');

/**
 * @param {string} name
 * @param {unknown} given
 * @returns {Window}
 */
function parseWindow(name, given) {
  const window = check.options(name, given, ['limit', 'interval', 'counts', 'burst']);
  const counts = check.optional(counted, `${name}.counts`, window.counts, undefined);
  const amount = counts === 'cost' ? check.positive : check.positiveCount;
  const limit = amount(`${name}.limit`, window.limit);
  const interval = check.period(`${name}.interval`, window.interval);
  const burst = check.optional(amount, `${name}.burst`, window.burst, undefined);
  if (burst !== undefined && burst > limit)
    throw invalid(`${name}.burst`, `at most the limit, ${limit}`, burst, RangeError);
  return check.frozen({ limit, interval, counts, burst });
}

/**
 * A frozen copy, since a change inside the user's own object would go unnoticed.
 * @param {string} name
 * @param {unknown} given
 */
function parseRate(name, given) {
  if (!Array.isArray(given)) return check.optional(parseWindow, name, given, undefined);
  const windows = check.atMost(name, given, MAX_WINDOWS);
  return Object.freeze(windows.map((window, index) => parseWindow(`${name}[${index}]`, window)));
}

/**
 * @param {ReturnType<typeof parseRate>} rate
 * @returns {readonly Window[] | undefined}
 */
const windowsOf = (rate) => rate && ('limit' in rate ? [rate] : rate);

module.exports = { parseRate, windowsOf };
