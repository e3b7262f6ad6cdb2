'use strict';

// `pipe.queue`: looks like the original's array of `{ method, args }`, and reads the scheduler.

const { Gauge } = require('./native');
const { CallbackTask } = require('./callback-task');
const { drop } = require('./control');
const { invalid } = require('./errors');

/** @typedef {{ method: Function, args: unknown[] }} Entry */
/** @typedef {import('./task-store').Task} Task */

const REWRITING_METHODS = new Set(['push', 'unshift', 'splice', 'sort', 'reverse']);

/** @type {WeakMap<Task, Entry>} So that `indexOf` and `filter` see the same entry each time. */
const entries = new WeakMap();

/** @type {WeakSet<Entry>} */
const ofPromises = new WeakSet();

/** @param {string | symbol} key */
const isIndex = (key) => typeof key === 'string' && /^(0|[1-9]\d*)$/.test(key);

class QueueView {
  /** @param {import('./dispatcher').Dispatcher} dispatcher */
  constructor(dispatcher) {
    this.dispatcher = dispatcher;
    /** @type {number[]} The front of the queue as it was at `revision`. */
    this.tickets = [];
    this.revision = -1;
    /** @type {Entry[]} */
    this.target = [];
    this.traps = this.makeTraps();
    this.proxy = new Proxy(this.target, this.traps);
  }

  get length() {
    return this.dispatcher.read(Gauge.QueueLength);
  }

  /**
   * The tickets of at least the first `count` tasks. Doubling keeps both a peek and a loop cheap.
   * @param {number} count
   */
  front(count) {
    const revision = this.dispatcher.read(Gauge.Revision);
    if (revision !== this.revision || count > this.tickets.length) {
      this.revision = revision;
      this.tickets = this.dispatcher.native.queue(2 * count);
    }
    return this.tickets;
  }

  /** @param {number} index */
  at(index) {
    if (index < 0 || index >= this.length) return undefined;
    const task = this.dispatcher.store.task(this.front(index + 1)[index]);
    let entry = entries.get(task);
    if (!entry) entries.set(task, (entry = task.describe()));
    if (!(task instanceof CallbackTask)) ofPromises.add(entry);
    return entry;
  }

  /** @param {number} index */
  removeAt(index) {
    const entry = this.at(index);
    if (!entry) return undefined;
    drop(this.dispatcher, this.front(index + 1).splice(index, 1));
    // If that was the only change, the tickets are still true, and a loop of `pop` reads them once.
    if (this.dispatcher.read(Gauge.Revision) === this.revision + 1) this.revision++;
    return entry;
  }

  /** @param {unknown} length */
  truncate(length) {
    if (!(Number(length) >= 0)) throw invalid('queue.length', '0 or more', length, RangeError);
    drop(this.dispatcher, this.front(this.length).slice(Number(length)));
  }

  /**
   * Makes the queue hold these entries, in this order, and drops the rest.
   * @param {any[]} wanted
   */
  replace(wanted) {
    const { dispatcher } = this;
    if (wanted.length === 0) return this.truncate(0);
    const leftOut = new Map(this.front(this.length).map((ticket, i) => [this.at(i), ticket]));
    const order = Array.from(wanted, (entry) => {
      const ticket = leftOut.get(entry);
      leftOut.delete(entry);
      if (ticket === undefined && ofPromises.has(entry)) {
        throw new TypeError(
          'A promise task that has left `queue` has been rejected, and cannot go back',
        );
      }
      return ticket ?? CallbackTask.from(entry?.method, entry?.args ?? []);
    });
    for (const item of order) {
      if (typeof item === 'number') dispatcher.native.moveToBack(item);
      else dispatcher.admit(item, dispatcher.scheduler.enqueue());
    }
    drop(dispatcher, [...leftOut.values()]);
  }

  /**
   * Applies an array's mutator to a copy, and writes the copy back.
   * @template T
   * @param {(copy: any) => T} mutate
   */
  rewrite(mutate) {
    const copy = [...this.proxy];
    const result = mutate(copy);
    this.replace(copy);
    return result === copy ? this.proxy : result;
  }

  /** Turns the view into a plain array of what waits now. */
  detach() {
    for (const entry of this.proxy) this.target.push(entry);
    for (const trap in this.traps) Reflect.deleteProperty(this.traps, trap);
  }

  /** @returns {ProxyHandler<Entry[]>} */
  makeTraps() {
    // `console.log` looks past a proxy, at its target.
    const inspect = Symbol.for('nodejs.util.inspect.custom');
    const target = Object.defineProperty(this.target, inspect, {
      value: () => [...this.proxy],
      configurable: true,
    });
    return {
      get: (_, key) => {
        if (key === 'length') return this.length;
        if (isIndex(key)) return this.at(Number(key));
        if (key === 'shift') return () => this.removeAt(0);
        if (key === 'pop') return () => this.removeAt(this.length - 1);
        if (typeof key !== 'string' || !REWRITING_METHODS.has(key)) return Reflect.get(target, key);
        return (/** @type {unknown[]} */ ...args) => this.rewrite((copy) => copy[key](...args));
      },
      set: (_, key, value) => {
        if (key === 'length') this.truncate(value);
        else if (isIndex(key)) this.rewrite((copy) => (copy[key] = value));
        else return Reflect.set(target, key, value);
        return true;
      },
      has: (_, key) => (isIndex(key) ? Number(key) < this.length : key in target),
      ownKeys: () => [...Array.from({ length: this.length }, (_, i) => String(i)), 'length'],
      getOwnPropertyDescriptor: (_, key) => {
        const value = isIndex(key) && this.at(Number(key));
        if (!value) return Reflect.getOwnPropertyDescriptor(target, key);
        return { value, writable: true, enumerable: true, configurable: true };
      },
    };
  }
}

/** @param {import('./dispatcher').Dispatcher} dispatcher */
const queueOf = (dispatcher) => (dispatcher.queueView ??= new QueueView(dispatcher));

/**
 * `pipe.queue = wanted`. As in the original, whoever has the old array keeps what was in it.
 * @param {import('./dispatcher').Dispatcher} dispatcher
 * @param {unknown} wanted
 */
function assignQueue(dispatcher, wanted) {
  if (!Array.isArray(wanted)) throw invalid('queue', 'an array', wanted);
  if (wanted === dispatcher.queueView?.proxy) return;
  dispatcher.queueView?.detach();
  dispatcher.queueView = null;
  new QueueView(dispatcher).replace(wanted);
}

module.exports = { QueueView, queueOf, assignQueue };
