'use strict';

// `shutdown`: what waits is failed at once, what runs may finish, and at the deadline it is given up.

const check = require('../options/checks.js');
const { cancelWaiting, rejectAll } = require('./control.js');
const { closedError, copierOf } = require('./errors.js');

/** @typedef {import('./dispatcher.js').Dispatcher} Dispatcher */

/**
 * @param {Dispatcher} dispatcher
 * @param {{ disconnect(): Promise<void>, leaveSoon(): void } | null} link To a shared limit.
 * @param {unknown} given
 */
async function shutDown(dispatcher, link, given) {
  const options = check.memberOptions(given, ['timeout']);
  const timeout = check.optional(check.notNegative, 'timeout', options.timeout, Infinity);
  dispatcher.change(() => {
    dispatcher.close(() => {
      giveUp(dispatcher);
      link?.leaveSoon();
    });
    dispatcher.scheduler.shutDown(timeout);
    const maps = dispatcher.idleness.openMaps();
    for (const map of maps) map.stopPulling();
    rejectAll(dispatcher, cancelWaiting(dispatcher), closedError(), 'aborted');
    for (const map of maps) map.closeInput();
  });
  await dispatcher.idleness.wait();
  await link?.disconnect();
  dispatcher.scheduler.cancelShutdownDeadline();
}

/** @param {Dispatcher} dispatcher */
function giveUp(dispatcher) {
  const makeError = copierOf(closedError('The task had not finished by the end of the shutdown'));
  dispatcher.change(() => {
    for (const task of dispatcher.runningTasks())
      dispatcher.deliver(task, () => task.giveUp(makeError()));
    for (const map of dispatcher.idleness.openMaps()) map.end(null);
    // The count may have been overwritten, or may hold pushed tasks that are untracked.
    require('../original/slots.js').overwriteActive(dispatcher, 0);
  });
}

module.exports = { shutDown };
