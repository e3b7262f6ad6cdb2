'use strict';

// `pipe.queue`: behaves as the original's array of waiting tasks, for reading and for writing.

const { Op, Count, Flag } = require('../backend/index.js');
const { change } = require('../core/control.js');
const { abortError, invalid, usageError } = require('../core/errors.js');
const { CallbackTask } = require('../tasks/callback-task.js');
const { QueueMirror, entryOf, isOfPromise } = require('./queue-mirror.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */
/** @typedef {import('./queue-mirror.js').Entry} Entry */

/** A longer `splice` is not followed in the mirror, since its items would overflow the stack. */
const MAX_SPREAD = 1024;

/** @type {WeakSet<object>} Assigning one of these drops single tasks, and no map, even if it is empty. */
const filtered = new WeakSet();

/** @param {string | symbol} key */
const isIndex = (key) => typeof key === 'string' && `${Number(key) >>> 0}` === key;

/**
 * A position as an array method takes it, which may count from the end.
 * @param {any} position
 * @param {number} length
 */
function clamp(position, length) {
  const whole = Math.trunc(position) || 0;
  return whole < 0 ? Math.max(length + whole, 0) : Math.min(whole, length);
}

class QueueView {
  /** @param {Dispatcher} pipe */
  constructor(pipe) {
    this.pipe = pipe;
    /** @type {WeakRef<QueueMirror> | undefined} Weak, or it would keep tasks that are long done. */
    this.lastMirror = undefined;
    /** @type {Entry[]} */
    this.target = [];
    this.traps = this.makeTraps();
    this.proxy = new Proxy(this.target, this.traps);
  }

  get length() {
    return this.pipe.read(Count.Queued);
  }

  get mirror() {
    let mirror = this.lastMirror?.deref();
    if (!mirror) this.lastMirror = new WeakRef((mirror = new QueueMirror(this.pipe)));
    return mirror;
  }

  /** @param {number} index */
  at(index) {
    return index >= 0 && index < this.length ? this.mirror.read(index + 1)[index] : undefined;
  }

  /**
   * Every write comes down to this. Entries that are removed and put back keep their tasks.
   * @param {number} start
   * @param {number} end
   * @param {Entry[]} items
   * @returns {void}
   */
  splice(start, end, items) {
    const { pipe, length } = this;
    if (pipe.isClosed) {
      // Nothing waits, and each new task is refused.
      const tasks = items.map((entry) => CallbackTask.from(entry?.method, entry?.args ?? []));
      return change(pipe, () => tasks.forEach((task, index) => this.enqueue(task, items[index])));
    }
    const isFifo = pipe.read(Count.IsFifo) === 1;
    if (items.length > 0 && end < length && !isFifo) {
      // Among keys and priorities, a task can be moved only to the back.
      return this.splice(start, length, items.concat(this.mirror.read().slice(end)));
    }
    const tickets = pipe.scheduler.native().queuedTickets(start, end + 1);
    const next = end < length ? /** @type {number} */ (tickets.pop()) : -1;
    const removed = new Map(tickets.map((ticket) => [entryOf(pipe.store.get(ticket)), ticket]));
    const leftOut = new Set(tickets);
    const order = Array.from(items, (entry) => {
      const ticket = removed.get(entry);
      if (ticket !== undefined && leftOut.delete(ticket)) return ticket;
      if (isOfPromise(entry)) throw usageError('A promise task cannot be put in `queue` again');
      return CallbackTask.from(entry?.method, entry?.args ?? []);
    });
    /** @type {import('../core/dispatcher.js').Task[]} */
    let dropped = [];
    const move = () => {
      dropped = Array.from(leftOut, (ticket) => pipe.cancel(ticket));
      order.forEach((task, index) => {
        const ticket = typeof task === 'number' ? task : this.enqueue(task, items[index]);
        pipe.scheduler.ask(Op.MoveBefore, ticket, next);
      });
    };
    change(pipe, () => {
      if ((isFifo || items.length === 0) && items.length <= MAX_SPREAD) {
        this.mirror.follow(end, (entries) => {
          move();
          entries.splice(start, end - start, ...items);
        });
      } else {
        move();
      }
      this.tell(dropped);
    });
  }

  /**
   * @param {CallbackTask} task
   * @param {Entry} entry
   */
  enqueue(task, entry) {
    entryOf(task, entry);
    const answer = this.pipe.scheduler.ask(Op.Force, 0, 0);
    // Nothing may start before the whole change is made.
    this.pipe.admit(task, answer & ~Flag.More);
    return task.ticket;
  }

  /**
   * As in the original, a pushed task that is dropped is not told. A promise must still be settled.
   * @param {import('../core/dispatcher.js').Task[]} dropped
   */
  tell(dropped) {
    const { pipe } = this;
    for (const task of dropped) {
      if (task instanceof CallbackTask)
        task.report(pipe, 'aborted', pipe.monitor.isOn() && task.tag(dropError()));
      else task.reject(dropError(), 'aborted', pipe);
    }
  }

  /** @param {unknown} length */
  truncate(length) {
    if (!(Number(length) >= 0)) throw invalid('queue.length', '0 or more', length, RangeError);
    const { pipe } = this;
    const tickets = pipe.scheduler
      .native()
      .queuedTickets(Math.min(Number(length), this.length), this.length);
    change(pipe, () => {
      const dropped = tickets.map((ticket) => pipe.cancel(ticket));
      if (Number(length) === 0) for (const map of pipe.idleness.openMaps()) map.drop(dropError());
      this.tell(dropped);
    });
  }

  /**
   * Generic array code, such as lodash's, moves an entry by writing it to its new index while it is
   * still at the old. Swapping the two keeps each task in the queue once, and ends in the same order.
   * @param {number} index
   * @param {Entry} entry
   */
  set(index, entry) {
    const entries = this.mirror.read();
    const [old, start] = [entries[index], Math.min(index, entries.length)];
    const from = entries[index + 1] === entry ? index + 1 : entries.indexOf(entry);
    if (from === -1 || !old) return this.splice(start, start + (old ? 1 : 0), [entry]);
    if (from !== index) this.swap(Math.min(from, index), Math.max(from, index));
  }

  /**
   * @param {number} low
   * @param {number} high
   */
  swap(low, high) {
    const { pipe, mirror } = this;
    if (pipe.read(Count.IsFifo) === 0) {
      const [first, ...rest] = mirror.read().slice(low, high + 1);
      return this.splice(low, high + 1, [...rest.splice(-1), ...rest, first]);
    }
    const [first] = pipe.scheduler.native().queuedTickets(low, low + 1);
    const [second, next = -1] = pipe.scheduler.native().queuedTickets(high, high + 2);
    mirror.follow(high + 1, (entries) => {
      pipe.scheduler.ask(Op.MoveBefore, second, first);
      pipe.scheduler.ask(Op.MoveBefore, first, next);
      [entries[low], entries[high]] = [entries[high], entries[low]];
    });
  }

  /**
   * Runs an array method at the speed of a real array.
   * @param {string | symbol} name
   * @param {any[]} args
   */
  callMethod(name, args) {
    const { length } = this;
    /** @type {(start: number, end: number, items: Entry[]) => Entry[]} */
    const replace = (start, end, items) => {
      const removed = this.mirror.read(end).slice(start, end);
      this.splice(start, end, items);
      return removed;
    };
    switch (name) {
      case 'at':
        return this.at(args[0] < 0 ? length + Math.trunc(args[0]) : Math.trunc(args[0]) || 0);
      case 'shift':
        return replace(0, Math.min(1, length), [])[0];
      case 'pop':
        return replace(Math.max(length - 1, 0), length, [])[0];
      case 'push':
      case 'unshift':
        this.splice(name === 'push' ? length : 0, name === 'push' ? length : 0, args);
        return length + args.length;
      case 'splice': {
        const start = clamp(args[0], length);
        const count = args.length === 1 ? length : Math.max(Math.trunc(args[1]) || 0, 0);
        return replace(start, Math.min(start + count, length), args.slice(2));
      }
      case 'sort':
      case 'reverse':
      case 'fill':
      case 'copyWithin':
        replace(0, length, Reflect.apply([][name], [...this.mirror.read()], args));
        return this.proxy;
      default: {
        // A callback with three parameters, or with `...rest` alone, may write to the array.
        const mayWrite = typeof args[0] === 'function' && ![1, 2].includes(args[0].length);
        const array = mayWrite ? this.proxy : this.mirror.read();
        const result = Reflect.apply(Reflect.get(Array.prototype, name), array, args);
        if (name === 'filter') filtered.add(result);
        return result;
      }
    }
  }

  /**
   * `pipe.queue = wanted`, on a new view.
   * @param {Entry[]} wanted
   */
  assign(wanted) {
    if (wanted.length === 0 && !filtered.has(wanted)) this.truncate(0);
    else this.splice(0, this.length, [...wanted]);
  }

  /** Turns the view into a plain array of what waits now. */
  detach() {
    for (const entry of this.mirror.read()) this.target.push(entry);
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
      get: (_, key, receiver) => {
        if (key === 'length') return this.length;
        if (isIndex(key)) return this.at(Number(key));
        if (!NATIVE_METHODS.has(key) || Object.hasOwn(target, key))
          return Reflect.get(target, key, receiver);
        return (/** @type {unknown[]} */ ...args) => this.callMethod(key, args);
      },
      set: (_, key, value) => {
        if (key === 'length') this.truncate(value);
        else if (isIndex(key)) this.set(Number(key), value);
        else return Reflect.set(target, key, value);
        return true;
      },
      has: (_, key) => (isIndex(key) ? Number(key) < this.length : key in target),
      ownKeys: () => [...Array.from({ length: this.length }, (_, i) => String(i)), 'length'],
      getOwnPropertyDescriptor: (_, key) => {
        const descriptor = Reflect.getOwnPropertyDescriptor(target, key);
        if (key === 'length') return { ...descriptor, value: this.length };
        const value = isIndex(key) && this.at(Number(key));
        return value ? { value, writable: true, enumerable: true, configurable: true } : descriptor;
      },
    };
  }
}

/** The standard methods of an array. One that a library has added must see the view as its `this`. */
const NATIVE_METHODS = new Set(
  Reflect.ownKeys(Array.prototype).filter((key) => {
    const { value } = Reflect.getOwnPropertyDescriptor(Array.prototype, key) ?? {};
    return (
      key !== 'constructor' && typeof value === 'function' && `${value}`.includes('[native code]')
    );
  }),
);

const dropError = () => abortError('The task was dropped from the queue');

module.exports = { QueueView };
