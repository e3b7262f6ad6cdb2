'use strict';

// The original keeps its state in plain fields, which programs read and write, and has three methods
// that act on them directly. Here the fields are accessors, own and enumerable as they are there.

const { Op, Count, Outcome, Permit, Verdict } = require('../backend/index.js');
const { DISPATCHER } = require('../core/dispatcher.js');
const { invalid, usageError } = require('../core/errors.js');
const { checkStack, defer } = require('../core/stack.js');
const {
  ORIGINAL_KEYS,
  POLICY_KEYS,
  readOptions,
  toSettings,
} = require('../options/pipe-options.js');
const { CallbackTask } = require('../tasks/callback-task.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */

/** @typedef {{ queue?: import('./queue-view.js').QueueView, options?: object }} Views Made when read. */

const VIEWS = Symbol('views');

/** @type {typeof import('./queue-view.js') | undefined} */
let queueViews;

/** @type {typeof import('./freed-slots.js') | undefined} */
let freedSlots;

const loadFinishFreed = () => (freedSlots ??= require('./freed-slots.js')).finishFreed;

/** @param {Dispatcher} pipe */
const viewQueue = (pipe) => new (queueViews ??= require('./queue-view.js')).QueueView(pipe);

/**
 * As in the original, whoever has the old array keeps what was in it.
 * @param {Dispatcher} pipe
 * @param {unknown} wanted `null` and `undefined` are an empty array.
 * @param {Views} views
 */
function assignQueue(pipe, wanted, views) {
  const entries = wanted ?? [];
  if (!Array.isArray(entries)) throw invalid('queue', 'an array', wanted);
  if (entries === views.queue?.proxy) return;
  views.queue?.detach();
  views.queue = undefined;
  viewQueue(pipe).assign(entries);
}

/**
 * Changes nothing if a value is not valid.
 * @param {Dispatcher} pipe
 * @param {Record<string, unknown>} changes
 */
const update = (pipe, changes) =>
  pipe.configure(toSettings({ ...pipe.settings.given, ...changes }));

/** @param {Dispatcher} pipe */
function viewOptions(pipe) {
  const view = {};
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
  return view;
}

/**
 * @param {(pipe: Dispatcher, views: Views) => unknown} read
 * @param {(pipe: Dispatcher, value: any, views: Views) => void} write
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

/**
 * @param {Dispatcher} pipe
 * @param {unknown} slots
 */
function overwriteActive(pipe, slots) {
  const count = Number(slots);
  checkStack();
  const finishFreed = loadFinishFreed();
  const before = pipe.read(Count.Running);
  const answer = pipe.scheduler.askWith(Op.SetActive, count, 0);
  finishFreed(pipe, answer, before - pipe.read(Count.Running), 'aborted');
}

const limit = field(
  (pipe) => pipe.settings.given.limit,
  (pipe, limit) => update(pipe, { limit }),
);
const active = field((pipe) => pipe.read(Count.Active), overwriteActive);
const queue = field((pipe, views) => (views.queue ??= viewQueue(pipe)).proxy, assignQueue);
const options = field(
  (pipe, views) => (views.options ??= viewOptions(pipe)),
  (pipe, given) => {
    const { limit, queueLength } = pipe.settings.given;
    const values = readOptions(given, limit);
    if (values.shared) throw usageError('`shared` can be given only to the constructor');
    update(pipe, { ...values, queueLength });
  },
);
const queueLength = field(
  (pipe) => pipe.settings.given.queueLength,
  (pipe, queueLength) => update(pipe, { queueLength }),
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

/**
 * `pipe._next()`. On a pipe without a limit, what it ends is a task that holds no slot.
 * @param {Dispatcher} pipe
 */
function freeSlot(pipe) {
  const finishFreed = loadFinishFreed();
  const answer = pipe.complete(
    pipe.read(Count.Active) > 0 ? Permit.Slot : Permit.Unmetered,
    Outcome.Fulfilled,
  );
  if (answer === Verdict.TooDeep) defer(() => freeSlot(pipe));
  else finishFreed(pipe, answer, 1, 'fulfilled');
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
