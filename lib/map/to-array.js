'use strict';

// `map`: the results go into an array.

const { checkStack } = require('../core/stack.js');
const { Feeder, MAP_KEYS } = require('./feeder.js');

class ArrayFeeder extends Feeder {
  /** @type {unknown[]} */
  results = [];
  /** @type {(results: unknown[]) => void} */
  resolve = () => {};
  /** @type {(error: unknown) => void} */
  reject = () => {};

  /** @param {unknown} value */
  onItem(value) {
    // An array that is filled out of order would have holes, and could turn into a dictionary.
    this.results[this.pulled] = undefined;
    super.onItem(value);
  }

  /**
   * @param {number} index
   * @param {unknown} value
   */
  onResult(index, value) {
    this.results[index] = value;
  }

  /** @param {import('./feeder.js').Failure} failure */
  onEnd(failure) {
    if (failure) this.reject(failure.error);
    else this.resolve(this.results);
  }
}

/**
 * @param {import('../core/dispatcher.js').Dispatcher} pipe
 * @param {unknown} input
 * @param {unknown} method
 * @param {unknown} options
 * @returns {Promise<unknown[]>}
 */
function map(pipe, input, method, options) {
  checkStack();
  return new Promise((resolve, reject) => {
    const feeder = new ArrayFeeder(pipe, input, method, options, MAP_KEYS);
    feeder.resolve = resolve;
    feeder.reject = reject;
    feeder.open();
  });
}

module.exports = { map };
