'use strict';

// Under a test's fake timers the scheduler stays the same, but takes its clock and alarm from them.

/** @typedef {import('./dispatcher').Dispatcher} Dispatcher */
/** @typedef {import('./dispatcher').Scheduler} Scheduler */

/** How finely the wait for an alarm is measured when the fakes show no clock. */
const MAX_MARKS = 1000;

/** @type {WeakMap<Scheduler, FakeAlarm>} */
const alarms = new WeakMap();

class FakeAlarm {
  /**
   * @param {Dispatcher} dispatcher
   * @param {(() => number) | undefined} readClock
   */
  constructor(dispatcher, readClock) {
    this.dispatcher = dispatcher;
    this.setTimeout = setTimeout;
    this.clearTimeout = clearTimeout;
    this.hasClock = readClock !== undefined;
    /** The time of the last timer of ours that fired: a fake alarm's deadline has always come. */
    this.marked = 0;
    this.readClock = readClock ?? (() => this.marked);
    this.now = this.readClock();
    this.deadline = Infinity;
    /** @type {NodeJS.Timeout[]} */
    this.timers = [];
  }

  tellTime() {
    const now = Math.max(this.now, this.marked, this.readClock());
    this.dispatcher.native.advanceFakeClock(now - this.now);
    this.now = now;
  }

  rearm() {
    const wait = this.dispatcher.native.timeToWake();
    if (this.now + wait === this.deadline) return;
    this.cancel();
    if (wait === Infinity) return;
    this.deadline = this.now + wait;
    const delay = Math.min(Math.ceil(wait), 2 ** 31 - 1);
    const marks = this.hasClock ? 1 : Math.max(1, Math.min(delay, MAX_MARKS));
    for (let mark = 1; mark <= marks; mark++) {
      this.markTime(Math.ceil((delay * mark) / marks), mark === marks);
    }
  }

  /**
   * @param {number} delay
   * @param {boolean} rings
   */
  markTime(delay, rings) {
    const { setTimeout } = this;
    const time = this.now + delay;
    const onTime = () => {
      this.marked = time;
      if (!rings) return;
      this.deadline = Infinity;
      this.dispatcher.wake();
    };
    this.timers.push(setTimeout(onTime, delay));
  }

  cancel() {
    const { clearTimeout } = this;
    for (const timer of this.timers.splice(0)) clearTimeout(timer);
    this.deadline = Infinity;
  }

  /** The scheduler, with the time told before each call and the alarm set after it. */
  wrap() {
    return new Proxy(this.dispatcher.native, {
      get:
        (native, name) =>
        (/** @type {unknown[]} */ ...args) => {
          this.tellTime();
          const result = Reflect.apply(Reflect.get(native, name), native, args);
          this.rearm();
          return result;
        },
    });
  }
}

/**
 * Returns the dispatcher's scheduler, running on whatever `setTimeout` now is. Deadlines that are
 * pending keep the time that they have left.
 * @param {Dispatcher} dispatcher
 * @returns {Scheduler}
 */
function followTimers(dispatcher) {
  const previous = alarms.get(dispatcher.timed);
  previous?.tellTime();
  previous?.cancel();

  // Sinon and Jest show their clock. Jest's legacy fakes and those of node:test show none. Any other
  // wrapper, such as a tracer's, is taken to follow real time.
  const { clock, _isMockFunction, name } = /** @type {any} */ (setTimeout);
  if (!clock && !_isMockFunction && !name.startsWith('bound #')) {
    if (previous) dispatcher.native.useRealClock();
    return dispatcher.native;
  }
  // Unlike `clock.now`, this reading ignores `setSystemTime`.
  const readClock = clock?.performance && (() => clock.performance.now());
  const alarm = new FakeAlarm(dispatcher, readClock);
  const scheduler = alarm.wrap();
  alarms.set(scheduler, alarm);
  return scheduler;
}

module.exports = { followTimers };
