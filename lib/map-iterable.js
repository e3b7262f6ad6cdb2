'use strict';

// `mapIterable`: the results wait in a bounded window until the consumer takes them.

const check = require('./checks');
const { abortError } = require('./errors');
const { Mapping, MAP_KEYS } = require('./mapping');

/** @typedef {IteratorResult<unknown, undefined>} Step */

const KEYS = [...MAP_KEYS, 'ordered'];

/** Stands in for the limit of a pipe that has none, since the window must have some bound. */
const UNLIMITED_WIDTH = 1024;

class StreamMapping extends Mapping {
  /**
   * @param {import('./dispatcher').Dispatcher} dispatcher
   * @param {unknown} input
   * @param {unknown} method
   * @param {any} options
   */
  constructor(dispatcher, input, method, options) {
    super(dispatcher, input, method, options, KEYS);
    this.isOrdered = check.optional(check.boolean, 'ordered', options?.ordered, true);
    /** @type {(Step | undefined)[]} Results in the order to yield them, from number `base` on. */
    this.steps = [];
    this.base = 0;
    this.finished = 0;
    this.yielded = 0;
    /** @type {((step: Step | Promise<Step>) => void)[]} Calls of `next` that found nothing ready. */
    this.readers = [];
    /** How many of `readers` have had their answer. */
    this.served = 0;
    /** @type {{ error: unknown } | null} Thrown once the results ahead of it are taken. */
    this.failure = null;
    this.hasEnded = false;
  }

  /** How many items may be pulled and not yet yielded. */
  windowSize() {
    const { limit, native } = this.dispatcher.options;
    const hasLimit = !native.disabled && limit >= 1 && limit < Infinity;
    return (hasLimit ? limit : UNLIMITED_WIDTH) + this.readAhead;
  }

  wantsMore() {
    return super.wantsMore() && this.pulled - this.yielded < this.windowSize();
  }

  /** @param {unknown} value */
  onItem(value) {
    this.steps.push(undefined);
    super.onItem(value);
  }

  /**
   * @param {number} index
   * @param {unknown} value
   */
  onResult(index, value) {
    this.steps[(this.isOrdered ? index : this.finished++) - this.base] = { value, done: false };
    if (this.readers.length > 0) this.serveReaders();
  }

  /** @param {{ error: unknown } | null} failure */
  onEnd(failure) {
    this.hasEnded = true;
    this.failure = failure;
    this.serveReaders();
  }

  /** @param {unknown} reason */
  abort(reason) {
    this.steps = [];
    super.abort(reason);
  }

  serveReaders() {
    // `shift` would be O(n) for each of many calls of `next` that overlap.
    for (let step; this.served < this.readers.length && (step = this.takeStep());) {
      this.readers[this.served++](step);
    }
    if (2 * this.served >= this.readers.length) {
      this.readers = this.readers.slice(this.served);
      this.served = 0;
    }
    this.pump();
  }

  /** @returns {Step | Promise<never> | undefined} */
  takeStep() {
    const position = this.yielded - this.base;
    const step = this.steps[position];
    if (step === undefined) return this.hasEnded ? this.takeEnding() : undefined;
    this.steps[position] = undefined;
    this.yielded++;
    if (position >= 1024 && 2 * position >= this.steps.length) {
      this.steps = this.steps.slice(position + 1);
      this.base = this.yielded;
    }
    return step;
  }

  /** @returns {Step | Promise<never>} */
  takeEnding() {
    const { failure } = this;
    this.failure = null;
    return failure ? Promise.reject(failure.error) : { value: undefined, done: true };
  }

  /** @returns {Promise<Step>} */
  next() {
    if (!this.isOpen && !this.hasEnded) this.scope.runInAsyncScope(this.open, this);
    const { signal } = this.terms;
    // Once the work is done the signal is not listened to, though results may be left.
    if (signal?.aborted && this.steps[this.yielded - this.base]) {
      [this.steps, this.failure] = [[], { error: signal.reason }];
    }
    const step = this.takeStep();
    if (step === undefined) return new Promise((resolve) => this.readers.push(resolve));
    if (!this.isStopped && !this.input.isDone && this.wantsMore()) {
      this.scope.runInAsyncScope(this.pump, this);
    }
    return Promise.resolve(step);
  }

  /** @returns {Promise<Step>} */
  async leave() {
    this.steps = [];
    this.withdraw();
    const closing = this.interrupt(abortError('The loop over mapIterable was left'));
    this.end(null);
    this.onEnd(null);
    await closing;
    return { value: undefined, done: true };
  }
}

/**
 * Nothing is pulled until the first result is asked for.
 * @param {ConstructorParameters<typeof StreamMapping>} args
 * @returns {AsyncIterableIterator<unknown>}
 */
function mapIterable(...args) {
  const mapping = new StreamMapping(...args);
  return {
    next: () => mapping.next(),
    return: () => mapping.leave(),
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

module.exports = { mapIterable };
