'use strict';

// `map`: the results go into an array.

const { withProperty } = require('../core/errors.js');
const { Feeder, MAP_KEYS, fulfilled } = require('./feeder.js');

class ArrayFeeder extends Feeder {
  /** @type {unknown[]} */
  results = [];
  /** @type {(results: unknown[]) => void} */
  resolve = () => {};
  /** @type {(error: unknown) => void} */
  reject = () => {};

  holdsAllAnyway() {
    return this.input.total(0) !== undefined;
  }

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

  /** The results become entries, since some will be missing. Only an array still has its items. */
  onCutShort() {
    if (this.wantsEntries) return;
    this.wantsEntries = true;
    const items = Array.isArray(this.input.iterable) ? this.input.iterable : [];
    this.results = this.results.map((value, index) => fulfilled(value, items[index], index));
    for (const { index } of this.items) this.results[index] = undefined;
  }

  closedError() {
    return withProperty(super.closedError(), 'results', this.results.filter(Boolean), false);
  }

  /** @param {import('./feeder.js').Failure} failure */
  onEnd(failure) {
    if (failure) this.reject(failure.error);
    else this.resolve(this.results);
  }
}

/**
 * @param {import('../core/dispatcher.js').Dispatcher} dispatcher
 * @param {unknown} input
 * @param {unknown} method
 * @param {unknown} options
 * @returns {Promise<unknown[]>}
 */
function map(dispatcher, input, method, options) {
  dispatcher.scheduler.checkStack();
  return new Promise((resolve, reject) => {
    const feeder = new ArrayFeeder(dispatcher, input, method, options, MAP_KEYS);
    feeder.resolve = resolve;
    feeder.reject = reject;
    feeder.open();
  });
}

module.exports = { map };
