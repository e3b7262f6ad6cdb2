'use strict';

// A program may free the slot of a pushed task by hand, with `_next()` or a write to `active`. Nothing says
// whose slot that was, so it is taken to be that of the oldest.

const { Count } = require('../core/addon.js');
const { abortError } = require('../core/errors.js');
const { UNKNOWN_PUSH } = require('../core/monitor.js');

/**
 * Settles as many pushed tasks as there are running tasks without a slot.
 * @param {import('../core/dispatcher.js').Dispatcher} pipe
 * @param {'fulfilled' | 'aborted'} ending
 */
function forgetFreed(pipe, ending) {
  const { monitor } = pipe;
  const listed = monitor.running.list();
  const pushed = listed.filter(({ entry }) => typeof entry === 'function' || entry.noteFreed);
  const freed = pushed.slice(0, Math.max(listed.length - pipe.read(Count.Running), 0));
  const events = freed.map(({ id, entry }) => {
    monitor.running.remove(id);
    const task = typeof entry === 'function' ? UNKNOWN_PUSH : entry;
    if (task.noteFreed?.() === false) return null;
    const error = ending === 'aborted' && abortError('Its slot was freed by a write to `active`');
    return monitor.record(task, ending, error);
  });
  for (const event of events) monitor.publish(event);
}

module.exports = { forgetFreed };
