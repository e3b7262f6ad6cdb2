'use strict';

// `pipe.queue`: behaves as the original's array of waiting tasks, for reading and for writing.
//
// A read looks at a snapshot of the tickets around an index. Every write comes down to `splice`, which makes a
// part of the scheduler's queue agree with a list of entries.

const { abortError, copierOf, invalid, usageError } = require('../core/errors.js');
const { Count, Flag } = require('../scheduler/codes.js');
const { CallbackTask } = require('../tasks/callback-task.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */
/** @typedef {import('../tasks/task.js').Task} Task */
/** @typedef {{ method: Function, args: unknown[] }} Entry */

/** @type {WeakMap<Task, Entry>} So that `indexOf` and `filter` see the same entry each time. */
const entries = new WeakMap();

/** @type {WeakSet<Entry>} */
const promiseEntries = new WeakSet();

/** @type {WeakSet<object>} Assigning one of these drops single tasks, and no map, even if it is empty. */
const filtered = new WeakSet();

/** @param {Task} task */
function entryOf(task) {
  let entry = entries.get(task);
  if (entry === undefined) entries.set(task, (entry = task.describe()));
  if (!task.isPushed()) promiseEntries.add(entry);
  return entry;
}

/** @param {string | symbol} key */
const isIndex = (key) => typeof key === 'string' && `${Number(key) >>> 0}` === key;

const dropError = () => abortError('The task was dropped from the queue');

/**
 * The array methods that write. Any other works through the traps, as generic array code does.
 * @type {Record<string | symbol, (view: QueueView, ...args: any[]) => unknown>}
 */
const METHODS = Object.assign(
  Object.create(null),
  /** @satisfies {typeof METHODS} */ ({
    shift: (view) => view.splice(0, 1, [])[0],
    pop: (view) => view.splice(Math.max(view.length - 1, 0), view.length, [])[0],
    push: (view, ...items) => view.insert(view.length, items),
    unshift: (view, ...items) => view.insert(0, items),
    splice(view, ...args) {
      const [{ length }, from] = [view, Math.trunc(args[0]) || 0];
      const start = from < 0 ? Math.max(length + from, 0) : Math.min(from, length);
      const count = args.length === 1 ? length : Math.max(Math.trunc(args[1]) || 0, 0);
      return view.splice(start, start + count, args.slice(2));
    },
    sort: (view, compare) => view.rewrite((all) => all.sort(compare)),
    reverse: (view) => view.rewrite((all) => all.reverse()),
    filter(view, ...args) {
      const kept = Reflect.apply(Array.prototype.filter, view.proxy, args);
      filtered.add(kept);
      return kept;
    },
  }),
);

class QueueView {
  /** @param {Dispatcher} dispatcher */
  constructor(dispatcher) {
    this.dispatcher = dispatcher;
    this.snapshot = { revision: -1, start: 0, tickets: /** @type {number[]} */ ([]) };
    /** @type {Entry[]} */
    this.target = [];
    this.traps = this.makeTraps();
    this.proxy = new Proxy(this.target, this.traps);
  }

  get length() {
    return this.dispatcher.scheduler.read(Count.Queued);
  }

  /** @param {number} index */
  at(index) {
    const { scheduler } = this.dispatcher;
    const { revision } = this.snapshot;
    let { start, tickets } = this.snapshot;
    if (revision !== scheduler.revision || !(index - start in tickets)) {
      if (index >= this.length) return undefined;
      // Doubling the reach keeps both a peek and a loop over the indices cheap.
      const reach = revision === scheduler.revision ? 2 * tickets.length : 1;
      start = Math.max(index - reach, 0);
      tickets = scheduler.queuedTickets(start, index + reach + 1);
      this.snapshot = { revision: scheduler.revision, start, tickets };
    }
    return entryOf(this.dispatcher.entry(tickets[index - start]));
  }

  /** @type {(start: number, end: number) => Task[]} */
  tasks(start, end) {
    const { dispatcher } = this;
    return dispatcher.scheduler.queuedTickets(start, end).map((ticket) => dispatcher.entry(ticket));
  }

  /**
   * Returns the entries that were there. Those that are among `items` keep their tasks.
   * @param {number} start
   * @param {number} end
   * @param {Entry[]} items
   */
  splice(start, end, items) {
    const { dispatcher } = this;
    const { scheduler } = dispatcher;
    // Among keys and priorities, a task can be moved only to the back, so those behind are moved too.
    const movesRest = items.length > 0 && scheduler.read(Count.IsFifo) === 0;
    const old = this.tasks(start, movesRest ? Infinity : end + 1);
    const behind = old.splice(end - start);
    const leftOut = new Map(old.map((task) => [entryOf(task), task]));
    const removed = [...leftOut.keys()];
    const wanted = Array.from(items, (entry) => {
      const task = leftOut.get(entry) ?? this.taskFor(entry);
      leftOut.delete(entry);
      return task;
    });
    const next = movesRest ? -1 : (behind[0]?.ticket ?? -1);
    this.drop([...leftOut.values()], () => {
      for (const task of movesRest ? wanted.concat(behind) : wanted) {
        // Nothing may start before the whole change is made.
        if (task.ticket < 0) dispatcher.admit(task, scheduler.force(false) & ~Flag.More);
        if (task.ticket >= 0) scheduler.moveBefore(task.ticket, next);
      }
    });
    return removed;
  }

  /** @param {Entry} entry */
  taskFor(entry) {
    if (promiseEntries.has(entry))
      throw usageError('A promise task cannot be put in `queue` again');
    const task = CallbackTask.from(this.dispatcher, entry?.method, entry?.args ?? []);
    entries.set(task, entry);
    return task;
  }

  /**
   * @param {Task[]} tasks
   * @param {() => void} meanwhile Called when they have left the queue, and before they are told.
   */
  drop(tasks, meanwhile) {
    const { dispatcher } = this;
    dispatcher.change(() => {
      for (const task of tasks) dispatcher.cancel(task.ticket);
      meanwhile();
      /** @type {(() => Error) | undefined} Most dropped tasks need no error, which is slow to make. */
      let copy;
      for (const task of tasks) task.drop(() => (copy ??= copierOf(dropError()))());
    });
  }

  /** @type {(index: number, items: Entry[]) => number} */
  insert(index, items) {
    const length = this.length + items.length;
    this.splice(index, index, items);
    return length;
  }

  /** @param {(all: Entry[]) => Entry[]} change */
  rewrite(change) {
    this.splice(0, this.length, change(this.tasks(0, Infinity).map(entryOf)));
    return this.proxy;
  }

  /** @param {unknown} length */
  truncate(length) {
    if (!(Number(length) >= 0)) throw invalid('queue.length', '0 or more', length, RangeError);
    const maps = Number(length) === 0 ? this.dispatcher.idleness.openMaps() : [];
    this.drop(this.tasks(Number(length), Infinity), () =>
      maps.forEach((map) => map.drop(dropError())),
    );
  }

  /**
   * Generic array code, such as lodash's, moves an entry by writing it to its new index while it is
   * still at the old. Swapping the two keeps each task in the queue once, and ends in the same order.
   * @param {number} index
   * @param {Entry} entry
   */
  set(index, entry) {
    const from = this.at(index + 1) === entry ? index + 1 : this.proxy.indexOf(entry);
    if (from === -1 || index >= this.length)
      return void this.splice(Math.min(index, this.length), index + 1, [entry]);
    const [low, high] = [Math.min(from, index), Math.max(from, index)];
    const part = this.tasks(low, high + 1).map(entryOf);
    [part[0], part[high - low]] = [part[high - low], part[0]];
    this.splice(low, high + 1, part);
  }

  /**
   * `pipe.queue = wanted`, on a new view.
   * @param {Entry[]} wanted
   */
  assign(wanted) {
    if (wanted.length === 0 && !filtered.has(wanted)) this.truncate(0);
    else this.splice(0, this.length, wanted);
  }

  /** Turns the view into a plain array of what waits now. */
  detach() {
    for (const task of this.tasks(0, Infinity)) this.target.push(entryOf(task));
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
        if (!(key in METHODS) || Object.hasOwn(target, key))
          return Reflect.get(target, key, receiver);
        return (/** @type {unknown[]} */ ...args) => METHODS[key](this, ...args);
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

module.exports = { QueueView };
