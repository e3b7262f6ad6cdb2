'use strict';

// Instant tasks follow one another in microtasks, so a long map of them would keep timers and I/O from
// ever running. The entries of many walks would do the same. This tells them when to yield to the event
// loop. A map whose tasks wait for anything real is never held up, because the loop runs by itself.
//
// No fake timers replace `process.uptime` or `scheduler.yield`.

const { builtin } = require('../backend/builtin.js');

/** How long they run before they ask to hear from the event loop, and how much longer before they wait for it. */
const ASK_AFTER_MS = 1;
const WAIT_AFTER_MS = 4;
/** While pulls are quick, the clock is read only once in this many. */
const MAX_STRIDE = 16;

const realTime = () => process.uptime() * 1000;

class Pacer {
  hasAsked = false;
  /** When the event loop last answered or, while it has been asked, when that was. */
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
    if (now - this.since > ASK_AFTER_MS) this.ask();
    const isOverdue = this.hasAsked && now - this.since > WAIT_AFTER_MS;
    this.countdown = isOverdue ? 0 : this.stride;
    return isOverdue;
  }

  ask() {
    if (this.hasAsked) return;
    builtin('node:timers/promises')
      .scheduler.yield()
      .then(() => {
        this.hasAsked = false;
        this.since = realTime();
        for (const waiter of this.waiters.splice(0)) waiter();
      });
    this.hasAsked = true;
    this.since = realTime();
  }
}

const pacer = new Pacer();

/** Call it before each pull. */
const mustYield = () => --pacer.countdown <= 0 && pacer.isOverdue();

/** The same for steps that are few and slow, such as the batches of a walk. */
const isOverdue = () => pacer.isOverdue();

/** @param {(value: void) => void} callback It must not throw. */
function afterYield(callback) {
  pacer.waiters.push(callback);
  pacer.ask();
}

module.exports = { mustYield, isOverdue, afterYield };
