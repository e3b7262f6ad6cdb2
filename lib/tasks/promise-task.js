'use strict';

// `add` and `wrap`: tasks whose result goes to a promise.

const { Source } = require('../core/addon.js');
const { expectFunction } = require('../core/errors.js');
const { checkStack } = require('../core/stack.js');
const { PLAIN, parseTaskOptions } = require('../options/task-options.js');
const { AsyncTask } = require('./async-task.js');
const { subscribe, unsubscribe } = require('./signals.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */
/** @typedef {import('../options/task-options.js').TaskOptions} TaskOptions */

const { Add } = Source;

class PromiseTask extends AsyncTask {
  /**
   * @param {Dispatcher} pipe
   * @param {Function} method
   * @param {TaskOptions} options
   */
  constructor(pipe, method, options) {
    super(pipe, method, options === PLAIN ? PLAIN : options.neededLater(pipe.policies), null);
    /** @type {any} */
    this.resolvePromise = null;
    /** @type {any} */
    this.rejectPromise = null;
  }

  /**
   * It throws only if the stack is nearly full, and then leaves no trace.
   * @param {TaskOptions} options With no function among them.
   * @returns {Promise<unknown>}
   */
  submit(options) {
    const { pipe } = this;
    const { signal } = options;
    const promise = new Promise((resolve, reject) => {
      this.resolvePromise = resolve;
      this.rejectPromise = reject;
    });
    if (signal !== undefined) checkStack();
    if (signal?.aborted) {
      pipe.countAbort();
      this.fail(signal.reason);
      return promise;
    }
    if (signal !== undefined) subscribe(signal, this);
    try {
      this.admit(options.isPlain ? pipe.submit(Add) : pipe.submitWith(Add, options, 0), options);
    } catch (overflow) {
      if (signal !== undefined) unsubscribe(signal, this);
      throw overflow;
    }
    return promise;
  }

  /**
   * @param {boolean} isFulfilled
   * @param {unknown} result
   */
  onSettled(isFulfilled, result) {
    if (this.options.signal !== undefined) unsubscribe(this.options.signal, this);
    if (isFulfilled) this.resolvePromise(result);
    else this.rejectPromise(result);
  }

  /** @param {unknown} reason */
  abort(reason) {
    this.fail(reason);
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
    if (pipe.policies.shapesTasks) options = options.under(pipe.policies);
  } catch (error) {
    return rejected(error);
  }
  return new PromiseTask(pipe, method, options).submit(options);
}

/**
 * @param {Dispatcher} pipe
 * @param {any} method
 * @param {unknown} given
 */
function wrap(pipe, method, given) {
  expectFunction('fn', method);
  const varying = parseTaskOptions(given, pipe.policies, true);
  /**
   * @this {unknown}
   * @param {unknown[]} args
   */
  return function (...args) {
    let options;
    try {
      options = varying.forArguments(args);
      if (pipe.policies.shapesTasks) options = options.under(pipe.policies);
    } catch (error) {
      return rejected(error);
    }
    return new WrappedCall(pipe, method, options, this, args).submit(options);
  };
}

module.exports = { add, wrap };
