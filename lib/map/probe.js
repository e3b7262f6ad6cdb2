'use strict';

// Keeps a map's place in the queue, so that the map need not pull an item until that could start. To the
// dispatcher it is a task, but it takes no slot and appears in no count.
//
// One wait in the queue is good for a turn of several items. Otherwise a map beside a backlog of other
// tasks would never run more than one item at a time.

const { Source } = require('../backend/index.js');
const { NO_TICKET } = require('../core/task-store.js');

const { MapProbe } = Source;

class Probe {
  /**
   * @param {import('../core/dispatcher.js').Dispatcher} pipe
   * @param {import('../options/task-options.js').TaskOptions} options
   * @param {{ scope: import('../core/stack.js').Scope, pump(): void, fail(error: unknown): void }} map
   * @param {number} turn How many items may take its place before it goes to the back.
   */
  constructor(pipe, options, map, turn) {
    this.pipe = pipe;
    this.options = options.forProbe();
    this.map = map;
    this.scope = map.scope;
    this.ticket = NO_TICKET;
    this.isReady = false;
    /** Its age in the queue, which the next item takes over. 0 for none. */
    this.arrival = 0;
    this.turn = turn;
    this.taken = 0;
  }

  /** Whether an item could start now. If not, the map is pumped when one could. */
  ask() {
    if (!this.isReady && this.ticket === NO_TICKET) {
      const { pipe, options } = this;
      if (this.arrival === 0) this.taken = 0;
      const answer = pipe.submitWith(MapProbe, options, this.arrival);
      this.arrival = pipe.probeArrival();
      pipe.admit(this, answer);
    }
    return this.isReady;
  }

  /** The chance to start has been used, or let go. */
  reset() {
    this.isReady = false;
  }

  takeArrival() {
    const { arrival } = this;
    if (++this.taken >= this.turn && !this.isQueued()) this.arrival = 0;
    return arrival;
  }

  isQueued() {
    return this.ticket !== NO_TICKET;
  }

  withdraw() {
    if (this.isQueued()) this.pipe.cancel(this.ticket);
  }

  /** Withdraws, and starts the tasks that it was holding up. */
  leave() {
    if (!this.isQueued()) return;
    this.withdraw();
    this.pipe.advance();
  }

  /** @param {number} ticket */
  setTicket(ticket) {
    this.ticket = ticket;
  }

  setArrivalTime() {}

  start() {
    this.isReady = true;
    this.map.pump();
  }

  /** @param {unknown} error */
  reject(error) {
    this.map.fail(error);
  }
}

module.exports = { Probe };
