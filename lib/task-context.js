'use strict';

/** What a promise task is given. Its AbortController is made only if `signal` is read. */
class TaskContext {
  /** @type {AbortController | { reason: unknown } | undefined} A reason if it was aborted unread. */
  #state;

  /** @param {number} attempt */
  constructor(attempt) {
    this.attempt = attempt;
  }

  get signal() {
    const state = this.#state;
    if (state instanceof AbortController) return state.signal;
    const controller = (this.#state = new AbortController());
    if (state) controller.abort(state.reason);
    return controller.signal;
  }

  /**
   * @param {TaskContext} context
   * @param {unknown} reason
   */
  static abort(context, reason) {
    if (context.#state instanceof AbortController) context.#state.abort(reason);
    else context.#state ??= { reason };
  }
}

module.exports = { TaskContext };
