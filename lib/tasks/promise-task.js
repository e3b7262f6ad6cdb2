'use strict';

// `add` and `wrap`: tasks whose result goes to a promise.

const { expectFunction } = require('../core/errors.js');
const { parseTaskOptions, resolveOptions } = require('../options/parse-task-options.js');
const { PLAIN } = require('../options/task-options.js');
const { Source } = require('../scheduler/codes.js');
const { AsyncTask } = require('./async-task.js');
const { subscribe, unsubscribe } = require('./signals.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */
/** @typedef {import('../options/task-options.js').TaskOptions} TaskOptions */

const { Add } = Source;

class PromiseTask extends AsyncTask {
  /**
   * @param {Dispatcher} dispatcher
   * @param {Function} method
   * @param {TaskOptions} options
   */
  constructor(dispatcher, method, options) {
    super(dispatcher, method, options, null);
    /** @type {any} */
    this.resolvePromise = null;
    /** @type {any} */
    this.rejectPromise = null;
  }

  /**
   * It throws only if the stack is nearly full, and then leaves no trace.
   * @returns {Promise<unknown>}
   */
  submit() {
    const promise = new Promise((resolve, reject) => {
      this.resolvePromise = resolve;
      this.rejectPromise = reject;
    });
    if (this.options === PLAIN) this.admit(this.dispatcher.scheduler.submit(Add, PLAIN, 0));
    else this.submitWithOptions();
    return promise;
  }

  submitWithOptions() {
    const { scheduler, settings } = this.dispatcher;
    const { signal } = this.options;
    try {
      this.options = resolveOptions(this.options, this, settings);
    } catch (error) {
      scheduler.checkStack();
      return this.fail(error, 'failed');
    }
    if (signal?.aborted) {
      scheduler.checkStack();
      return this.fail(signal.reason, 'aborted');
    }
    const answer = scheduler.submit(Add, this.options, 0);
    if (signal !== undefined) subscribe(signal, this);
    this.admit(answer);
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
    this.dispatcher.advance();
  }
}

class WrappedCall extends PromiseTask {
  /**
   * @param {Dispatcher} dispatcher
   * @param {Function} method
   * @param {TaskOptions} options
   * @param {unknown} self
   * @param {unknown[]} given
   */
  constructor(dispatcher, method, options, self, given) {
    super(dispatcher, method, options);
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
 * @param {Dispatcher} dispatcher
 * @param {unknown} error
 */
function rejected(dispatcher, error) {
  dispatcher.scheduler.checkStack();
  return Promise.reject(error);
}

/**
 * @param {Dispatcher} dispatcher
 * @param {any} method
 * @param {unknown} given
 */
function add(dispatcher, method, given) {
  let options = PLAIN;
  try {
    expectFunction('fn', method);
    if (given !== undefined) options = parseTaskOptions(given, dispatcher.settings, false);
  } catch (error) {
    return rejected(dispatcher, error);
  }
  return new PromiseTask(dispatcher, method, options).submit();
}

/**
 * @param {Dispatcher} dispatcher
 * @param {any} method
 * @param {unknown} given
 */
function wrap(dispatcher, method, given) {
  expectFunction('fn', method);
  const options = parseTaskOptions(given, dispatcher.settings, true);
  /**
   * @this {unknown}
   * @param {unknown[]} args
   */
  return function (...args) {
    return new WrappedCall(dispatcher, method, options, this, args).submit();
  };
}

module.exports = { PromiseTask, add, wrap, rejected };
