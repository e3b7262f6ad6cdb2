'use strict';

// The real clock, timers and event loop for the WebAssembly back end. None of them may be a test's fake.

const { performance } = require('node:perf_hooks');
const timers = require('node:timers');
const { scheduler } = require('node:timers/promises');
const { isNodeTimer } = require('./node-timer.js');

const MAX_DELAY = 2 ** 31 - 1;

/** @type {() => number} */
const realTime = performance.now.bind(performance);

const MAX_STRIDE = 32;
const coarse = { reading: 0, stride: 1, countdown: 0 };

/** While tasks start in quick succession and the event loop does not turn, one reading serves several. */
function coarseTime() {
  if (--coarse.countdown > 0) return coarse.reading;
  const now = realTime();
  const isQuick = now - coarse.reading < 0.1;
  if (isQuick && !isTurnAwaited) awaitTurn();
  coarse.stride = coarse.countdown = isQuick ? Math.min(2 * coarse.stride, MAX_STRIDE) : 1;
  return (coarse.reading = now);
}

let isTurnAwaited = false;

function awaitTurn() {
  isTurnAwaited = true;
  scheduler.yield().then(() => {
    isTurnAwaited = false;
    coarse.countdown = 0;
  });
}

/** @type {typeof setTimeout | undefined} */
let nodeSetTimeout;

/** Call it while the timers may be real. They are whenever a pipe needs an alarm from here. */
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
    // A wake that is due now may have to come while the timers are fake, and it replaces no alarm.
    if (delay === 0) return void scheduler.yield().then(wake).catch(rethrow);
    this.clear();
    this.timer = nodeSetTimeout?.(wake, Math.min(Math.ceil(delay), MAX_DELAY));
    if (this.kept === undefined) this.timer?.unref();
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
