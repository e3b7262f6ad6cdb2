'use strict';

// `map`: the results go into an array.

const { withProperty } = require('../core/errors.js');
const { checkStack } = require('../core/stack.js');
const { Feeder, MAP_KEYS, fulfilled } = require('./feeder.js');

/** About 7 MB of waiting items. */
const PAST_HELD_KEYS = 10_000;

class ArrayFeeder extends Feeder {
  /** @type {unknown[]} */
  results = [];
  /** @type {(results: unknown[]) => void} */
  resolve = () => {};
  /** @type {(error: unknown) => void} */
  reject = () => {};

  /**
   * A key that is held for a time would soon have all the waiting items, and stall the others. An array
   * and its results are in memory anyway, so the map can afford to look much further.
   */
  defaultReadAhead() {
    const [{ perKey, retry }, { options }] = [this.pipe.policies, this];
    const mayHoldKeys = perKey.rate ?? perKey.overridesFor ?? options.retry?.after ?? retry?.after;
    const looksFar = mayHoldKeys && options.varying?.key && Array.isArray(this.input.iterable);
    return looksFar ? PAST_HELD_KEYS : super.defaultReadAhead();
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
