'use strict';

// Checks the options of a promise task.

const { invalid, usageError } = require('../core/errors.js');
const check = require('./checks.js');
const { parseRetry } = require('./retry-options.js');
const { PLAIN, taskOptions } = require('./task-options.js');

/** @typedef {import('./pipe-options.js').Settings} Settings */
/** @typedef {import('./task-options.js').TaskOptions} TaskOptions */

const VARYING_KEYS = ['priority', 'weight', 'key', 'cost', 'label'];
const TASK_KEYS = [...VARYING_KEYS, 'signal', 'timeout', 'maxWait', 'retry', 'onTimeout'];

const { isAbsent } = check;

/**
 * A task has no key if `key` is `null` or left out. `undefined` tends to be a header that was missing, so it is
 * an error where the task would escape a limit.
 * @param {Record<string, unknown>} given
 * @param {Settings} settings
 */
function taskKey(given, { perKey }) {
  const { key } = given;
  if (key === undefined && perKey.isLimited && 'key' in given)
    throw invalid('key', 'a string or a number, or null for no key', key);
  return isAbsent(key) ? undefined : check.key('key', key);
}

/**
 * Checks the five options that may vary, and takes the others from `base`.
 * @param {Record<string, unknown>} given
 * @param {Partial<TaskOptions>} base
 * @param {Settings} settings
 */
function withValues(given, base, settings) {
  const { priority, weight, cost, label } = given;
  return taskOptions({
    priority: isAbsent(priority) ? base.priority : check.anyNumber('priority', priority),
    weight: isAbsent(weight) ? base.weight : check.weight('weight', weight),
    cost: isAbsent(cost) ? base.cost : check.cost('cost', cost),
    key: taskKey(given, settings) ?? base.key,
    label: isAbsent(label) ? base.label : check.key('label', label),
    signal: base.signal,
    timeout: base.timeout,
    maxWait: base.maxWait,
    onTimeout: base.onTimeout,
    retry: base.retry,
    varying: base.varying,
  });
}

/**
 * @param {unknown} given
 * @param {Settings} settings
 * @param {boolean} mayVary Whether `priority`, `weight`, `key`, `cost` and `label` may be functions.
 * @param {readonly string[]} known
 */
function parseTaskOptions(given, settings, mayVary, known = TASK_KEYS) {
  if (isAbsent(given)) return PLAIN;
  const fields = check.options('options', given, known);
  const { signal, timeout, maxWait, onTimeout, retry } = fields;
  /** @type {Partial<TaskOptions>} */
  const base = {
    signal: isAbsent(signal) ? undefined : check.signal('signal', signal),
    timeout: isAbsent(timeout) ? undefined : check.positive('timeout', timeout),
    maxWait: isAbsent(maxWait) ? undefined : check.notNegative('maxWait', maxWait),
    onTimeout: isAbsent(onTimeout) ? undefined : check.onTimeout('onTimeout', onTimeout),
    retry: isAbsent(retry) ? undefined : parseRetry(retry, settings.retry !== undefined),
  };
  const names = mayVary ? VARYING_KEYS.filter((name) => typeof fields[name] === 'function') : null;
  const options = names?.length
    ? withFunctions(fields, names, base, settings)
    : withValues(fields, base, settings);
  if (!isAbsent(fields.cost) && !settings.countsCost)
    throw usageError("A task has a `cost`, but no `rate` of the pipe has `counts: 'cost'`");
  return options;
}

/**
 * @param {Record<string, any>} given
 * @param {string[]} names Of the options that are functions.
 * @param {Partial<TaskOptions>} base
 * @param {Settings} settings
 */
function withFunctions(given, names, base, settings) {
  const pick = (/** @type {string[]} */ some) =>
    Object.fromEntries(some.map((name) => [name, given[name]]));
  const fixed = VARYING_KEYS.filter((name) => name in given && !names.includes(name));
  return withValues(pick(fixed), { ...base, varying: pick(names) }, settings);
}

/**
 * The options of one task as it arrives: with the answers of the functions among them, and of `perKey.overrides`.
 * @param {TaskOptions} options
 * @param {{ args(): unknown[] }} task
 * @param {Settings} settings
 */
function resolveOptions(options, task, settings) {
  if (options.varying !== undefined) {
    const [{ priority, weight, key, cost, label }, args] = [options.varying, task.args()];
    const answers = {
      priority: priority?.(...args),
      weight: weight?.(...args),
      key: key === undefined ? null : key(...args),
      cost: cost?.(...args),
      label: label?.(...args),
    };
    options = withValues(answers, options, settings);
  }
  const keyLimits =
    options.key === undefined ? undefined : settings.perKey.limitsFor?.(options.key);
  return keyLimits === undefined ? options : taskOptions({ ...options, keyLimits });
}

module.exports = { TASK_KEYS, parseTaskOptions, resolveOptions };
