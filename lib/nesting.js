'use strict';

// A task that calls back at once starts the next inside its own call, so a backlog of them nests.
// Past MAX_DEPTH, work is put off until the stack has unwound. All pipes share the one stack.

const { uncaught } = require('./errors');
const { Scope } = require('./scope');

/** @typedef {import('./dispatcher').Dispatcher} Dispatcher */

/** It leaves each task over a hundred frames. Node aborts if the stack overflows in an async scope. */
const MAX_DEPTH = 64;

const nesting = {
  depth: 0,
  /** @type {(() => void)[]} */
  deferred: [],
  isCatchingUp: false,
};

const isTooDeep = () => nesting.depth >= MAX_DEPTH;

/**
 * Calls `method` once the stack has unwound, in the present async context.
 * @param {Dispatcher} dispatcher It is not idle until then.
 * @param {Function} method
 * @param {unknown} self
 * @param {ArrayLike<unknown>} args
 */
function defer({ watchers }, method, self, args) {
  const scope = new Scope();
  watchers.enter();
  nesting.deferred.push(() => {
    scope.runInAsyncScope(uncaught, null, () => Reflect.apply(method, self, args));
    scope.runInAsyncScope(uncaught, null, () => watchers.leave());
  });
}

function catchUp() {
  nesting.isCatchingUp = true;
  try {
    for (let work; (work = nesting.deferred.shift());) work();
  } finally {
    nesting.isCatchingUp = false;
  }
}

/**
 * Calls `method` on a task that has waited, in the async context of its caller.
 * @param {import('./task-store').Task} task
 * @param {(dispatcher: Dispatcher, answer: number, hasWaited: boolean) => void} method
 * @param {Dispatcher} dispatcher
 * @param {number} answer
 */
function nest(task, method, dispatcher, answer) {
  nesting.depth++;
  try {
    task.scope.runInAsyncScope(method, task, dispatcher, answer, true);
  } finally {
    nesting.depth--;
  }
  if (nesting.deferred.length > 0 && nesting.depth === 0 && !nesting.isCatchingUp) catchUp();
}

module.exports = { isTooDeep, defer, nest };
