'use strict';

// What one attempt has been charged, for `setCost`. `crates/core/src/policies/cost.rs` has the fields.

const { Op, Count } = require('../backend/index.js');
const { checkStack } = require('../core/stack.js');

class Receipt {
  /**
   * Make it as the attempt starts, before any other can.
   * @param {import('../core/dispatcher.js').Dispatcher} pipe
   * @param {import('../options/task-options.js').TaskOptions} options
   * @param {() => number} ticket The attempt's, or -1 if it has none or has ended.
   */
  constructor(pipe, options, ticket) {
    this.pipe = pipe;
    this.options = options;
    this.ticket = ticket;
    this.charge = pipe.read(Count.LastCharge);
    this.grantedAt = pipe.isShared() ? pipe.read(Count.GrantTime) : 0;
    this.surcharge = 0;
    this.cost = options.cost;
  }

  /** @param {number} cost */
  correct(cost) {
    checkStack();
    const { scheduler } = this.pipe;
    const { key, overrides, cost: estimate } = this.options;
    if (overrides) scheduler.setOverrides(overrides);
    const operands = [
      this.charge,
      this.surcharge,
      estimate,
      this.cost,
      cost,
      overrides ? 1 : 0,
      this.grantedAt,
    ];
    const answer = scheduler.askAbout(Op.SetCost, key, operands, this.ticket());
    this.surcharge = scheduler.result();
    this.cost = cost;
    this.pipe.dispatch(answer);
  }
}

module.exports = { Receipt };
