'use strict';

// The original keeps its state in plain fields, which programs read and write, and has three methods
// that act on them directly. Here the fields are accessors, own and enumerable as they are there.

const { Op, Count, Outcome, Permit } = require('../core/addon.js');
const { DISPATCHER } = require('../core/dispatcher.js');
const { checkStack } = require('../core/scheduler.js');
const {
  ORIGINAL_KEYS,
  POLICY_KEYS,
  readOptions,
  toSettings,
} = require('../options/pipe-options.js');
const { CallbackTask } = require('../tasks/callback-task.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */

/** @type {typeof import('./queue-view.js') | undefined} */
let queueViews;

/** @type {WeakMap<Dispatcher, object>} */
const optionViews = new WeakMap();

/**
 * Changes nothing if a value is not valid.
 * @param {Dispatcher} pipe
 * @param {Record<string, unknown>} changes
 */
const update = (pipe, changes) =>
  pipe.configure(toSettings({ ...pipe.settings.given, ...changes }));

/** @param {Dispatcher} pipe */
function optionsOf(pipe) {
  const view = optionViews.get(pipe) ?? {};
  if (optionViews.has(pipe)) return view;
  for (const key of [...ORIGINAL_KEYS, ...POLICY_KEYS]) {
    Object.defineProperty(view, key, {
      // The options of a pipe that uses no policy look just like the original's.
      enumerable: ORIGINAL_KEYS.includes(key) || pipe.settings.given[key] !== undefined,
      configurable: true,
      get: () => pipe.settings.given[key],
      set(value) {
        update(pipe, { [key]: value });
        Object.defineProperty(view, key, { enumerable: true });
      },
    });
  }
  optionViews.set(pipe, view);
  return view;
}

/**
 * @param {(pipe: Dispatcher) => unknown} read
 * @param {(pipe: Dispatcher, value: any) => void} write
 * @returns {PropertyDescriptor & ThisType<{ [DISPATCHER]: Dispatcher }>}
 */
const field = (read, write) => ({
  enumerable: true,
  configurable: true,
  get() {
    return read(this[DISPATCHER]);
  },
  set(value) {
    write(this[DISPATCHER], value);
  },
});

const limit = field(
  (pipe) => pipe.settings.given.limit,
  (pipe, limit) => update(pipe, { limit }),
);
const active = field(
  (pipe) => pipe.read(Count.Active),
  (pipe, slots) => require('../core/control.js').setActive(pipe, Number(slots)),
);
const queue = field(
  (pipe) => (queueViews ??= require('./queue-view.js')).queueOf(pipe),
  (pipe, entries) => (queueViews ??= require('./queue-view.js')).assignQueue(pipe, entries),
);
const options = field(optionsOf, (pipe, given) => {
  const { limit, queueLength } = pipe.settings.given;
  const values = readOptions(given, limit);
  if (values.shared) throw new TypeError('`shared` can be given only to the constructor');
  update(pipe, { ...values, queueLength });
});
const queueLength = field(
  (pipe) => pipe.settings.given.queueLength,
  (pipe, queueLength) => update(pipe, { queueLength }),
);

/** @param {object} instance */
function defineFields(instance) {
  Object.defineProperty(instance, 'limit', limit);
  Object.defineProperty(instance, 'active', active);
  Object.defineProperty(instance, 'queue', queue);
  Object.defineProperty(instance, 'options', options);
  Object.defineProperty(instance, 'queueLength', queueLength);
}

/**
 * `pipe._next()`. On a pipe without a limit, what it ends is a task that holds no slot.
 * @param {Dispatcher} pipe
 */
function freeSlot(pipe) {
  pipe.release(pipe.read(Count.Active) > 0 ? Permit.Slot : Permit.Unmetered, Outcome.Fulfilled);
}

/**
 * `pipe.run(method, args)`.
 * @param {Dispatcher} pipe
 * @param {unknown} method
 * @param {unknown[]} args
 */
function runNow(pipe, method, args) {
  const task = CallbackTask.from(method, args);
  checkStack();
  pipe.admit(task, pipe.scheduler.ask(Op.Force, 1, 0));
}

module.exports = { defineFields, freeSlot, runNow };
