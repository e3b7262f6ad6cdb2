'use strict';

// The original keeps its state in plain fields, which programs read and write. Here the fields are
// accessors, own and enumerable as they are there.

const { DISPATCHER } = require('../core/dispatcher.js');
const { invalid, usageError } = require('../core/errors.js');
const { ORIGINAL_KEYS, OUR_KEYS, readOptions, toSettings } = require('../options/pipe-options.js');
const { Count } = require('../scheduler/codes.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */

/** @typedef {{ queue?: import('./queue-view.js').QueueView, options?: object }} Views Made when read. */

const VIEWS = Symbol('views');

/** @param {Dispatcher} dispatcher */
const viewQueue = (dispatcher) => new (require('./queue-view.js').QueueView)(dispatcher);

/**
 * As in the original, whoever has the old array keeps what was in it.
 * @param {Dispatcher} dispatcher
 * @param {unknown} wanted `null` and `undefined` are an empty array.
 * @param {Views} views
 */
function assignQueue(dispatcher, wanted, views) {
  const entries = wanted ?? [];
  if (!Array.isArray(entries)) throw invalid('queue', 'an array', wanted);
  if (entries === views.queue?.proxy) return;
  views.queue?.detach();
  views.queue = undefined;
  viewQueue(dispatcher).assign(entries);
}

/**
 * Changes nothing if a value is not valid.
 * @param {Dispatcher} dispatcher
 * @param {Record<string, unknown>} values
 */
function update(dispatcher, values) {
  if ((values.shared ?? null) !== null)
    throw usageError('`shared` can be given only to the constructor');
  require('../core/control.js').configure(dispatcher, toSettings(values, dispatcher.settings));
}

/** @type {(dispatcher: Dispatcher, key: string, value: unknown) => void} */
const updateOne = (dispatcher, key, value) =>
  update(dispatcher, { ...dispatcher.settings.given, [key]: value });

/** @param {Dispatcher} dispatcher */
function viewOptions(dispatcher) {
  const view = {};
  for (const key of [...ORIGINAL_KEYS, ...OUR_KEYS]) {
    Object.defineProperty(view, key, {
      // The options of a pipe that uses no policy look just like the original's.
      enumerable: ORIGINAL_KEYS.includes(key) || dispatcher.settings.given[key] !== undefined,
      configurable: true,
      get: () => dispatcher.settings.given[key],
      set(value) {
        // Not even `null` takes a pipe out of its shared limit.
        updateOne(dispatcher, key, key === 'shared' && dispatcher.isShared() ? true : value);
        Object.defineProperty(view, key, { enumerable: true });
      },
    });
  }
  return view;
}

/**
 * @param {(dispatcher: Dispatcher, views: Views) => unknown} read
 * @param {(dispatcher: Dispatcher, value: any, views: Views) => void} write
 * @returns {PropertyDescriptor & ThisType<{ [DISPATCHER]: Dispatcher, [VIEWS]: Views }>}
 */
const field = (read, write) => ({
  enumerable: true,
  configurable: true,
  get() {
    return read(this[DISPATCHER], this[VIEWS]);
  },
  set(value) {
    write(this[DISPATCHER], value, this[VIEWS]);
  },
});

const limit = field(
  (dispatcher) => dispatcher.settings.given.limit,
  (dispatcher, limit) => updateOne(dispatcher, 'limit', limit),
);
const active = field(
  (dispatcher) => dispatcher.scheduler.read(Count.Active),
  (dispatcher, slots) => require('./slots.js').overwriteActive(dispatcher, Number(slots)),
);
const queue = field(
  (dispatcher, views) => (views.queue ??= viewQueue(dispatcher)).proxy,
  assignQueue,
);
const options = field(
  (dispatcher, views) => (views.options ??= viewOptions(dispatcher)),
  (dispatcher, given) => {
    const { limit, queueLength } = dispatcher.settings.given;
    update(dispatcher, { ...readOptions(given, limit), queueLength });
  },
);
const queueLength = field(
  (dispatcher) => dispatcher.settings.given.queueLength,
  (dispatcher, queueLength) => updateOne(dispatcher, 'queueLength', queueLength),
);

/** @param {any} instance */
function defineFields(instance) {
  instance[VIEWS] = { queue: undefined, options: undefined };
  Object.defineProperty(instance, 'limit', limit);
  Object.defineProperty(instance, 'active', active);
  Object.defineProperty(instance, 'queue', queue);
  Object.defineProperty(instance, 'options', options);
  Object.defineProperty(instance, 'queueLength', queueLength);
}

module.exports = { defineFields };
