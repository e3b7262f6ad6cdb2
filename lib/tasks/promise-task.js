'use strict';

// `add` and `wrap`: tasks whose result goes to a promise.

const { Layout, Source, Verdict } = require('../backend/index.js');
const { expectFunction } = require('../core/errors.js');
const { checkStack } = require('../core/stack.js');
const { PLAIN, TaskOptions, parseTaskOptions } = require('../options/task-options.js');
const { AsyncTask } = require('./async-task.js');
const { subscribe, unsubscribe } = require('./signals.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */

const { Add } = Source;
const { Queued } = Verdict;
const { VerdictMask } = Layout;

class PromiseTask extends AsyncTask {
  /**
   * @param {Dispatcher} pipe
   * @param {Function} method
   * @param {TaskOptions} options
   */
  constructor(pipe, method, options) {
    super(pipe, method, options, null);
    /** @type {any} */
    this.resolvePromise = null;
    /** @type {any} */
    this.rejectPromise = null;
  }

  /**
   * It throws only if the stack is nearly full, and then leaves no trace.
   * @param {import('../options/pipe-policies.js').Policies} policies
   * @returns {Promise<unknown>}
   */
  submit(policies) {
    const promise = new Promise((resolve, reject) => {
      this.resolvePromise = resolve;
      this.rejectPromise = reject;
    });
    if (this.options === PLAIN && !policies.shapesTasks) this.admit(this.pipe.submit(Add));
    else this.submitWithOptions(policies);
    return promise;
  }

  /** @param {import('../options/pipe-policies.js').Policies} policies */
  submitWithOptions(policies) {
    const { pipe } = this;
    const { signal } = this.options;
    try {
      if (this.options.varying !== undefined) this.options = this.options.forArguments(this.args());
      if (policies.shapesTasks) this.options = this.options.under(policies);
    } catch (error) {
      checkStack();
      return this.fail(error, 'failed');
    }
    if (signal !== undefined) checkStack();
    if (signal?.aborted) return this.fail(signal.reason, 'aborted');
    if (signal !== undefined) subscribe(signal, this);
    try {
      const answer = pipe.submitWith(Add, this.options, 0);
      if (
        (answer & VerdictMask) === Queued &&
        !pipe.isShared() &&
        this.options.isRedundant(policies)
      )
        this.options = PLAIN;
      this.admit(answer);
    } catch (overflow) {
      if (signal !== undefined) unsubscribe(signal, this);
      throw overflow;
    }
  }

  key() {
    const isWithScheduler = this.options === PLAIN && this.ticket >= 0;
    return isWithScheduler
      ? (this.pipe.scheduler.native().keyOf(this.ticket) ?? undefined)
      : this.options.key;
  }

  onCancel() {
    const key = this.key();
    if (key !== this.options.key) this.options = new TaskOptions().finish(null, null, key);
  }

  /**
   * @param {import('../core/monitor.js').Ending} ending
   * @param {unknown} result
   */
  onSettled(ending, result) {
    if (this.options.signal !== undefined) unsubscribe(this.options.signal, this);
    if (ending === 'fulfilled') this.resolvePromise(result);
    else this.rejectPromise(result);
  }

  /** @param {unknown} reason */
  abort(reason) {
    this.fail(reason, 'aborted');
    this.interrupt(reason);
    this.pipe.advance();
  }
}

class WrappedCall extends PromiseTask {
  /**
   * @param {Dispatcher} pipe
   * @param {Function} method
   * @param {TaskOptions} options
   * @param {unknown} self
   * @param {unknown[]} given
   */
  constructor(pipe, method, options, self, given) {
    super(pipe, method, options);
    this.self = self;
    this.given = given;
  }

  args() {
    return this.given;
  }

  call() {
    return this.method.apply(this.self, this.given);
  }
}

/**
 * A stack overflow is thrown instead, so that a runaway recursion ends, and leaves no promise behind.
 * @param {unknown} error
 */
function rejected(error) {
  checkStack();
  return Promise.reject(error);
}

/**
 * @param {Dispatcher} pipe
 * @param {any} method
 * @param {unknown} given
 */
function add(pipe, method, given) {
  let options = PLAIN;
  try {
    expectFunction('fn', method);
    if (given !== undefined) options = parseTaskOptions(given, pipe.policies, false);
  } catch (error) {
    return rejected(error);
  }
  return new PromiseTask(pipe, method, options).submit(pipe.policies);
}

/**
 * @param {Dispatcher} pipe
 * @param {any} method
 * @param {unknown} given
 */
function wrap(pipe, method, given) {
  expectFunction('fn', method);
  const options = parseTaskOptions(given, pipe.policies, true);
  /**
   * @this {unknown}
   * @param {unknown[]} args
   */
  return function (...args) {
    return new WrappedCall(pipe, method, options, this, args).submit(pipe.policies);
  };
}

module.exports = { PromiseTask, add, wrap, rejected };
