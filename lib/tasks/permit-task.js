'use strict';

// `acquire`: a task whose work is the caller's own, from when it gets the permit until it releases that.

const { TASK_KEYS, parseTaskOptions } = require('../options/parse-task-options.js');
const { taskOptions } = require('../options/task-options.js');
const { PromiseTask, rejected } = require('./promise-task.js');
const { TaskContext } = require('./task-context.js');
const { State } = require('./task.js');

const KEYS = TASK_KEYS.filter((key) => key !== 'retry');

/** The pipe's `timeout` does not apply to a permit. */
const DEFAULTS = taskOptions({ timeout: Infinity });

class Permit {
  #context;

  /**
   * @param {TaskContext} context
   * @param {() => void} release
   */
  constructor(context, release) {
    this.#context = context;
    this.release = release;
  }

  get signal() {
    return this.#context.signal;
  }

  get setCost() {
    return this.#context.setCost;
  }

  [Symbol.dispose]() {
    this.release();
  }
}

class PermitTask extends PromiseTask {
  /** @param {TaskContext} context */
  attempt(context) {
    if (this.options.signal?.aborted) return super.attempt(context);
    let isReleased = false;
    const end = () => this.onFulfilled(context, undefined);
    const release = () => {
      if (isReleased) return;
      this.dispatcher.scheduler.checkStack();
      isReleased = true;
      // A listener of the signal is called in the middle of a timeout, which has to finish first.
      if (TaskContext.abandonedBy(context) && this.state === State.Running)
        Promise.resolve().then(end);
      else end();
    };
    this.resolvePromise(new Permit(context, release));
  }

  /** The pipe's `retry` does not apply to a permit. @param {unknown} error */
  judge(error) {
    return { error };
  }
}

/**
 * It also stands for the function of each such task, so `acquire` is the default label.
 * @param {import('../core/dispatcher.js').Dispatcher} dispatcher
 * @param {unknown} given
 */
function acquire(dispatcher, given) {
  let options = DEFAULTS;
  try {
    if (given !== undefined) options = parseTaskOptions(given, dispatcher.settings, false, KEYS);
  } catch (error) {
    return rejected(dispatcher, error);
  }
  if (options.timeout === undefined) options = taskOptions({ ...options, timeout: Infinity });
  return new PermitTask(dispatcher, acquire, options).submit();
}

module.exports = { acquire };
