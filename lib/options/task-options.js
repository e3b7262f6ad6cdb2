'use strict';

// The options of a task, once they are checked. A pushed task has `PLAIN`.

/** @typedef {Partial<Record<'priority' | 'weight' | 'key' | 'cost' | 'label', Function>>} Varying */

/**
 * It is never changed once it is handed out. An absent `timeout`, `maxWait` or `onTimeout` is the pipe's.
 * @typedef {object} TaskOptions
 * @property {number} priority
 * @property {number} weight
 * @property {number} cost
 * @property {string | undefined} key
 * @property {string | undefined} label
 * @property {AbortSignal | undefined} signal
 * @property {number | undefined} timeout
 * @property {number | undefined} maxWait
 * @property {string | undefined} onTimeout
 * @property {import('./retry-options.js').Retry | undefined} retry
 * @property {Varying | undefined} varying Functions of a task's arguments, which replace the first five.
 * @property {import('./limit-options.js').LimitOptions | undefined} keyLimits From `perKey.overrides`.
 * @property {boolean} isPlain Whether the scheduler need not be told of any of them.
 */

/**
 * Every `TaskOptions` is made here, so that V8 sees one shape.
 * @param {Partial<TaskOptions>} values
 * @returns {TaskOptions}
 */
function taskOptions(values) {
  const { priority = 0, weight = 1, cost = 1, key, label, signal, timeout, maxWait } = values;
  const { onTimeout, retry, varying, keyLimits } = values;
  const isPlain =
    priority === 0 && weight === 1 && cost === 1 && (key ?? timeout ?? maxWait) === undefined;
  // prettier-ignore
  return { priority, weight, cost, key, label, signal, timeout, maxWait, onTimeout, retry, varying, keyLimits, isPlain };
}

const PLAIN = taskOptions({});

module.exports = { PLAIN, taskOptions };
