'use strict';

// Chooses what runs the scheduler: the addon if it can be loaded, and otherwise WebAssembly.

const { forced, isBundled, findAddon, unavailable } = require('./binary.js');

/** @typedef {import('./binary.js').Addon} Addon */

const FORCED_NATIVE = 'BAGPIPE_BACKEND=native';

let isInUse = false;

/** @returns {Addon & Partial<Pick<typeof import('./wasm.js'), 'connect'>>} */
function loadFirst() {
  const addon = findAddon();
  if (addon) return addon;
  // A bundle may yet import the addon, so there the first pipe throws.
  if (forced === 'native' && !isBundled) throw unavailable(FORCED_NATIVE);
  try {
    if (!('WebAssembly' in globalThis)) throw new Error('it is disabled');
    return /** @type {any} */ (require('./wasm.js'));
  } catch (/** @type {any} */ error) {
    throw unavailable('The limiter', `WebAssembly is not available either: ${error.message}`);
  }
}

/** @param {Addon} exports */
function backendOf({ memory, offset = 0, Layout, call, Pipe, EventLoop, realTime, countStuck }) {
  // The registers, which carry the operands and the answer of `call`.
  const integers = new Int32Array(memory, offset, Layout.Integers);
  const numbers = new Float64Array(memory, offset + integers.byteLength, Layout.Numbers);
  const time = new Float64Array(memory, numbers.byteOffset + numbers.byteLength, 1);
  const text = new Uint16Array(memory, time.byteOffset + time.byteLength, Layout.Text);
  const name = call === findAddon()?.call ? 'native' : 'wasm';
  return { name, call, integers, numbers, time, text, Pipe, EventLoop, realTime, countStuck };
}

const first = loadFirst();
const { Op, Verdict, Reason, Count, Source, Outcome, Permit, Flag, Layout } = first;

/** Read its members at each use. In a bundle they change, if the addon is imported after this file. */
const backend = backendOf(first);

/**
 * Moves the limiter to the addon, unless it has been used already.
 * @param {Addon} addon
 */
function offerAddon(addon) {
  if (backend.name === 'wasm' && !isInUse) Object.assign(backend, backendOf(addon));
}

/** @param {string} subject What needs the limiter itself to run on the addon. */
function expectNative(subject) {
  const addon = findAddon();
  if (backend.name === 'wasm' || addon === undefined) throw unavailable(subject);
  return addon;
}

/** @type {(...args: ConstructorParameters<Addon['Pipe']>) => import('../binding').Pipe} */
function createPipe(owner, shared) {
  if (forced === 'native') expectNative(FORCED_NATIVE);
  isInUse = true;
  return new backend.Pipe(owner, shared);
}

module.exports = {
  Op,
  Verdict,
  Reason,
  Count,
  Source,
  Outcome,
  Permit,
  Flag,
  Layout,
  backend,
  createPipe,
  connectWasm: first.connect,
  offerAddon,
  expectNative,
};
