'use strict';

// Makes the entries of one batch of a walk.

const { isUtf8 } = require('node:buffer');
const { systemError, Unpacker } = require('./unpack');

/** @typedef {{ path: string, type: string, data?: string | Buffer, pathBuffer?: Buffer }} Entry */

const TYPES = ['file', 'directory', 'symlink', 'other'];

/** @type {string[]} By the code of the first letter, which is how the addon names a type. */
const TYPES_BY_CODE = [];
for (const type of TYPES) TYPES_BY_CODE[type.charCodeAt(0)] = type;

/**
 * @param {string} paths
 * @param {string} kinds
 */
function entriesOf(paths, kinds) {
  /** @type {Entry[]} */
  const entries = new Array(kinds.length);
  for (let index = 0, start = 0; index < kinds.length; index++) {
    const end = paths.indexOf('\0', start);
    entries[index] = {
      path: paths.slice(start, end),
      type: TYPES_BY_CODE[kinds.charCodeAt(index)],
    };
    start = end + 1;
  }
  return entries;
}

/**
 * @param {Entry[]} entries
 * @param {Buffer} paths
 */
function addPathBuffers(entries, paths) {
  const rawPaths = paths.toString('latin1').split('\0');
  entries.forEach((entry, index) => {
    const bytes = Buffer.from(rawPaths[index], 'latin1');
    if (!isUtf8(bytes)) entry.pathBuffer = bytes;
  });
}

/**
 * Returns the entries but for any file that is too long for a string, whose error joins `errors`.
 * @param {Entry[]} entries
 * @param {(number | Buffer)[]} contents
 * @param {BufferEncoding | undefined} encoding
 * @param {unknown[]} errors
 */
function addData(entries, contents, encoding, errors) {
  const unpacker = new Unpacker();
  let files = 0;
  return entries.filter((entry) => {
    try {
      if (entry.type === 'file') entry.data = unpacker.next(contents[files++], encoding);
      return true;
    } catch (error) {
      errors.push(Object.assign(/** @type {Error} */ (error), { path: entry.path }));
      return false;
    }
  });
}

/**
 * @param {import('../binding').Entries} batch
 * @param {BufferEncoding | undefined} encoding
 */
function unpackEntries({ paths, kinds, contents, failures }, encoding) {
  /** @type {unknown[]} */
  const errors = failures.map((failure) => systemError(failure, failure.path));
  const entries = entriesOf(paths.toString(), kinds);
  if (typeof paths !== 'string') addPathBuffers(entries, paths);
  return {
    entries: contents.length > 0 ? addData(entries, contents, encoding, errors) : entries,
    errors,
  };
}

module.exports = { TYPES, unpackEntries };
