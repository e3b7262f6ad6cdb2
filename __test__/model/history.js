'use strict';

// Every start and every correction of a cost, and whether a rate has room beside them.

const EPSILON = 1e-9;

class History {
  /** Each is `{ at, key, task, attempt, estimate, cost }`. */
  starts = [];
  /** Each is `{ at, start, change }`, and the first for a start has `isStart`. */
  changes = [];

  constructor(clock) {
    this.clock = clock;
  }

  start(task) {
    const { key, cost, attempts } = task;
    const [at, index] = [this.clock.now, this.starts.length];
    const start = { at, index, key, task, attempt: attempts + 1, estimate: cost, cost };
    this.starts.push(start);
    this.changes.push({ at, start, change: cost, isStart: true });
    return start;
  }

  correct(start, cost) {
    this.changes.push({ at: this.clock.now, start, change: cost - start.cost });
    Object.assign(start, { cost, wasLow: start.wasLow || cost > start.estimate });
  }

  /**
   * For the pipe if `key` is undefined. Starts before the index `first` count only in its favour. With `surely`,
   * false means that there is surely no room, and otherwise true means that there surely is.
   */
  hasRoom(rate, key, cost, first, surely) {
    const isIts = (start) => key === undefined || start.key === key;
    const starts = this.starts.slice(first).filter(isIts);
    const counts = ({ start, change }) =>
      change < 0 ? surely && isIts(start) : isIts(start) && start.index >= first;
    const changes = this.changes.filter(counts);
    // After a low estimate, the pipe may charge a task more than it asks for.
    const hasMargin = this.starts.some((start) => isIts(start) && start.wasLow);
    return [rate ?? []].flat().every((window) => {
      if (!this.fits(window, starts, cost)) return false;
      if (window.counts === 'cost' && hasMargin)
        return surely && this.isPaidBack(window, starts, cost);
      return this.hasTokens(window, changes, cost);
    });
  }

  /** A window counts the true cost of each task that has told it. */
  fits({ limit, interval, counts }, starts, needed) {
    const recent = starts.filter(({ at }) => at + interval > this.clock.now);
    if (counts !== 'cost') return recent.length < limit;
    return recent.reduce((sum, { cost }) => sum + cost, 0) + Math.min(needed, limit) <= limit;
  }

  /** However low the estimates were, the true costs in all stay within the rate and one window. */
  isPaidBack({ limit, interval }, starts, needed) {
    const total = starts.reduce((sum, { cost }) => sum + cost, Math.min(needed, limit));
    const elapsed = this.clock.now - (starts[0]?.at ?? 0);
    return total <= limit * (1 + elapsed / interval) + EPSILON;
  }

  /** A window that counts cost is also a bucket of its own size. */
  hasTokens({ limit, interval, counts, burst = counts === 'cost' && limit }, changes, needed) {
    if (!burst) return true;
    let [missing, since] = [0, 0];
    for (const { at, change, isStart } of [...changes, { at: this.clock.now, change: 0 }]) {
      const left = Math.max(missing - ((at - since) * limit) / interval, 0);
      [missing, since] = [Math.max(left + (counts === 'cost' ? change : isStart ? 1 : 0), 0), at];
    }
    return missing + (counts === 'cost' ? Math.min(needed, burst) : 1) <= burst + EPSILON;
  }
}

module.exports = { History };
