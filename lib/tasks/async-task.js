'use strict';

// A task that ends when what it returns has settled. It is settled once, whether by its own result,
// a timeout or an abort, and each attempt frees its slot once.

const { Verdict, Outcome, Permit } = require('../core/addon.js');
const { raise, timeoutError, uncaught } = require('../core/errors.js');
const { Scope } = require('../core/stack.js');
const { NO_TICKET } = require('../core/task-store.js');
const { allowsRetry, backoffOf, waitAfter } = require('../options/retry-options.js');
const { Receipt } = require('./receipt.js');
const { TaskContext } = require('./task-context.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */
/** @typedef {import('../options/task-options.js').TaskOptions} TaskOptions */
/** @typedef {{ error: unknown, backoff?: import('../core/scheduler.js').Backoff }} Failure With no backoff, it is final. */

const { Start } = Verdict;
const { Fulfilled } = Outcome;
const { Slot } = Permit;

/** One call of a task's function. */
class Attempt {
  /**
   * @param {AsyncTask} task
   * @param {number} number From 1.
   * @param {unknown} timeout As the user gave it.
   * @param {Receipt | null} receipt
   */
  constructor(task, number, timeout, receipt) {
    this.task = task;
    this.number = number;
    this.timeout = timeout;
    this.context = new TaskContext(number, receipt);
    this.holdsSlot = true;
  }

  /** @param {() => void} endLate Frees the slot that it keeps past its timeout. */
  holdOn(endLate) {
    // Few attempts need the field, and each would be slower to make with it.
    this.endLate = endLate;
  }

  /** @param {unknown} value */
  onFulfilled(value) {
    if (this.endLate !== undefined) this.endLate();
    else if (this.holdsSlot) this.task.complete(this, Fulfilled, value);
  }

  /** @param {any} error */
  onRejected(error) {
    const { task, endLate } = this;
    if (this.holdsSlot && endLate === undefined) {
      const outcome = task.pipe.outcomeOf(error);
      return task.endAttempt(this, outcome, task.judge(this, error));
    }
    task.reportLate(error);
    endLate?.();
  }
}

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
   * @param {boolean} _isFulfilled
   * @param {unknown} _result
   */
  onSettled(_isFulfilled, _result) {}

  /** @abstract */
  onBackoff() {}

  /**
   * @param {number} answer To its submission.
   * @param {TaskOptions} options As it was submitted.
   */
  admit(answer, options) {
    if (answer === Start) return this.start(this.pipe, Slot);
    if (this.scope === null && this.pipe.needsScope(answer, this.options)) this.scope = new Scope();
    try {
      this.pipe.admit(this, answer, options);
    } catch (fromListener) {
      // The caller must still get the task's promise.
      raise(fromListener);
    }
  }

  /** @param {number} ticket */
  setTicket(ticket) {
    this.ticket = ticket;
  }

  /**
   * @param {Dispatcher} pipe
   * @param {number} permit
   */
  start(pipe, permit) {
    const { options } = this;
    const { signal, timeout } = options;
    const number = this.attempt === null ? 1 : this.attempt.number + 1;
    const attempt = new Attempt(
      this,
      number,
      permit >= 0 ? (timeout ?? pipe.givenTimeout()) : null,
      pipe.policies.countsCost ? this.receiptFor(number) : null,
    );
    this.attempt = attempt;
    this.ticket = permit;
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
    const error = timeoutError(attempt.timeout, this.method, this.args(), false);
    this.interrupt(error);
    const failure = this.judge(attempt, error);
    const onTimeout = this.options.onTimeout ?? this.pipe.policies.onTimeout;
    if (onTimeout !== 'hold') return this.endAttempt(attempt, Outcome.TimedOut, failure);
    this.pipe.countTimeout(this.ticket);
    attempt.holdOn(() => this.endAttempt(attempt, Outcome.Late, failure));
    if (!failure.backoff) this.fail(failure.error);
  }

  /** @param {any} error From an attempt that has timed out. */
  reportLate(error) {
    uncaught(() => {
      // A function that gives up because its signal says so has nothing new to report.
      if ((error?.cause ?? error)?.name !== 'BagpipeTimeoutError') this.pipe.emitOutdated(error);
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
    const { pipe } = this;
    const { retry } = this.options;
    if (!retry || this.isSettled) return { error };
    const canRetry = pipe.canRetry(this.ticket, retry.retries ?? 0);
    try {
      if ((canRetry || retry.after) && !allowsRetry(retry, error, number)) return { error };
      const wait = waitAfter(retry, error, number);
      if (wait !== undefined) pipe.pauseFor(this.ticket, wait);
      return { error, backoff: canRetry ? backoffOf(retry, wait !== undefined) : undefined };
    } catch (thrown) {
      return { error: thrown };
    }
  }

  /**
   * @param {Attempt} attempt
   * @param {number} outcome
   * @param {Failure} failure
   */
  endAttempt(attempt, outcome, { error, backoff }) {
    // The task may have been aborted since it was judged.
    if (!backoff || this.isSettled) return this.complete(attempt, outcome, error);
    attempt.holdsSlot = false;
    this.onBackoff();
    this.pipe.retry(this.ticket, outcome, backoff);
  }

  /**
   * Settles before it frees the slot, so that a map which fails starts nothing more.
   * @param {Attempt} attempt
   * @param {number} outcome
   * @param {unknown} result
   */
  complete(attempt, outcome, result) {
    const permit = this.ticket;
    attempt.holdsSlot = false;
    this.ticket = NO_TICKET;
    this.settle(outcome === Fulfilled, result);
    this.release(permit, outcome);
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
    if (this.isSettled) return;
    if (this.attempt?.holdsSlot) this.pipe.countAbort();
    else if (this.ticket !== NO_TICKET) this.pipe.cancel(this.ticket);
  }

  /**
   * @param {boolean} isFulfilled
   * @param {unknown} result
   */
  settle(isFulfilled, result) {
    if (this.isSettled) return;
    this.isSettled = true;
    this.onSettled(isFulfilled, result);
  }

  /** @param {unknown} error */
  fail(error) {
    this.settle(false, error);
    this.pipe.awaitReactions();
  }

  describe() {
    return { method: this.method, args: this.args() };
  }
}

module.exports = { AsyncTask };
