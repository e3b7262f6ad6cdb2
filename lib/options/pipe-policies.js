'use strict';

// Checks the options of a pipe that the original does not have.

const { expectFunction, invalid, warnOfThrow } = require('../core/errors.js');
const check = require('./checks.js');
const { parsePerKey } = require('./key-options.js');
const { parseRate, windowsOf } = require('./rate-options.js');
const { parseRetry } = require('./retry-options.js');

/**
 * @typedef {object} Policies
 * @property {number} maxWait
 * @property {readonly import('./rate-options.js').Window[]} [rate]
 * @property {import('./key-options.js').PerKey} perKey
 * @property {import('./retry-options.js').Retry} [retry]
 * @property {string} [onTimeout]
 * @property {{ min: number, isOverload: (error: unknown) => boolean }} [adaptive]
 * @property {boolean} countsCost Whether any window does, or any key's may.
 * @property {boolean} shapesTasks Whether a promise task's options depend on any of these.
 */

/**
 * Returns what `pipe.options` shows, and what it comes to.
 * @param {unknown} given
 * @returns {[unknown, Policies['adaptive']]}
 */
function parseAdaptive(given) {
  if (check.isAbsent(given) || given === false) return [given, undefined];
  if (given !== true && typeof given !== 'object')
    throw invalid('adaptive', 'a boolean or an object', given);
  const options = given === true ? {} : check.options('adaptive', given, ['min', 'overloaded']);
  const min = check.optional(check.weight, 'adaptive.min', options.min, undefined);
  const name = 'adaptive.overloaded';
  const overloaded = check.optional(expectFunction, name, options.overloaded, undefined);
  /** The task keeps its own error, whatever is wrong with the function. @param {unknown} error */
  function isOverload(error) {
    try {
      return Boolean(check.atOnce(name, overloaded?.(error)));
    } catch (thrown) {
      warnOfThrow(`\`${name}\``, thrown);
      return false;
    }
  }
  return [given === true || check.frozen({ min, overloaded }), { min: min ?? 1, isOverload }];
}

/** @param {import('./rate-options.js').Window} window */
const isOnCost = ({ counts }) => counts === 'cost';

/**
 * Also returns frozen copies of the options that are objects, for `pipe.options` to show.
 * @param {Record<string, unknown>} values
 * @returns {[Record<string, unknown>, Policies]}
 */
function parsePolicies(values) {
  const givenRate = parseRate('rate', values.rate);
  const rate = windowsOf(givenRate);
  const [givenPerKey, perKey] = parsePerKey(values.perKey);
  const [givenAdaptive, adaptive] = parseAdaptive(values.adaptive);
  const retry = check.isAbsent(values.retry) ? undefined : parseRetry(values.retry, false);
  const copies = {
    rate: givenRate ?? values.rate,
    perKey: givenPerKey,
    adaptive: givenAdaptive,
    retry: retry && typeof values.retry === 'object' ? check.frozen(retry) : values.retry,
  };
  const hasOverrides = perKey.overridesFor !== undefined;
  const policies = {
    maxWait: check.optional(check.notNegative, 'maxWait', values.maxWait, Infinity),
    rate,
    perKey,
    retry,
    onTimeout: check.optional(check.onTimeout, 'onTimeout', values.onTimeout, undefined),
    adaptive,
    countsCost: hasOverrides || [rate, perKey.rate].some((windows) => windows?.some(isOnCost)),
    shapesTasks: hasOverrides || retry !== undefined,
  };
  return [copies, policies];
}

module.exports = { parsePolicies };
