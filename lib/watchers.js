'use strict';

// Tells those who wait for a pipe to go idle, or for its queue to shrink.
//
// The scheduler knows when nothing runs or waits. But a callback that is still on the stack may push
// more, and an open map will, so each of those holds the verdict back between `enter` and `leave`.

const { Gauge } = require('./native');
const { raise } = require('./errors');

/** @typedef {{ limit: number, resolve: () => void }} SizeWaiter */

class Watchers {
  /** @param {import('./dispatcher').Dispatcher} dispatcher */
  constructor(dispatcher) {
    this.dispatcher = dispatcher;
    this.holds = 0;
    /** Whether work has ended since idleness was last judged. */
    this.mayBeIdle = false;
    /** @type {(() => void)[] | null} */
    this.idleWaiters = null;
    /** @type {SizeWaiter[] | null} From the lowest limit to the highest. */
    this.sizeWaiters = null;
  }

  enter() {
    this.holds++;
  }

  leave() {
    if (--this.holds === 0 && this.mayBeIdle) this.judgeIdle();
  }

  /** Leaves after the reactions to a promise that was just settled: they are its callbacks. */
  leaveSoon() {
    if (this.mayBeIdle && this.isWatched()) {
      Promise.resolve()
        .then(() => this.leave())
        .catch(raise);
    } else {
      // With nobody to tell, this runs none of the user's code, and so cannot throw.
      this.leave();
    }
  }

  isWatched() {
    return this.idleWaiters !== null || this.dispatcher.pipe.listenerCount('idle') > 0;
  }

  isIdle() {
    return this.holds === 0 && this.dispatcher.read(Gauge.IsIdle) === 1;
  }

  judgeIdle() {
    this.mayBeIdle = false;
    if (!this.isWatched() || !this.isIdle()) return;
    const waiters = this.idleWaiters ?? [];
    this.idleWaiters = null;
    for (const resolve of waiters) resolve();
    this.dispatcher.pipe.emit('idle');
  }

  /** @returns {Promise<void>} */
  onIdle() {
    if (this.isIdle()) return Promise.resolve();
    // What holds it back may be no task, but a callback on the stack.
    this.mayBeIdle ||= this.holds > 0;
    return new Promise((resolve) => (this.idleWaiters ??= []).push(resolve));
  }

  /**
   * @param {number} limit
   * @returns {Promise<void>}
   */
  onSizeLessThan(limit) {
    if (this.dispatcher.read(Gauge.Waiting) < limit) return Promise.resolve();
    return new Promise((resolve) => {
      const waiters = (this.sizeWaiters ??= []);
      waiters.splice(countUpTo(waiters, limit), 0, { limit, resolve });
    });
  }

  /** Call when a task has stopped waiting. */
  noteDeparture() {
    if (this.sizeWaiters !== null) this.judgeSize(this.sizeWaiters);
  }

  /** @param {SizeWaiter[]} waiters */
  judgeSize(waiters) {
    const unmet = countUpTo(waiters, this.dispatcher.read(Gauge.Waiting));
    if (unmet === 0) this.sizeWaiters = null;
    if (unmet < waiters.length) for (const { resolve } of waiters.splice(unmet)) resolve();
  }
}

/**
 * How many of the waiters have a limit of at most this.
 * @param {SizeWaiter[]} waiters
 * @param {number} limit
 */
function countUpTo(waiters, limit) {
  return waiters.findLastIndex((waiter) => waiter.limit <= limit) + 1;
}

module.exports = { Watchers };
