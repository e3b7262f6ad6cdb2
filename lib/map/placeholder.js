'use strict';

// Keeps a map's place in the queue, so that the map need not pull an item until that could start. It has a
// ticket like a task, but takes no slot and appears in no count.
//
// One wait in the queue is good for a *batch* of several items. Otherwise a map beside a backlog of other
// tasks would never run more than one item at a time.

const { NO_TICKET } = require('../core/dispatcher.js');
const { taskOptions } = require('../options/task-options.js');
const { Source } = require('../scheduler/codes.js');

class Placeholder {
  /**
   * @param {import('../core/dispatcher.js').Dispatcher} dispatcher
   * @param {import('../options/task-options.js').TaskOptions} options The map's.
   * @param {{ scope: import('../core/scope.js').Scope, pulled: number, items: unknown[], pump(): void, fail(error: unknown): void }} map
   * @param {number} batch How many items may take its place before it goes to the back.
   */
  constructor(dispatcher, options, map, batch) {
    this.dispatcher = dispatcher;
    // There may be no next item, so it must never hold up a lighter task.
    this.options = options.isPlain
      ? options
      : taskOptions({ priority: options.priority, key: options.key });
    this.map = map;
    this.scope = map.scope;
    this.ticket = NO_TICKET;
    this.isReady = false;
    /** Its age in the queue, which the next item takes over. 0 for none. */
    this.arrival = 0;
    this.batch = batch;
    this.taken = 0;
  }

  /** Whether an item could start now. If not, the map is pumped when one could. */
  ask() {
    if (!this.isReady && !this.isQueued()) {
      const { dispatcher } = this;
      if (this.arrival === 0) this.taken = 0;
      const answer = dispatcher.scheduler.submit(Source.Placeholder, this.options, this.arrival);
      this.arrival = dispatcher.scheduler.placeholderArrival();
      dispatcher.admit(this, answer);
    }
    return this.isReady;
  }

  /** An item could start. The placeholder stays in the queue only if one is pulled at once. */
  start() {
    const { pulled } = this.map;
    this.isReady = true;
    this.map.pump();
    if (this.map.pulled === pulled) this.leave();
  }

  /** The chance to start has been used, or let go. */
  reset() {
    this.isReady = false;
  }

  /** Returns the arrival for the item that is about to be submitted. */
  takeArrival() {
    const arrival = this.batch > 0 ? this.arrival : 0;
    if (++this.taken >= this.batch && (this.batch === 0 || !this.isAlone())) {
      this.withdraw();
      this.arrival = 0;
    }
    return arrival;
  }

  /** Whether the pipe has nothing but the map's items and this, so that the back of the queue is its front. */
  isAlone() {
    return this.dispatcher.entryCount === this.map.items.length && this.isQueued();
  }

  isQueued() {
    return this.ticket !== NO_TICKET;
  }

  withdraw() {
    if (this.isQueued()) this.dispatcher.cancel(this.ticket);
  }

  /** Withdraws, and starts the tasks that it was holding up. */
  leave() {
    if (!this.isQueued()) return;
    this.withdraw();
    this.dispatcher.advance();
  }

  /** @param {number} ticket */
  setTicket(ticket) {
    this.ticket = ticket;
  }

  onQueued() {}

  /** @param {unknown} error */
  reject(error) {
    this.map.fail(error);
  }
}

module.exports = { Placeholder };
