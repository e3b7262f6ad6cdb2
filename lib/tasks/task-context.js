'use strict';

const check = require('../options/checks.js');

/** Symbols, since a private field makes each context slower to make. */
const STATE = Symbol('state');
const RECEIPT = Symbol('receipt');

/** What a promise task is given. Its AbortController is made only if `signal` is read. */
class TaskContext {
  /**
   * @param {number} attempt
   * @param {import('./receipt.js').Receipt | null} receipt Null if nothing counts cost.
   */
  constructor(attempt, receipt) {
    this.attempt = attempt;
    /** @type {AbortController | { reason: unknown } | undefined} Just the reason, if it was aborted before `signal` was read. */
    this[STATE] = undefined;
    if (receipt !== null) this[RECEIPT] = receipt;
  }

  /** A getter, so that it can be taken out of the context. */
  get setCost() {
    return (/** @type {unknown} */ given) => {
      const cost = check.cost('setCost(cost)', given);
      this[RECEIPT]?.correct(cost);
    };
  }

  get signal() {
    const state = this[STATE];
    if (state instanceof AbortController) return state.signal;
    const controller = (this[STATE] = new AbortController());
    if (state) controller.abort(state.reason);
    return controller.signal;
  }

  /**
   * @param {TaskContext} context
   * @param {unknown} reason
   */
  static abort(context, reason) {
    const state = context[STATE];
    if (state instanceof AbortController) state.abort(reason);
    else context[STATE] ??= { reason };
  }
}

module.exports = { TaskContext };
