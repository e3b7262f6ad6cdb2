'use strict';

// A program may free the slot of a pushed task by hand, with `_next()` or a write to `active`. Nothing says
// whose slot that was, so the scheduler takes it to be that of the oldest, and *untracks* that task. The task is
// settled then, though it may still call back or time out.

const { abortError, copierOf } = require('../core/errors.js');
const { Flag } = require('../scheduler/codes.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */

/**
 * A listener may push, so every task is untracked before the first is reported.
 * @param {Dispatcher} dispatcher
 * @param {number[]} tickets
 * @param {(() => Error) | null} makeError
 */
function settleAll(dispatcher, tickets, makeError) {
  const tasks = tickets.map((ticket) => dispatcher.entry(ticket));
  for (const task of tasks) task.onUntracked();
  for (const task of tasks) {
    const event = task.settle(makeError ? 'aborted' : 'fulfilled', makeError?.());
    if (event !== null) dispatcher.monitor.publish(event);
  }
}

/** Returns the answer to dispatch. @param {Dispatcher} dispatcher */
function freeSlot(dispatcher, slots = 1) {
  dispatcher.idleness.holdDuring(() =>
    settleAll(dispatcher, dispatcher.scheduler.freeSlot(slots), null),
  );
  return Flag.More;
}

/**
 * @param {Dispatcher} dispatcher
 * @param {number} slots
 */
function overwriteActive(dispatcher, slots) {
  dispatcher.scheduler.checkStack();
  dispatcher.idleness.holdDuring(() => {
    const { answer, ended } = dispatcher.scheduler.setActive(slots);
    settleAll(dispatcher, ended, copierOf(abortError('Its slot was freed by a write to `active`')));
    dispatcher.dispatch(answer);
  });
}

module.exports = { freeSlot, overwriteActive };
