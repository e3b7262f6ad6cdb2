'use strict';

// A task from `push`: a function that ends by calling its last argument.
//
// Up to two arguments travel as `count, first, second`, which saves an array for each task and
// lets V8 call the function directly. With more, `first` is the array of them all.

const { builtin } = require('../backend/builtin.js');
const { Source, Verdict, Outcome, Permit } = require('../backend/index.js');
const { INVALID, REFUSED, expectFunction } = require('../core/errors.js');
const { raise, tagged, timeoutError, uncaught } = require('../core/errors.js');
const { UNKNOWN_PUSH } = require('../core/monitor.js');
const { UNLISTED } = require('../core/running-tasks.js');
const { defer, triggerId } = require('../core/stack.js');
const { NO_TICKET } = require('../core/task-store.js');

const { AsyncResource } = builtin('node:async_hooks');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */
/** @typedef {import('../core/monitor.js').Ending} Ending */

const { Push } = Source;
const { Start, None, TooDeep } = Verdict;
const { Fulfilled, Failed } = Outcome;
const { Slot } = Permit;

const MAX_NESTED_FAILURES = 64;
let nestedFailures = 0;

/** The states of a record. A task is freed if its slot was freed by hand, and overdue once its time is up. */
const [PENDING, FREED, OVERDUE] = [0, 1, 2];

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
  if (answer === Start && !pipe.monitor.isOn())
    run(pipe, Slot, null, false, method, callback, count, first, second);
  else pipe.admit(new CallbackTask(method, callback, count, first, second), answer);
}

/**
 * Calls a task that holds a slot, and sees that the slot is freed exactly once.
 * @param {Dispatcher} pipe
 * @param {number} permit
 * @param {CallbackTask | null} record Null unless the task has a ticket, or is being timed.
 * @param {boolean} hasWaited Whether the caller of `push` is gone, and cannot be thrown to.
 * @param {Function} method
 * @param {Function} callback
 * @param {number} count
 * @param {any} first
 * @param {unknown} second
 */
function run(pipe, permit, record, hasWaited, method, callback, count, first, second) {
  let id = record === null ? pipe.monitor.running.add(callback) : record.id;
  let holdsSlot = true;
  let hasCalledBack = false;

  /** @param {unknown[]} args */
  function done(...args) {
    if (record !== null && record.state === OVERDUE) return record.endLate(pipe, args[0]);
    if (!holdsSlot) return pipe.finish(None, callback, args);
    const isListed = pipe.monitor.running.remove(id);
    if (isListed) id = UNLISTED;
    else if (pipe.monitor.running.wasGivenUp(id)) return reportLate(pipe, args[0]);
    const outcome = args[0] ? pipe.outcomeOf(args[0]) : Fulfilled;
    const answer = pipe.complete(record === null ? permit : record.ticket, outcome);
    if (answer === TooDeep) deferCall(done, args);
    hasCalledBack = true;
    if (answer === TooDeep) return;
    holdsSlot = false;
    if (isListed && outcome === Fulfilled && !pipe.monitor.isOn())
      pipe.finish(answer, callback, args);
    else finishAndReport(pipe, answer, isListed ? (record ?? UNKNOWN_PUSH) : null, callback, args);
  }

  try {
    if (count === 0) method.call(null, done);
    else if (count === 1) method.call(null, first, done);
    else if (count === 2) method.call(null, first, second, done);
    else method.call(null, ...first, done);
  } catch (error) {
    const hasEnded = hasCalledBack || record?.state === OVERDUE;
    record?.endLate(pipe, null);
    if (hasWaited) return deliverThrow(error, hasEnded ? null : done, callback);
    holdsSlot &&= hasEnded;
    if (!hasEnded) failByThrow(pipe, permit, id, record, error);
    throw error;
  }
}

/**
 * @param {Dispatcher} pipe
 * @param {number} permit
 * @param {number} id
 * @param {CallbackTask | null} record
 * @param {unknown} error It goes to the caller of `push`, and not to the callback.
 */
function failByThrow(pipe, permit, id, record, error) {
  const { monitor } = pipe;
  const event = monitor.running.remove(id)
    ? monitor.record(record ?? UNKNOWN_PUSH, 'failed', error)
    : null;
  pipe.release(permit, Failed);
  monitor.publish(event);
}

/**
 * @param {Dispatcher} pipe
 * @param {number} answer
 * @param {import('../core/monitor.js').Described | null} task Null if it was reported when its slot was freed by hand.
 * @param {Function} callback
 * @param {unknown[]} args
 */
