'use strict';

// What the scheduler's tickets stand for.

/** @typedef {import('./callback-task').CallbackTask | import('./async-task').AsyncTask} Task */

/**
 * One run of a task. The store has it only if the scheduler tracks it.
 * @template {Task} [T=Task]
 */
class Attempt {
  /**
   * @param {T} task
   * @param {number} receipt
   * @param {unknown} timeout The pipe's, as the user gave it, for the error's message.
   */
  constructor(task, receipt, timeout) {
    this.task = task;
    this.receipt = receipt;
    this.timeout = timeout;
    this.hasTimedOut = false;
  }
}

/** An empty store that is longer than this gives its memory back. */
const SPARE_ROOM = 1024;

class TaskStore {
  constructor() {
    /** @type {(Task | Attempt | undefined)[]} */
    this.entries = [];
    this.size = 0;
  }

  /**
   * @param {number} ticket
   * @param {Task | Attempt} entry
   */
  put(ticket, entry) {
    this.entries[ticket] = entry;
    this.size++;
  }

  /**
   * @param {number} ticket
   * @param {Task} task
   */
  replace(ticket, task) {
    this.entries[ticket] = task;
  }

  /** @param {number} ticket Of a waiting task. */
  task(ticket) {
    return /** @type {Task} */ (this.entries[ticket]);
  }

  /** @param {number} ticket Of a running task. */
  attempt(ticket) {
    return /** @type {Attempt} */ (this.entries[ticket]);
  }

  /** @param {number} ticket */
  take(ticket) {
    const task = this.task(ticket);
    this.entries[ticket] = undefined;
    if (--this.size === 0 && this.entries.length > SPARE_ROOM) this.entries = [];
    return task;
  }
}

module.exports = { Attempt, TaskStore };
