'use strict';

// One call of a promise task's function. It holds a slot until `end`, which may come before the function
// has settled.

const { Outcome } = require('../backend/index.js');
const { TaskContext } = require('./task-context.js');

/** @typedef {{ error: unknown, backoff?: import('../core/scheduler.js').Backoff }} Failure With no backoff, it is final. */

/**
 * @typedef {object} Owner The task.
 * @property {import('../core/dispatcher.js').Dispatcher} pipe
 * @property {(attempt: Attempt, outcome: number, ending: 'fulfilled', value: unknown) => void} complete
 * @property {(attempt: Attempt, error: unknown) => Failure} judge
 * @property {(attempt: Attempt, outcome: number, failure: Failure) => void} endAttempt
 * @property {(error: unknown) => void} reportLate
 */

const { Fulfilled } = Outcome;

class Attempt {
  /**
   * @param {Owner} task
   * @param {number} number From 1.
   * @param {number} startedAt
   * @param {unknown} timeout As the user gave it.
   * @param {import('./receipt.js').Receipt | null} receipt
   */
  constructor(task, number, startedAt, timeout, receipt) {
    this.task = task;
    this.number = number;
    this.startedAt = startedAt;
    this.timeout = timeout;
    this.context = new TaskContext(number, receipt);
    this.holdsSlot = true;
    this.id = task.pipe.monitor.running.add(task);
  }

  end() {
    this.holdsSlot = false;
    this.task.pipe.monitor.running.remove(this.id);
  }

  /** @param {Error} reason Its result is no longer wanted, but its function may run on. */
  abandon(reason) {
    if (this.endLate === undefined) this.task.pipe.monitor.countAbandoned(1);
    // Only an abandoned attempt has the field, since each would be slower to make with it.
    /** @type {(() => void) | null | undefined} */
    this.endLate = null;
    TaskContext.abort(this.context, reason);
  }

  /** Whether it has just been abandoned, and it is not yet decided what becomes of its slot. */
  isBeingAbandoned() {
    return this.endLate === null && this.holdsSlot;
  }

  /** @param {() => void} endLate Frees the slot that it keeps past its timeout. */
  holdOn(endLate) {
    this.endLate = endLate;
  }

  /** @param {unknown} value */
  onFulfilled(value) {
    if (this.endLate === undefined) this.task.complete(this, Fulfilled, 'fulfilled', value);
    else this.settleLate();
  }

  /** @param {any} error */
  onRejected(error) {
    const { task } = this;
    if (this.endLate === undefined) {
      const outcome = task.pipe.outcomeOf(error);
      return task.endAttempt(this, outcome, task.judge(this, error));
    }
    task.reportLate(error);
    this.settleLate();
  }

  settleLate() {
    this.task.pipe.monitor.countAbandoned(-1);
    this.endLate?.();
  }
}

module.exports = { Attempt };
