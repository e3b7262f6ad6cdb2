'use strict';

// When `setTimeout` has been replaced, by fake timers, a spy or a tracer, a pipe uses it as the original
// does: one timer for each timeout, which stays with the function that set it. The scheduler still
// decides what is due. One more timer, the alarm, stands for pauses and rates.

const { uncaught } = require('./errors.js');

/**
 * @typedef {object} Client
 * @property {() => import('../binding').Pipe} native
 * @property {() => void} wake
 * @property {(ticket: number) => void} fire
 */

/** @typedef {{ ticket: number, clear: () => void }} Timer */

const ALARM = -1;
const MAX_DELAY = 2 ** 31 - 1;

/** A spy hides what it wraps, but fakes replace several functions, and a test spies on few. */
const timerFunctions = () => /** @type {any[]} */ ([setTimeout, clearTimeout, clearInterval]);

/** Sinon, Vitest and Jest's modern fakes have a clock. */
const fakeClock = () => timerFunctions().find((fn) => fn.clock?.performance)?.clock;

/** Jest's legacy fakes and those of `node:test` have none that can be read. */
const areClocklessFakes = () =>
  timerFunctions().every((fn) => fn._isMockFunction) ||
  timerFunctions().some((fn) => fn.name.startsWith('bound #'));

/** Node's timers, unlike any fake's, have an id for `async_hooks`. */
const isRealTimer = (/** @type {unknown} */ handle) =>
  Object.getOwnPropertySymbols(Object(handle)).some((key) => key.description === 'triggerId');

class HostTimers {
  /**
   * @param {Client} client
   * @param {any} nodeTimeout Node's `setTimeout`, if the pipe has been running on real timers. Without
   *   it, a pipe has a timeout to hand over only if the stack was too full to come here sooner.
   */
  constructor(client, nodeTimeout) {
    this.client = client;
    /** @type {typeof setTimeout} */
    this.setTimeout = nodeTimeout ?? setTimeout;
    /** @type {(timer: any) => void} The global one may be a fake already, and leave a real timer running. */
    this.clearTimeout = nodeTimeout ? (timer) => timer.close() : clearTimeout;
    this.isNative = true;
    /** @type {any} */
    this.clock = undefined;
    this.lastReading = 0;
    /** @type {Map<number, Timer>} */
    this.timers = new Map();
  }

  /** @param {unknown} fn */
  isFollowing(fn) {
    return fn === this.setTimeout;
  }

  /**
   * Changes to the present `setTimeout`. A pause or a rate goes on from the time that it has reached.
   * @param {boolean} isNative Whether that is Node's own.
   */
  follow(isNative) {
    const native = this.client.native();
    this.tellTime();
    if (this.isNative) {
      // The timeouts that were set on real timers stay on them.
      native.useHostTimers(true);
      this.applyChanges();
    }
    this.clear(ALARM);
    this.setTimeout = setTimeout;
    this.clearTimeout = clearTimeout;
    this.isNative = isNative;
    this.clock = isNative ? undefined : fakeClock();
    // Unlike `clock.now`, this reading ignores `setSystemTime`.
    this.lastReading = this.clock?.performance.now();
    native.freezeClock(!isNative && (this.clock !== undefined || areClocklessFakes()));
    native.useHostTimers(!isNative);
  }

  /** Returns whether there is a fake clock, which has to be read before every op. */
  tellTime() {
    if (this.clock === undefined) return false;
    const reading = this.clock.performance.now();
    this.client.native().advanceClock(reading - this.lastReading, 0);
    this.lastReading = reading;
    return true;
  }

  applyChanges() {
    const changes = this.client.native().takeTimerChanges();
    for (let index = 0; index < changes.length; index += 4) {
      const [ticket, delay, deadline, isAwaited] = changes.slice(index, index + 4);
      uncaught(() => {
        this.clear(ticket);
        if (delay >= 0) this.set(ticket, Math.ceil(delay), deadline, isAwaited === 1);
      });
    }
  }

  /**
   * @param {number} ticket
   * @param {number} delay
   * @param {number} deadline On the pipe's clock.
   * @param {boolean} isAwaited
   */
  set(ticket, delay, deadline, isAwaited) {
    const { setTimeout, clearTimeout } = this;
    const timer = { ticket, clear: () => clearTimeout(handle) };
    let isBeingSet = true;
    const onTime = () => {
      // A mock may call back at once, when the task is not yet in the store.
      if (isBeingSet) return void Promise.resolve().then(() => uncaught(onTime));
      if (this.timers.get(timer.ticket) !== timer) return;
      if (delay > MAX_DELAY) return this.set(timer.ticket, delay - MAX_DELAY, deadline, isAwaited);
      this.timers.delete(timer.ticket);
      // A real timer can be a millisecond early, which must not open a rate window early.
      this.tellTime();
      if (!isRealTimer(handle)) this.client.native().advanceClock(0, deadline);
      if (timer.ticket === ALARM) this.client.wake();
      else this.client.fire(timer.ticket);
    };
    const handle = setTimeout(onTime, Math.min(delay, MAX_DELAY));
    isBeingSet = false;
    if (!isAwaited && isRealTimer(handle)) handle.unref();
    this.timers.set(ticket, timer);
  }

  /** @param {number} ticket */
  clear(ticket) {
    this.timers.get(ticket)?.clear();
    this.timers.delete(ticket);
  }

  /** @param {number[]} oldTickets */
  renumber(oldTickets) {
    const old = this.timers;
    this.timers = new Map();
    /** @type {(oldTicket: number, ticket: number) => void} */
    const move = (oldTicket, ticket) => {
      const timer = old.get(oldTicket);
      if (timer) this.timers.set((timer.ticket = ticket), timer);
    };
    move(ALARM, ALARM);
    oldTickets.forEach(move);
  }
}

module.exports = { HostTimers };
