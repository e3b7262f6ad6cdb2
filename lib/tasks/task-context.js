'use strict';

const check = require('../options/checks.js');

/** Symbols, since a private field makes each context slower to make. */
const STATE = Symbol('state');
const CORRECT_COST = Symbol('correctCost');
const ABANDONED_BY = Symbol('abandonedBy');

/** What one attempt of a promise task is given. Its AbortController is made only if `signal` is read. */
class TaskContext {
  /**
   * @param {number} attempt
   * @param {((cost: number) => void) | null} correctCost Null if nothing counts cost.
   */
  constructor(attempt, correctCost) {
    this.attempt = attempt;
    /** @type {AbortController | { reason: unknown } | undefined} Just the reason, if it was aborted before `signal` was read. */
    this[STATE] = undefined;
    /** @type {Error | undefined} */
    this[ABANDONED_BY] = undefined;
    this[CORRECT_COST] = correctCost;
  }

  /** A getter, so that it can be taken out of the context. */
  get setCost() {
    return (/** @type {unknown} */ given) => {
      const cost = check.cost('setCost(cost)', given);
      this[CORRECT_COST]?.(cost);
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

  /**
   * @param {TaskContext} context
   * @param {Error} reason The attempt's timeout, or the deadline of a shutdown.
   */
  static abandon(context, reason) {
    context[ABANDONED_BY] = reason;
    TaskContext.abort(context, reason);
  }

  /** @param {TaskContext} context */
  static abandonedBy(context) {
    return context[ABANDONED_BY];
  }
}

module.exports = { TaskContext };
