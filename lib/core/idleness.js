'use strict';

// Decides when to tell the user that a pipe is idle.
//
// The scheduler knows when nothing runs or waits. But a callback that is still on the stack may push
// more, and an open map will, so each of those holds the announcement back until it is done.

const { Count } = require('../scheduler/codes.js');
const { uncaught } = require('./errors.js');

/**
 * @typedef {object} OpenMap
 * @property {{ key: string | undefined }} options
 * @property {() => void} withdraw Takes its items out of the queue, and runs none of the user's code.
 * @property {(reason: unknown) => void} abort Ends it at once.
 * @property {(error: unknown) => void} drop Fails it if it is waiting for a slot.
 * @property {() => void} stopPulling The first step of a shutdown, which runs none of the user's code.
 * @property {() => void} closeInput The second. It ends when its running items have.
 * @property {(failure: null) => void} end Ends it without waiting for its input to close.
 */

class Idleness {
  /**
   * @param {import('./monitor.js').Monitor} monitor
   * @param {import('../scheduler/client.js').Scheduler} scheduler
   */
  constructor(monitor, scheduler) {
    this.monitor = monitor;
    this.scheduler = scheduler;
    this.holds = 0;
    /** Whether work has ended that has not been announced. */
    this.isDue = false;
    /** @type {(() => void)[] | null} */
    this.waiters = null;
    /** @type {Set<OpenMap> | null} */
    this.maps = null;
  }

  /** @param {OpenMap} map */
  openMap(map) {
    (this.maps ??= new Set()).add(map);
    this.hold();
  }

  /** @param {OpenMap} map */
  closeMap(map) {
    this.maps?.delete(map);
    this.noteEnd();
    this.holdForReactions();
    this.release();
  }

  openMaps() {
    return [...(this.maps ?? [])];
  }

  hold() {
    this.holds++;
  }

  release() {
    if (--this.holds === 0 && this.isDue) this.announce();
  }

  /** @param {() => void} work */
  holdDuring(work) {
    this.hold();
    try {
      work();
    } finally {
      this.release();
    }
  }

  /** Holds until the reactions to a promise that was just settled have run. */
  holdForReactions() {
    if (!this.isWatched()) return;
    this.holds++;
    Promise.resolve().then(() => uncaught(() => this.release()));
  }

  /** The last task has ended, or a map has. */
  noteEnd() {
    this.isDue = true;
    if (this.holds === 0) this.announce();
  }

  isWatched() {
    return this.waiters !== null || this.monitor.isHeard('idle');
  }

  isIdle() {
    return this.holds === 0 && this.scheduler.read(Count.IsIdle) === 1;
  }

  announce() {
    this.isDue = false;
    if (!this.isWatched() || !this.isIdle()) return;
    for (const resolve of this.waiters ?? []) resolve();
    this.waiters = null;
    this.monitor.pipe.emit('idle');
  }

  /** @returns {Promise<void>} */
  wait() {
    if (this.isIdle()) return Promise.resolve();
    // What holds it back may be a callback on the stack, and no task.
    this.isDue ||= this.holds > 0;
    return new Promise((resolve) => (this.waiters ??= []).push(resolve));
  }
}

module.exports = { Idleness };
