'use strict';

// A task that ends when what it returns has settled. It is settled once, whether by its own result,
// a timeout or an abort, and each attempt frees its slot once.

const { Op, Verdict, Outcome, Permit } = require('../backend/index.js');
const { raise, tagged, timeoutError, uncaught, withProperty } = require('../core/errors.js');
const { Scope } = require('../core/stack.js');
const { NO_TICKET } = require('../core/task-store.js');
const { allowsRetry, backoffOf, waitAfter } = require('../options/retry-options.js');
const { Attempt } = require('./attempt.js');
const { Receipt } = require('./receipt.js');
const { TaskContext } = require('./task-context.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */
/** @typedef {import('../options/task-options.js').TaskOptions} TaskOptions */
/** @typedef {import('../core/monitor.js').Ending} Ending */
/** @typedef {import('./attempt.js').Failure} Failure */

const { Start } = Verdict;
const { Slot } = Permit;

const ABANDONED_WITH = ['BagpipeTimeoutError', 'BagpipeClosedError'];

/** Subclasses say how the function is called, and where its result goes. */
class AsyncTask {
  /**
   * @param {Dispatcher} pipe
   * @param {Function} method
   * @param {TaskOptions} options
   * @param {Scope | null} scope Made on arrival, if the task will need it.
   */
  constructor(pipe, method, options, scope) {
    this.pipe = pipe;
    this.method = method;
    this.options = options;
    this.scope = /** @type {Scope} */ (scope);
    /** Its ticket while it waits, and its permit while it runs. */
    this.ticket = NO_TICKET;
    /** @type {Attempt | null} The latest. */
    this.attempt = null;
    this.isSettled = false;
  }

  /** @returns {unknown[]} The arguments that the user gave for it. */
  args() {
    return [];
  }

  /**
   * @param {TaskContext} context
   * @returns {unknown}
   */
  call(context) {
    return this.method.call(undefined, context);
  }

  /**
   * @abstract
   * @param {Ending} _ending
   * @param {unknown} _result
   */
  onSettled(_ending, _result) {}

  /** @abstract */
  onBackoff() {}

  /** @param {number} answer To its submission. */
  admit(answer) {
    if (answer === Start) return this.start(this.pipe, Slot);
    if (this.scope === null && this.pipe.needsScope(answer, this.options)) this.scope = new Scope();
    try {
      this.pipe.admit(this, answer, this.options);
    } catch (fromListener) {
      // The caller must still get the task's promise.
      raise(fromListener);
    }
  }

  /** @param {number} ticket */
  setTicket(ticket) {
    this.ticket = ticket;
  }

  /** Few tasks need the field, and each would be larger with it. @param {number} time */
  setArrivalTime(time) {
    this.arrivedAt = time;
  }

  /**
   * @param {Dispatcher} pipe
   * @param {number} permit
   */
  start(pipe, permit) {
    const { monitor, scheduler } = pipe;
    const number = this.attempt === null ? 1 : this.attempt.number + 1;
    const attempt = new Attempt(
      this,
      number,
      monitor.isOn() ? monitor.noteStart() : scheduler.startTime(),
      permit >= 0 ? (this.options.timeout ?? pipe.givenTimeout()) : null,
      pipe.policies.countsCost ? this.receiptFor(number) : null,
    );
    this.attempt = attempt;
    this.ticket = permit;
    this.run(attempt);
  }

  /** @param {Attempt} attempt */
  run(attempt) {
    const { signal } = this.options;
    // Bound functions are cheaper to make, and to call for the first time, than closures.
    const onRejected = attempt.onRejected.bind(attempt);
    try {
      // Another listener of the signal may have freed a slot before ours was called.
      if (signal?.aborted) throw signal.reason;
      Promise.resolve(this.call(attempt.context)).then(
        attempt.onFulfilled.bind(attempt),
        onRejected,
      );
    } catch (error) {
      Promise.reject(error).catch(onRejected);
    }
  }

  /** @param {number} number Of the attempt that is starting. */
  receiptFor(number) {
    const isRunning = () => this.attempt?.number === number && this.attempt.holdsSlot;
    return new Receipt(this.pipe, this.options, () =>
      isRunning() ? Math.max(this.ticket, -1) : -1,
    );
  }

  timeOut() {
    const attempt = /** @type {Attempt} */ (this.attempt);
    const error = this.tag(timeoutError(attempt.timeout, this.method, this.args(), false));
    attempt.abandon(error);
    const failure = this.judge(attempt, error);
    const onTimeout = this.options.onTimeout ?? this.pipe.policies.onTimeout;
    if (onTimeout !== 'hold') return this.endAttempt(attempt, Outcome.TimedOut, failure);
    this.pipe.countTimeout(this.ticket);
    attempt.holdOn(() => this.endAttempt(attempt, Outcome.Late, failure));
    if (!failure.backoff) this.fail(failure.error, 'timedOut');
  }

  /** @param {Error} error The deadline of a shutdown has come. */
  giveUp(error) {
    const attempt = /** @type {Attempt} */ (this.attempt);
    this.pipe.deliver(this, () => {
      attempt.abandon(this.tag(error));
      this.complete(attempt, Outcome.Late, 'aborted', error);
    });
  }

  /** @param {any} error From an attempt that has been abandoned. */
  reportLate(error) {
    uncaught(() => {
      // A function that gives up because its signal says so has nothing new to report.
      if (!ABANDONED_WITH.includes((error?.cause ?? error)?.name)) this.pipe.emitOutdated(error);
    });
  }

  /**
   * Asks the user's functions what follows from a failed attempt. A service's wish for a pause is
   * honoured even if no retry is left.
   * @param {Attempt} attempt
   * @param {unknown} error
   * @returns {Failure}
   */
  judge({ number }, error) {
    const { retry } = this.options;
    if (!retry || this.isSettled) return { error };
    const canRetry = this.canRetry();
    try {
      if ((canRetry || retry.after) && !allowsRetry(retry, error, number)) return { error };
      const wait = waitAfter(retry, error, number);
      if (wait !== undefined) this.pipe.scheduler.askWith(Op.PauseFor, wait, this.ticket);
      return { error, backoff: canRetry ? backoffOf(retry, wait !== undefined) : undefined };
    } catch (thrown) {
      return { error: thrown };
    }
  }

  canRetry() {
    const { scheduler } = this.pipe;
    scheduler.askWith(Op.CanRetry, this.options.retry?.retries ?? 0, this.ticket);
    return scheduler.result() === 1;
  }

  /**
   * @param {Attempt} attempt
   * @param {number} outcome
   * @param {Failure} failure
   */
  endAttempt(attempt, outcome, { error, backoff }) {
    // Since it was judged, the task may have been aborted or the pipe shut down.
    if (!backoff || this.isSettled || !this.canRetry())
      return this.complete(
        attempt,
        outcome,
        outcome < Outcome.TimedOut ? 'failed' : 'timedOut',
        error,
      );
    this.arrivedAt ??= attempt.startedAt;
    /** @type {number | undefined} */
    this.ranMs = (this.ranMs ?? 0) + (this.pipe.scheduler.now() - attempt.startedAt);
    this.lastFailure = error;
    attempt.end();
    this.onBackoff();
    this.pipe.retry(this.ticket, outcome, backoff);
  }

  /**
   * Settles before it frees the slot, so that a map which fails starts nothing more.
   * @param {Attempt} attempt
   * @param {number} outcome
   * @param {Ending} ending
   * @param {unknown} result
   */
  complete(attempt, outcome, ending, result) {
    const { monitor } = this.pipe;
    const wasSettled = this.isSettled;
    const event = wasSettled ? null : monitor.record(this, ending, result);
    attempt.end();
    this.isSettled = true;
    if (!wasSettled) this.onSettled(ending, result);
    this.release(this.ticket, outcome);
    if (event !== null) monitor.publish(event);
  }

  /**
   * @param {number} permit
   * @param {number} outcome
   */
  release(permit, outcome) {
    this.pipe.release(permit, outcome);
  }

  /** @param {unknown} reason */
  interrupt(reason) {
    if (this.attempt?.holdsSlot) TaskContext.abort(this.attempt.context, reason);
  }

  /** The first step of an abort. A running task keeps its slot. */
  withdraw() {
    if (!this.isSettled && !this.attempt?.holdsSlot && this.ticket !== NO_TICKET)
      this.pipe.cancel(this.ticket);
  }

  /**
   * Settles a task that does not run, or that keeps its slot for now.
   * @param {unknown} error
   * @param {Ending} ending
   */
  fail(error, ending) {
    if (this.isSettled) return;
    const { monitor } = this.pipe;
    const event = monitor.record(this, ending, error);
    this.isSettled = true;
    this.onSettled(ending, error);
    this.pipe.awaitReactions();
    monitor.publish(event);
  }

  /**
   * @param {Error} error
   * @param {Ending} ending
   */
  reject(error, ending) {
    if (this.attempt !== null) withProperty(error, 'cause', this.lastFailure, false);
    this.fail(this.tag(error), ending);
  }

  /** @param {Error} error */
  tag(error) {
    return tagged(error, this.details(), false);
  }

  key() {
    return this.options.key;
  }

  /** @returns {import('../core/monitor.js').Details} */
  details() {
    const { attempt, arrivedAt, ranMs = 0 } = this;
    const label = this.options.label ?? this.method.name;
    const startedAt = attempt?.holdsSlot ? attempt.startedAt : undefined;
    return { label, key: this.key(), attempts: attempt?.number ?? 0, arrivedAt, startedAt, ranMs };
  }

  describe() {
    return { method: this.method, args: this.args() };
  }
}

module.exports = { AsyncTask };
