'use strict';

// Checks the options of a pipe that the original does not have.

const check = require('./checks.js');

const MAX_WINDOWS = 100;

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
 * A frozen copy, since a change inside the user's own object would go unnoticed.
 * @param {unknown} given
 */
function parseRate(given) {
  if (!Array.isArray(given)) return check.optional(parseWindow, 'rate', given, undefined);
  const windows = check.atMost('rate', given, MAX_WINDOWS);
  return Object.freeze(windows.map((window, index) => parseWindow(`rate[${index}]`, window)));
}

/** @param {Record<string, unknown>} values */
const parsePolicies = ({ rate, maxWait, perKey }) => ({
  rate: parseRate(rate),
  maxWait: check.optional(check.notNegative, 'maxWait', maxWait, Infinity),
  perKey: check.optional(check.positiveCount, 'perKey', perKey, Infinity),
});

module.exports = { parsePolicies };
