'use strict';

// The queue as a real array of the original's `{ method, args }`, brought up to date when it is read.
// In a FIFO, that costs only as much as has changed.

const { Count } = require('../backend/index.js');
const { CallbackTask } = require('../tasks/callback-task.js');

/** @typedef {{ method: Function, args: unknown[] }} Entry */

/** @type {WeakMap<object, Entry>} So that `indexOf` and `filter` see the same entry each time. */
const entries = new WeakMap();

/** @type {WeakSet<Entry>} */
const promiseEntries = new WeakSet();

class QueueMirror {
  /** @param {import('../core/dispatcher.js').Dispatcher} pipe */
  constructor(pipe) {
    this.pipe = pipe;
    /** @type {Entry[]} The front of the queue as it was at `revision`, when its length was `length`. */
    this.entries = [];
    this.revision = -1;
    this.length = 0;
  }

  /**
   * Returns the array, with at least the first `count` entries.
   * @param {number} count
   */
  read(count = Infinity) {
    const { pipe, entries } = this;
    const [revision, length] = [pipe.read(Count.Revision), pipe.read(Count.Queued)];
    if (revision !== this.revision) {
      // The revision counts arrivals and departures, and the length has changed by their difference.
      const departures = (revision - this.revision - (length - this.length)) / 2;
      const isShifted =
        pipe.read(Count.IsFifo) === 1 && this.fetch(0, 1)[0] === entries[departures];
      entries.splice(0, isShifted && departures in entries ? departures : entries.length);
      [this.revision, this.length] = [revision, length];
    }
    // Doubling keeps both a peek and a loop over the indices cheap.
    if (entries.length < Math.min(count, length)) {
      for (const entry of this.fetch(entries.length, Math.min(2 * count, length)))
        entries.push(entry);
    }
    return entries;
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  fetch(start, end) {
    const tickets = this.pipe.scheduler.native().queuedTickets(start, end);
    return tickets.map((ticket) => entryOf(this.pipe.store.get(ticket)));
  }

  /**
   * Changes the queue and the first `count` entries alike, so that they need not be read again.
   * @param {number} count
   * @param {(entries: Entry[]) => void} change It must run none of the user's code.
   */
  follow(count, change) {
    change(this.read(count));
    [this.revision, this.length] = [this.pipe.read(Count.Revision), this.pipe.read(Count.Queued)];
  }
}

/**
 * @param {import('../core/dispatcher.js').Task} task
 * @param {Entry} [entry] The user's own, for a task that was made from it.
 */
function entryOf(task, entry = entries.get(task)) {
  entry ??= /** @type {Entry} */ (task.describe?.());
  if (entries.has(task)) return entry;
  if (!(task instanceof CallbackTask)) promiseEntries.add(entry);
  entries.set(task, entry);
  return entry;
}

/** @param {Entry} entry */
const isOfPromise = (entry) => promiseEntries.has(entry);

module.exports = { QueueMirror, entryOf, isOfPromise };
