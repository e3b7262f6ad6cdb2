'use strict';

// A pipe's options as the user gave them, and the settings that they come to. The original's options are
// coerced, as they are there. Ours are checked.

const { POLICY_KEYS, limitOptions, parsePolicies } = require('./limit-options.js');

/** @typedef {Record<string, unknown>} Values The options, with `limit` and `queueLength`. */

/**
 * Times are in milliseconds, with `Infinity` for none.
 * @typedef {object} Settings
 * @property {Values} given
 * @property {import('./limit-options.js').LimitOptions} limits
 * @property {import('./key-options.js').PerKey} perKey
 * @property {boolean} isDisabled
 * @property {number} timeout
 * @property {number} maxWait
 * @property {string | undefined} onTimeout
 * @property {import('./retry-options.js').Retry | undefined} retry
 * @property {boolean} countsCost Whether any window does, or any key's may.
 */

const ORIGINAL_KEYS = ['disabled', 'refuse', 'ratio', 'timeout'];
const OUR_KEYS = [...POLICY_KEYS, 'perKey', 'maxWait', 'retry', 'onTimeout', 'shared'];

/** @type {Settings['perKey']} */
const NO_PER_KEY = {
  shown: undefined,
  limits: limitOptions(Infinity, Infinity),
  isLimited: false,
  isFair: false,
  limitsFor: undefined,
};

/**
 * The original ignores unknown and inherited keys, and so do we, unless one of our options shows that
 * the program was written for us.
 * @param {any} given
 * @param {unknown} limit
 * @returns {Values}
 */
function readOptions(given, limit) {
  /** @type {Values} */
  const values = {
    limit,
    queueLength: 0,
    disabled: given === true,
    refuse: false,
    ratio: 1,
    timeout: null,
  };
  if (given && given !== true) {
    const ours = OUR_KEYS.filter((key) => key in Object(given));
    for (const key of [...ORIGINAL_KEYS, ...ours]) {
      if (Object.hasOwn(given, key) || (ours.length > 0 && key in given)) values[key] = given[key];
    }
    for (const key in given) {
      if (ORIGINAL_KEYS.includes(key) || ours.includes(key) || key in Object.prototype) continue;
      require('./unknown-options.js').reportUnknown(given, limit, ORIGINAL_KEYS, OUR_KEYS);
      break;
    }
  }
  const slots = Number(limit) > 0 ? Math.max(Number(limit), 1) : Number(limit);
  values.queueLength = Math.round(slots * Number(values.ratio || 1));
  return values;
}

/**
 * @param {Values} given
 * @param {Settings} [old] Those that are being replaced.
 * @returns {Settings}
 */
function toSettings(given, old) {
  const { limit, disabled, refuse, queueLength, timeout } = given;
  const settings = {
    given,
    limits: limitOptions(Number(limit), refuse ? Number(queueLength) : Infinity),
    perKey: NO_PER_KEY,
    isDisabled: Boolean(disabled),
    // As for `setTimeout`: whole milliseconds, and 1 for anything less or not a number.
    timeout: timeout ? Math.max(Math.trunc(Number(timeout)) || 1, 1) : Infinity,
    maxWait: Infinity,
    onTimeout: undefined,
    retry: undefined,
    countsCost: false,
  };
  for (const key in given) if (OUR_KEYS.includes(key)) return withOurOptions(settings, old);
  return settings;
}

/**
 * `given` gets frozen copies of the options that are objects, since a change inside one would go unnoticed.
 * @param {Settings} settings
 * @param {Settings} [old]
 * @returns {Settings}
 */
function withOurOptions(settings, old) {
  const check = require('./checks.js');
  const { given } = settings;
  const policies = parsePolicies('', given);
  const limits = limitOptions(settings.limits.limit, settings.limits.maxQueue, policies);
  let perKey = old !== undefined && given.perKey === old.given.perKey ? old.perKey : NO_PER_KEY;
  if (perKey === NO_PER_KEY && !check.isAbsent(given.perKey))
    perKey = require('./key-options.js').parsePerKey(given.perKey);
  const retry = check.isAbsent(given.retry)
    ? undefined
    : require('./retry-options.js').parseRetry(given.retry, false);
  const shownRetry = retry && typeof given.retry === 'object' ? retry : given.retry;
  return {
    ...settings,
    given: { ...given, ...policies, perKey: perKey.shown ?? given.perKey, retry: shownRetry },
    limits,
    perKey,
    maxWait: check.optional(check.notNegative, 'maxWait', given.maxWait, Infinity),
    onTimeout: check.optional(check.onTimeout, 'onTimeout', given.onTimeout, undefined),
    retry,
    countsCost: limits.countsCost || perKey.limits.countsCost || perKey.limitsFor !== undefined,
  };
}

module.exports = { ORIGINAL_KEYS, OUR_KEYS, readOptions, toSettings };
