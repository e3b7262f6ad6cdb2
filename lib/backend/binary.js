'use strict';

// Finds the addon, and says why when it cannot. It looks in a way that no bundler follows, since one that
// sees a `.node` file asks for a loader. `visible-loader.js` is the other way.

const { builtin } = require('./builtin.js');

const { platform, arch } = process;

/** @type {Partial<Record<NodeJS.Platform, string[]>>} */
const ABI_SUFFIXES = { linux: ['-gnu', '-musl', '-gnueabihf'], win32: ['-msvc', '-gnu'] };

/**
 * What napi-rs declares, and what `register` in `src/node/mod.rs` adds.
 * @typedef {typeof import('../binding') & { call(): void, memory: SharedArrayBuffer }} Addon
 */

// A bundle in the ES module format has no `__filename`, and the others have one that is not this file's.
const isBundled =
  typeof __filename !== 'string' ||
  !/(backend[\\/]binary|dist[\\/]node[\\/]bagpipe-rs)\.js$/.test(__filename) ||
  !builtin('node:path').isAbsolute(__filename);

/** @type {Addon | undefined} */
let addon;
/** @type {Error | undefined} Why a binary that is there could not be loaded. */
let failure;
let hasLooked = false;

function forcedBackend() {
  let value;
  try {
    value = process.env.BAGPIPE_BACKEND || undefined;
  } catch {
    // Deno needs a permission for this.
  }
  if (value === undefined || value === 'native' || value === 'wasm') return value;
  throw new TypeError(`Expected BAGPIPE_BACKEND to be 'native' or 'wasm', but received '${value}'`);
}

/** @param {string} target `require` would take as long again as the loading itself. */
function loadOwn(target) {
  const path = builtin('node:path');
  const [file, loaded] = [path.join(__dirname, `../../bagpipe.${target}.node`), { exports: {} }];
  if (!builtin('node:fs').existsSync(file)) return undefined;
  process.dlopen(loaded, path.toNamespacedPath(file));
  return /** @type {Addon} */ (loaded.exports);
}

/** @type {(target: string) => Addon} */
const loadPackage = (target) =>
  builtin('node:module').createRequire(__filename)(`bagpipe-rs-${target}`);

/**
 * Returns the addon, if it can be found now or has been before.
 * @param {(target: string) => Addon} [visibleLoader] One that a bundler follows.
 */
function findAddon(visibleLoader) {
  if (addon !== undefined || forcedBackend() === 'wasm') return addon;
  const loaders = [
    ...(isBundled ? [] : [loadOwn, loadPackage]),
    ...(visibleLoader ? [visibleLoader] : []),
  ];
  for (const suffix of ABI_SUFFIXES[platform] ?? ['']) {
    for (const load of loaders) {
      hasLooked = true;
      try {
        addon ??= load(`${platform}-${arch}${suffix}`);
      } catch (/** @type {any} */ error) {
        if (!/MODULE_NOT_FOUND/.test(error.code) && !/not found in bundle/.test(error.message))
          failure ??= error;
      }
    }
  }
  return addon;
}

function cause() {
  if (forcedBackend() === 'wasm') return 'BAGPIPE_BACKEND is `wasm`.';
  if (addon) return 'a pipe was used before `bagpipe/native` or `bagpipe/fs` was imported.';
  if (failure) return failure.message;
  if (!hasLooked) return 'the bundle has no binary. To include it, import `bagpipe/native`.';
  if (isBundled) return 'no `.node` file for this platform was shipped with the bundle.';
  return 'the package has no binary for this platform. Build one with `npm install && npm pack` in a clone, which needs Rust.';
}

/**
 * @param {string} subject What needs the addon.
 * @param {string} [remark]
 */
function unavailable(subject, remark) {
  const message = `${subject} needs the native addon of bagpipe-rs, which cannot be used on ${platform}-${arch}: ${cause()}`;
  const error = new Error(remark ? `${message}\n${remark}` : message, { cause: failure });
  return Object.assign(error, { code: 'ERR_BAGPIPE_NO_ADDON' });
}

/**
 * @param {string} subject What needs the addon.
 * @param {(target: string) => Addon} [visibleLoader]
 */
function loadAddon(subject, visibleLoader) {
  if (findAddon(visibleLoader) === undefined) throw unavailable(subject);
  return /** @type {Addon} */ (addon);
}

module.exports = { forcedBackend, findAddon, loadAddon, unavailable };
