'use strict';

// Checks `perKey`, and what its `overrides` function returns.

const { expectFunction } = require('../core/errors.js');
const check = require('./checks.js');
const { parseRate, windowsOf } = require('./rate-options.js');

/**
 * @typedef {object} KeyLimits
 * @property {number} [limit]
 * @property {number} [maxQueue]
 * @property {readonly import('./rate-options.js').Window[]} [rate]
 */

/** @typedef {KeyLimits & { fair?: boolean, overridesFor?: (key: string) => KeyLimits | undefined }} PerKey */

const LIMIT_KEYS = ['limit', 'rate', 'maxQueue'];

/**
 * @param {string} name
 * @param {Record<string, unknown>} given
 */
const parseLimits = (name, { limit, rate, maxQueue }) => ({
  limit: check.optional(check.positiveCount, `${name}.limit`, limit, undefined),
  rate: parseRate(`${name}.rate`, rate),
  maxQueue: check.optional(check.count, `${name}.maxQueue`, maxQueue, undefined),
});

/**
 * @param {Function} overrides
 * @returns {PerKey['overridesFor']}
 */
const checked = (overrides) => (key) => {
  const name = 'perKey.overrides()';
  const given = check.atOnce('perKey.overrides', overrides(key));
  if (!given) return undefined;
  const { limit, rate, maxQueue } = parseLimits(name, check.options(name, given, LIMIT_KEYS));
  return { limit, rate: windowsOf(rate), maxQueue };
};

/**
 * Returns what `pipe.options` shows, and what it comes to.
 * @param {unknown} given
 * @returns {[unknown, PerKey]}
 */
function parsePerKey(given) {
  if (typeof given !== 'object' || given === null)
    return [given, { limit: check.optional(check.positiveCount, 'perKey', given, undefined) }];
  const options = check.options('perKey', given, [...LIMIT_KEYS, 'fair', 'overrides']);
  const limits = parseLimits('perKey', options);
  const fair = check.optional(check.boolean, 'perKey.fair', options.fair, undefined);
  const overrides = check.optional(
    expectFunction,
    'perKey.overrides',
    options.overrides,
    undefined,
  );
  return [
    check.frozen({ ...limits, fair, overrides }),
    {
      ...limits,
      rate: windowsOf(limits.rate),
      fair,
      overridesFor: overrides && checked(overrides),
    },
  ];
}

module.exports = { parsePerKey };
