'use strict';

// The public class. index.d.ts documents each member, and docs/architecture.md follows a `push`.

const { builtin } = require('./lib/backend/builtin.js');
const { loadBackend } = require('./lib/backend/index.js');
const { Dispatcher, DISPATCHER } = require('./lib/core/dispatcher.js');
const { expectFunction } = require('./lib/core/errors.js');
const { readOptions, toSettings } = require('./lib/options/pipe-options.js');
const { defineFields } = require('./lib/original/fields.js');
const { Count } = require('./lib/scheduler/codes.js');
const { CallbackTask, noCallback, push } = require('./lib/tasks/callback-task.js');

const { EventEmitter } = builtin('node:events');

/**
 * Loads a module at its first use, so that a program which only pushes does not wait for the rest.
 * @template T
 * @param {() => T} load
 */
function lazy(load) {
  /** @type {T | undefined} */
  let loaded;
  return () => (loaded ??= load());
}

const checks = lazy(() => require('./lib/options/checks.js'));
const control = lazy(() => require('./lib/core/control.js'));
const links = lazy(() => require('./lib/shared/link.js'));
const maps = lazy(() => require('./lib/map/to-array.js'));
const mapIterables = lazy(() => require('./lib/map/to-iterable.js'));
const permits = lazy(() => require('./lib/tasks/permit-task.js'));
const promises = lazy(() => require('./lib/tasks/promise-task.js'));
const shutdowns = lazy(() => require('./lib/core/shutdown.js'));
const slots = lazy(() => require('./lib/original/slots.js'));

const LINK = Symbol('link');

/**
 * Programs written for the original put properties of their own on a pipe, under any name.
 * @param {Bagpipe} pipe
 * @param {string} name
 * @param {unknown} value
 */
function shadow(pipe, name, value) {
  Object.defineProperty(pipe, name, {
    value,
    writable: true,
    enumerable: true,
    configurable: true,
  });
}

/** For a member that has no options, and must not seem to obey one. @param {unknown} options */
function refuseOptions(options) {
  if (typeof options === 'object') checks().memberOptions(options, []);
}

/** Unlike an async function, it adds no microtasks. @param {() => Promise<unknown>} work */
function promising(work) {
  try {
    return work();
  } catch (error) {
    return Promise.reject(error);
  }
}

class Bagpipe extends EventEmitter {
  /**
   * @param {unknown} limit
   * @param {unknown} [options]
   */
  constructor(limit, options) {
    super();
    defineFields(this);
    const values = readOptions(options, limit);
    const isShared = (values.shared ?? null) !== null;
    const settings = toSettings(values);
    this[LINK] = isShared ? new (links().Link)(this, settings) : null;
    this[DISPATCHER] = this[LINK]?.dispatcher ?? new Dispatcher(this, settings);
  }

  /**
   * @param {Function} method
   * @param {any} [first]
   * @param {unknown} [second]
   * @param {unknown} [third]
   */
  push(method, first, second, third) {
    if (typeof method !== 'function') expectFunction('method', method);
    let count = arguments.length - 1;
    // Constant positions let V8 do without an `arguments` object.
    let callback =
      count === 3 ? third : count === 2 ? second : count < 2 ? first : arguments[count];
    if (typeof callback === 'function') count--;
    else callback = noCallback;
    if (count > 2) {
      first = new Array(count);
      for (let index = 0; index < count; index++) first[index] = arguments[index + 1];
    }
    push(this[DISPATCHER], method, callback, count, first, second);
    return this;
  }

  next() {
    this[DISPATCHER].advance();
  }

  _next() {
    const dispatcher = this[DISPATCHER];
    dispatcher.change(() => {
      dispatcher.monitor.countFinish();
      slots().freeSlot(dispatcher);
    });
  }

  /**
   * @param {Function} method
   * @param {unknown[]} args
   */
  run(method, args) {
    const dispatcher = this[DISPATCHER];
    const task = CallbackTask.from(dispatcher, method, args);
    dispatcher.scheduler.checkStack();
    dispatcher.admit(task, dispatcher.scheduler.force(true));
  }

