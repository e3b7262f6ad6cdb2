'use strict';

const OURS = Symbol.for('bagpipe-rs.listener');

/**
 * A test runner or a development server loads the package many times. Each load replaces the listener of the
 * one before, which would otherwise keep that load in memory.
 * @param {'beforeExit' | 'exit'} event
 * @param {() => void} listener
 */
function listenToProcess(event, listener) {
  const emitter = /** @type {import('node:events').EventEmitter} */ (process);
  for (const old of emitter.listeners(event))
    if (OURS in old) emitter.off(event, /** @type {any} */ (old));
  emitter.on(event, Object.assign(listener, { [OURS]: true }));
}

module.exports = { listenToProcess };
