'use strict';

// The limits that a pipe and a key can both have. `crates/core/src/limits` is where they hold.

/**
 * Each policy has a module, which is loaded only if its option is given.
 * @type {Record<string, () => Policy>}
 */
const POLICIES = {
  rate: () => require('./rate-options.js'),
  adaptive: () => require('./adaptive-options.js'),
};

const POLICY_KEYS = Object.keys(POLICIES);

/**
 * @typedef {object} Policy
 * @property {(name: string, given: unknown) => any} parse Checks the option, and returns a frozen copy.
 * @property {(parsed: any) => Partial<LimitOptions> | undefined} encode Its `numbers` begin with its `PolicyKind`.
 *   Nothing if the option turns the policy off.
 */

/**
 * @typedef {object} LimitOptions
 * @property {number} limit
 * @property {number} maxQueue
 * @property {number[]} numbers How many policies there are, and then the numbers of each.
 * @property {boolean} countsCost
 * @property {((error: unknown) => boolean) | undefined} isOverload
 */

const NO_POLICIES = [0];

/**
 * Returns the checked copy of each policy's option that is given.
 * @param {string} prefix For the names in errors.
 * @param {Record<string, unknown>} given
 */
function parsePolicies(prefix, given) {
  const names = POLICY_KEYS.filter((name) => (given[name] ?? null) !== null);
  return Object.fromEntries(
    names.map((name) => [name, POLICIES[name]().parse(prefix + name, given[name])]),
  );
}

/**
 * @param {number} limit
 * @param {number} maxQueue
 * @param {Record<string, unknown>} [parsed] From `parsePolicies`.
 * @returns {LimitOptions}
 */
function limitOptions(limit, maxQueue, parsed) {
  const limits = {
    limit,
    maxQueue,
    numbers: NO_POLICIES,
    countsCost: false,
    isOverload: undefined,
  };
  if (parsed === undefined) return limits;
  const names = POLICY_KEYS.filter((name) => parsed[name]);
  const policies = names.flatMap((name) => POLICIES[name]().encode(parsed[name]) ?? []);
  const numbers = [policies.length, ...policies.flatMap((policy) => policy.numbers ?? [])];
  return Object.assign(limits, ...policies, { numbers });
}

module.exports = { POLICY_KEYS, parsePolicies, limitOptions };
