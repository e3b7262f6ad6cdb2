'use strict';

// One listener for each AbortSignal, however many tasks share it, and none once they are done.

const { hasStackRoom } = require('../core/scheduler.js');

/**
 * An abort has two steps, so that all the targets of one signal leave the queue before any of the
 * user's code runs. Otherwise the slot of one target could be given to the next.
 * @typedef {object} Abortable
 * @property {() => void} withdraw Leaves the queue, without running any of the user's code.
 * @property {(reason: unknown) => void} abort Tells the user.
 */

/** @type {WeakMap<AbortSignal, Set<Abortable>>} */
const subscribers = new WeakMap();

/** @this {AbortSignal} */
function onAbort() {
  if (!hasStackRoom()) return void Promise.resolve().then(onAbort.bind(this));
  const targets = [...(subscribers.get(this) ?? [])];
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
