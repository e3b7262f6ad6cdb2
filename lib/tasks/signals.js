'use strict';

// One listener for each AbortSignal, however many tasks share it, and none once they are done.

const { builtin } = require('../backend/builtin.js');
const { ROOM_TO_END, hasRoom } = require('../core/stack.js');

const { addAbortListener } = builtin('node:events');

/**
 * An abort has two steps, so that all the targets of one signal leave the queue before any of the
 * user's code runs. Otherwise the slot of one target could be given to the next.
 * @typedef {object} Abortable
 * @property {() => void} withdraw Leaves the queue, without running any of the user's code.
 * @property {(reason: unknown) => void} abort Tells the user.
 */

/** @type {WeakMap<AbortSignal, { targets: Set<Abortable>, onAbort: () => void }>} */
const subscriptions = new WeakMap();

/**
 * @param {AbortSignal} signal
 * @param {Abortable} target
 */
function subscribe(signal, target) {
  const subscription = subscriptions.get(signal);
  if (subscription) return void subscription.targets.add(target);
  const targets = new Set([target]);
  const onAbort = () => {
    if (!hasRoom(ROOM_TO_END)) return void Promise.resolve().then(onAbort);
    const aborted = [...targets];
    for (const each of aborted) each.withdraw();
    for (const each of aborted) each.abort(signal.reason);
  };
  // Unlike a plain listener, this one is not silenced by another's `stopImmediatePropagation`.
  addAbortListener(signal, onAbort);
  subscriptions.set(signal, { targets, onAbort });
}

/**
 * @param {AbortSignal} signal
 * @param {Abortable} target
 */
function unsubscribe(signal, target) {
  const subscription = subscriptions.get(signal);
  if (!subscription?.targets.delete(target) || subscription.targets.size > 0) return;
  subscriptions.delete(signal);
  signal.removeEventListener('abort', subscription.onAbort);
}

module.exports = { subscribe, unsubscribe };
