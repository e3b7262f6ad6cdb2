'use strict';

// The text of the warning about a process that exits with tasks left.

const { builtin } = require('../backend/builtin.js');

const { inspect } = builtin('node:util');

const MAX_NAMED = 10;

const ADVICE =
  'A pushed function must call its callback, even if it is async. Also look for a task ' +
  'that awaits another on the same pipe, a limit of 0, or a pause with no resume.';

/** @type {(count: number, state: string) => string} */
const tasks = (count, state) => `${count} ${state} ${count === 1 ? 'task' : 'tasks'}`;

/**
 * @param {{ waiting: number, running: number }} counts
 * @param {object[]} holders Those of the running tasks that are known.
 */
function warnOfExit({ waiting, running }, holders) {
  const lines = holders
    .slice(0, MAX_NAMED)
    .map((task) => `  ${inspect(task, { breakLength: Infinity })}`);
  if (holders.length > MAX_NAMED) lines.push(`  and ${holders.length - MAX_NAMED} more`);
  if (lines.length > 0) lines.unshift('These hold the slots:');
  else if (running > 0) lines.push('Set NODE_DEBUG=bagpipe to see which tasks hold the slots.');
  process.emitWarning(
    `The process is exiting with ${tasks(waiting, 'waiting')}, and ` +
      `${tasks(Math.max(running, holders.length), 'running')} that never finished.`,
    { type: 'BagpipeWarning', detail: [ADVICE, ...lines].join('\n') },
  );
}

module.exports = { warnOfExit };
