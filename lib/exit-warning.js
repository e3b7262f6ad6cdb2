'use strict';

// A process that runs out of work while tasks still wait has a bug, which would pass in silence.

const { countStuck } = require('./native');

let isListening = false;

function warnIfStuck() {
  const { waiting, running } = countStuck();
  if (waiting === 0) return;
  process.off('beforeExit', warnIfStuck);
  process.emitWarning(
    `The process is exiting with ${waiting} waiting ${waiting === 1 ? 'task' : 'tasks'}, and ` +
      `${running} running ${running === 1 ? 'task' : 'tasks'} that never finished.`,
    {
      type: 'BagpipeWarning',
      detail:
        'A pushed function must call its callback, even if it is async. Also look for a task ' +
        'that awaits another on the same pipe, a limit below 1, or a pause with no resume.',
    },
  );
}

function warnAtExit() {
  if (isListening) return;
  isListening = true;
  process.on('beforeExit', warnIfStuck);
}

module.exports = { warnAtExit };
