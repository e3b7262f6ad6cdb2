'use strict';

// The tasks that hold a slot, for `running()` and for the deadline of a shutdown. A plain push has no
// record, and its callback stands in for it.
//
// Every task passes through here, and most end soon after they start. So each gets the next id, and the
// place in a ring that goes with it. Only one that is still there a lap later moves to a `Map`.

/** The id of a task that is not listed. It is always more than a lap old. */
const UNLISTED = -(2 ** 16);

/** On a pipe with no limit, pushed tasks that never call back would otherwise pile up. */
const MAX_CALLBACKS = 10_000;
const MAX_RING = 2048;

/** @template {object} Task */
class RunningTasks {
  constructor() {
    /** @type {(Task | Function | null)[]} Its length is a power of two. */
    this.ring = [null, null, null, null, null, null, null, null];
    this.nextId = 0;
    /** @type {Map<number, Task | Function> | null} Oldest first. */
    this.older = null;
    /** @type {Set<number> | null} */
    this.givenUp = null;
  }

  /**
   * Returns its id.
   * @param {Task | Function} entry
   * @returns {number}
   */
  add(entry) {
    const { ring, nextId: id } = this;
    const place = id & (ring.length - 1);
    if (ring[place] !== null) return this.addAfterLap(entry, place);
    ring[place] = entry;
    this.nextId = id + 1;
    return id;
  }

  /**
   * @param {Task | Function} entry
   * @param {number} place
   */
  addAfterLap(entry, place) {
    const { ring } = this;
    const older = (this.older ??= new Map());
    if (typeof entry === 'function' && older.size >= MAX_CALLBACKS) return UNLISTED;
    older.set(this.nextId - ring.length, ring[place]);
    ring[place] = null;
    if (ring.length < MAX_RING && 4 * older.size >= ring.length) this.grow();
    return this.add(entry);
  }

  /** Skipping a lap of ids makes every task that is listed an older one. */
  grow() {
    this.older = new Map(Array.from(this, ({ id, entry }) => [id, entry]));
    this.ring = Array.from({ length: 4 * this.ring.length }, () => null);
    this.nextId += this.ring.length;
  }

  /**
   * False if it has been removed already.
   * @param {number} id
   */
  remove(id) {
    const { ring } = this;
    if (this.nextId - id > ring.length) return id === UNLISTED || this.older?.delete(id) === true;
    const place = id & (ring.length - 1);
    const isListed = ring[place] !== null;
    ring[place] = null;
    return isListed;
  }

  /** `remove`, at the deadline of a shutdown. @param {number} id */
  giveUp(id) {
    if (!this.remove(id)) return false;
    (this.givenUp ??= new Set()).add(id);
    return true;
  }

  /** @param {number} id */
  wasGivenUp(id) {
    return this.givenUp?.has(id) === true;
  }

  /** Oldest first. Entries may be removed meanwhile, but not added. */
  *[Symbol.iterator]() {
    const { ring, nextId } = this;
    for (const [id, entry] of this.older ?? []) yield { id, entry };
    for (let id = nextId - ring.length; id < nextId; id++) {
      const entry = ring[id & (ring.length - 1)];
      if (entry !== null) yield { id, entry };
    }
  }
}

module.exports = { RunningTasks, UNLISTED };
