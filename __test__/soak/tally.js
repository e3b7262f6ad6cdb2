'use strict';

// Counts what really runs under each shared limit, apart from the addon, in memory that workers share.
// A limit has one word, so that it is read in one step: a byte for each seat, whose top bit says that
// its worker is being terminated and no longer counts.

const SHARED_LIMIT = 6;
const SEATS = [0, 1, 2];
const LIMITS = [0, 1, 2, 3];
const LEAVING = 0x80;

class Tally {
  constructor(memory = new SharedArrayBuffer(64)) {
    this.memory = memory;
    this.words = new Int32Array(memory, 0, LIMITS.length);
    /** Local, then under each limit. */
    this.tasks = new Int32Array(memory, 16, 1 + LIMITS.length);
  }

  /** Returns the weight that runs after the change. */
  change(limit, seat, weight) {
    const step = weight << (8 * seat);
    const word = Atomics.add(this.words, limit, step) + step;
    return SEATS.map((seat) => (word >> (8 * seat)) & 0xff).reduce(
      (sum, byte) => sum + (byte & LEAVING ? 0 : byte),
      0,
    );
  }

  markLeaving(seat) {
    for (const limit of LIMITS) Atomics.or(this.words, limit, LEAVING << (8 * seat));
  }

  vacate(seat) {
    for (const limit of LIMITS) Atomics.and(this.words, limit, ~(0xff << (8 * seat)));
  }

  countTasks(kind, count) {
    Atomics.add(this.tasks, kind, count);
  }
}

module.exports = { SHARED_LIMIT, SEATS, Tally };
