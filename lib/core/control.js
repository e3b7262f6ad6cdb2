'use strict';

// What acts on a whole pipe from outside.

const { Op, Count, Verdict } = require('./addon.js');
const { abortError } = require('./errors.js');
const { checkStack } = require('./scheduler.js');

/** @typedef {import('./dispatcher.js').Dispatcher} Dispatcher */

/**
 * Makes a change of several steps, and then starts what it has made room for.
 * @param {Dispatcher} pipe
 * @param {() => void} work
 */
function change(pipe, work) {
  checkStack();
  const steps = () => {
    work();
    pipe.advance();
  };
  pipe.finish(Verdict.None, steps, []);
}

/**
 * @param {number} op
 * @returns {(pipe: Dispatcher, number?: number) => void}
 */
const command =
  (op) =>
  (pipe, number = 0) => {
    checkStack();
    pipe.dispatch(pipe.scheduler.askWith(op, number, 0));
  };

const [pause, resume, setActive] = [Op.Pause, Op.Resume, Op.SetActive].map(command);

/**
 * Fails every waiting task, and returns how many there were.
 * @param {Dispatcher} pipe
 * @param {Error} error
 * @param {{ isRefused: boolean, maps: import('./idleness.js').OpenMap[] }} how
 */
function failWaiting(pipe, error, { isRefused, maps }) {
  const tickets = pipe.scheduler.native().waitingTickets();
  change(pipe, () => {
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
  const maps = pipe.idleness.openMaps();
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

module.exports = { change, pause, resume, setActive, failWaiting, clear, stats };
