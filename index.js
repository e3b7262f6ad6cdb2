'use strict';

// The public class. index.d.ts documents each member; lib/dispatcher.js does the work.

const { EventEmitter } = require('node:events');
const { Gauge } = require('./lib/native');
const { CallbackTask, noCallback } = require('./lib/callback-task');
const { Dispatcher } = require('./lib/dispatcher');
const { expectFunction } = require('./lib/errors');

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

const checks = lazy(() => require('./lib/checks'));
const control = lazy(() => require('./lib/control'));
const maps = lazy(() => require('./lib/map'));
const mapIterables = lazy(() => require('./lib/map-iterable'));
const promises = lazy(() => require('./lib/promise-task'));
const queueView = lazy(() => require('./lib/queue-view'));

/** A symbol and not a private field, so that a pipe still works behind a `Proxy`. */
const DISPATCHER = Symbol('dispatcher');

/**
 * Describes one of the original's fields. Like those, it is an own, enumerable property.
 * @param {(dispatcher: Dispatcher) => unknown} read
 * @param {(dispatcher: Dispatcher, value: any) => void} write
 * @returns {PropertyDescriptor & ThisType<Bagpipe>}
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

/** @param {'limit' | 'queueLength'} key */
const setting = (key) =>
  field(
    ({ options }) => options.values[key],
    ({ options }, value) => options.update({ [key]: value }),
  );

const FIELDS = Object.entries({
  limit: setting('limit'),
  active: field(
    (dispatcher) => dispatcher.read(Gauge.Active),
    (dispatcher, active) => control().setActive(dispatcher, Number(active)),
  ),
  queue: field(
    (dispatcher) => queueView().queueOf(dispatcher).proxy,
    (dispatcher, entries) => queueView().assignQueue(dispatcher, entries),
  ),
  options: field(
    ({ options }) => options.view,
    ({ options }, given) => options.replace(given),
  ),
  queueLength: setting('queueLength'),
});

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
    for (const [name, descriptor] of FIELDS) Object.defineProperty(this, name, descriptor);
    this[DISPATCHER] = new Dispatcher(this, limit, options);
  }

  /**
   * @param {Function} method
   * @param {any} [first]
   * @param {unknown} [second]
   * @param {unknown} [third]
   */
  push(method, first, second, third) {
    expectFunction('method', method);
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
    this[DISPATCHER].push(method, callback, count, first, second);
    return this;
  }

  next() {
    this[DISPATCHER].advance();
  }

  _next() {
    control().freeSlot(this[DISPATCHER]);
  }

  /**
   * @param {Function} method
   * @param {unknown[]} args
   */
  run(method, args) {
    const dispatcher = this[DISPATCHER];
    dispatcher.admit(CallbackTask.from(method, args), dispatcher.scheduler.run());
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

  onIdle() {
    return this[DISPATCHER].watchers.onIdle();
  }

  /** @param {unknown} limit */
  onSizeLessThan(limit) {
    try {
      return this[DISPATCHER].watchers.onSizeLessThan(checks().positive('limit', limit));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** @param {unknown} [ms] */
  pause(ms = Infinity) {
    this[DISPATCHER].scheduler.pause(checks().notNegative('ms', ms));
    this[DISPATCHER].catchUp();
  }

  resume() {
    this[DISPATCHER].scheduler.resume();
    this[DISPATCHER].advance();
  }

  clear() {
    return control().clear(this[DISPATCHER]);
  }

  stats() {
    return { ...this[DISPATCHER].native.stats() };
  }

  async ready() {
    await this[DISPATCHER].link?.ready();
  }

  async close() {
    const { watchers, link } = this[DISPATCHER];
    await watchers.onIdle();
    await link?.disconnect();
  }

  get size() {
    return this[DISPATCHER].read(Gauge.Waiting);
  }

  set size(value) {
    shadow(this, 'size', value);
  }

  get isPaused() {
    return this[DISPATCHER].scheduler.isPaused();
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
