'use strict';

// A program may free the slot of a pushed task by hand, with `_next()` or a write to `active`. Nothing says
// whose slot that was, so it is taken to be that of the oldest.

const { abortError } = require('../core/errors.js');
const { UNKNOWN_PUSH } = require('../core/monitor.js');

/**
 * Settles up to `count` pushed tasks, and then does as `pipe.finish`.
 * @param {import('../core/dispatcher.js').Dispatcher} pipe
 * @param {number} answer To the op that freed the slots.
 * @param {number} count
 * @param {'fulfilled' | 'aborted'} ending
 * @param {() => void} [then]
 */
function finishFreed(pipe, answer, count, ending, then) {
  const { monitor } = pipe;
  /** @type {ReturnType<typeof monitor.record>[]} */
  const events = [];
  for (const { id, entry } of count > 0 ? monitor.running : []) {
    const isCallback = typeof entry === 'function';
    if (!isCallback && !entry.noteFreed) continue;
    monitor.running.remove(id);
    const error = ending === 'aborted' && abortError('Its slot was freed by a write to `active`');
    const isUnsettled = isCallback || entry.noteFreed();
    events.push(
      isUnsettled ? monitor.record(isCallback ? UNKNOWN_PUSH : entry, ending, error) : null,
    );
    if (events.length >= count) break;
  }
  const report = () => {
    for (const event of events) monitor.publish(event);
    then?.();
  };
  pipe.finish(answer, report, []);
}

module.exports = { finishFreed };
