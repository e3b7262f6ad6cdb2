'use strict';

// `shutdown`: what waits is failed at once, what runs may finish, and at the deadline it is given up.

const check = require('../options/checks.js');
const { Op, Count, Outcome, Permit } = require('../backend/index.js');
const { cancelWaiting, change, rejectAll } = require('./control.js');
const { closedError, tagged, uncaught } = require('./errors.js');
const { UNKNOWN_PUSH } = require('./monitor.js');

/** @typedef {import('./dispatcher.js').Dispatcher} Dispatcher */

/**
 * Resolves when the pipe is idle.
 * @param {Dispatcher} pipe
 * @param {unknown} given
 */
async function shutDown(pipe, given) {
  const options = check.isAbsent(given) ? {} : check.options('options', given, ['timeout']);
  const timeout = check.optional(check.notNegative, 'timeout', options.timeout, Infinity);
  change(pipe, () => {
    pipe.onOverdue(() => giveUp(pipe));
    pipe.scheduler.askWith(Op.ShutDown, timeout, 0);
    const maps = pipe.idleness.openMaps();
    for (const map of maps) map.stopPulling();
    rejectAll(pipe, cancelWaiting(pipe), closedError(), 'aborted');
    for (const map of maps) map.closeInput();
  });
  await pipe.idleness.wait();
  pipe.scheduler.ask(Op.CancelShutdownDeadline, 0, 0);
  pipe.onOverdue(null);
}

/** @param {Dispatcher} pipe */
function giveUp(pipe) {
  const { running } = pipe.monitor;
  const error = () => closedError('The task had not finished by the end of the shutdown');
  change(pipe, () => {
    for (const { id, entry } of running) {
      // What the user does on hearing of one task may end another.
      if (!running.giveUp(id)) continue;
      if (typeof entry === 'function') giveUpPush(pipe, entry, error());
      else entry.giveUp(error(), pipe);
    }
    for (const map of pipe.idleness.openMaps()) map.end(null);
    // The count may have been overwritten, or may hold pushed tasks that were not listed.
    pipe.dispatch(pipe.scheduler.askWith(Op.SetActive, 0, 0));
  });
}

/**
 * For a pushed task that has no record.
 * @param {Dispatcher} pipe
 * @param {Function} callback
 * @param {Error} error
 */
function giveUpPush(pipe, callback, error) {
  pipe.release(pipe.read(Count.Active) > 0 ? Permit.Slot : Permit.Unmetered, Outcome.Late);
  pipe.monitor.publish(pipe.monitor.record(UNKNOWN_PUSH, 'aborted', tagged(error, {}, true)));
  uncaught(() => callback.call(null, error));
}

module.exports = { shutDown };
