'use strict';

// The one timer of a pipe, which is set for the scheduler's next deadline through whatever `setTimeout` there
// is. It keeps the pipe and the process alive only while a task depends on it. A needless ring is harmless.

const { uncaught } = require('../core/errors.js');
const { rootScope } = require('../core/scope.js');

/** @typedef {{ time(): number, onAlarm(skipped: number): void }} Owner */

const MAX_DELAY = 2 ** 31 - 1;
/** No real timer fires earlier than this. */
const MAX_EARLINESS = 2;

/** Node's timers, unlike any fake's, have an id for `async_hooks`. @param {unknown} handle */
const isOfNode = (handle) =>
  Object.getOwnPropertySymbols(Object(handle)).some((key) => key.description === 'triggerId');

class Alarm {
  /** @param {Owner} owner */
  constructor(owner) {
    /** @type {Owner | WeakRef<Owner>} It is weak while the alarm is set, and not awaited. */
    this.owner = owner;
    /** @type {{ time: number, handle: any, set: unknown, clear: (handle: any) => void } | null} */
    this.timer = null;
  }

  /**
   * @param {number} time Infinity clears it.
   * @param {number} now
   * @param {boolean} isAwaited
   */
  set(time, now, isAwaited) {
    if (time === Infinity) return this.replace(null);
    if (time !== this.timer?.time) this.start(time, now);
    const owner = /** @type {Owner} */ (this.findOwner());
    this.owner = isAwaited ? owner : new WeakRef(owner);
    this.updateReference();
  }

  findOwner() {
    return this.owner instanceof WeakRef ? this.owner.deref() : this.owner;
  }

  updateReference() {
    if (this.owner instanceof WeakRef) this.timer?.handle?.unref?.();
    else this.timer?.handle?.ref?.();
  }

  isOnOtherTimers() {
    return this.timer !== null && this.timer.set !== setTimeout;
  }

  /** Sets it again for the same time, unless it is about to ring. @param {number} now */
  renew(now) {
    if (this.timer === null || (this.timer.time <= now && !this.isOnOtherTimers())) return;
    this.start(this.timer.time, now);
    this.updateReference();
  }

  /**
   * @param {number} time
   * @param {number} now
   */
  start(time, now) {
    // Half a nanosecond is the rounding of the scheduler's times.
    const delay = Math.min(Math.max(Math.ceil(time - now - 5e-7), 0), MAX_DELAY);
    const timer = {
      time,
      handle: /** @type {unknown} */ (null),
      set: setTimeout,
      clear: clearTimeout,
    };
    let isSet = false;
    const ring = () => {
      // A mock may call back at once, in the middle of an op.
      if (!isSet) Promise.resolve().then(() => uncaught(ring));
      else if (this.timer === timer) this.ring(timer.handle, now + delay, delay);
    };
    // The timer would otherwise keep alive the async context of whichever task set it.
    timer.handle = rootScope.runInAsyncScope(setTimeout, undefined, ring, delay);
    isSet = true;
    this.replace(timer);
  }

  /** @param {Alarm['timer']} timer */
  replace(timer) {
    const old = this.timer;
    this.timer = timer;
    // A spy that has been restored since clears nothing.
    old?.handle?.unref?.();
    old?.clear.call(undefined, old.handle);
  }

  /**
   * Node's own timer may be early, and is then set again. Any other is taken at its word, since fake timers
   * need not show a clock.
   * @param {unknown} handle
   * @param {number} dueAt
   * @param {number} delay
   */
  ring(handle, dueAt, delay) {
    this.timer = null;
    const owner = this.findOwner();
    const earliness = dueAt - (owner?.time() ?? dueAt);
    if (earliness <= 0 || isOfNode(handle)) owner?.onAlarm(0);
    else owner?.onAlarm(earliness > MAX_EARLINESS ? Math.max(delay, earliness) : earliness);
  }
}

module.exports = { Alarm };
