'use strict';

// Chooses what runs the scheduler: the addon if it can be loaded, and otherwise WebAssembly. The choice is made
// once, at the first task, so that a bundle may import the addon after this file, and a startup snapshot needs neither.

const { needRoomForFirstOp } = require('../core/stack.js');
const { Layout } = require('../scheduler/codes.js');
const { findAddon, forcedBackend, unavailable } = require('./binary.js');

/**
 * @typedef {object} Exports What the addon and `wasm.js` both have.
 * @property {SharedArrayBuffer} memory The registers are in it, from `offset` on.
 * @property {number} [offset]
 * @property {() => void} call Carries out the op in the registers.
 * @property {(owner: object) => number} open Makes a pipe's state, which lasts no longer than `owner`.
 * @property {(owner: object) => void} [onDropped] Must be told when an op has dropped that state.
 */

/**
 * @param {'native' | 'wasm'} name
 * @param {Exports} exports
 */
function describe(name, { memory, offset = 0, call, open, onDropped }) {
  const floats = new Float64Array(memory, offset, Layout.Floats);
  const list = new Float64Array(memory, floats.byteOffset + floats.byteLength, Layout.List);
  const ints = new Int32Array(memory, list.byteOffset + list.byteLength, Layout.Ints);
  const text = new Uint16Array(memory, ints.byteOffset + ints.byteLength, Layout.Text);
  return { floats, list, ints, text, call, open, onDropped, name };
}

/** It is empty until `loadBackend` has been called. */
const backend = /** @type {ReturnType<typeof describe>} */ ({});

function choose() {
  needRoomForFirstOp();
  const addon = findAddon();
  if (addon) return describe('native', addon);
  if (forcedBackend() === 'native') throw unavailable('BAGPIPE_BACKEND=native');
  try {
    if (!('WebAssembly' in globalThis)) throw new Error('it is disabled');
    return describe('wasm', require('./wasm.js'));
  } catch (/** @type {any} */ error) {
    throw unavailable('The limiter', `WebAssembly is not available either: ${error.message}`);
  }
}

const loadBackend = () => (backend.name === undefined ? Object.assign(backend, choose()) : backend);

/** @param {string} subject What needs the limiter itself to run on the addon. */
function expectNative(subject) {
  const addon = findAddon();
  if (addon === undefined || loadBackend().name === 'wasm') throw unavailable(subject);
  return addon;
}

// By the first task, the process may have no descriptor left. In a bundle, and so in a snapshot, neither line opens a file.
if (findAddon() === undefined) require('./wasm-module.js');

module.exports = { backend, loadBackend, expectNative };
