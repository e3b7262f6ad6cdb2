'use strict';

// The options of a promise task, checked once.

const check = require('./checks.js');
const { mergeRetry, parseRetry } = require('./retry-options.js');

const { isAbsent } = check;

const TASK_KEYS = [
  'priority',
  'signal',
  'timeout',
  'maxWait',
  'key',
  'weight',
  'retry',
  'cost',
  'onTimeout',
  'label',
];

/** @typedef {Partial<Record<'priority' | 'weight' | 'key' | 'cost' | 'label', Function>>} Varying */

/** Never changed once it is handed out. Each method that changes something returns a copy. */
class TaskOptions {
  /** @param {TaskOptions} [base] */
  constructor(base) {
    /** @type {number} */
    this.priority = base?.priority ?? 0;
    /** @type {number} */
    this.weight = base?.weight ?? 1;
    /** @type {number} */
    this.cost = base?.cost ?? 1;
    /** @type {string | undefined} */
    this.key = base?.key;
    /** @type {string | undefined} */
    this.label = base?.label;
    /** @type {AbortSignal | undefined} */
    this.signal = base?.signal;
    /** @type {number | undefined} The pipe's if it is absent, as with `maxWait` and `onTimeout`. */
    this.timeout = base?.timeout;
    /** @type {number | undefined} */
    this.maxWait = base?.maxWait;
    /** @type {string | undefined} */
    this.onTimeout = base?.onTimeout;
    /** @type {import('./retry-options.js').Retry | undefined} */
    this.retry = base?.retry;
    /** @type {Varying | undefined} Functions of a task's arguments, which replace the first five. */
    this.varying = base?.varying;
    /** @type {import('./key-options.js').KeyLimits | undefined} */
    this.overrides = undefined;
    /** Whether the scheduler need not be told of any of them. */
    this.isPlain = true;
  }

  /**
   * Sets those that are given, and works out `isPlain`. Each copy ends with a call of it.
   * @param {unknown} [priority]
   * @param {unknown} [weight]
   * @param {unknown} [key]
   * @param {unknown} [cost]
   * @param {unknown} [label]
   */
  finish(priority, weight, key, cost, label) {
    if (!isAbsent(priority)) this.priority = check.anyNumber('priority', priority);
    if (!isAbsent(weight)) this.weight = check.weight('weight', weight);
    if (!isAbsent(key)) this.key = check.key('key', key);
    if (!isAbsent(cost)) this.cost = check.cost('cost', cost);
    if (!isAbsent(label)) this.label = check.key('label', label);
    this.isPlain =
      this.priority === 0 &&
      this.weight === 1 &&
      this.cost === 1 &&
      (this.key ?? this.timeout ?? this.maxWait ?? this.retry) === undefined;
    return this;
  }

  /**
   * The options of one call or item.
   * @param {unknown[]} args
   * @returns {TaskOptions}
   */
  forArguments(args) {
    if (this.varying === undefined) return this;
    const { priority, weight, key, cost, label } = this.varying;
    return new TaskOptions(this).finish(
      priority?.(...args),
      weight?.(...args),
      key?.(...args),
      cost?.(...args),
      label?.(...args),
    );
  }

  /**
   * With the pipe's `retry`, and the overrides for the key. Call it only if the pipe `shapesTasks`.
   * @param {import('./pipe-policies.js').Policies} policies
   * @returns {TaskOptions}
   */
  under({ retry, perKey }) {
    const copy = new TaskOptions(this);
    if (retry) copy.retry = this.retry ? mergeRetry(this.retry, retry) : retry;
    if (this.key !== undefined) copy.overrides = perKey.overridesFor?.(this.key);
    return copy.finish();
  }

  /** @returns {TaskOptions} */
  withoutMaxWait() {
    if (this.maxWait === undefined) return this;
    const copy = new TaskOptions(this);
    copy.maxWait = undefined;
    return copy.finish();
  }

  /** @returns {TaskOptions} With no timeout in place of the pipe's. */
  withOwnTimeout() {
    const copy = new TaskOptions(this);
    copy.timeout ??= Infinity;
    return copy.finish();
  }

  /**
   * There may be no next item, so a map's probe must never hold up a lighter task.
   * @returns {TaskOptions}
   */
  forProbe() {
    return this.isPlain ? this : new TaskOptions().finish(this.priority, 1, this.key);
  }

  /**
   * Whether a task that waits can do without them, since the scheduler knows all that matters. Its key is
   * there too, but not once it has expired.
   * @param {import('./pipe-policies.js').Policies} policies
   */
  isRedundant({ countsCost, maxWait }) {
    const own = this.signal ?? this.timeout ?? this.retry ?? this.onTimeout ?? this.label;
    return (
      own === undefined && this.cost === 1 && !countsCost && (this.maxWait ?? maxWait) === Infinity
    );
  }
}

const PLAIN = new TaskOptions();

/**
 * @param {unknown} given
 * @param {import('./pipe-policies.js').Policies} policies
 * @param {boolean} mayVary Whether `priority`, `weight`, `key`, `cost` and `label` may be functions.
 * @param {readonly string[]} known
 */
function parseTaskOptions(given, policies, mayVary, known = TASK_KEYS) {
  if (isAbsent(given)) return PLAIN;
  const fields = check.options('options', given, known);
  const { priority, weight, key, cost, label, signal, timeout, maxWait, retry, onTimeout } = fields;
  const options = new TaskOptions();
  if (!isAbsent(signal)) options.signal = check.signal('signal', signal);
  if (!isAbsent(timeout)) options.timeout = check.positive('timeout', timeout);
  if (!isAbsent(maxWait)) options.maxWait = check.notNegative('maxWait', maxWait);
  if (!isAbsent(onTimeout)) options.onTimeout = check.onTimeout('onTimeout', onTimeout);
  if (!isAbsent(retry)) options.retry = parseRetry(retry, policies.retry !== undefined);
  if (!mayVary) return options.finish(priority, weight, key, cost, label);
  const values = Object.entries({ priority, weight, key, cost, label });
  const functions = values.filter(([, value]) => typeof value === 'function');
  if (functions.length > 0) options.varying = Object.fromEntries(functions);
  return options.finish(...values.map(([, value]) => (typeof value === 'function' ? null : value)));
}

module.exports = { TaskOptions, TASK_KEYS, PLAIN, parseTaskOptions };
