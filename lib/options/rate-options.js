'use strict';

// The policy `rate`.

const { invalid } = require('../core/errors.js');
const { PolicyKind } = require('../scheduler/codes.js');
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
 * @param {string} name
 * @param {unknown} given
 */
function parse(name, given) {
  if (!Array.isArray(given)) return parseWindow(name, given);
  const windows = check.atMost(name, given, MAX_WINDOWS);
  return Object.freeze(windows.map((window, index) => parseWindow(`${name}[${index}]`, window)));
}

/** @param {Window | Window[]} parsed */
function encode(parsed) {
  const [windows, numbers] = [Array.isArray(parsed) ? parsed : [parsed], [PolicyKind.Rate]];
  if (windows.length === 0) return undefined;
  numbers.push(windows.length);
  for (const { limit, interval, counts, burst = 0 } of windows)
    numbers.push(limit, interval, Number(counts === 'cost'), burst);
  return { numbers, countsCost: windows.some(({ counts }) => counts === 'cost') };
}

module.exports = { parse, encode };
