'use strict';

// Loads the addon: the binary built in this package, or else the package for this platform.

const { platform, arch } = process;

/** @type {Partial<Record<NodeJS.Platform, string[]>>} */
const ABI_SUFFIXES = { linux: ['-gnu', '-musl', '-gnueabihf'], win32: ['-msvc'] };

/**
 * What `register` in `src/node/mod.rs` adds to the exports that napi-rs declares.
 * @typedef {Record<'Op' | 'Verdict' | 'Reason' | 'Count' | 'Source' | 'Outcome' | 'Permit' | 'Flag' | 'Layout',
 *   Record<string, number>> & { call(): void, memory: SharedArrayBuffer }} Protocol
 */

/** @returns {typeof import('../binding') & Protocol} */
function load() {
  /** @type {NodeJS.ErrnoException[]} */
  const failures = [];
  for (const suffix of ABI_SUFFIXES[platform] ?? ['']) {
    const target = `${platform}-${arch}${suffix}`;
    for (const attempt of [
      () => require(`../../bagpipe.${target}.node`),
      () => require(`bagpipe-rs-${target}`),
    ]) {
      try {
        return attempt();
      } catch (error) {
        failures.push(/** @type {Error} */ (error));
      }
    }
  }
  const cause = failures.find((failure) => failure.code !== 'MODULE_NOT_FOUND');
  throw new Error(
    `bagpipe-rs has no working binary for ${platform}-${arch}${cause ? ` (${cause.message})` : ''}. ` +
      'To build one, install Rust (https://rustup.rs) and run `npm install && npm pack` in a clone ' +
      'of bagpipe-rs on this platform, then install the tarball that it makes.',
    { cause },
  );
}

const addon = load();
const { memory, Layout } = addon;

// The registers, which carry the operands and the answer of `call`.
const integers = new Int32Array(memory, 0, Layout.Integers);
const numbers = new Float64Array(memory, integers.byteLength, Layout.Numbers);
const time = new Float64Array(memory, numbers.byteOffset + numbers.byteLength, 1);
const text = new Uint16Array(memory, time.byteOffset + time.byteLength, Layout.Text);

module.exports = { ...addon, integers, numbers, time, text };
