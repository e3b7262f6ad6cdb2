'use strict';

// What acts on a whole pipe: failing all that waits, and reading its counts.

const { Count } = require('./addon.js');
const { abortError } = require('./errors.js');

/** @typedef {import('./dispatcher.js').Dispatcher} Dispatcher */

/**
 * Fails every waiting task, and returns how many there were.
 * @param {Dispatcher} pipe
 * @param {Error} error
 * @param {{ isRefused: boolean, maps: import('./dispatcher.js').OpenMap[] }} how
 */
function failWaiting(pipe, error, { isRefused, maps }) {
  const tickets = pipe.scheduler.native().waitingTickets();
  pipe.change(() => {
    // Callbacks may push, so every task leaves the queue before the first of them runs.
    const tasks = tickets.map((ticket) => pipe.cancel(ticket, isRefused));
    for (const map of maps) map.withdraw();
    for (const map of maps) map.abort(error);
    for (const task of tasks) pipe.deliver(task, () => task.fail(error));
  });
  return tickets.length;
}

/** @param {Dispatcher} pipe */
function clear(pipe) {
  const maps = [...(pipe.openMaps ?? [])];
  return failWaiting(pipe, abortError('The pipe was cleared'), { isRefused: false, maps });
}

/** @param {Dispatcher} pipe */
const stats = (pipe) => ({
  running: pipe.read(Count.Running),
  waiting: pipe.read(Count.Waiting),
  started: pipe.read(Count.Started),
  finished: pipe.read(Count.Finished),
  timedOut: pipe.read(Count.TimedOut) + pipe.read(Count.Expired),
  refused: pipe.read(Count.Refused),
  aborted: pipe.read(Count.Aborted),
});

module.exports = { failWaiting, clear, stats };