function finishAndReport(pipe, answer, task, callback, args) {
  if (task === null) {
    // It has now freed a second slot, as it would in the original.
    const { finishFreed } = require('../original/freed-slots.js');
    return finishFreed(pipe, answer, 1, 'fulfilled', () => callback.apply(null, args));
  }
  const event = pipe.monitor.record(task, args[0] ? 'failed' : 'fulfilled', args[0]);
  const report = () => {
    pipe.monitor.publish(event);
    callback.apply(null, args);
  };
  pipe.finish(answer, report, []);
}

/**
 * @param {Dispatcher} pipe
 * @param {unknown} error
 */
function reportLate(pipe, error) {
  if (error) pipe.emitOutdated(error);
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

/** The record of a pushed task that waits, is tracked or is timed. One that just starts needs none. */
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
    /** Among the running tasks. */
    this.id = UNLISTED;
    this.state = PENDING;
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

  /** Few tasks need the field, and each would be larger with it. @param {number} time */
  setArrivalTime(time) {
    this.arrivedAt = time;
  }

  /** @returns {import('../core/monitor.js').Details} */
  details() {
    const { method, id, arrivedAt, startedAt } = this;
    const attempts = id === UNLISTED ? 0 : 1;
    return { label: method.name, key: undefined, attempts, arrivedAt, startedAt, ranMs: 0 };
  }

  /**
   * @param {Dispatcher} pipe
   * @param {number} permit
   * @param {boolean} hasWaited
   */
  start(pipe, permit, hasWaited) {
    const { method, callback, count, first, second } = this;
    const record = permit >= 0 || pipe.monitor.isOn() ? this.keep(pipe, permit) : null;
    run(pipe, permit, record, hasWaited, method, callback, count, first, second);
  }

  /**
   * @param {Dispatcher} pipe
   * @param {number} permit
   */
  keep(pipe, permit) {
    this.ticket = permit;
    this.timeout = pipe.givenTimeout();
    this.id = pipe.monitor.running.add(this);
    if (pipe.monitor.isOn()) this.startedAt = pipe.monitor.noteStart();
    return this;
  }

  /** @param {Dispatcher} pipe */
  timeOut(pipe) {
    const error = this.tag(timeoutError(this.timeout, this.method, this.args(), true));
    const event = this.state === PENDING ? pipe.monitor.record(this, 'timedOut', error) : null;
    this.state = OVERDUE;
    if (pipe.policies.onTimeout === 'hold') pipe.countTimeout(this.ticket);
    else this.release(pipe, Outcome.TimedOut);
    pipe.monitor.publish(event);
    this.callback.call(null, error);
  }

  /**
   * @param {Error} error The deadline of a shutdown has come.
   * @param {Dispatcher} pipe
   */
  giveUp(error, pipe) {
    const isSettled = this.state === OVERDUE;
    this.state = OVERDUE;
    this.release(pipe, Outcome.Late);
    if (!isSettled) pipe.deliver(this, () => this.reject(error, 'aborted', pipe));
  }

  /**
   * The task has called back or thrown. If that is after its timeout, it may still have its slot.
   * @param {Dispatcher} pipe
   * @param {unknown} error
   */
  endLate(pipe, error) {
    if (this.state === OVERDUE && this.ticket !== NO_TICKET) this.release(pipe, Outcome.Late);
    reportLate(pipe, error);
  }

  /**
   * @param {Dispatcher} pipe
   * @param {number} outcome
   */
  release(pipe, outcome) {
    // The release may be deferred, and must not be asked for again meanwhile.
    const { ticket } = this;
    this.ticket = NO_TICKET;
    pipe.monitor.running.remove(this.id);
    pipe.release(ticket, outcome);
  }

  /** Returns whether it was unsettled. */
  noteFreed() {
    if (this.state === OVERDUE) return false;
    this.state = FREED;
    return true;
  }

  /** @param {Error} error */
  tag(error) {
    return tagged(error, this.details(), true);
  }

  /**
   * Settles it without a word to its callback.
   * @param {Dispatcher} pipe
   * @param {Ending} ending
   * @param {unknown} error
   */
  report(pipe, ending, error) {
    pipe.monitor.publish(pipe.monitor.record(this, ending, error));
  }

  /**
   * @param {Error & { code?: string }} error
   * @param {Ending} ending
   * @param {Dispatcher} pipe
   */
  reject(error, ending, pipe) {
    this.report(pipe, ending, this.tag(error));
    if (error.code === INVALID && this.callback === noCallback) throw error;
    // A callback that pushes again on an error would overflow the stack. A refusal is as in the original.
    if (nestedFailures >= MAX_NESTED_FAILURES && error.code !== REFUSED)
      return void setTimeout(() => this.callback.call(null, error));
    nestedFailures++;
    try {
      this.callback.call(null, error);
    } finally {
      nestedFailures--;
    }
  }
}

module.exports = { CallbackTask, noCallback, push };
