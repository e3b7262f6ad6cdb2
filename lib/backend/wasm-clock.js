'use strict';

// The real clock, timers and event loop for the WebAssembly back end. None of them may be a test's fake.

const { builtin } = require('./builtin.js');
const { isNodeTimer } = require('./node-timer.js');
const { postponed } = require('./postponed.js');

const { performance } = builtin('node:perf_hooks');
const timers = builtin('node:timers');
const { scheduler } = builtin('node:timers/promises');

const MAX_DELAY = 2 ** 31 - 1;

// Fakes and stubs replace `performance.now` on the object, and leave its prototype alone. Bun has it only on the object.
const { now = performance.now } = Object.getPrototypeOf(performance);
const realTime = () => now.call(performance);

/** @type {typeof setTimeout | undefined} */
let nodeSetTimeout;

/** It finds nothing under fake timers. A pipe then keeps its own alarm, and asks here only for a delay of 0. */
function findTimers() {
  if (nodeSetTimeout === undefined && isNodeTimer(timers.setTimeout))
    nodeSetTimeout = timers.setTimeout;
}
findTimers();

/**
 * Calls `work` in a millisecond, unless the process has ended by then. False if no real timer is to be had.
 * @param {() => void} work
 */
function soon(work) {
  const setTimeout = nodeSetTimeout;
  if (setTimeout) postponed.push(() => setTimeout(work, 1).unref());
  return setTimeout !== undefined;
}

/** Wakes an object, which it keeps from being collected only while the wake is awaited. */
class Alarm {
  /** @param {{ wake(): void }} owner */
  constructor(owner) {
    this.owner = new WeakRef(owner);
    /** @type {object | undefined} */
    this.kept = undefined;
    /** @type {NodeJS.Timeout | undefined} */
    this.timer = undefined;
  }

  /** @param {number} delay */
  set(delay) {
    findTimers();
    const wake = () => this.owner.deref()?.wake();
    // Unlike a timer, this works under fakes. An earlier timer stays, and its wake is harmless.
    if (delay === 0) return void scheduler.yield().then(wake).catch(rethrow);
    this.clear();
    const setTimeout = nodeSetTimeout ?? timers.setTimeout;
    this.timer = setTimeout(wake, Math.min(Math.ceil(delay), MAX_DELAY));
    if (this.kept === undefined) this.timer.unref();
  }

  /** @param {boolean} isAwaited */
  keepAlive(isAwaited) {
    this.kept = isAwaited ? this.owner.deref() : undefined;
    if (isAwaited) this.timer?.ref();
    else this.timer?.unref();
  }

  clear() {
    this.timer?.close();
  }
}

/** Makes an uncaught exception of it, as it would be from a timer. @param {unknown} error */
function rethrow(error) {
  process.nextTick(() => {
    throw error;
  });
}

class EventLoop {
  /** @param {{ wake(): void }} owner */
  constructor(owner) {
    this.owner = owner;
  }

  /** @param {boolean} isAwaited */
  setAwaited(isAwaited) {
    if (isAwaited) scheduler.yield().then(() => this.owner.wake());
  }
}

module.exports = { Alarm, EventLoop, realTime, soon };
