'use strict';

// A pipe's settings as the user gave them. Those of the original are coerced, as they are there.

const ORIGINAL_KEYS = ['disabled', 'refuse', 'ratio', 'timeout'];
const POLICY_KEYS = ['rate', 'maxWait', 'perKey'];

/**
 * @param {any} given
 * @param {unknown} limit
 * @param {unknown} [queueLength]
 * @returns {Record<string, unknown>}
 */
function withDefaults(given, limit, queueLength) {
  const source = typeof given === 'boolean' ? { disabled: given } : given || {};
  /** @type {(key: string, fallback?: unknown) => unknown} */
  const own = (key, fallback) => (Object.hasOwn(source, key) ? source[key] : fallback);
  return {
    limit,
    queueLength,
    disabled: own('disabled', false),
    refuse: own('refuse', false),
    ratio: own('ratio', 1),
    timeout: own('timeout', null),
    rate: own('rate'),
    maxWait: own('maxWait'),
    perKey: own('perKey'),
  };
}

/**
 * @param {Record<string, unknown>} values
 * @returns {import('./binding').PipeOptions}
 */
function toNative(values) {
  const { disabled, refuse, queueLength, timeout, rate, maxWait, perKey } = values;
  const hasPolicies = (rate ?? maxWait ?? perKey) !== undefined;
  return {
    policies: hasPolicies ? require('./policies').parsePolicies(values) : undefined,
    disabled: Boolean(disabled),
    refuse: Boolean(refuse),
    queueLength: Number(queueLength),
    // As for `setTimeout`: whole milliseconds, and 1 for anything less or not a number.
    timeout: timeout ? Math.max(Math.trunc(Number(timeout)) || 1, 1) : Infinity,
  };
}

class Options {
  /** @type {object | undefined} */
  #view;

  /**
   * @param {unknown} limit
   * @param {unknown} given
   * @param {{ configure(): void }} listener
   */
  constructor(limit, given, listener) {
    const values = withDefaults(given, limit);
    values.queueLength = Math.round(Number(limit) * Number(values.ratio || 1));
    this.values = values;
    this.limit = Number(limit);
    this.native = toNative(values);
    this.listener = listener;
    // It is fixed for the life of the pipe, and kept out of the view because of its password.
    const { shared } = /** @type {{ shared?: unknown }} */ (Object(given));
    this.shared =
      shared === undefined || shared === null ? undefined : require('./link').parseShared(shared);
  }

  /**
   * Changes nothing if a value is not valid.
   * @param {Record<string, unknown>} changes
   */
  update(changes) {
    const values = { ...this.values, ...changes };
    Object.assign(this, { limit: Number(values.limit), native: toNative(values), values });
    this.listener.configure();
  }

  /** @param {unknown} given */
  replace(given) {
    this.update(withDefaults(given, this.values.limit, this.values.queueLength));
  }

  /** `pipe.options`. */
  get view() {
    if (this.#view) return this.#view;
    const view = {};
    for (const key of [...ORIGINAL_KEYS, ...POLICY_KEYS]) {
      Object.defineProperty(view, key, {
        // The options of a pipe that uses no policy look just like the original's.
        enumerable: ORIGINAL_KEYS.includes(key) || this.values[key] !== undefined,
        configurable: true,
        get: () => this.values[key],
        set: (value) => {
          this.update({ [key]: value });
          Object.defineProperty(view, key, { enumerable: true });
        },
      });
    }
    return (this.#view = view);
  }
}

module.exports = { Options };
