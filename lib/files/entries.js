'use strict';

// Makes the entries of one batch of a walk.

const { isUtf8 } = require('node:buffer');
const { systemError, Unpacker } = require('./unpack');

/** @typedef {{ path: string, type: string, data?: string | Buffer, pathBuffer?: Buffer }} Entry */

/** @param {string} letter */
const typeOf = (letter) =>
  letter === 'f' ? 'file' : letter === 'd' ? 'directory' : letter === 's' ? 'symlink' : 'other';

/**
 * @param {import('../binding').Entries} batch
 * @param {BufferEncoding | undefined} encoding
 */
function unpackEntries({ paths, kinds, contents, failures }, encoding) {
  const rawPaths = typeof paths === 'string' ? null : paths.toString('latin1').split('\0');
  const names = paths.toString().split('\0');
  const unpacker = new Unpacker();
  /** @type {Entry[]} */
  const entries = [];
  /** @type {unknown[]} */
  const errors = failures.map((failure) => systemError(failure, failure.path));
  for (let index = 0, files = 0; index < kinds.length; index++) {
    const [path, type] = [names[index], typeOf(kinds[index])];
    /** @type {Entry} */
    let entry;
    try {
      const hasData = type === 'file' && contents.length > 0;
      entry = hasData
        ? { path, type, data: unpacker.next(contents[files++], encoding) }
        : { path, type };
    } catch (tooLongForAString) {
      errors.push(Object.assign(/** @type {Error} */ (tooLongForAString), { path }));
      continue;
    }
    const bytes = rawPaths && Buffer.from(rawPaths[index], 'latin1');
    if (bytes && !isUtf8(bytes)) entry.pathBuffer = bytes;
    entries.push(entry);
  }
  return { entries, errors };
}

module.exports = { unpackEntries };
