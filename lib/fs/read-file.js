'use strict';

// `readFile` and `hashFile`. For `readFile`, unusual arguments and files are passed to `fs.readFile`, so
// their errors are Node's.

const { readFile: nodeReadFile, promises } = require('node:fs');
const { FileReader } = require('./addon.js');
const { expectFunction, invalid, raise } = require('../core/errors.js');
const { Scope } = require('../core/scope.js');
const { nativePath } = require('./paths');
const { scratch, systemError, Unpacker } = require('./unpack');
const { algorithm } = require('./walk-options');

/** @typedef {(error: unknown, data?: unknown) => void} Callback */

const ENOUGH_FOR_A_TURN = 64;

class Read extends Scope {
  /**
   * @param {string | Buffer} path
   * @param {BufferEncoding | undefined} encoding
   * @param {AbortSignal | undefined} signal
   * @param {Callback} callback
   */
  constructor(path, encoding, signal, callback) {
    super();
    this.path = path;
    this.encoding = encoding;
    this.signal = signal;
    this.callback = callback;
    /** @type {unknown} */
    this.error = null;
    /** @type {string | Buffer | undefined} */
    this.data = undefined;
  }

  /**
   * @param {ReturnType<import('../binding').FileReader['take']>[number]} outcome
   * @param {Unpacker} unpacker
   */
  unpack(outcome, unpacker) {
    try {
      if (typeof outcome === 'number' || 'length' in outcome)
        this.data = unpacker.next(outcome, this.encoding);
      else if ('syscall' in outcome) this.error = systemError(outcome, `${this.path}`);
      else this.path = outcome.moved ?? this.path;
    } catch (tooLongForAString) {
      this.error = tooLongForAString;
    }
  }

  deliver() {
    const { encoding, signal, callback, error, data } = this;
    try {
      if (signal?.aborted || (!error && data === undefined))
        nodeReadFile(this.path, { encoding, signal }, callback);
      else if (error) callback(error);
      else callback(null, data);
    } catch (fromCallback) {
      raise(fromCallback);
    }
  }
}

class Reads {
  /** @type {(Read | undefined)[]} By id. A Map would keep dead reads alive through its old tables. */
  pending = [];
  /** @type {number[]} */
  freeIds = [];

  /** @param {string} [hash] The algorithm, to give hashes in place of contents. */
  constructor(hash) {
    this.native = new FileReader(this, hash);
  }

  /** @param {Read} read */
  begin(read) {
    const id = this.freeIds.pop() ?? this.pending.length;
    this.pending[id] = read;
    this.native.request(id, read.path);
  }

  wake() {
    // More reads finish while callbacks run, and looking for them is cheaper than being woken again.
    for (let delivered = 0, count; delivered < ENOUGH_FOR_A_TURN; delivered += count) {
      if ((count = this.deliverBatch()) === 0) break;
    }
  }

  /** Returns how many reads it held. */
  deliverBatch() {
    const items = this.native.take(scratch);
    const unpacker = new Unpacker();
    const finished = [];
    for (let index = 0; index < items.length; index += 2) {
      const id = /** @type {number} */ (items[index]);
      const read = /** @type {Read} */ (this.pending[id]);
      this.pending[id] = undefined;
      this.freeIds.push(id);
      read.unpack(items[index + 1], unpacker);
      finished.push(read);
    }
    if (this.freeIds.length === this.pending.length && this.pending.length > 1024) {
      [this.pending, this.freeIds] = [[], []];
    }
    for (const read of finished) read.runInAsyncScope(read.deliver, read);
    return finished.length;
  }
}

/** @type {Reads | undefined} */
let reads;

/** @param {any} options */
function isOrdinary(options) {
  if (typeof options !== 'object') return false;
  const { encoding, signal, flag } = options;
  const isLive = signal === undefined || signal?.aborted === false;
  return isLive && (flag ?? 'r') === 'r' && (!encoding || Buffer.isEncoding(encoding));
}

/**
 * @param {any} path
 * @param {any} [options]
 * @param {Callback} [callback]
 * @returns {Promise<unknown> | void}
 */
function readFile(path, options, callback) {
  if (typeof options === 'function' && callback === undefined)
    return readFile(path, undefined, options);
  if (callback === undefined) {
    if (typeof path?.fd === 'number') return promises.readFile(path, options);
    return new Promise((resolve, reject) => {
      readFile(path, options, (error, data) => (error ? reject(error) : resolve(data)));
    });
  }
  const settings = typeof options === 'string' ? { encoding: options } : (options ?? {});
  const file =
    typeof callback === 'function' && isOrdinary(settings) ? nativePath(path) : undefined;
  if (file === undefined) return nodeReadFile(path, options, callback);
  (reads ??= new Reads()).begin(new Read(file, settings.encoding, settings.signal, callback));
}

/** @type {Record<string, Reads>} By algorithm. */
const hashers = {};

/**
 * @param {unknown} path
 * @param {unknown} given
 * @param {Callback} [callback]
 * @returns {Promise<unknown> | void}
 */
function hashFile(path, given, callback) {
  if (callback === undefined) {
    return new Promise((resolve, reject) => {
      hashFile(path, given, (error, hash) => (error ? reject(error) : resolve(hash)));
    });
  }
  const [file, name] = [nativePath(path), algorithm('algorithm', given)];
  if (file === undefined) throw invalid('path', 'a string, Buffer or file URL without NUL', path);
  expectFunction('callback', callback);
  (hashers[name] ??= new Reads(name)).begin(new Read(file, 'latin1', undefined, callback));
}

module.exports = { readFile, hashFile };
