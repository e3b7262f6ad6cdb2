'use strict';

// The input of a map: any iterable or async iterable, pulled one item at a time and closed once.

const { builtin } = require('../backend/builtin.js');
const { invalid } = require('../core/errors.js');
const { afterYield } = require('../core/pacing.js');

const { isMap, isSet, isTypedArray } = builtin('node:util/types');

/**
 * @typedef {object} Consumer
 * @property {(value: unknown) => void} onItem
 * @property {(error: unknown) => void} onInputError
 * @property {() => void} pump Called when an async input can be pulled again.
 */

const ignore = () => {};

class Input {
  /**
   * @param {any} iterable
   * @param {Consumer} consumer
   */
  constructor(iterable, consumer) {
    this.isAsync = typeof iterable?.[Symbol.asyncIterator] === 'function';
    if (!this.isAsync && typeof iterable?.[Symbol.iterator] !== 'function') {
      throw invalid('input', 'an iterable or an async iterable', iterable);
    }
    this.iterable = iterable;
    this.consumer = consumer;
    /** @type {any} */
    this.iterator = null;
    this.isPulling = false;
    this.isDone = false;
    /** Whether it has run out, and was not just closed. */
    this.hasRunOut = false;
    /** @type {Promise<unknown> | undefined} */
    this.closing = undefined;
  }

  /**
   * How many items it has in all, if that is known.
   * @param {number} pulled
   */
  total(pulled) {
    const { iterable } = this;
    if (this.hasRunOut) return pulled;
    if (this.isIndexed()) return Math.max(iterable.length, pulled);
    return isSet(iterable) || isMap(iterable) ? Math.max(iterable.size, pulled) : undefined;
  }

  /**
   * The size of a `Set` is no proof, since items may have been deleted after they were pulled.
   * @param {number} pulled
   */
  mayHaveMore(pulled) {
    return !this.hasRunOut && !(this.isIndexed() && this.iterable.length <= pulled);
  }

  isIndexed() {
    return Array.isArray(this.iterable) || isTypedArray(this.iterable);
  }

  canPull() {
    return !this.isDone && !this.isPulling;
  }

  /** Hands the consumer the next item, now or later. */
  pull() {
    this.isPulling = true;
    try {
      this.iterator ??= this.iterable[this.isAsync ? Symbol.asyncIterator : Symbol.iterator]();
      const step = this.iterator.next();
      if (this.isAsync)
        Promise.resolve(step).then(this.receiveLater.bind(this), this.break.bind(this));
      else this.receive(step);
    } catch (error) {
      this.break(error);
    }
  }

  /** @param {IteratorResult<unknown>} step */
  receiveLater(step) {
    try {
      this.receive(step);
    } catch (error) {
      return this.break(error);
    }
    this.consumer.pump();
  }

  /** @param {IteratorResult<unknown>} step */
  receive({ done, value }) {
    this.isPulling = false;
    if (this.isDone) {
      // The pull itself closed the input, and a generator cannot be closed while it runs.
      if (!this.isAsync && !done) this.callReturn();
    } else if (done) {
      this.isDone = this.hasRunOut = true;
    } else {
      this.consumer.onItem(value);
    }
  }

  /** @param {unknown} error */
  break(error) {
    // A pull that was pending when the input was closed may well fail.
    if (this.isDone) return;
    this.isDone = true;
    this.consumer.onInputError(error);
  }

  /** Returns a promise if there is a clean-up to wait for. */
  close() {
    if (!this.isDone) {
      this.isDone = true;
      this.closing = this.cleanUp();
    }
    return this.closing;
  }

  cleanUp() {
    if (!this.isAsync) return void (this.isPulling || this.callReturn());
    // A stream's iterator can close it only between two items, not before the first or during a pull.
    if (this.iterable instanceof builtin('node:stream').Readable) this.iterable.destroy();
    if (!this.isPulling) return this.callReturn();
    // An async generator begins its clean-up only when the pending pull ends, which may be never.
    return Promise.race([this.callReturn(), new Promise(afterYield)]);
  }

  /** As in a loop that throws, the error that closed the input outranks one from closing it. */
  callReturn() {
    return new Promise((resolve) => resolve((this.iterator ?? this.iterable).return?.())).then(
      ignore,
      ignore,
    );
  }
}

module.exports = { Input };
