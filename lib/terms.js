'use strict';

// The options of a promise task, checked once and then handed to the scheduler for each task.

const { Verdict } = require('./native');
const check = require('./checks');
const { parseRetry } = require('./policies');

const TASK_KEYS = ['priority', 'signal', 'timeout', 'maxWait', 'key', 'weight', 'retry'];

/**
 * A term's checked value or, where that is allowed, a function of the task's arguments that gives one.
 * @template T
 * @param {(name: string, value: unknown) => T} checkValue
 * @param {string} name
 * @param {unknown} given
 * @param {T} fallback
 * @param {boolean} mayVary
 * @returns {T | ((args: unknown[]) => T)}
 */
function varying(checkValue, name, given, fallback, mayVary) {
  if (!mayVary || typeof given !== 'function')
    return check.optional(checkValue, name, given, fallback);
  return (args) => check.optional(checkValue, name, given(...args), fallback);
}

class Terms {
  /**
   * @param {Record<string, unknown>} options
   * @param {boolean} mayVary
   */
  constructor({ priority, weight, key, signal, timeout, maxWait, retry }, mayVary) {
    this.priority = varying(check.anyNumber, 'priority', priority, 0, mayVary);
    this.weight = varying(check.weight, 'weight', weight, 1, mayVary);
    this.key = varying(check.key, 'key', key, undefined, mayVary);
    this.signal = check.optional(check.signal, 'signal', signal, undefined);
    // These two are inherited from the pipe if they are `undefined`.
    this.timeout = check.optional(check.positive, 'timeout', timeout, undefined);
    this.maxWait = check.optional(check.notNegative, 'maxWait', maxWait, undefined);
    this.retry = check.optional(parseRetry, 'retry', retry, undefined);
    const hasNoOwn = (this.key ?? this.timeout ?? this.maxWait ?? this.retry) === undefined;
    this.isPlain = hasNoOwn && this.priority === 0 && this.weight === 1;
  }

  /**
   * @param {unknown} options
   * @param {boolean} mayVary
   * @param {readonly string[]} known
   */
  static parse(options, mayVary, known = TASK_KEYS) {
    if (options === undefined || options === null) return PLAIN;
    return new Terms(check.options('options', options, known), mayVary);
  }

  /**
   * Tells the scheduler that a task has arrived, and returns its answer, if it was still wanted.
   * @param {import('./dispatcher').Dispatcher} dispatcher
   * @param {import('./binding').Source} source
   * @param {import('./async-task').AsyncTask} task
   */
  submit(dispatcher, source, task) {
    if (this.isPlain) return dispatcher.scheduler.push(dispatcher.id, source) ?? Verdict.Start;
    const { timeout, maxWait, retry } = this;
    let { priority, weight, key } = this;
    if (typeof priority === 'function') priority = priority(task.args());
    if (typeof weight === 'function') weight = weight(task.args());
    if (typeof key === 'function') key = key(task.args());
    // Those were the user's functions, and may have aborted the task.
    if (task.isSettled) return undefined;
    task.weight = weight;
    const { scheduler } = dispatcher;
    return scheduler.add(
      source,
      priority,
      weight,
      key,
      timeout,
      maxWait,
      retry?.retries,
      retry?.delay,
      retry?.maxDelay,
    );
  }
}

const PLAIN = new Terms({}, false);

module.exports = { Terms, TASK_KEYS };
