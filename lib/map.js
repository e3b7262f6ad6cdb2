'use strict';

// `map`: the results go into an array.

const { Mapping, MAP_KEYS } = require('./mapping');

class ArrayMapping extends Mapping {
  /** @type {unknown[]} */
  results = [];
  /** @type {(results: unknown[]) => void} */
  resolve = () => {};
  /** @type {(error: unknown) => void} */
  reject = () => {};

  /** @param {unknown} value */
  onItem(value) {
    // An array that is filled out of order would have holes, and could turn into a dictionary.
    this.results.push(undefined);
    super.onItem(value);
  }

  /**
   * @param {number} index
   * @param {unknown} value
   */
  onResult(index, value) {
    this.results[index] = value;
  }

  /** @param {{ error: unknown } | null} failure */
  onEnd(failure) {
    if (failure) this.reject(failure.error);
    else this.resolve(this.results);
  }
}

/**
 * @param {import('./dispatcher').Dispatcher} dispatcher
 * @param {unknown} input
 * @param {unknown} method
 * @param {unknown} options
 * @returns {Promise<unknown[]>}
 */
function map(dispatcher, input, method, options) {
  return new Promise((resolve, reject) => {
    const mapping = new ArrayMapping(dispatcher, input, method, options, MAP_KEYS);
    mapping.resolve = resolve;
    mapping.reject = reject;
    mapping.open();
  });
}

module.exports = { map };
