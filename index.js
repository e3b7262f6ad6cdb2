'use strict';

// The public class. index.d.ts documents each member; lib/dispatcher.js does the work.

const { EventEmitter } = require('node:events');
const { Gauge, Verdict } = require('./lib/native');
const { CallbackTask, noCallback } = require('./lib/callback-task');
const { Dispatcher } = require('./lib/dispatcher');
const { expectFunction } = require('./lib/errors');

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
    (dispatcher, active) => dispatcher.setActive(Number(active)),
  ),
  queue: field(
    (dispatcher) => dispatcher.queue.proxy,
    (dispatcher, entries) => dispatcher.queue.replace(entries),
  ),
  options: field(
    ({ options }) => options.view,
    ({ options }, given) => options.replace(given),
  ),
  queueLength: setting('queueLength'),
});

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
    this[DISPATCHER].finish(Verdict.Start);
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

  [Symbol.for('nodejs.util.inspect.custom')]() {
    const { options, queue, ...rest } = /** @type {any} */ (this);
    const shown = Object.entries(rest).filter(([key]) => !key.startsWith('_'));
    return { ...Object.fromEntries(shown), options: { ...options }, queue };
  }
}

module.exports = Bagpipe;
