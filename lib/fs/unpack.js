'use strict';

// Turns what `src/node/fs` hands over into strings, buffers and Node's kind of errors.

/** Small files pass through here. Each batch is unpacked before any of the user's code runs. */
const scratch = Buffer.allocUnsafeSlow(1 << 20);

class Unpacker {
  offset = 0;

  /**
   * @param {number | Buffer} packed The next contents of the batch.
   * @param {BufferEncoding | undefined} encoding
   */
  next(packed, encoding) {
    if (typeof packed !== 'number') return encoding ? packed.toString(encoding) : packed;
    const start = this.offset;
    const end = (this.offset += packed);
    if (encoding) return scratch.toString(encoding, start, end);
    // Not from the shared pool, so that the buffer is the caller's own.
    const own = Buffer.allocUnsafeSlow(packed);
    scratch.copy(own, 0, start, end);
    return own;
  }
}

/** @type {Map<string | number, [errno: number, code: string, text: string]> | undefined} */
let systemErrors;

/**
 * @param {import('../binding').SystemFailure} failure
 * @param {string} path
 */
function systemError({ code: key, syscall, reason }, path) {
  systemErrors ??= new Map(
    [...require('node:util').getSystemErrorMap()].flatMap(([errno, [code, text]]) =>
      [errno, code].map((key) => [key, [errno, code, text]]),
    ),
  );
  const unknown = `Unknown system error ${key}`;
  const [errno, code, text] = systemErrors.get(key) ?? [key, unknown, unknown];
  const error = new Error(`${code}: ${reason ?? text}, ${syscall} '${path}'`);
  return Object.assign(error, { errno, code, syscall, path });
}

module.exports = { scratch, Unpacker, systemError };
