'use strict';

// A task that ends when what it returns has settled. It is settled once, whether by its own result,
// a timeout or an abort, and frees its slot once.

const { Verdict } = require('./native');
const { verdictOf, ticketOf, isTracked } = require('./answers');
const { raise, timeoutError, uncaught } = require('./errors');
const { Scope } = require('./scope');
const { TaskContext } = require('./task-context');
const { Attempt } = require('./task-store');

/** @typedef {import('./dispatcher').Dispatcher} Dispatcher */

/** In place of a ticket. */
const RUNNING = -1;
const GONE = -2;

const RETRYING = Symbol('retrying');

const { Start, Queued } = Verdict;

/** Subclasses say how the function is called, and where its outcome goes. */
class AsyncTask {
  /**
   * @param {Dispatcher} dispatcher
   * @param {Function} method
   * @param {import('./terms').Terms} terms
   * @param {Scope | null} scope Made on arrival, if the task does not simply start.
   */
  constructor(dispatcher, method, terms, scope) {
    this.dispatcher = dispatcher;
    this.method = method;
    this.terms = terms;
    this.scope = /** @type {Scope} */ (scope);
    /** Its ticket while it waits; RUNNING; or GONE, before it arrives and once it has left. */
    this.place = GONE;
    this.isSettled = false;
    /** @type {TaskContext | null} */
    this.context = null;
    this.weight = 1;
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
   * @param {unknown} _outcome
   */
  onSettled(_isFulfilled, _outcome) {}

  /** @param {import('./binding').Source} source */
  arrive(source) {
    let answer;
    try {
      answer = this.terms.submit(this.dispatcher, source, this);
    } catch (error) {
      return this.fail(error);
    }
    if (answer === undefined) return;
    if (answer === Start) return this.start(this.dispatcher, answer);
    this.scope ??= new Scope();
    if (verdictOf(answer) === Queued) this.place = ticketOf(answer);
    try {
      this.dispatcher.admit(this, answer);
    } catch (fromListener) {
      // The caller must still get the task's promise.
      raise(fromListener);
    }
  }

  /**
   * @param {Dispatcher} dispatcher
   * @param {number} receipt
   */
  start(dispatcher, receipt) {
    const context = (this.context = new TaskContext((this.context?.attempt ?? 0) + 1));
    this.place = RUNNING;
    dispatcher.link?.running.add(this);
    const attempt = isTracked(receipt)
      ? dispatcher.track(this, receipt)
      : new Attempt(this, receipt, null);
    // Bound functions are cheaper to make, and to call for the first time, than closures.
    const onRejected = rejected.bind(attempt);
    try {
      // Another listener of the signal may have freed a slot before ours was called.
      const { signal } = this.terms;
      if (signal?.aborted) throw signal.reason;
      Promise.resolve(this.call(context)).then(fulfilled.bind(attempt), onRejected);
    } catch (error) {
      Promise.reject(error).catch(onRejected);
    }
  }

  /**
   * Settles before it frees the slot, so that a map which fails starts nothing more.
   * @param {number} receipt
   * @param {boolean} isFulfilled
   * @param {unknown} outcome
   */
  release(receipt, isFulfilled, outcome) {
    const { dispatcher } = this;
    dispatcher.watchers.enter();
    dispatcher.link?.running.delete(this);
    const ending =
      isFulfilled || this.terms.retry === undefined ? outcome : this.retry(receipt, outcome);
    if (ending !== RETRYING) {
      this.place = GONE;
      this.settle(isFulfilled, ending);
      dispatcher.finish(receipt);
    }
    dispatcher.watchers.leaveSoon();
  }

  /**
   * Backs off if it may, and otherwise returns the error to fail with.
   * @param {number} receipt
   * @param {unknown} error
   */
  retry(receipt, error) {
    const { dispatcher } = this;
    const ticket = ticketOf(receipt);
    if (this.isSettled || !dispatcher.scheduler.canRetry(ticket)) return error;
    try {
      // `when` may itself abort the task.
      if (!this.terms.retry?.allows(error, this.context?.attempt) || this.isSettled) return error;
    } catch (fromWhen) {
      return fromWhen;
    }
    dispatcher.scheduler.backOff(ticket);
    dispatcher.store.replace((this.place = ticket), this);
    this.onBackoff();
    dispatcher.advance();
    return RETRYING;
  }

  /** @abstract */
  onBackoff() {}

  /**
   * @param {Dispatcher} _
   * @param {Attempt} attempt
   */
  timeOut(_, { receipt, timeout }) {
    const error = timeoutError(this.terms.timeout ?? timeout, this.method, this.args());
    this.interrupt(error);
    this.release(receipt, false, error);
  }

  /**
   * Aborts the signal of the running function.
   * @param {unknown} reason
   */
  interrupt(reason) {
    if (this.place === RUNNING && this.context) TaskContext.abort(this.context, reason);
  }

  /** The first half of an abort. A running task keeps its slot. */
  withdraw() {
    const { dispatcher, place } = this;
    if (place === GONE || this.isSettled) return;
    dispatcher.scheduler.abort(place === RUNNING ? undefined : place);
    if (place === RUNNING) return;
    dispatcher.take(place).noteRemoval();
    dispatcher.watchers.mayBeIdle = true;
  }

  noteRemoval() {
    this.place = GONE;
  }

  /**
   * @param {boolean} isFulfilled
   * @param {unknown} outcome
   */
  settle(isFulfilled, outcome) {
    if (this.isSettled) return;
    this.isSettled = true;
    this.onSettled(isFulfilled, outcome);
  }

  /** @param {unknown} error */
  fail(error) {
    const { watchers } = this.dispatcher;
    watchers.enter();
    this.settle(false, error);
    watchers.leaveSoon();
  }

  /** @param {unknown} error */
  reject(error) {
    this.fail(error);
  }

  /** @param {unknown} error */
  drop(error) {
    this.fail(error);
  }

  /** Its entry in `pipe.queue`. */
  describe() {
    return { method: this.method, args: this.args() };
  }
}

/**
 * @this {Attempt<AsyncTask>}
 * @param {unknown} value
 */
function fulfilled(value) {
  if (!this.hasTimedOut) this.task.release(this.receipt, true, value);
}

/**
 * @this {Attempt<AsyncTask>}
 * @param {any} error
 */
function rejected(error) {
  if (!this.hasTimedOut) return this.task.release(this.receipt, false, error);
  // A function that gives up because its signal says so has nothing new to report.
  if ((error?.cause ?? error)?.name === 'BagpipeTimeoutError') return;
  uncaught(() => this.task.dispatcher.pipe.emit('outdated', error));
}

module.exports = { AsyncTask };
