'use strict';

// The input of a map: any iterable or async iterable, pulled one item at a time and closed once.

const { Readable } = require('node:stream');
const { invalid } = require('./errors');

/**
 * @typedef {object} Consumer
 * @property {(value: unknown) => void} onItem
 * @property {(error: unknown) => void} fail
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
  }

  /** Hands the consumer the next item, now or later. Returns whether it can be pulled again now. */
  pull() {
    if (this.isDone || this.isPulling) return false;
    this.isPulling = true;
    try {
      this.iterator ??= this.iterable[this.isAsync ? Symbol.asyncIterator : Symbol.iterator]();
      const step = this.iterator.next();
      if (!this.isAsync) return this.receive(step);
      this.receiveLater(step);
    } catch (error) {
      this.break(error);
    }
    return false;
  }

  /** @param {Promise<IteratorResult<unknown>>} step */
  async receiveLater(step) {
    try {
      this.receive(await step);
    } catch (error) {
      return this.break(error);
    }
    this.consumer.pump();
  }

  /** @param {IteratorResult<unknown>} step */
  receive({ done, value }) {
    this.isPulling = false;
    if (this.isDone) {
      // It was closed meanwhile. A generator that did so itself could not be told until now.
      if (!this.isAsync && !done) this.callReturn();
    } else if (done) {
      this.isDone = true;
    } else {
      this.consumer.onItem(value);
    }
    return !this.isDone;
  }

  /** @param {unknown} error */
  break(error) {
    this.isDone = true;
    this.consumer.fail(error);
  }

  /** Returns a promise if there is a clean-up to wait for. */
  close() {
    if (this.isDone) return undefined;
    this.isDone = true;
    // A stream's iterator closes it only between two items. Before the first, or in a pull, it cannot.
    if (this.iterable instanceof Readable) this.iterable.destroy();
    if (!this.isAsync) return void (this.isPulling || this.callReturn());
    if (!this.isPulling) return this.callReturn();
    // An async generator begins its clean-up only when the pending pull ends, which may be never.
    return Promise.race([this.callReturn(), new Promise((resolve) => setImmediate(resolve))]);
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
