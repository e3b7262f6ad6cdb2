'use strict';

// `add` and `wrap`: tasks whose outcome goes to a promise.

const { Source } = require('./native');
const { AsyncTask } = require('./async-task');
const { expectFunction } = require('./errors');
const { subscribe, unsubscribe } = require('./signals');
const { Terms } = require('./terms');

/** @typedef {import('./dispatcher').Dispatcher} Dispatcher */

class PromiseTask extends AsyncTask {
  /**
   * @param {Dispatcher} dispatcher
   * @param {Function} method
   * @param {Terms} terms
   */
  constructor(dispatcher, method, terms) {
    super(dispatcher, method, terms, null);
    /** @type {any} */
    this.resolvePromise = null;
    /** @type {any} */
    this.rejectPromise = null;
  }

  /** @returns {Promise<unknown>} */
  submit() {
    const { signal } = this.terms;
    const promise = new Promise((resolve, reject) => {
      this.resolvePromise = resolve;
      this.rejectPromise = reject;
    });
    if (signal?.aborted) {
      this.dispatcher.scheduler.abort();
      this.fail(signal.reason);
    } else {
      if (signal) subscribe(signal, this);
      this.arrive(Source.Add);
    }
    return promise;
  }

  /**
   * @param {boolean} isFulfilled
   * @param {unknown} outcome
   */
  onSettled(isFulfilled, outcome) {
    if (this.terms.signal) unsubscribe(this.terms.signal, this);
    if (isFulfilled) this.resolvePromise(outcome);
    else this.rejectPromise(outcome);
  }

  /**
   * The second half of an abort.
   * @param {unknown} reason
   */
  abort(reason) {
    this.fail(reason);
    this.interrupt(reason);
    this.dispatcher.advance();
  }
}

class WrappedCall extends PromiseTask {
  /**
   * @param {Dispatcher} dispatcher
   * @param {Function} method
   * @param {Terms} terms
   * @param {unknown} self
   * @param {unknown[]} given
   */
  constructor(dispatcher, method, terms, self, given) {
    super(dispatcher, method, terms);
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
 * @param {Dispatcher} dispatcher
 * @param {unknown} method
 * @param {unknown} options
 */
function add(dispatcher, method, options) {
  let task;
  try {
    task = new PromiseTask(dispatcher, expectFunction('fn', method), Terms.parse(options, false));
  } catch (error) {
    return Promise.reject(error);
  }
  return task.submit();
}

/**
 * @param {Dispatcher} dispatcher
 * @param {unknown} method
 * @param {unknown} options
 */
function wrap(dispatcher, method, options) {
  const [checked, terms] = [expectFunction('fn', method), Terms.parse(options, true)];
  /**
   * @this {unknown}
   * @param {unknown[]} args
   */
  return function (...args) {
    return new WrappedCall(dispatcher, checked, terms, this, args).submit();
  };
}

module.exports = { add, wrap };
