'use strict';

// What acts on a whole pipe from outside.

const { Op, Count, Verdict } = require('./addon.js');
const { abortError } = require('./errors.js');
const { checkStack } = require('./stack.js');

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
 * @param {Dispatcher} pipe
 * @param {number} op
 * @param {string | undefined} key
 * @param {number[]} operands
 */
function command(pipe, op, key, operands) {
  checkStack();
  pipe.dispatch(pipe.scheduler.askAbout(op, key, operands));
}

/** @type {(pipe: Dispatcher, ms: number, key?: string) => void} */
const pause = (pipe, ms, key) => command(pipe, Op.Pause, key, [ms]);

/** @type {(pipe: Dispatcher, key?: string) => void} */
const resume = (pipe, key) => command(pipe, Op.Resume, key, []);

/** @type {(pipe: Dispatcher, slots: number) => void} */
const setActive = (pipe, slots) => command(pipe, Op.SetActive, undefined, [slots]);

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
  limit: pipe.read(Count.Limit),
});

/**
 * @param {Dispatcher} pipe
 * @param {string} key
 */
function keyStats({ scheduler }, key) {
  scheduler.askAbout(Op.ReadKey, key, []);
  return { running: scheduler.result(0), waiting: scheduler.result(1) };
}

module.exports = { change, pause, resume, setActive, failWaiting, clear, stats, keyStats };
