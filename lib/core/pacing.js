'use strict';

// Instant tasks follow one another in microtasks, so a long map of them would keep timers and I/O from
// ever running. The entries of many walks would do the same. This tells them when to let the event loop
// turn. A map whose tasks wait for anything real is never held up, because the loop turns by itself.
//
// The clock and the wake come from the back end, so that no fake timer can stop them.

const { EventLoop, realTime } = require('../backend/index.js').backend;

/** How long they run before they ask for a turn, and how much longer before they wait for it. */
const ASK_AFTER_MS = 1;
const WAIT_AFTER_MS = 4;
/** While pulls are quick, the clock is read only once in this many. */
const MAX_STRIDE = 16;

class Pacer {
  loop = new EventLoop(this);
  isTurnAwaited = false;
  /** When the loop last turned or, while a turn is awaited, when that was asked for. */
  since = realTime();
  lastReading = this.since;
  stride = 1;
  countdown = 0;
  /** @type {((value: void) => void)[]} */
  waiters = [];

  isOverdue() {
    const now = realTime();
    this.stride = now - this.lastReading < ASK_AFTER_MS ? Math.min(2 * this.stride, MAX_STRIDE) : 1;
    this.lastReading = now;
    if (!this.isTurnAwaited && now - this.since > ASK_AFTER_MS) this.askForTurn();
    const isOverdue = this.isTurnAwaited && now - this.since > WAIT_AFTER_MS;
    this.countdown = isOverdue ? 0 : this.stride;
    return isOverdue;
  }

  askForTurn() {
    this.isTurnAwaited = true;
    this.since = realTime();
    this.loop.setAwaited(true);
  }

  wake() {
    this.isTurnAwaited = false;
    this.since = realTime();
    this.loop.setAwaited(false);
    for (const waiter of this.waiters.splice(0)) waiter();
  }
}

const pacer = new Pacer();

/** Call it before each pull. */
const mustYield = () => --pacer.countdown <= 0 && pacer.isOverdue();

/** The same for steps that are few and slow, such as the batches of a walk. */
const isOverdue = () => pacer.isOverdue();

/** @param {(value: void) => void} callback It must not throw. */
function afterTurn(callback) {
  pacer.waiters.push(callback);
  if (!pacer.isTurnAwaited) pacer.askForTurn();
}

module.exports = { mustYield, isOverdue, afterTurn };
