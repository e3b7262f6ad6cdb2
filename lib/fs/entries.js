'use strict';

// Makes the entries of one batch of a walk. `src/fs/walk/batch.rs` has the layout.

const { systemError, Unpacker } = require('./unpack.js');

/**
 * @typedef {object} Entry
 * @property {string} path
 * @property {string} type
 * @property {string | Buffer} [data]
 * @property {string} [hash]
 * @property {ReturnType<typeof statsAt>} [stats]
 * @property {Buffer} [pathBuffer]
 */

const TYPES = ['file', 'directory', 'symlink', 'other'];

/** @type {string[]} By the code of the first letter, which is how the addon names a type. */
const TYPES_BY_CODE = [];
for (const type of TYPES) TYPES_BY_CODE[type.charCodeAt(0)] = type;

const NO_CONTENTS = -1;
const LARGE_CONTENTS = -2;

/**
 * `Math.floor` changes no value here. It lets V8 hold whole numbers in the object, and not each in a box.
 * @param {Float64Array} numbers
 * @param {number} at
 */
const statsAt = (numbers, at) => ({
  size: Math.floor(numbers[at]),
  blocks: Math.floor(numbers[at + 1]),
  mtimeMs: numbers[at + 2],
  ctimeMs: numbers[at + 3],
  mode: Math.floor(numbers[at + 4]),
  dev: Math.floor(numbers[at + 5]),
  ino: Math.floor(numbers[at + 6]),
  nlink: Math.floor(numbers[at + 7]),
});

/**
 * Each shape has a literal of its own, because a property that is added later costs an allocation.
 * @param {import('../binding').Entries} batch
 * @param {import('../binding').WalkOptions} options
 */
function entriesOf({ text, kinds, numbers }, options) {
  const [texts, hasHashes] = [JSON.parse(text), options.hash !== undefined];
  const [width, statsOffset] = [(numbers?.length ?? 0) / kinds.length, options.read ? 2 : 0];
  /** @type {Entry[]} */
  const entries = new Array(kinds.length);
  for (let index = 0; index < kinds.length; index++) {
    const type = TYPES_BY_CODE[kinds.charCodeAt(index)];
    const path = texts[hasHashes ? 2 * index : index];
    const hash = hasHashes ? texts[2 * index + 1] : null;
    if (options.stats && numbers) {
      const stats = statsAt(numbers, index * width + statsOffset);
      entries[index] = hash === null ? { path, type, stats } : { path, type, hash, stats };
    } else {
      entries[index] = hash === null ? { path, type } : { path, type, hash };
    }
  }
  return entries;
}

/**
 * Returns the entries but for any file that is too long for a string, whose error joins `errors`.
 * @param {Entry[]} entries
 * @param {{ numbers: Float64Array, large: Buffer[] }} batch
 * @param {BufferEncoding | undefined} encoding
 * @param {unknown[]} errors
 */
function addData(entries, { numbers, large }, encoding, errors) {
  const [unpacker, width] = [new Unpacker(), numbers.length / entries.length];
  /** @type {(BufferEncoding | undefined)[]} By the `Form` of `src/fs/walk/text.rs`. */
  const encodings = [encoding, 'latin1', 'utf16le'];
  return entries.filter((entry, index) => {
    const length = numbers[index * width];
    if (length === NO_CONTENTS) return true;
    try {
      const contents = length === LARGE_CONTENTS ? /** @type {Buffer} */ (large.shift()) : length;
      entry.data = unpacker.next(contents, encodings[numbers[index * width + 1]]);
      return true;
    } catch (error) {
      errors.push(Object.assign(/** @type {Error} */ (error), { path: entry.path }));
      return false;
    }
  });
}

/**
 * @param {import('../binding').Entries} batch
 * @param {import('../binding').WalkOptions} options
 * @param {BufferEncoding | undefined} encoding
 */
function unpackEntries(batch, options, encoding) {
  const { numbers, large, rawPaths, failures } = batch;
  /** @type {unknown[]} */
  const errors = failures.map((failure) => systemError(failure, failure.path));
  const entries = entriesOf(batch, options);
  for (const [index, path] of rawPaths) entries[index].pathBuffer = path;
  if (!options.read || !numbers) return { entries, errors };
  return { entries: addData(entries, { numbers, large }, encoding, errors), errors };
}

module.exports = { TYPES, unpackEntries };
