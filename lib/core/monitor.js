'use strict';

// Hears once of each task that is settled. The totals and the 'settled' events both come from that, so
// they always agree. Tasks are timed only while somebody listens.

const { channel } = require('node:diagnostics_channel');
const { countStuck } = require('./addon.js');
const { warnOfThrow } = require('./errors.js');
const { RunningTasks } = require('./running-tasks.js');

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
  process.env.NODE_DEBUG && require('node:util').debuglog('bagpipe').enabled,
);
const MAX_NAMED = 10;

/** Stands in for the record of a pushed task that started while nobody listened. */
const UNKNOWN_PUSH = { details: () => ({ attempts: 1, ranMs: 0 }) };

/** @type {Set<Monitor>} Those of pipes that have had a queue since they were last idle. */
const backlogged = new Set();

/** Rounding to microseconds hides the error of a subtraction. @param {number} ms */
const rounded = (ms) => Math.max(Math.round(ms * 1000) / 1000, 0);

class Monitor {
  /**
   * @param {import('node:events').EventEmitter} emitter
   * @param {import('./scheduler.js').Scheduler} scheduler
   */
  constructor(emitter, scheduler) {
    this.emitter = emitter;
    this.scheduler = scheduler;
    /** Asking the emitter for each task would be slow. */
    this.mayHaveListener = IS_DEBUGGING;
    this.mayHaveFullListener = false;
    this.isBacklogged = false;
    this.hasWarned = false;
    this.totals = { failed: 0, expired: 0, refused: 0, aborted: 0 };
    /** Promise tasks that still run, though their time is up. */
    this.abandoned = 0;
    /** @type {RunningTasks<any>} */
    this.running = new RunningTasks();
  }

  isOn() {
    return this.mayHaveListener || CHANNEL.hasSubscribers;
  }

  /** @param {string | symbol} event */
  noteListener(event) {
    this.mayHaveListener ||= event === 'settled';
    this.mayHaveFullListener ||= event === 'full';
  }

  /** Returns the time. Call it only while this `isOn`. */
  noteQueued() {
    if (!this.isBacklogged) backlogged.add(this);
    this.isBacklogged = true;
    return this.scheduler.now();
  }

  noteIdle() {
    if (this.isBacklogged) this.isBacklogged = !backlogged.delete(this);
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
    const now = this.scheduler.now();
    const { label, key, attempts, arrivedAt, startedAt = now, ranMs } = task.details();
    const runMs = ranMs + (now - startedAt);
    const waitMs = arrivedAt === undefined ? 0 : rounded(now - arrivedAt - runMs);
    const error = outcome === 'fulfilled' ? undefined : result;
    return { label, key, outcome, error, attempts, waitMs, runMs: rounded(runMs) };
  }

  /** @param {SettledEvent | null} event */
  publish(event) {
    if (event === null) return;
    const pipe = this.emitter;
    try {
      if (CHANNEL.hasSubscribers) CHANNEL.publish({ ...event, pipe });
      if (this.mayHaveListener && !pipe.emit('settled', event)) this.mayHaveListener = IS_DEBUGGING;
    } catch (thrown) {
      // An uncaught exception would end the process, and with it every task.
      if (!this.hasWarned) warnOfThrow("A listener of 'settled'", thrown);
      this.hasWarned = true;
    }
  }

  /** `pipe.running()`. */
  describeRunning() {
    const now = this.scheduler.now();
    return this.running.list().map(({ entry }) => {
      const { label, key, attempts = 1, startedAt } = entry.details?.() ?? {};
      const ms = startedAt === undefined ? undefined : rounded(now - startedAt);
      return { label, key, attempt: attempts, ms };
    });
  }
}

/** @param {number} count @param {string} state */
const tasks = (count, state) => `${count} ${state} ${count === 1 ? 'task' : 'tasks'}`;

// A process that runs out of work while tasks still wait has a bug, which would pass in silence.
process.on('beforeExit', function warnIfStuck() {
  const { waiting, running } = countStuck();
  if (waiting === 0) return;
  process.off('beforeExit', warnIfStuck);
  const stuck = [...backlogged].flatMap((monitor) => monitor.describeRunning());
  const lines = stuck
    .slice(0, MAX_NAMED)
    .map((task) => `  ${require('node:util').inspect(task, { breakLength: Infinity })}`);
  if (stuck.length > MAX_NAMED) lines.push(`  and ${stuck.length - MAX_NAMED} more`);
  if (lines.length > 0) lines.unshift('These hold the slots:');
  else if (running > 0) lines.push('Set NODE_DEBUG=bagpipe to see which tasks hold the slots.');
  const advice =
    'A pushed function must call its callback, even if it is async. Also look for a task ' +
    'that awaits another on the same pipe, a limit of 0, or a pause with no resume.';
  process.emitWarning(
    `The process is exiting with ${tasks(waiting, 'waiting')}, and ${tasks(running, 'running')} that never finished.`,
    { type: 'BagpipeWarning', detail: [advice, ...lines].join('\n') },
  );
});

module.exports = { Monitor, UNKNOWN_PUSH };
