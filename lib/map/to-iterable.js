'use strict';

// `mapIterable`: the results wait in a bounded window until the consumer takes them.

const { abortError, withProperty } = require('../core/errors.js');
const check = require('../options/checks.js');
const { Feeder, MAP_KEYS, capacityOf } = require('./feeder.js');

/** @typedef {IteratorResult<unknown, undefined>} Step */

const KEYS = [...MAP_KEYS, 'ordered'];

/** The window must have a bound, so a pipe with no limit counts as having this one. */
const ASSUMED_LIMIT = 1024;

/** @param {import('../core/dispatcher.js').Dispatcher} dispatcher */
function windowLimitOf(dispatcher) {
  const capacity = capacityOf(dispatcher);
  return capacity === Infinity ? ASSUMED_LIMIT : capacity;
}

/** @type {WeakMap<object, Map<number, Set<IterableFeeder>>>} For each pipe, its maps by their `fullAt`. */
const fullMaps = new WeakMap();

/**
 * Wakes the maps whose window has just become wider than it was when they filled it.
 * @param {import('../core/dispatcher.js').Dispatcher} dispatcher
 */
function widenWindows(dispatcher) {
  for (const [limit, maps] of [...(fullMaps.get(dispatcher) ?? [])]) {
    for (const map of limit < windowLimitOf(dispatcher) ? [...maps] : []) {
      map.noteFullAt(0);
      map.wake();
    }
  }
}

class IterableFeeder extends Feeder {
  /**
   * @param {import('../core/dispatcher.js').Dispatcher} dispatcher
   * @param {unknown} input
   * @param {unknown} method
   * @param {any} options
   */
  constructor(dispatcher, input, method, options) {
    super(dispatcher, input, method, options, KEYS);
    this.isOrdered = check.optional(check.boolean, 'ordered', options?.ordered, true);
    /** The window is wider than the limit by this much, so that the map runs on past one slow item. */
    this.slack = options?.readAhead ?? this.maxBuffered;
    /** The limit at which the window was last full, or 0. */
    this.fullAt = 0;
    /** @type {(Step | undefined)[]} Results in the order to yield them, from number `base` on. */
    this.steps = [];
    this.base = 0;
    this.finished = 0;
    this.yielded = 0;
    /** @type {((step: Step | Promise<Step>) => void)[]} Calls of `next` that found nothing ready. */
    this.readers = [];
    /** How many of `readers` have had their answer. */
    this.served = 0;
    /** @type {import('./feeder.js').Failure} Thrown once the results ahead of it are taken. */
    this.failure = null;
    this.hasEnded = false;
    /** @type {unknown} */
    this.lateFailure = undefined;
  }

  hasRoom() {
    const limit = windowLimitOf(this.dispatcher);
    if (this.pulled - this.yielded < limit + this.slack) return true;
    this.noteFullAt(limit);
    return false;
  }

  /** @param {number} limit */
  noteFullAt(limit) {
    if (limit === this.fullAt) return;
    const byLimit = fullMaps.get(this.dispatcher) ?? new Map();
    fullMaps.set(this.dispatcher, byLimit);
    const others = byLimit.get(this.fullAt);
    if (others?.delete(this) && others.size === 0) byLimit.delete(this.fullAt);
    if (limit > 0) byLimit.set(limit, (byLimit.get(limit) ?? new Set()).add(this));
    this.fullAt = limit;
  }

  /** @param {unknown} value */
  onItem(value) {
    this.steps[this.steps.length] = undefined;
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

  /** @param {unknown} reason */
  onLateFailure(reason) {
    this.lateFailure ??= reason;
  }

  /** The results behind an unfinished item are yielded too. */
  closedError() {
    this.steps = this.steps.filter(Boolean);
    this.base = this.yielded;
    const error = super.closedError();
    return this.lateFailure === undefined
      ? error
      : withProperty(error, 'cause', this.lateFailure, false);
  }

  /** @param {import('./feeder.js').Failure} failure */
  onEnd(failure) {
    this.noteFullAt(0);
    this.hasEnded = true;
    this.failure = failure;
    this.serveReaders();
  }

  /** @param {unknown} reason */
  abort(reason) {
    // The error of a shutdown says that every result has been yielded.
    if (!(this.isCutShort && this.firstFailure)) this.steps = [];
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
    if (!this.isOpen && !this.hasEnded) {
      this.dispatcher.scheduler.checkStack();
      this.scope.runInAsyncScope(this.open, this);
    }
    const { signal } = this.options;
    // A finished map has stopped listening to the signal, but may still have results to drop.
    if (signal?.aborted && this.steps[this.yielded - this.base]) {
      [this.steps, this.failure] = [[], { error: signal.reason }];
    }
    const step = this.takeStep();
    if (step === undefined) return new Promise((resolve) => this.readers.push(resolve));
    if (!this.placeholder.isQueued()) this.wake();
    return Promise.resolve(step);
  }

  /** @returns {Promise<Step>} */
  async leave() {
    this.steps = [];
    const closing = this.stop(abortError('The loop over mapIterable was left'));
    this.end(null);
    this.onEnd(null);
    await closing;
    return { value: undefined, done: true };
  }
}

/**
 * Nothing is pulled until the first result is asked for.
 * @param {ConstructorParameters<typeof IterableFeeder>} args
 * @returns {AsyncIterableIterator<unknown>}
 */
function mapIterable(...args) {
  const feeder = new IterableFeeder(...args);
  return {
    next: () => feeder.next(),
    return: () => feeder.leave(),
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

module.exports = { mapIterable, widenWindows };
