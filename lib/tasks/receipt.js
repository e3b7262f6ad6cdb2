'use strict';

// What one attempt has been charged, for `setCost`. `crates/core/src/policies/cost.rs` has the fields.

const { Op, Count } = require('../core/addon.js');
const { checkStack } = require('../core/stack.js');

class Receipt {
  /**
   * Make it as the attempt starts, before any other can.
   * @param {import('../core/dispatcher.js').Dispatcher} pipe
   * @param {{ key?: string, cost: number }} options
   */
  constructor(pipe, { key, cost }) {
    this.pipe = pipe;
    this.key = key;
    this.charge = pipe.read(Count.LastCharge);
    this.surcharge = 0;
    this.estimate = cost;
    this.cost = cost;
  }

  /** @param {number} cost */
  correct(cost) {
    checkStack();
    const { scheduler } = this.pipe;
    const operands = [this.charge, this.surcharge, this.estimate, this.cost, cost];
    const answer = scheduler.askAbout(Op.SetCost, this.key, operands);
    this.surcharge = scheduler.result();
    this.cost = cost;
    this.pipe.dispatch(answer);
  }
}

module.exports = { Receipt };
