'use strict';

// `acquire`: a task whose work is the caller's own, from when it gets the permit until it releases that.

const { checkStack } = require('../core/stack.js');
const { PLAIN, TASK_KEYS, parseTaskOptions } = require('../options/task-options.js');
const { PromiseTask, rejected } = require('./promise-task.js');

const KEYS = TASK_KEYS.filter((key) => key !== 'retry');
const DEFAULTS = PLAIN.withOwnTimeout();

class Permit {
  #context;

  /**
   * @param {import('./task-context.js').TaskContext} context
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
  /** @param {import('./attempt.js').Attempt} attempt */
  run(attempt) {
    const { signal } = this.options;
    if (signal?.aborted) return super.run(attempt);
    let isReleased = false;
    const end = () => attempt.onFulfilled(undefined);
    const release = () => {
      if (isReleased) return;
      checkStack();
      isReleased = true;
      // A listener of the signal is called in the middle of a timeout, which has to finish first.
      if (attempt.isBeingAbandoned()) Promise.resolve().then(end);
      else end();
    };
    this.resolvePromise(new Permit(attempt.context, release));
  }
}

/**
 * It also stands for the function of each such task, so `acquire` is the default label.
 * @param {import('../core/dispatcher.js').Dispatcher} pipe
 * @param {unknown} given
 */
function acquire(pipe, given) {
  let options = DEFAULTS;
  try {
    if (given !== undefined)
      options = parseTaskOptions(given, pipe.policies, false, KEYS).withOwnTimeout();
  } catch (error) {
    return rejected(error);
  }
  const { policies } = pipe;
  return new PermitTask(pipe, acquire, options).submit(
    policies.retry ? { ...policies, retry: undefined } : policies,
  );
}

module.exports = { acquire };
