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
 * @param {Float64Array} numbers
 * @param {number} at
 */
const statsAt = (numbers, at) => ({
  size: numbers[at],
  blocks: numbers[at + 1],
  mtimeMs: numbers[at + 2],
  ctimeMs: numbers[at + 3],
  mode: numbers[at + 4],
  dev: numbers[at + 5],
  ino: numbers[at + 6],
  nlink: numbers[at + 7],
});

/**
 * @param {string[]} texts
 * @param {string} kinds
 * @param {boolean} hasHashes
 */
function entriesOf(texts, kinds, hasHashes) {
  /** @type {Entry[]} */
  const entries = new Array(kinds.length);
  for (let index = 0; index < kinds.length; index++) {
    const type = TYPES_BY_CODE[kinds.charCodeAt(index)];
    const path = texts[hasHashes ? 2 * index : index];
    const hash = hasHashes ? texts[2 * index + 1] : null;
    entries[index] = hash === null ? { path, type } : { path, type, hash };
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
  // For ASCII the two give the same text, and Latin-1 is a plain copy.
  const forAscii = encoding === 'utf8' || encoding === 'utf-8' ? 'latin1' : encoding;
  return entries.filter((entry, index) => {
    const length = numbers[index * width];
    if (length === NO_CONTENTS) return true;
    try {
      const contents = length === LARGE_CONTENTS ? /** @type {Buffer} */ (large.shift()) : length;
      entry.data = unpacker.next(contents, numbers[index * width + 1] ? forAscii : encoding);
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
function unpackEntries({ text, kinds, numbers, large, rawPaths, failures }, options, encoding) {
  /** @type {unknown[]} */
  const errors = failures.map((failure) => systemError(failure, failure.path));
  const entries = entriesOf(JSON.parse(text), kinds, options.hash !== undefined);
  for (const [index, path] of rawPaths) entries[index].pathBuffer = path;
  if (!numbers) return { entries, errors };
  const width = numbers.length / entries.length;
  for (let index = 0; options.stats && index < entries.length; index++) {
    entries[index].stats = statsAt(numbers, index * width + (options.read ? 2 : 0));
  }
  return {
    entries: options.read ? addData(entries, { numbers, large }, encoding, errors) : entries,
    errors,
  };
}

module.exports = { TYPES, unpackEntries };
