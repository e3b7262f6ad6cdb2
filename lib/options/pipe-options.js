'use strict';

// A pipe's options as the user gave them, and the settings that they come to. The original's options are
// coerced, as they are there. Ours are checked.

const { invalid } = require('../core/errors.js');

/** @typedef {Record<string, unknown>} Values The options, with `limit` and `queueLength`. */

/**
 * Times are in milliseconds, with `Infinity` for none.
 * @typedef {object} Settings
 * @property {number} limit
 * @property {boolean} disabled
 * @property {number} maxQueue
 * @property {number} timeout
 * @property {import('./pipe-policies.js').Policies} policies
 * @property {Values} given
 */

const ORIGINAL_KEYS = ['disabled', 'refuse', 'ratio', 'timeout'];
const POLICY_KEYS = ['rate', 'maxWait', 'perKey', 'retry', 'onTimeout', 'adaptive'];
const KEYS = [...ORIGINAL_KEYS, ...POLICY_KEYS, 'shared'];

/** @type {import('./pipe-policies.js').Policies} */
const NO_POLICIES = {
  maxWait: Infinity,
  rate: undefined,
  perKey: {},
  retry: undefined,
  onTimeout: undefined,
  adaptive: undefined,
  countsCost: false,
  shapesTasks: false,
};

/**
 * @param {any} given
 * @param {unknown} limit
 * @returns {Values}
 */
function readOptions(given, limit) {
  /** @type {Values} */
  const values = {
    limit,
    queueLength: undefined,
    disabled: given === true,
    refuse: false,
    ratio: 1,
    timeout: null,
    rate: given?.rate,
    maxWait: given?.maxWait,
    perKey: given?.perKey,
    retry: given?.retry,
    onTimeout: given?.onTimeout,
    adaptive: given?.adaptive,
    shared: given?.shared,
  };
  if (given && given !== true) copyOriginalOptions(given, values);
  const slots = Number(limit) > 0 ? Math.max(Number(limit), 1) : Number(limit);
  values.queueLength = Math.round(slots * Number(values.ratio || 1));
  return values;
}

/**
 * The original ignores unknown and inherited keys, and so do we, unless one of our options shows that
 * the program was written for us. A misspelt limit would be no limit.
 * @param {any} given
 * @param {Values} values
 */
function copyOriginalOptions(given, values) {
  const ourKeys = KEYS.slice(ORIGINAL_KEYS.length);
  const isForUs = ourKeys.some((key) => key in Object(given));
  for (const key of ORIGINAL_KEYS) {
    if (Object.hasOwn(given, key) || (isForUs && key in given)) values[key] = given[key];
  }
  for (const key in given) {
    if (KEYS.includes(key) || key in Object.prototype) continue;
    if (isForUs || ourKeys.some((ours) => ours.toLowerCase() === key.toLowerCase())) {
      throw invalid('options', `an object with only ${KEYS.join(', ')}`, key);
    }
  }
}

/**
 * @param {Values} values
 * @returns {Settings}
 */
function toSettings(values) {
  const { timeout, rate, maxWait, perKey, retry, onTimeout, adaptive } = values;
  let policies = NO_POLICIES;
  if ((rate ?? maxWait ?? perKey ?? retry ?? onTimeout ?? adaptive) !== undefined) {
    const [copies, parsed] = require('./pipe-policies.js').parsePolicies(values);
    [values, policies] = [{ ...values, ...copies }, parsed];
  }
  return {
    limit: Number(values.limit),
    disabled: Boolean(values.disabled),
    maxQueue: values.refuse ? Number(values.queueLength) : Infinity,
    // As for `setTimeout`: whole milliseconds, and 1 for anything less or not a number.
    timeout: timeout ? Math.max(Math.trunc(Number(timeout)) || 1, 1) : Infinity,
    policies,
    given: values,
  };
}

module.exports = { ORIGINAL_KEYS, POLICY_KEYS, readOptions, toSettings };
