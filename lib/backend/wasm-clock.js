'use strict';

// The real clock, timers and event loop for the WebAssembly back end. None of them may be a test's fake.

const { builtin } = require('./builtin.js');
const { isNodeTimer } = require('./node-timer.js');
const { postponed } = require('./postponed.js');

const timers = builtin('node:timers');
const { scheduler } = builtin('node:timers/promises');

const MAX_DELAY = 2 ** 31 - 1;

// Fake timers replace `performance.now` and `process.hrtime`, but not this.
const { uptime } = process;
const realTime = () => 1000 * uptime();

const MAX_STRIDE = 32;
const coarse = { reading: 0, stride: 1, countdown: 0, hasTimer: false };

/** While tasks start in quick succession, one reading serves several, until a timer ends that. */
function coarseTime() {
  if (--coarse.countdown > 0) return coarse.reading;
  const now = realTime();
  const isQuick = now - coarse.reading < 0.1 && nodeSetTimeout !== undefined;
  if (isQuick && !coarse.hasTimer) {
    coarse.hasTimer = true;
    postponed.push(() => nodeSetTimeout?.(expireReading, 1).unref());
  }
  coarse.stride = coarse.countdown = isQuick ? Math.min(2 * coarse.stride, MAX_STRIDE) : 1;
  return (coarse.reading = now);
}

function expireReading() {
  coarse.hasTimer = false;
  coarse.countdown = 0;
}

/** @type {typeof setTimeout | undefined} */
let nodeSetTimeout;

/** It finds nothing under fake timers. A pipe then keeps its own alarm, and asks here only for a delay of 0. */
function findTimers() {
  if (nodeSetTimeout === undefined && isNodeTimer(timers.setTimeout))
    nodeSetTimeout = timers.setTimeout;
}
findTimers();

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

module.exports = { Alarm, EventLoop, realTime, coarseTime };
