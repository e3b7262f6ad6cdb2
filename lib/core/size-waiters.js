'use strict';

// Those who wait in `onSizeLessThan`.

class SizeWaiters {
  /** @type {{ limit: number, resolve: (value: void) => void }[]} From the lowest limit up. */
  waiters = [];

  /** @param {number} limit */
  add(limit) {
    return new Promise((resolve) =>
      this.waiters.splice(this.countUpTo(limit), 0, { limit, resolve }),
    );
  }

  /**
   * Resolves those whose limit is above `size`, and returns whether any are left.
   * @param {number} size
   */
  update(size) {
    const unmet = this.countUpTo(size);
    if (unmet < this.waiters.length)
      for (const { resolve } of this.waiters.splice(unmet)) resolve();
    return unmet > 0;
  }

  /** @param {number} limit */
  countUpTo(limit) {
    return this.waiters.findLastIndex((waiter) => waiter.limit <= limit) + 1;
  }
}

module.exports = { SizeWaiters };
