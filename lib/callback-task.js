'use strict';

// A task from `push`: a function that ends by calling its last argument.
//
// Up to two arguments travel as `count, first, second`, which saves an array for each task and
// lets V8 call the function directly. With more, `first` is the array of them all.

const { AsyncResource } = require('node:async_hooks');
const { isTracked } = require('./answers');
const { expectFunction, raise, timeoutError, uncaught } = require('./errors');
const { isTooDeep, defer } = require('./nesting');
const { triggerId } = require('./scope');

/** @typedef {import('./dispatcher').Dispatcher} Dispatcher */

/** Stands in for a callback that was left out. */
function noCallback() {}

/**
 * Calls a task that holds a slot, and sees that the slot is freed exactly once.
 * @param {Dispatcher} dispatcher
 * @param {number} receipt
 * @param {import('./task-store').Attempt | null} attempt Null if the scheduler does not track the task.
 * @param {boolean} hasWaited Whether the caller of `push` is gone, and cannot be thrown to.
 * @param {Function} method
 * @param {Function} callback
 * @param {number} count
 * @param {any} first
 * @param {unknown} second
 */
function run(dispatcher, receipt, attempt, hasWaited, method, callback, count, first, second) {
  let holdsSlot = true;
  let hasCalledBack = false;

  /** @param {unknown} [error] */
  function done(error) {
    hasCalledBack = true;
    if (attempt !== null && attempt.hasTimedOut) {
      if (error) dispatcher.pipe.emit('outdated', error);
    } else if (isTooDeep()) {
      defer(dispatcher, done, null, arguments);
    } else {
      const { watchers } = dispatcher;
      watchers.enter();
      try {
        if (holdsSlot) {
          holdsSlot = false;
          dispatcher.finish(receipt);
        }
        callback.apply(null, arguments);
      } finally {
        watchers.leave();
      }
    }
  }

  try {
    if (count === 0) method.call(null, done);
    else if (count === 1) method.call(null, first, done);
    else if (count === 2) method.call(null, first, second, done);
    else method.call(null, ...first, done);
  } catch (error) {
    const hasEnded = hasCalledBack || attempt?.hasTimedOut;
    if (hasWaited) return deliverThrow(error, hasEnded ? null : done, callback);
    if (!hasEnded) {
      holdsSlot = false;
      dispatcher.holdingIdle(() => dispatcher.finish(receipt));
    }
    throw error;
  }
}

/**
 * The stack above a task that has waited belongs to other tasks, so nothing may be thrown into it.
 * @param {unknown} error
 * @param {((error: unknown) => void) | null} done Null if the task has already ended.
 * @param {Function} callback
 */
function deliverThrow(error, done, callback) {
  uncaught(() => done?.(error));
  if (done === null || callback === noCallback) raise(error);
}

/** The record of a pushed task that waits or is tracked. One that just starts needs none. */
class CallbackTask extends AsyncResource {
  /**
   * @param {Function} method
   * @param {Function} callback
   * @param {number} count
   * @param {any} first
   * @param {unknown} second
   */
  constructor(method, callback, count, first, second) {
    super('Bagpipe', triggerId());
    this.method = method;
    this.callback = callback;
    this.count = count;
    this.first = first;
    this.second = second;
  }

  /**
   * @param {unknown} method
   * @param {unknown[]} args With the callback last, if there is one.
   */
  static from(method, args) {
    const last = args.at(-1);
    const callback = typeof last === 'function' ? last : noCallback;
    const rest = args.slice(0, callback === last ? -1 : undefined);
    const first = rest.length > 2 ? rest : rest[0];
    return new CallbackTask(
      expectFunction('method', method),
      callback,
      rest.length,
      first,
      rest[1],
    );
  }

  /** It is its own `Scope`, without the cost of another class between it and `AsyncResource`. */
  get scope() {
    return /** @type {import('./scope').Scope} */ (this);
  }

  hasRef() {
    return false;
  }

  /** @returns {unknown[]} */
  args() {
    return this.count > 2 ? [...this.first] : [this.first, this.second].slice(0, this.count);
  }

  /** Its entry in `pipe.queue`. */
  describe() {
    return { method: this.method, args: [...this.args(), this.callback] };
  }

  /**
   * @param {Dispatcher} dispatcher
   * @param {number} receipt
   * @param {boolean} hasWaited
   */
  start(dispatcher, receipt, hasWaited) {
    const { method, callback, count, first, second } = this;
    const attempt = isTracked(receipt) ? dispatcher.track(this, receipt) : null;
    run(dispatcher, receipt, attempt, hasWaited, method, callback, count, first, second);
  }

  /**
   * @param {Dispatcher} dispatcher
   * @param {import('./task-store').Attempt} attempt
   */
  timeOut(dispatcher, { receipt, timeout }) {
    dispatcher.finish(receipt);
    this.fail(timeoutError(timeout, this.method, this.args()));
  }

  /** @param {unknown} error */
  fail(error) {
    this.callback.call(null, error);
  }

  /**
   * It cannot be queued at all, which is the fault of the caller.
   * @param {unknown} error
   */
  reject(error) {
    throw error;
  }

  /** As in the original, a pushed task that is dropped from `pipe.queue` is not told. */
  drop() {}

  /** It keeps no note of its place. */
  noteRemoval() {}
}

module.exports = { CallbackTask, noCallback, run };
