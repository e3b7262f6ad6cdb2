'use strict';

// A task from `push`: a function that ends by calling its last argument.
//
// Up to two arguments travel as `count, first, second`, which saves an array for each task and
// lets V8 call the function directly. With more, `first` is the array of them all.

const { AsyncResource } = require('node:async_hooks');
const { Source, Verdict, Outcome, Permit } = require('../core/addon.js');
const { expectFunction, raise, timeoutError, uncaught } = require('../core/errors.js');
const { defer, triggerId } = require('../core/stack.js');
const { NO_TICKET } = require('../core/task-store.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */

const { Push } = Source;
const { Start, None, TooDeep } = Verdict;
const { Fulfilled, Failed } = Outcome;
const { Slot } = Permit;

const MAX_NESTED_FAILURES = 64;
let nestedFailures = 0;

/** Stands in for a callback that was left out. */
function noCallback() {}

/**
 * @param {Dispatcher} pipe
 * @param {Function} method
 * @param {Function} callback
 * @param {number} count
 * @param {unknown} first
 * @param {unknown} second
 */
function push(pipe, method, callback, count, first, second) {
  const answer = pipe.submit(Push);
  if (answer === Start) run(pipe, Slot, null, false, method, callback, count, first, second);
  else pipe.admit(new CallbackTask(method, callback, count, first, second), answer);
}

/**
 * Calls a task that holds a slot, and sees that the slot is freed exactly once.
 * @param {Dispatcher} pipe
 * @param {number} permit
 * @param {CallbackTask | null} tracked Null unless the scheduler tracks the task, for its timeout.
 * @param {boolean} hasWaited Whether the caller of `push` is gone, and cannot be thrown to.
 * @param {Function} method
 * @param {Function} callback
 * @param {number} count
 * @param {any} first
 * @param {unknown} second
 */
function run(pipe, permit, tracked, hasWaited, method, callback, count, first, second) {
  let holdsSlot = true;
  let hasCalledBack = false;

  /** @param {unknown[]} args */
  function done(...args) {
    if (tracked !== null && tracked.hasTimedOut) return tracked.endLate(pipe, args[0]);
    const outcome = args[0] ? pipe.outcomeOf(args[0]) : Fulfilled;
    const answer = holdsSlot ? pipe.complete(tracked?.ticket ?? permit, outcome) : None;
    if (answer === TooDeep) deferCall(done, args);
    hasCalledBack = true;
    if (answer === TooDeep) return;
    holdsSlot = false;
    pipe.finish(answer, callback, args);
  }

  try {
    if (count === 0) method.call(null, done);
    else if (count === 1) method.call(null, first, done);
    else if (count === 2) method.call(null, first, second, done);
    else method.call(null, ...first, done);
  } catch (error) {
    const hasEnded = hasCalledBack || tracked?.hasTimedOut;
    tracked?.endLate(pipe, null);
    if (hasWaited) return deliverThrow(error, hasEnded ? null : done, callback);
    if (!hasEnded) {
      holdsSlot = false;
      pipe.release(permit, Failed);
    }
    throw error;
  }
}

/**
 * @param {Function} done
 * @param {unknown[]} args
 */
function deferCall(done, args) {
  defer(() => done(...args));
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
    this.ticket = 0;
    /** @type {unknown} The pipe's when the task started. */
    this.timeout = null;
    this.hasTimedOut = false;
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
    return /** @type {import('../core/stack.js').Scope} */ (this);
  }

  hasRef() {
    return false;
  }

  /** @param {number} ticket */
  setTicket(ticket) {
    this.ticket = ticket;
  }

  /** @returns {unknown[]} */
  args() {
    return this.count > 2 ? [...this.first] : [this.first, this.second].slice(0, this.count);
  }

  describe() {
    return { method: this.method, args: [...this.args(), this.callback] };
  }

  /**
   * @param {Dispatcher} pipe
   * @param {number} permit
   * @param {boolean} hasWaited
   */
  start(pipe, permit, hasWaited) {
    const { method, callback, count, first, second } = this;
    if (permit >= 0) this.timeout = pipe.givenTimeout();
    run(pipe, permit, permit >= 0 ? this : null, hasWaited, method, callback, count, first, second);
  }

  /** @param {Dispatcher} pipe */
  timeOut(pipe) {
    this.hasTimedOut = true;
    if (pipe.policies.onTimeout === 'hold') pipe.countTimeout(this.ticket);
    else this.release(pipe, Outcome.TimedOut);
    this.fail(timeoutError(this.timeout, this.method, this.args(), true));
  }

  /**
   * The task has called back or thrown. If that is after its timeout, it may still have its slot.
   * @param {Dispatcher} pipe
   * @param {unknown} error
   */
  endLate(pipe, error) {
    if (this.hasTimedOut && this.ticket >= 0) this.release(pipe, Outcome.Late);
    if (error) pipe.emitOutdated(error);
  }

  /**
   * @param {Dispatcher} pipe
   * @param {number} outcome
   */
  release(pipe, outcome) {
    // The release may be deferred, and must not be asked for again meanwhile.
    const { ticket } = this;
    this.ticket = NO_TICKET;
    pipe.release(ticket, outcome);
  }

  /** @param {unknown} error */
  fail(error) {
    this.callback.call(null, error);
  }

  /** @param {unknown} error */
  failInvalid(error) {
    if (this.callback === noCallback) throw error;
    // A callback that pushes again on an error would otherwise overflow the stack.
    if (nestedFailures >= MAX_NESTED_FAILURES) return void setTimeout(() => this.fail(error));
    nestedFailures++;
    try {
      this.fail(error);
    } finally {
      nestedFailures--;
    }
  }
}

module.exports = { CallbackTask, noCallback, push };
