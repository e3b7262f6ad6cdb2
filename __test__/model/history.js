'use strict';

// Every start and every correction of a cost, and whether a rate has room beside them.

const EPSILON = 1e-9;

class History {
  /** Each is `{ at, key, estimate, cost, correctedAt }`. */
  starts = [];
  /** Each is `{ at, start, change }`, and the first for a start has `isStart`. */
  changes = [];

  constructor(clock) {
    this.clock = clock;
  }

  start(key, cost) {
    const start = { at: this.clock.now, key, estimate: cost, cost, index: this.starts.length };
    this.starts.push(start);
    this.changes.push({ at: start.at, start, change: cost, isStart: true });
    return start;
  }

  correct(start, cost) {
    this.changes.push({ at: this.clock.now, start, change: cost - start.cost });
    Object.assign(start, { cost, correctedAt: this.clock.now });
  }

  /** For the pipe if `key` is undefined. Starts before the index `first` count only in its favour. */
  hasRoom(rate, key, cost, first) {
    const isIts = (start) => key === undefined || start.key === key;
    const starts = this.starts.slice(first).filter(isIts);
    const changes = this.changes.filter(
      ({ start, change }) => isIts(start) && (start.index >= first || change < 0),
    );
    return [rate ?? []]
      .flat()
      .every((window) => this.fits(window, starts, cost) && this.hasTokens(window, changes, cost));
  }

  fits({ limit, interval, counts }, starts, needed) {
    const within = (at, amount) => (at + interval > this.clock.now ? amount : 0);
    const shareOf = ({ at, estimate, cost, correctedAt }) =>
      counts === 'cost'
        ? within(at, Math.min(cost, estimate)) + within(correctedAt, Math.max(cost - estimate, 0))
        : within(at, 1);
    const used = starts.reduce((sum, start) => sum + shareOf(start), 0);
    return used + (counts === 'cost' ? Math.min(needed, limit) : 1) <= limit;
  }

  hasTokens({ limit, interval, counts, burst }, changes, needed) {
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