  /**
   * @param {Function} method
   * @param {Bagpipe} pipe
   */
  static limitify(method, pipe) {
    expectFunction('method', method);
    return (/** @type {unknown[]} */ ...args) => {
      pipe.push(method, ...args);
    };
  }

  static get backend() {
    return loadBackend().name;
  }

  /**
   * @param {unknown} fn
   * @param {unknown} [options]
   */
  add(fn, options) {
    return promises().add(this[DISPATCHER], fn, options);
  }

  /**
   * @param {unknown} fn
   * @param {unknown} [options]
   */
  wrap(fn, options) {
    return promises().wrap(this[DISPATCHER], fn, options);
  }

  /**
   * @param {unknown} input
   * @param {unknown} fn
   * @param {unknown} [options]
   */
  map(input, fn, options) {
    return maps().map(this[DISPATCHER], input, fn, options);
  }

  /**
   * @param {unknown} input
   * @param {unknown} fn
   * @param {unknown} [options]
   */
  mapIterable(input, fn, options) {
    return mapIterables().mapIterable(this[DISPATCHER], input, fn, options);
  }

  /** @param {unknown} [options] */
  acquire(options) {
    return permits().acquire(this[DISPATCHER], options);
  }

  /** @param {unknown} [options] */
  onIdle(options) {
    return promising(() => refuseOptions(options) ?? this[DISPATCHER].idleness.wait());
  }

  /**
   * @param {unknown} limit
   * @param {unknown} [options]
   */
  onSizeLessThan(limit, options) {
    return promising(
      () =>
        refuseOptions(options) ??
        this[DISPATCHER].onSizeLessThan(checks().positive('limit', limit)),
    );
  }

  /**
   * @param {unknown} [ms]
   * @param {unknown} [options]
   */
  pause(ms = Infinity, options) {
    control().pause(this[DISPATCHER], ms, options);
  }

  /** @param {unknown} [options] */
  resume(options) {
    control().resume(this[DISPATCHER], options);
  }

  /** @param {unknown} [options] */
  clear(options) {
    return control().clear(this[DISPATCHER], options);
  }

  /** @param {unknown} [options] */
  stats(options) {
    return control().stats(this[DISPATCHER], options);
  }

  /** @param {unknown} [options] */
  running(options) {
    refuseOptions(options);
    return this[DISPATCHER].monitor.describeRunning();
  }

  /** @param {unknown} [options] */
  async ready(options) {
    refuseOptions(options);
    await this[LINK]?.ready();
  }

  /** @param {unknown} [options] */
  async close(options) {
    refuseOptions(options);
    await this[DISPATCHER].idleness.wait();
    await this[LINK]?.disconnect();
  }

  /** @param {unknown} [options] */
  shutdown(options) {
    return shutdowns().shutDown(this[DISPATCHER], this[LINK], options);
  }

  get size() {
    return this[DISPATCHER].scheduler.read(Count.Waiting);
  }

  set size(value) {
    shadow(this, 'size', value);
  }

  get isPaused() {
    return this[DISPATCHER].scheduler.read(Count.IsPaused) === 1;
  }

  set isPaused(value) {
    shadow(this, 'isPaused', value);
  }

  [Symbol.for('nodejs.util.inspect.custom')]() {
    const { options, queue, ...rest } = /** @type {any} */ (this);
    const shown = Object.entries(rest).filter(([key]) => !key.startsWith('_'));
    return { ...Object.fromEntries(shown), options: { ...options }, queue };
  }
}

// Until a pipe has had a listener, its tasks need not look for one. `once` calls `on`.
for (const name of /** @type {const} */ (['on', 'addListener', 'prependListener'])) {
  /** @this {Bagpipe} @param {[string, () => void]} args */
  function value(...args) {
    this[DISPATCHER].monitor.noteListener();
    return EventEmitter.prototype[name].apply(this, args);
  }
  Object.defineProperty(Bagpipe.prototype, name, { value, writable: true, configurable: true });
}

module.exports = Bagpipe;
module.exports.Bagpipe = Bagpipe;
