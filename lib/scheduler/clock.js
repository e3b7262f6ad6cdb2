'use strict';

// The clock of a pipe that has met fake timers. It moves with their clock while they are installed, and with
// the real one otherwise, and never jumps when it changes from one to the other.

/** @typedef {{ performance: { now(): number } }} FakeClock Unlike its `now`, that reading ignores `setSystemTime`. */

class Clock {
  /** @param {() => number} realTime */
  constructor(realTime) {
    this.realTime = realTime;
    /** @type {FakeClock | undefined} */
    this.fake = undefined;
    this.lastReading = this.read();
    this.time = this.lastReading;
  }

  read() {
    return this.fake === undefined ? this.realTime() : this.fake.performance.now();
  }

  now() {
    const reading = this.read();
    // A fake clock goes back when it is reset.
    this.time += Math.max(reading - this.lastReading, 0);
    this.lastReading = reading;
    return this.time;
  }

  /** @param {FakeClock | undefined} fake */
  follow(fake) {
    // Whole milliseconds add up without rounding.
    this.time = Math.ceil(this.now());
    this.fake = fake;
    this.lastReading = this.read();
  }

  /** @param {number} millis */
  skip(millis) {
    this.time += millis;
  }
}

module.exports = { Clock };
