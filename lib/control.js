'use strict';

// Operations that take tasks or slots away from a pipe, and so may leave it idle.

const { Gauge, Verdict } = require('./native');
const { abortError } = require('./errors');
const { isTooDeep, defer } = require('./nesting');

/** @typedef {import('./dispatcher').Dispatcher} Dispatcher */

/**
 * @param {Dispatcher} dispatcher
 * @param {() => void} change
 */
function judgingIdle(dispatcher, change) {
  const wasBusy = dispatcher.read(Gauge.IsIdle) === 0;
  dispatcher.holdingIdle(() => {
    dispatcher.watchers.mayBeIdle ||= wasBusy;
    change();
    dispatcher.catchUp();
  });
}

/**
 * `pipe.clear()`.
 * @param {Dispatcher} dispatcher
 */
function clear(dispatcher) {
  const maps = [...(dispatcher.openMaps ?? [])];
  return failAll(
    dispatcher,
    () => dispatcher.scheduler.clear(),
    maps,
    abortError('The pipe was cleared'),
  );
}

/**
 * Fails what waits for a shared limit that cannot be reached.
 * @param {Dispatcher} dispatcher
 * @param {Error} error
 */
function failWaiting(dispatcher, error) {
  failAll(dispatcher, () => dispatcher.scheduler.refuseWaiting(), [], error);
}

/**
 * @param {Dispatcher} dispatcher
 * @param {() => number[]} forget Has the scheduler forget the tasks.
 * @param {import('./mapping').Mapping[]} maps
 * @param {Error} error
 */
function failAll(dispatcher, forget, maps, error) {
  let count = 0;
  judgingIdle(dispatcher, () => {
    // Callbacks may push, so every ticket is given up before the first of them runs.
    const tasks = forget().map((ticket) => leave(dispatcher, ticket));
    count = tasks.length;
    for (const map of maps) map.withdraw();
    for (const map of maps) map.abort(error);
    for (const task of tasks) dispatcher.deliver(task, () => task.fail(error));
  });
  return count;
}

/**
 * Drops waiting tasks as the original's `queue = []` does: pushed ones without a word.
 * @param {Dispatcher} dispatcher
 * @param {number[]} tickets
 */
function drop(dispatcher, tickets) {
  if (tickets.length === 0) return;
  const error = abortError('The task was dropped from the queue');
  judgingIdle(dispatcher, () => {
    for (const ticket of tickets) dispatcher.scheduler.abort(ticket);
    for (const task of tickets.map((ticket) => leave(dispatcher, ticket))) task.drop(error);
  });
}

/**
 * @param {Dispatcher} dispatcher
 * @param {number} ticket Of a task that the scheduler has forgotten.
 */
function leave(dispatcher, ticket) {
  const task = dispatcher.take(ticket);
  task.noteRemoval();
  return task;
}

/**
 * `pipe.active = active`.
 * @param {Dispatcher} dispatcher
 * @param {number} active
 */
function setActive(dispatcher, active) {
  judgingIdle(dispatcher, () => dispatcher.scheduler.setActive(active));
}

/**
 * `pipe._next()`.
 * @param {Dispatcher} dispatcher
 */
function freeSlot(dispatcher) {
  if (isTooDeep()) return defer(dispatcher, freeSlot, null, [dispatcher]);
  // On a pipe without a limit, what it ends is a task that holds no slot.
  const receipt = dispatcher.read(Gauge.Active) > 0 ? Verdict.Start : Verdict.StartUncounted;
  dispatcher.holdingIdle(() => dispatcher.finish(receipt));
}

module.exports = { clear, failWaiting, drop, setActive, freeSlot };
