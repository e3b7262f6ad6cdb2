'use strict';

// The options of a promise task, checked once.

const { expectFunction, invalid } = require('../core/errors.js');
const check = require('./checks.js');

const { isAbsent } = check;

const TASK_KEYS = ['priority', 'signal', 'timeout', 'maxWait', 'key', 'weight', 'retry'];
const RETRY_KEYS = ['retries', 'delay', 'maxDelay', 'when'];

const DEFAULT_DELAY = 100;
const DEFAULT_MAX_DELAY = 30_000;

/** @typedef {{ priority?: Function, weight?: Function, key?: Function }} Varying */

class Retry {
  /** @param {unknown} given */
  constructor(given) {
    const isCount = typeof given !== 'object';
    const { retries, delay, maxDelay, when } = isCount
      ? /** @type {Record<string, unknown>} */ ({ retries: given })
      : check.options('retry', given, RETRY_KEYS);
    this.retries = check.count(isCount ? 'retry' : 'retry.retries', retries);
    this.delay = check.optional(check.finite, 'retry.delay', delay, DEFAULT_DELAY);
    this.maxDelay = check.optional(
      check.notNegative,
      'retry.maxDelay',
      maxDelay,
      DEFAULT_MAX_DELAY,
    );
    this.when = check.optional(expectFunction, 'retry.when', when, undefined);
  }

  /**
   * @param {unknown} error
   * @param {number} attempt
   */
  allows(error, attempt) {
    const verdict = this.when ? this.when.call(undefined, error, attempt) : true;
    if (typeof verdict?.then !== 'function') return Boolean(verdict);
    // A promise is truthy, so it would retry everything.
    verdict.then(undefined, () => {});
    throw invalid('retry.when', 'a function that answers at once', verdict);
  }
}

class TaskOptions {
  /**
   * @param {unknown} priority
   * @param {unknown} weight
   * @param {unknown} key
   * @param {AbortSignal} [signal]
   * @param {number} [timeout] The pipe's if it is absent, as with `maxWait`.
   * @param {number} [maxWait]
   * @param {Retry} [retry]
   * @param {Varying} [varying] Functions of a task's arguments, which replace the first three.
   */
  constructor(priority, weight, key, signal, timeout, maxWait, retry, varying) {
    this.priority = isAbsent(priority) ? 0 : check.anyNumber('priority', priority);
    this.weight = isAbsent(weight) ? 1 : check.weight('weight', weight);
    this.key = isAbsent(key) ? undefined : check.key('key', key);
    this.signal = signal;
    this.timeout = timeout;
    this.maxWait = maxWait;
    this.retry = retry;
    this.varying = varying;
    /** Whether the scheduler need not be told of any of them. */
    this.isPlain =
      this.priority === 0 &&
      this.weight === 1 &&
      (this.key ?? timeout ?? maxWait ?? retry) === undefined;
  }

  /**
   * The options of one call or item.
   * @param {unknown[]} args
   */
  forArguments(args) {
    if (this.varying === undefined) return this;
    const { priority, weight, key } = this.varying;
    return new TaskOptions(
      priority ? priority(...args) : this.priority,
      weight ? weight(...args) : this.weight,
      key ? key(...args) : this.key,
      this.signal,
      this.timeout,
      this.maxWait,
      this.retry,
    );
  }

  withoutMaxWait() {
    if (this.maxWait === undefined) return this;
    const { priority, weight, key, signal, timeout, retry, varying } = this;
    return new TaskOptions(priority, weight, key, signal, timeout, undefined, retry, varying);
  }

  /**
   * What a task has to keep once it is submitted. The scheduler remembers the rest.
   * @returns {TaskOptions}
   */
  neededLater() {
    return (this.signal ?? this.timeout ?? this.retry) === undefined ? PLAIN : this;
  }
}

const PLAIN = new TaskOptions(0, 1, undefined);

/**
 * @param {unknown} given
 * @param {boolean} mayVary Whether `priority`, `weight` and `key` may be functions.
 * @param {readonly string[]} known
 */
function parseTaskOptions(given, mayVary, known = TASK_KEYS) {
  if (isAbsent(given)) return PLAIN;
  const options = check.options('options', given, known);
  const { signal, timeout, maxWait, retry } = options;
  const varying = mayVary ? functionsAmong(options) : undefined;
  return new TaskOptions(
    varying?.priority ? undefined : options.priority,
    varying?.weight ? undefined : options.weight,
    varying?.key ? undefined : options.key,
    isAbsent(signal) ? undefined : check.signal('signal', signal),
    isAbsent(timeout) ? undefined : check.positive('timeout', timeout),
    isAbsent(maxWait) ? undefined : check.notNegative('maxWait', maxWait),
    isAbsent(retry) ? undefined : new Retry(retry),
    varying,
  );
}

/**
 * @param {Record<string, unknown>} options
 * @returns {Varying | undefined}
 */
function functionsAmong(options) {
  const [priority, weight, key] = [options.priority, options.weight, options.key].map((value) =>
    typeof value === 'function' ? value : undefined,
  );
  return (priority ?? weight ?? key) && { priority, weight, key };
}

module.exports = { TaskOptions, TASK_KEYS, PLAIN, parseTaskOptions };
