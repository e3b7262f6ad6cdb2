'use strict';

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

module.exports = { nativePath };
