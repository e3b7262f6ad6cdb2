'use strict';

// Keeps the totals of a pipe, and emits its events. It hears once of each task that is settled, so the totals
// and the 'settled' events always agree.

const { builtin } = require('../backend/builtin.js');
const { backend } = require('../backend/index.js');
const { countStuck } = require('../scheduler/client.js');
const { Count } = require('../scheduler/codes.js');
const { warnOfThrow } = require('./errors.js');
const { listenToProcess } = require('./process-events.js');

const { channel } = builtin('node:diagnostics_channel');

/** @typedef {'fulfilled' | 'failed' | 'timedOut' | 'expired' | 'refused' | 'aborted'} Ending */

/**
 * Times are on the pipe's clock.
 * @typedef {object} Details
 * @property {string} [label]
 * @property {string} [key]
 * @property {number} attempts
 * @property {number} [arrivedAt] Absent if it has never waited, or nobody was listening.
 * @property {number} [startedAt] Of the attempt that runs.
 * @property {number} ranMs In the attempts before that.
 */

/** @typedef {{ details(): Details }} Described */

/** @typedef {NonNullable<ReturnType<Monitor['eventOf']>>} SettledEvent */

const CHANNEL = channel('bagpipe:settled');
/** `node:util` is slow to load. */
const IS_DEBUGGING = Boolean(
  process.env.NODE_DEBUG && builtin('node:util').debuglog('bagpipe').enabled,
);
const MAX_NESTED_REFUSALS = 4;
const POSTPONED_PER_TURN = 1000;

/** @type {Set<{ deref(): Monitor | undefined }>} Those whose tasks the warning at exit may name. */
const busy = new Set();

/** Rounding to microseconds hides the error of a subtraction. @param {number} ms */
const rounded = (ms) => (ms > 0 ? Math.floor(ms * 1000 + 0.5) / 1000 : 0);

class Monitor {
  /**
   * @param {import('node:events').EventEmitter} pipe
   * @param {{ scheduler: import('../scheduler/client.js').Scheduler, runningTasks(): Described[] }} dispatcher
   */
  constructor(pipe, dispatcher) {
    this.pipe = pipe;
    this.dispatcher = dispatcher;
    this.hasHadListener = false;
    /** @type {{ deref(): Monitor | undefined } | null} Its entry in `busy`. */
    this.reference = null;
    this.nesting = 0;
    /** @type {SettledEvent[] | null} */
    this.postponed = null;
    this.hasWarned = false;
    // prettier-ignore
    this.totals = { started: 0, retried: 0, finished: 0, timedOut: 0, failed: 0, expired: 0, refused: 0, aborted: 0 };
    /** Promise tasks that still run, though their time is up. */
    this.abandoned = 0;
  }

  noteListener() {
    this.hasHadListener = true;
  }

  /** Each task asks several times, and `listenerCount` is slow. @param {string} event */
  isHeard(event) {
    return this.hasHadListener && this.pipe.listenerCount(event) > 0;
  }

  /** Whether tasks are timed, and reported as they are settled. */
  isOn() {
    return this.isHeard('settled') || CHANNEL.hasSubscribers || IS_DEBUGGING;
  }

  emitFull() {
    if (!this.isHeard('full')) return;
    const length = this.dispatcher.scheduler.read(Count.Backlog);
    if (length > 1) this.pipe.emit('full', length);
  }

  /** A stuck pipe may be garbage. It is kept for the warning at exit only while debugging. */
  noteBusy() {
    if (this.reference === null)
      busy.add((this.reference = IS_DEBUGGING ? { deref: () => this } : new WeakRef(this)));
  }

  noteIdle() {
    if (this.reference !== null) busy.delete(this.reference);
    this.reference = null;
  }

  /** @param {number} attempt */
  countStart(attempt) {
    this.totals.started++;
    if (attempt > 1) this.totals.retried++;
    if (IS_DEBUGGING) this.noteBusy();
  }

  countFinish() {
    this.totals.finished++;
  }

  countTimeout() {
    this.totals.timedOut++;
  }

  /** @param {1 | -1} change */
  countAbandoned(change) {
    this.abandoned += change;
  }

  /**
   * Counts a task that is settled. Pass the result to `publish` once the pipe is up to date.
   * @param {Described} task
   * @param {Ending} ending
   * @param {unknown} result
   */
  record(task, ending, result) {
    if (ending !== 'fulfilled' && ending !== 'timedOut') this.totals[ending]++;
    return this.isOn() ? this.eventOf(task, ending, result) : null;
  }

  /**
   * @param {Described} task
   * @param {Ending} outcome
   * @param {unknown} result
   */
  eventOf(task, outcome, result) {
    const now = this.dispatcher.scheduler.now();
    const { label, key, attempts, arrivedAt, startedAt = now, ranMs } = task.details();
    const runMs = ranMs + (now - startedAt);
    const waitMs = arrivedAt === undefined ? 0 : rounded(now - arrivedAt - runMs);
    const error = outcome === 'fulfilled' ? undefined : result;
    return { label, key, outcome, error, attempts, waitMs, runMs: rounded(runMs) };
  }

  /** @param {SettledEvent} event */
  publish(event) {
    if (event.attempts === 0 && this.nesting >= MAX_NESTED_REFUSALS) return this.postpone(event);
    const { pipe } = this;
    this.nesting++;
    try {
      if (CHANNEL.hasSubscribers) {
        // Spreading the event would take several times as long as the whole task.
        const { label, key, outcome, error, attempts, waitMs, runMs } = event;
        CHANNEL.publish({ label, key, outcome, error, attempts, waitMs, runMs, pipe });
      }
      pipe.emit('settled', event);
    } catch (thrown) {
      // An uncaught exception would end the process, and with it every task.
      if (!this.hasWarned) warnOfThrow("A listener of 'settled'", thrown);
      this.hasWarned = true;
    } finally {
      this.nesting--;
    }
  }

  /**
   * A listener that pushes on each event is refused without end once the pipe is shut down. That must
   * neither overflow the stack, nor block the event loop, nor keep the process alive.
   * @param {SettledEvent} event
   */
  postpone(event) {
    if ((this.postponed ??= []).push(event) === 1) this.publishPostponedLater(this.postponed);
  }

  /** @param {SettledEvent[]} events */
  publishPostponedLater(events) {
    const publishSome = () => {
      const some = events.slice(0, POSTPONED_PER_TURN);
      for (const event of some) this.publish(event);
      events.splice(0, some.length);
      if (events.length > 0) this.publishPostponedLater(events);
    };
    setTimeout(publishSome).unref?.();
  }

  /** `pipe.running()`. */
  describeRunning() {
    const now = this.dispatcher.scheduler.now();
    return this.dispatcher.runningTasks().map((task) => {
      const { label, key, attempts, startedAt } = task.details();
      const ms = startedAt === undefined ? undefined : rounded(now - startedAt);
      return { label, key, attempt: attempts, ms };
    });
  }
}

// A process that runs out of work while tasks still wait has a bug, which would pass in silence.
listenToProcess('beforeExit', function warnIfStuck() {
  if (backend.name === undefined) return;
  const counts = countStuck();
  if (counts.waiting === 0 && !IS_DEBUGGING) return;
  const holders = [...busy].flatMap((reference) => reference.deref()?.describeRunning() ?? []);
  if (counts.waiting === 0 && holders.length === 0) return;
  process.off('beforeExit', warnIfStuck);
  require('./exit-warning.js').warnOfExit(counts, holders);
});

module.exports = { Monitor };
