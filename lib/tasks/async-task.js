'use strict';

// A task whose attempt ends when what its function returns has settled.

const { NO_TICKET } = require('../core/dispatcher.js');
const { raise, uncaught } = require('../core/errors.js');
const { TaskContext } = require('./task-context.js');
const { State, Task } = require('./task.js');

class AsyncTask extends Task {
  /**
   * @param {import('../core/dispatcher.js').Dispatcher} dispatcher
   * @param {Function} method
   * @param {import('../options/task-options.js').TaskOptions} options
   * @param {import('../core/scope.js').Scope | null} scope
   */
  constructor(dispatcher, method, options, scope) {
    super(dispatcher, method, options, scope);
    /** @type {TaskContext | null} That of the latest attempt. */
    this.context = null;
    this.startedAt = NaN;
  }

  /** @param {number} answer To its submission. */
  admit(answer) {
    try {
      this.dispatcher.admit(this, answer);
    } catch (fromListener) {
      // The caller must still get the task's promise.
      raise(fromListener);
    }
  }

  run() {
    const { scheduler, settings } = this.dispatcher;
    this.startedAt = scheduler.startTime();
    const receipt = settings.countsCost ? this.openReceipt() : null;
    this.attempt((this.context = new TaskContext(this.attempts, receipt)));
  }

  /** Returns the function that corrects the cost of the attempt which is starting. */
  openReceipt() {
    const { dispatcher, options } = this;
    const receipt = dispatcher.scheduler.receipt(options.cost);
    return (/** @type {number} */ cost) => {
      dispatcher.scheduler.checkStack();
      dispatcher.dispatch(dispatcher.scheduler.setCost(receipt, options, cost));
    };
  }

  /** @param {TaskContext} context */
  attempt(context) {
    const { signal } = this.options;
    // Bound functions are cheaper to make, and to call for the first time, than closures.
    const onRejected = this.onRejected.bind(this, context);
    try {
      // Another listener of the signal may have freed a slot before ours was called.
      if (signal?.aborted) throw signal.reason;
      Promise.resolve(this.call(context)).then(this.onFulfilled.bind(this, context), onRejected);
    } catch (error) {
      Promise.reject(error).catch(onRejected);
    }
  }

  /** @type {(context: TaskContext) => unknown} */
  call(context) {
    return this.method.call(undefined, context);
  }

  /**
   * @param {TaskContext} context
   * @param {unknown} value
   */
  onFulfilled(context, value) {
    if (TaskContext.abandonedBy(context) === undefined) this.succeed(value);
    else this.endAbandoned(context);
  }

  /**
   * @param {TaskContext} context
   * @param {any} error
   */
  onRejected(context, error) {
    const reason = TaskContext.abandonedBy(context);
    if (reason === undefined) return this.failAttempt(error);
    uncaught(() => {
      // A function that gives up because its signal says so has nothing new to report.
      if (error !== reason && error?.cause !== reason) this.dispatcher.pipe.emit('outdated', error);
    });
    this.endAbandoned(context);
  }

  /** @param {TaskContext} context */
  endAbandoned(context) {
    this.dispatcher.monitor.countAbandoned(-1);
    if (context === this.context) this.endLate();
  }

  /** @param {Error} reason */
  abandon(reason) {
    const context = /** @type {TaskContext} */ (this.context);
    if (TaskContext.abandonedBy(context) !== undefined) return;
    this.dispatcher.monitor.countAbandoned(1);
    TaskContext.abandon(context, reason);
  }

  /** @param {unknown} error */
  judge(error) {
    const { dispatcher, options } = this;
    if (this.isSettled || (options.retry ?? dispatcher.settings.retry) === undefined)
      return { error };
    return require('./retry.js').judge(dispatcher, options, this.attempts, error);
  }

  /** The reactions to its promise are its callbacks, so the pipe is not idle before they have run. */
  notify() {
    const { idleness } = this.dispatcher;
    if (this.state !== State.Ended || idleness.isDue) idleness.holdForReactions();
  }

  /** Aborts the signal of the attempt that runs. @param {unknown} reason */
  interrupt(reason) {
    if (this.holdsSlot()) TaskContext.abort(/** @type {TaskContext} */ (this.context), reason);
  }

  /** The first step of an abort. A running task keeps its slot. */
  withdraw() {
    if (this.state === State.Waiting && this.ticket !== NO_TICKET)
      this.dispatcher.cancel(this.ticket);
  }
}

module.exports = { AsyncTask };
