'use strict';

// Checks `perKey`, and what its `overrides` function returns.

const { expectFunction } = require('../core/errors.js');
const check = require('./checks.js');
const { POLICY_KEYS, limitOptions, parsePolicies } = require('./limit-options.js');

/** @typedef {import('./limit-options.js').LimitOptions} LimitOptions */

/**
 * @typedef {object} PerKey
 * @property {unknown} shown For `pipe.options`.
 * @property {LimitOptions} limits
 * @property {boolean} isLimited Whether a task without a key would escape any limit.
 * @property {boolean} isFair
 * @property {((key: string) => LimitOptions | undefined) | undefined} limitsFor From `overrides`.
 */

const LIMIT_KEYS = ['limit', 'maxQueue', ...POLICY_KEYS];

/**
 * @param {string} name
 * @param {Record<string, unknown>} given
 */
const parseLimits = (name, given) =>
  check.frozen({
    limit: check.optional(check.positiveCount, `${name}.limit`, given.limit, undefined),
    maxQueue: check.optional(check.count, `${name}.maxQueue`, given.maxQueue, undefined),
    ...parsePolicies(`${name}.`, given),
  });

/** @param {ReturnType<typeof parseLimits>} parsed */
const toLimits = (parsed) =>
  limitOptions(parsed.limit ?? Infinity, parsed.maxQueue ?? Infinity, parsed);

/**
 * @param {unknown} given
 * @returns {PerKey}
 */
function parsePerKey(given) {
  const isNumber = typeof given !== 'object';
  const options = isNumber
    ? { limit: check.positiveCount('perKey', given) }
    : check.options('perKey', given, [...LIMIT_KEYS, 'fair', 'overrides']);
  const base = parseLimits('perKey', options);
  const fair = check.optional(check.boolean, 'perKey.fair', options.fair, undefined);
  const overrides = check.optional(
    expectFunction,
    'perKey.overrides',
    options.overrides,
    undefined,
  );

  /** @param {string} key */
  function limitsFor(key) {
    const [name, own] = ['perKey.overrides()', check.atOnce('perKey.overrides', overrides?.(key))];
    return own
      ? toLimits({ ...base, ...parseLimits(name, check.options(name, own, LIMIT_KEYS)) })
      : undefined;
  }
  return {
    shown: isNumber ? given : check.frozen({ ...base, fair, overrides }),
    limits: toLimits(base),
    isLimited: Object.keys(base).length > 0 || overrides !== undefined,
    isFair: fair === true,
    limitsFor: overrides && limitsFor,
  };
}

module.exports = { parsePerKey };
