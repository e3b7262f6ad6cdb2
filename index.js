'use strict';

// The public class. index.d.ts documents each member, and docs/architecture.md follows a `push`.

const { builtin } = require('./lib/backend/builtin.js');
const { Count, backend } = require('./lib/backend/index.js');
const { Dispatcher, DISPATCHER } = require('./lib/core/dispatcher.js');
const { expectFunction } = require('./lib/core/errors.js');
const { readOptions, toSettings } = require('./lib/options/pipe-options.js');
const { defineFields, freeSlot, runNow } = require('./lib/original/fields.js');
const { noCallback, push } = require('./lib/tasks/callback-task.js');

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
    this[DISPATCHER] = this[LINK]?.pipe ?? new Dispatcher(this, settings);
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
    freeSlot(this[DISPATCHER]);
  }

  /**
   * @param {Function} method
   * @param {unknown[]} args
   */
  run(method, args) {
    runNow(this[DISPATCHER], method, args);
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
    return backend.name;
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

  onIdle() {
    return this[DISPATCHER].idleness.wait();
  }

  /** @param {unknown} limit */
  onSizeLessThan(limit) {
    try {
      return this[DISPATCHER].onSizeLessThan(checks().positive('limit', limit));
    } catch (error) {
      return Promise.reject(error);
    }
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

  clear() {
    return control().clear(this[DISPATCHER]);
  }

  /** @param {unknown} [options] */
  stats(options) {
    const key = checks().keyIn(options);
    return key === undefined
      ? control().stats(this[DISPATCHER])
      : control().keyStats(this[DISPATCHER], key);
  }

  running() {
    return this[DISPATCHER].monitor.describeRunning();
  }

  async ready() {
    await this[LINK]?.ready();
  }

  async close() {
    await this[DISPATCHER].idleness.wait();
    await this[LINK]?.disconnect();
  }

  /** @param {unknown} [options] */
  async shutdown(options) {
    await shutdowns().shutDown(this[DISPATCHER], options);
    await this[LINK]?.disconnect();
  }

  get size() {
    return this[DISPATCHER].read(Count.Waiting);
  }

  set size(value) {
    shadow(this, 'size', value);
  }

  get isPaused() {
    return this[DISPATCHER].read(Count.IsPaused) === 1;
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

module.exports = Bagpipe;
