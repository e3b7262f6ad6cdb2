'use strict';

// Making a timer or a promise runs the user's `async_hooks`, which may use a pipe. So the imports of the
// WebAssembly module leave such work here, and `wasm.js` does it once the module has returned.

/** @type {(() => void)[]} */
const postponed = [];

module.exports = { postponed };
