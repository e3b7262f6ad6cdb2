'use strict';

// Chooses what runs the scheduler: the addon if it can be loaded, and otherwise WebAssembly. It finds the binary
// in a way that no bundler follows, since one that sees a `.node` file asks for a loader. `addon.js` is the other way.

const { platform, arch } = process;

/** @type {Partial<Record<NodeJS.Platform, string[]>>} */
const ABI_SUFFIXES = { linux: ['-gnu', '-musl', '-gnueabihf'], win32: ['-msvc', '-gnu'] };

/**
 * What `register` in `src/node/mod.rs` adds to the exports that napi-rs declares.
 * @typedef {Record<'Op' | 'Verdict' | 'Reason' | 'Count' | 'Source' | 'Outcome' | 'Permit' | 'Flag' | 'Layout',
 *   Record<string, number>> & { call(): void, memory: SharedArrayBuffer, offset?: number,
 *   watchNesting?(counter: { depth: number }): void }} Protocol
 */

/** @typedef {typeof import('../binding') & Protocol} Addon */

const forced = readSetting();

/** @type {Addon | undefined} */
let addon;
/** @type {Error | undefined} Why a binary that is there could not be loaded. */
let failure;
let isInUse = false;

function readSetting() {
  let value;
  try {
    value = process.env.BAGPIPE_BACKEND || undefined;
  } catch {
    // Deno needs a permission for this.
  }
  if (value === undefined || value === 'native' || value === 'wasm') return value;
  throw new TypeError(`Expected BAGPIPE_BACKEND to be 'native' or 'wasm', but received '${value}'`);
}

/** @param {((target: string) => Addon)[]} loaders */
function findAddon(...loaders) {
  for (const suffix of forced === 'wasm' ? [] : (ABI_SUFFIXES[platform] ?? [''])) {
    for (const load of loaders) {
      try {
        addon ??= load(`${platform}-${arch}${suffix}`);
      } catch (/** @type {any} */ error) {
        if (!/MODULE_NOT_FOUND/.test(error.code) && !/not found in bundle/.test(error.message))
          failure ??= error;
      }
    }
  }
}

/** @param {string} subject What needs the addon. */
function unavailable(subject) {
  let cause =
    'the package has no binary for this platform. Build one with `npm install && npm pack` in a clone, which needs Rust. In a bundle, import `bagpipe/native`';
  if (forced === 'wasm') cause = 'BAGPIPE_BACKEND is `wasm`';
  else if (addon) cause = 'a pipe was used before `bagpipe/native` or `bagpipe/fs` was imported';
  const message = `${subject} needs the native addon of bagpipe-rs, which cannot be used on ${platform}-${arch}: `;
  const error = new Error(message + (!addon && failure ? failure.message : `${cause}.`), {
    cause: failure,
  });
  return Object.assign(error, { code: 'ERR_BAGPIPE_NO_ADDON' });
}

/** @returns {Addon} */
function loadWasm() {
  if (forced === 'native') throw unavailable('BAGPIPE_BACKEND=native');
  try {
    return /** @type {any} */ (require('./wasm.js'));
  } catch (/** @type {any} */ error) {
    throw unavailable(`WebAssembly is not available (${error.message}), so the limiter`);
  }
}

/** @param {Addon} exports */
function backendOf({ memory, offset = 0, Layout, call, Pipe, EventLoop, realTime, countStuck }) {
  // The registers, which carry the operands and the answer of `call`.
  const integers = new Int32Array(memory, offset, Layout.Integers);
  const numbers = new Float64Array(memory, offset + integers.byteLength, Layout.Numbers);
  const time = new Float64Array(memory, numbers.byteOffset + numbers.byteLength, 1);
  const text = new Uint16Array(memory, time.byteOffset + time.byteLength, Layout.Text);
  const name = call === addon?.call ? 'native' : 'wasm';
  return { name, call, integers, numbers, time, text, Pipe, EventLoop, realTime, countStuck };
}

// A bundle in the ES module format has no `__filename`, and the others have one that is not this file's.
if (
  typeof __filename === 'string' &&
  /backend[\\/]index\.js$/.test(__filename) &&
  require('node:path').isAbsolute(__filename)
) {
  const hidden = Reflect.get(require('node:module'), 'createRequire')(__filename);
  findAddon(
    (target) => hidden(`../../bagpipe.${target}.node`),
    (target) => hidden(`bagpipe-rs-${target}`),
  );
}

const first = addon ?? loadWasm();
const { Op, Verdict, Reason, Count, Source, Outcome, Permit, Flag, Layout, watchNesting } = first;

/** Read its members at each use. In a bundle they change, if the addon is imported after this file. */
const backend = backendOf(first);

/**
 * The addon, for what has no WebAssembly. If the limiter has not been used yet, it moves to the addon too.
 * @param {string} subject What needs it.
 * @param {(target: string) => Addon} load
 */
function requireAddon(subject, load) {
  findAddon(load);
  if (addon === undefined) throw unavailable(subject);
  if (backend.name === 'wasm' && !isInUse) Object.assign(backend, backendOf(addon));
  return addon;
}

/** @param {string} subject What needs the limiter itself to run on the addon. */
function expectNative(subject) {
  if (backend.name === 'wasm' || addon === undefined) throw unavailable(subject);
  return addon;
}

/** @type {(...args: ConstructorParameters<Addon['Pipe']>) => import('../binding').Pipe} */
function createPipe(owner, shared) {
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
  watchNesting,
  requireAddon,
  expectNative,
};
