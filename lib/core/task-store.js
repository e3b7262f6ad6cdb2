'use strict';

// The tasks that the scheduler remembers, by ticket.

/** -1 and -2 are the permits of tasks that run without a ticket. */
const NO_TICKET = -3;

/** An empty store that is longer than this gives its memory back. */
const SPARE_ROOM = 1024;

/** @template {{ setTicket(ticket: number): void }} Task */
class TaskStore {
  constructor() {
    /** @type {(Task | undefined)[]} */
    this.tasks = [];
    this.size = 0;
  }

  /**
   * @param {number} ticket
   * @param {Task} task
   */
  put(ticket, task) {
    this.tasks[ticket] = task;
    this.size++;
    task.setTicket(ticket);
  }

  /** @param {number} ticket */
  get(ticket) {
    return /** @type {Task} */ (this.tasks[ticket]);
  }

  /** @param {number} ticket */
  take(ticket) {
    const task = /** @type {Task} */ (this.tasks[ticket]);
    this.tasks[ticket] = undefined;
    if (--this.size === 0 && this.tasks.length > SPARE_ROOM) this.tasks = [];
    task.setTicket(NO_TICKET);
    return task;
  }

  /** @param {number[]} oldTickets Each ticket becomes its index in this list. */
  renumber(oldTickets) {
    this.tasks = oldTickets.map((ticket) => this.tasks[ticket]);
    this.tasks.forEach((task, ticket) => task?.setTicket(ticket));
  }
}

module.exports = { TaskStore, NO_TICKET };
