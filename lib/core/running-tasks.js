'use strict';

// The tasks that hold a slot, for `running()` and for the deadline of a shutdown. Every task passes
// through here, so it is one array with a free list. A plain push has no record, and its callback stands
// in for it.

/** The index of a task that is not kept. */
const UNLISTED = -1;

/** On a pipe with no limit, pushed tasks that never call back would otherwise pile up. */
const MAX_CALLBACKS = 10_000;
/** An empty list that is longer than this gives its memory back. */
const SPARE_ROOM = 2048;

/** @template {object} Task */
class RunningTasks {
  constructor() {
    /** @type {any[]} Pairs of an entry and its place by age, or of null and the next free index. */
    this.pairs = [];
    this.free = 0;
    this.added = 0;
    /** @type {Map<number, Task | Function> | null} */
    this.givenUp = null;
  }

  /**
   * Returns its index.
   * @param {Task | Function} entry
   */
  add(entry) {
    const { pairs, free: index } = this;
    if (index === pairs.length && !this.grow(entry)) return UNLISTED;
    this.free = pairs[index + 1];
    pairs[index] = entry;
    pairs[index + 1] = this.added++;
    return index;
  }

  /** @param {Task | Function} entry */
  grow(entry) {
    const { pairs } = this;
    if (typeof entry === 'function' && pairs.length >= 2 * MAX_CALLBACKS) return false;
    pairs.push(null, pairs.length + 2);
    return true;
  }

  /**
   * False if the entry has been removed already.
   * @param {number} index
   * @param {Task | Function} entry
   */
  remove(index, entry) {
    const { pairs } = this;
    if (index === UNLISTED) return true;
    if (pairs[index] !== entry) return false;
    pairs[index] = null;
    pairs[index + 1] = this.free;
    this.free = index;
    return true;
  }

  /**
   * `remove`, at the deadline of a shutdown, after which no index is used again.
   * @param {number} index
   * @param {Task | Function} entry
   */
  giveUp(index, entry) {
    if (!this.remove(index, entry)) return false;
    (this.givenUp ??= new Map()).set(index, entry);
    return true;
  }

  /**
   * @param {number} index
   * @param {Task | Function} entry
   */
  wasGivenUp(index, entry) {
    return this.givenUp?.get(index) === entry;
  }

  /**
   * Oldest first.
   * @returns {{ index: number, entry: Task | Function }[]}
   */
  list() {
    const { pairs } = this;
    const listed = [];
    for (let index = 0; index < pairs.length; index += 2) {
      if (pairs[index] !== null) listed.push({ index, entry: pairs[index] });
    }
    return listed.sort((a, b) => pairs[a.index + 1] - pairs[b.index + 1]);
  }

  shrinkIfEmpty() {
    if (this.pairs.length > SPARE_ROOM && this.list().length === 0)
      [this.pairs, this.free] = [[], 0];
  }
}

module.exports = { RunningTasks, UNLISTED };
