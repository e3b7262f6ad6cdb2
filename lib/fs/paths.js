'use strict';

const { isAbsolute, resolve } = require('node:path');
const { isUint8Array } = require('node:util').types;

/**
 * A path as the addon takes it, or `undefined` for what is not a path.
 * @param {any} path
 * @returns {string | Buffer | undefined}
 */
function nativePath(path) {
  if (typeof path === 'string') return path.includes('\0') ? undefined : path;
  if (isUint8Array(path)) return path.includes(0) ? undefined : Buffer.from(path);
  return path?.href && path.protocol
    ? nativePath(require('node:url').fileURLToPath(path))
    : undefined;
}

/**
 * The same file from any working directory. Only Windows folds `..`, as it does itself.
 * @param {string | Buffer} path
 */
function absolutePath(path) {
  if (path.length === 0) return path;
  if (process.platform === 'win32') return resolve(`${path}`);
  if (isAbsolute(`${path}`)) return path;
  try {
    const prefix = `${process.cwd()}/`;
    return typeof path === 'string' ? prefix + path : Buffer.concat([Buffer.from(prefix), path]);
  } catch {
    // The working directory has been removed, which the read will report.
    return path;
  }
}

module.exports = { absolutePath, nativePath };
