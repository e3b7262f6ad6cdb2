'use strict';

// One listener for each AbortSignal, however many tasks share it, and none once they are done.

/**
 * @typedef {object} Abortable
 * @property {() => void} withdraw Leaves the queue, without running any of the user's code.
 * @property {(reason: unknown) => void} abort
 */

/** @type {WeakMap<AbortSignal, Set<Abortable>>} */
const subscribers = new WeakMap();

/** @this {AbortSignal} */
function onAbort() {
  const targets = [...(subscribers.get(this) ?? [])];
  // All leave the queue first, so that the place of one is not given to the next.
  for (const target of targets) target.withdraw();
  for (const target of targets) target.abort(this.reason);
}

/**
 * @param {AbortSignal} signal
 * @param {Abortable} target
 */
function subscribe(signal, target) {
  const targets = subscribers.get(signal);
  if (targets) return void targets.add(target);
  subscribers.set(signal, new Set([target]));
  signal.addEventListener('abort', onAbort);
}

/**
 * @param {AbortSignal} signal
 * @param {Abortable} target
 */
function unsubscribe(signal, target) {
  const targets = subscribers.get(signal);
  if (!targets?.delete(target) || targets.size > 0) return;
  subscribers.delete(signal);
  signal.removeEventListener('abort', onAbort);
}

module.exports = { subscribe, unsubscribe };
