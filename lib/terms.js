'use strict';

// The options of a promise task, checked once and then handed to the scheduler for each task.

const { Verdict } = require('./native');
const check = require('./checks');

const TASK_KEYS = ['priority', 'signal', 'timeout'];

/**
 * @param {(name: string, value: unknown) => unknown} checkValue
 * @param {boolean} mayVary Whether a function of the task's arguments may stand in for the value.
 * @returns {(name: string, value: unknown) => any}
 */
const orFunction = (checkValue, mayVary) => (name, value) =>
  mayVary && typeof value === 'function' ? value : checkValue(name, value);

/**
 * @template T
 * @param {(name: string, value: unknown) => T} checkValue
 * @param {string} name
 * @param {any} term A checked value, or a function that gives one.
 * @param {unknown[]} args
 * @param {T} fallback
 * @returns {T}
 */
const evaluate = (checkValue, name, term, args, fallback) =>
  typeof term === 'function' ? check.optional(checkValue, name, term(...args), fallback) : term;

class Terms {
  /**
   * @param {Record<string, unknown>} options
   * @param {boolean} mayVary
   */
  constructor({ priority, signal, timeout }, mayVary) {
    /** @type {number | Function} */
    this.priority = check.optional(orFunction(check.anyNumber, mayVary), 'priority', priority, 0);
    this.signal = check.optional(check.signal, 'signal', signal, undefined);
    /** `undefined` to inherit the pipe's. */
    this.timeout = check.optional(check.positive, 'timeout', timeout, undefined);
    this.isPlain = this.priority === 0 && this.timeout === undefined;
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
   * Tells the scheduler that a task has arrived, and returns its answer.
   * @param {import('./dispatcher').Dispatcher} dispatcher
   * @param {import('./binding').Source} source
   * @param {import('./async-task').AsyncTask} task
   */
  submit(dispatcher, source, task) {
    if (this.isPlain) return dispatcher.scheduler.push(dispatcher.id, source) ?? Verdict.Start;
    const priority = evaluate(check.anyNumber, 'priority', this.priority, task.args(), 0);
    return dispatcher.scheduler.add(source, priority, this.timeout);
  }
}

const PLAIN = new Terms({}, false);

module.exports = { Terms, TASK_KEYS };
