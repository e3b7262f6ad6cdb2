'use strict';

// The life of every task, from its arrival until it is settled. It is settled once, whether by its own result, a
// timeout or an abort, and each attempt frees its slot once.
//
// A subclass says how the function is called, and where the result goes: to a callback, a promise or a map.

const { NO_TICKET } = require('../core/dispatcher.js');
const { tagged, timeoutError, withProperty } = require('../core/errors.js');
const { Scope } = require('../core/scope.js');
const { defer } = require('../core/stack.js');
const { Verdict, Outcome, Layout } = require('../scheduler/codes.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */
/** @typedef {import('../core/monitor.js').Ending} Ending */
/** @typedef {import('../core/monitor.js').SettledEvent | null} Event */
/** @typedef {import('../options/task-options.js').TaskOptions} TaskOptions */
/** @typedef {{ error: unknown, backoff?: import('../scheduler/client.js').Backoff }} Failure With no backoff, it is final. */

const { None, TooDeep } = Verdict;

const State = {
  /** It has yet to start, or backs off. */
  Waiting: 0,
  Running: 1,
  /** It has timed out, and keeps its slot until its function ends. */
  Held: 2,
  /** A pushed task that holds a slot, but has no place in the scheduler's list. See `lib/original/slots.js`. */
  Untracked: 3,
  /** It will never hold a slot again. */
  Ended: 4,
};
const { Waiting, Running, Held, Ended } = State;

class Task {
  /**
   * @param {Dispatcher} dispatcher
   * @param {Function} method
   * @param {TaskOptions} options
   * @param {Scope | null} scope It is made only when the task has to outlast the call that brought it.
   */
  constructor(dispatcher, method, options, scope) {
    this.dispatcher = dispatcher;
    this.method = method;
    this.options = options;
    this.scope = scope;
    this.ticket = NO_TICKET;
    this.state = Waiting;
    this.attempts = 0;
    this.isSettled = false;
  }

  /** @abstract Calls the function. @param {boolean} _hasWaited Whether the call that brought it has returned. */
  run(_hasWaited) {}

  /** @abstract @returns {unknown[]} The arguments that the user gave for it. */
  args() {
    return [];
  }

  /** @abstract The attempt's result is no longer wanted, but its function may run on. @param {Error} _reason */
  abandon(_reason) {}

  /** @abstract Called before its slot is freed. @type {(ending: Ending, result: unknown) => void} */
  onSettled(_ending, _result) {}

  /** @abstract Called after the next task has started. @param {unknown} _result */
  notify(_result) {}

  /** @abstract */
  onBackoff() {}

  /** What follows from a failed attempt. @type {(error: unknown) => Failure} */
  judge(error) {
    return { error };
  }

  /** Whether our errors about it must look like the original's. */
  isPushed() {
    return false;
  }

  /** @param {number} ticket */
  setTicket(ticket) {
    this.ticket = ticket;
  }

  onQueued() {
    const { monitor, scheduler } = this.dispatcher;
    this.scope ??= new Scope();
    if (monitor.isOn()) {
      monitor.noteBusy();
      // Few tasks need the fields that are set outside the constructor, and each would be larger with them.
      this.arrivedAt = scheduler.now();
    }
  }

  /** @param {boolean} hasWaited */
  start(hasWaited) {
    const { monitor, settings } = this.dispatcher;
    this.state = Running;
    monitor.countStart(++this.attempts);
    const timeout = this.options.timeout ?? settings.given.timeout;
    if (timeout) this.expectTimeout(timeout);
    this.run(hasWaited);
  }

  /** @param {unknown} timeout As the user gave it, for the message of the error. */
  expectTimeout(timeout) {
    if (timeout === Infinity) return;
    this.timeout = timeout;
    this.scope ??= new Scope();
  }

  /** The function has succeeded in time. @param {unknown} result */
  succeed(result) {
    this.dispatcher.monitor.countFinish();
    this.release(Outcome.Fulfilled, this.settle('fulfilled', result), result);
  }

  /** The function has failed in time. @param {unknown} error */
  failAttempt(error) {
    this.dispatcher.monitor.countFinish();
    this.retryOrFail(this.outcomeOf(error), 'failed', this.judge(error));
  }

  /** @param {unknown} error */
  outcomeOf(error) {
    if (this.isSettled) return Outcome.Aborted;
    const { limits, perKey } = this.dispatcher.settings;
    const ofKey = this.options.key === undefined ? null : (this.options.keyLimits ?? perKey.limits);
    return limits.isOverload?.(error) || ofKey?.isOverload?.(error)
      ? Outcome.Overloaded
      : Outcome.Failed;
  }

  timeOut() {
    const { monitor, scheduler, settings } = this.dispatcher;
    const error = this.tag(timeoutError(this.timeout, this.method, this.args(), this.isPushed()));
    this.abandon(error);
    const failure = this.judge(error);
    monitor.countTimeout();
    if ((this.options.onTimeout ?? settings.onTimeout) !== 'hold' || this.state !== Running)
      return this.retryOrFail(Outcome.TimedOut, 'timedOut', failure);
    scheduler.hold(this.ticket);
    this.state = Held;
    this.heldFailure = failure;
    const { backoff } = failure;
    if (!backoff || backoff.spent >= backoff.retries) this.fail(failure.error, 'timedOut');
  }

  /** The function of the latest attempt has ended, after that attempt was abandoned. */
  endLate() {
    if (this.state !== Held) return;
    this.retryOrFail(Outcome.TimedOut, 'timedOut', /** @type {Failure} */ (this.heldFailure));
  }

  /**
   * @param {number} outcome
   * @param {Ending} ending
   * @param {Failure} failure
   */
  retryOrFail(outcome, ending, { error, backoff }) {
    const { dispatcher } = this;
    if (!backoff || this.isSettled) return this.release(outcome, this.settle(ending, error), error);
    const answer = dispatcher.scheduler.endOrRetry(this.ticket, outcome, backoff);
    if ((answer & Layout.VerdictMask) !== Verdict.Retry) {
      dispatcher.forget(this.ticket);
      const event = this.settle(ending, error);
      this.state = Ended;
      return this.conclude(answer, event, error);
    }
    const { startedAt = 0, ranMs } = this.details();
    this.arrivedAt ??= startedAt;
    this.ranMs = ranMs + (dispatcher.scheduler.now() - startedAt);
    this.lastFailure = error;
    this.state = Waiting;
    this.scope ??= new Scope();
    this.onBackoff();
    dispatcher.dispatch(answer);
  }

  /**
   * Returns the event to publish once the pipe is up to date, if there is one.
   * @param {Ending} ending
   * @param {unknown} result
   */
  settle(ending, result) {
    if (this.isSettled) return null;
    this.isSettled = true;
    const event = this.dispatcher.monitor.record(this, ending, result);
    this.onSettled(ending, result);
    return event;
  }

  /**
   * Frees the slot for good.
   * @param {number} outcome
   * @param {Event} event
   * @param {unknown} result
   */
  release(outcome, event, result) {
    const answer = this.state === Ended ? None : this.end(outcome);
    if (answer === TooDeep) defer(this.release.bind(this, outcome, event, result));
    else this.conclude(answer, event, result);
  }

  /** Nothing has changed if the answer is `TooDeep`. @param {number} outcome */
  end(outcome) {
    const answer = this.dispatcher.scheduler.end(this.ticket, outcome);
    if (answer === TooDeep) return answer;
    this.state = Ended;
    this.dispatcher.forget(this.ticket);
    return answer;
  }

  /**
   * Starts what may start, and then tells of the result. The pipe is not idle before that.
   * @param {number} answer
   * @param {Event} event
   * @param {unknown} result
   */
  conclude(answer, event, result) {
    const { dispatcher } = this;
    dispatcher.idleness.hold();
    try {
      if (answer !== None) dispatcher.dispatch(answer, this.scope);
      if (event !== null) dispatcher.monitor.publish(event);
      this.notify(result);
    } finally {
      dispatcher.idleness.release();
    }
  }

  /**
   * Settles a task that does not run, or that keeps its slot for now.
   * @param {unknown} error
   * @param {Ending} ending
   */
  fail(error, ending) {
    if (!this.isSettled) this.conclude(None, this.settle(ending, error), error);
  }

  /**
   * @param {Error} error A new one of ours.
   * @param {Ending} ending
   */
  reject(error, ending) {
    if (this.attempts > 0) withProperty(error, 'cause', this.lastFailure, false);
    this.fail(this.tag(error), ending);
  }

  /** It has been taken out of `pipe.queue`. @param {() => Error} makeError */
  drop(makeError) {
    this.reject(makeError(), 'aborted');
  }

  /** The deadline of a shutdown has come. @param {Error} error */
  giveUp(error) {
    if (!this.holdsSlot()) return;
    this.abandon(this.tag(error));
    this.release(Outcome.Aborted, this.settle('aborted', error), error);
  }

  holdsSlot() {
    return this.state !== Waiting && this.state !== Ended;
  }

  /** @param {Error} error */
  tag(error) {
    return tagged(error, this.details(), this.isPushed());
  }

  /** @returns {import('../core/monitor.js').Details} */
  details() {
    const { attempts, arrivedAt, ranMs = 0, options } = this;
    const startedAt = this.state === Waiting ? undefined : /** @type {any} */ (this).startedAt;
    const label = options.label ?? this.method.name;
    return { label, key: options.key, attempts, arrivedAt, startedAt, ranMs };
  }

  /** Its entry in `pipe.queue`. */
  describe() {
    return { method: this.method, args: this.args() };
  }
}

module.exports = { Task, State };
