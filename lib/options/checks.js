'use strict';

// Checks of options. Each returns the value, or throws an error that names the option.

const { invalid } = require('../core/errors.js');

const MAX_KEY_LENGTH = 2 ** 20;

/**
 * @param {string} expected
 * @param {(value: number) => boolean} isInRange
 * @returns {(name: string, value: unknown) => number}
 */
const numberCheck = (expected, isInRange) => (name, value) => {
  if (typeof value !== 'number') throw invalid(name, expected, value);
  if (!isInRange(value)) throw invalid(name, expected, value, RangeError);
  return value;
};

/** @param {number} value */
const isWhole = (value) => Number.isSafeInteger(value) || value === Infinity;

const anyNumber = numberCheck('a number', (value) => !Number.isNaN(value));
const positive = numberCheck('a number above 0', (value) => value > 0);
const notNegative = numberCheck('a number, 0 or more', (value) => value >= 0);
const finite = numberCheck('a finite number, 0 or more', (value) => value >= 0 && value < Infinity);
const period = numberCheck('a finite number above 0', (value) => value > 0 && value < Infinity);
const weight = numberCheck(
  'a whole number above 0',
  (value) => Number.isSafeInteger(value) && value > 0,
);
const count = numberCheck('a whole number, 0 or more', (value) => isWhole(value) && value >= 0);
const cost = numberCheck('a number from 0 to 2 ** 53', (value) => value >= 0 && value <= 2 ** 53);
const positiveCount = numberCheck('a whole number above 0', (value) => isWhole(value) && value > 0);

/**
 * @param {string[]} choices
 * @returns {(name: string, value: any) => string}
 */
const oneOf =
  (...choices) =>
  (name, value) => {
    if (!choices.includes(value)) throw invalid(name, `one of '${choices.join("', '")}'`, value);
    return value;
  };

const onTimeout = oneOf('release', 'hold');

/**
 * The answer of one of the user's functions. A promise would be truthy, whatever it stood for.
 * @param {string} name
 * @param {any} answer
 * @returns {unknown}
 */
function atOnce(name, answer) {
  if (typeof answer?.then !== 'function') return answer;
  answer.then(undefined, () => {});
  throw invalid(name, 'a function that answers at once', answer);
}

/**
 * A copy without what is `undefined`. It is frozen, since a change inside an option would go unnoticed.
 * @template {object} T
 * @param {T} option
 */
function frozen(option) {
  const copy = /** @type {T} */ ({});
  for (const key in option) if (option[key] !== undefined) copy[key] = option[key];
  return Object.freeze(copy);
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function boolean(name, value) {
  if (typeof value !== 'boolean') throw invalid(name, 'a boolean', value);
  return value;
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function key(name, value) {
  if (typeof value === 'string') {
    if (value.length <= MAX_KEY_LENGTH) return value;
    throw invalid(name, `at most ${MAX_KEY_LENGTH} characters long`, value, RangeError);
  }
  const isNumber = typeof value === 'number' || typeof value === 'bigint';
  if (!isNumber) throw invalid(name, 'a string or a number', value);
  return `${value}`;
}

/**
 * @param {string} name
 * @param {any} value
 * @returns {AbortSignal}
 */
function signal(name, value) {
  const isSignal =
    typeof value?.aborted === 'boolean' && value.addEventListener && value.removeEventListener;
  if (!isSignal) throw invalid(name, 'an AbortSignal', value);
  return value;
}

/**
 * Copies an array of at most this many items.
 * @param {string} name
 * @param {unknown[]} array
 * @param {number} most
 */
function atMost(name, array, most) {
  if (array.length > most)
    throw invalid(`${name}.length`, `${most} or less`, array.length, RangeError);
  return [...array];
}

/**
 * An object with no key but the known ones, since a misspelt limit would be no limit.
 * @param {string} name
 * @param {any} value
 * @param {readonly string[]} known
 * @returns {Record<string, any>}
 */
function options(name, value, known) {
  if (typeof value !== 'object' || value === null) throw invalid(name, 'an object', value);
  for (const key in value) {
    if (known.includes(key) || key in Object.prototype) continue;
    throw invalid(
      name,
      known.length > 0 ? `an object with only ${known.join(', ')}` : 'left out',
      key,
    );
  }
  return value;
}

/** @param {unknown} value */
const isAbsent = (value) => value === undefined || value === null;

/**
 * @template T, D
 * @param {(name: string, value: unknown) => T} check
 * @param {string} name
 * @param {unknown} value
 * @param {D} fallback For `undefined` and `null`.
 */
const optional = (check, name, value, fallback) =>
  isAbsent(value) ? fallback : check(name, value);

/**
 * The options of a member, which may be left out.
 * @param {unknown} given
 * @param {readonly string[]} known
 */
const memberOptions = (given, known) => (isAbsent(given) ? {} : options('options', given, known));

module.exports = {
  memberOptions,
  anyNumber,
  positive,
  notNegative,
  finite,
  period,
  weight,
  cost,
  oneOf,
  onTimeout,
  atOnce,
  frozen,
  key,
  count,
  positiveCount,
  boolean,
  signal,
  atMost,
  options,
  isAbsent,
  optional,
};
