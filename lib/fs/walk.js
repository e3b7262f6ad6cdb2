'use strict';

// `walk`. It asks the addon for a batch only when the last is used up, and holds nothing in between,
// so a slow consumer holds the walk back and an abandoned walk is simply collected.

const { Walker } = require('./addon.js');
const { invalid, typeErrors } = require('../core/errors.js');
const { afterYield, isOverdue, mustYield } = require('../core/pacing.js');
const { subscribe, unsubscribe } = require('../tasks/signals.js');
const { unpackEntries } = require('./entries');
const { nativePath } = require('./paths');
const { scratch, systemError } = require('./unpack');
const { parseWalkOptions } = require('./walk-options');

/** @typedef {import('./entries').Entry} Entry */

/** After a batch with this many bytes, it is worth a collection to have the one before it freed. */
const HUGE_BATCH = 64 << 20;

/**
 * V8 looks for dead buffers when it allocates a large one itself, but not when it is handed one. So
 * this allocates one, whose memory is never touched, and waits for the finalizers.
 * @param {number} bytes
 */
function collectDeadBuffers(bytes) {
  try {
    Buffer.allocUnsafeSlow(bytes);
  } catch {
    // V8 has collected all that it can before it fails.
  }
  return new Promise(afterYield);
}

/** The batches of one walk. */
class Batches {
  /**
   * @param {unknown} root
   * @param {unknown} options
   */
  constructor(root, options) {
    const path = nativePath(root);
    if (path === undefined) throw invalid('root', 'a string, Buffer or file URL without NUL', root);
    this.options = parseWalkOptions(options);
    this.native = typeErrors(() => new Walker(path, this.options.native, this));
    this.isOver = false;
    this.lastBytes = 0;
    /** Ends the wait for a batch. The addon calls it. */
    this.wake = () => {};
  }

  /** @returns {Promise<Entry[]>} */
  async next() {
    const { signal, encoding, onError } = this.options;
    try {
      if (this.lastBytes >= HUGE_BATCH) await collectDeadBuffers(this.lastBytes);
      if (!signal?.aborted && !this.isOver) await this.request();
      while (isOverdue()) await new Promise(afterYield);
      if (signal?.aborted) throw signal.reason;
      const batch = this.native.take(scratch);
      if (batch.rootFailure) throw systemError(batch.rootFailure, batch.rootFailure.path);
      this.lastBytes = batch.large.reduce((sum, { length }) => sum + length, 0);
      const { entries, errors } = unpackEntries(batch, this.options.native, encoding);
      for (const error of errors) {
        if (!onError) throw error;
        onError(error);
      }
      if (batch.isLast) this.close();
      return entries;
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** The signal is listened to only meanwhile, or it would keep an abandoned walk alive. */
  async request() {
    const { signal } = this.options;
    if (signal) subscribe(signal, this);
    await new Promise((resolve) => {
      this.wake = () => resolve(undefined);
      this.native.request();
    });
    if (signal) unsubscribe(signal, this);
  }

  close() {
    this.isOver = true;
    this.native.close();
    this.wake();
  }

  withdraw() {}

  abort() {
    this.close();
  }
}

/** @param {Entry[][]} parts */
const concat = (parts) => /** @type {Entry[]} */ ([]).concat(...parts);

class Walk {
  #batches;
  /** @type {Entry[]} What is left of the last batch, with the next entry last. */
  #entries = [];
  /** @type {Promise<void> | null} */
  #loading = null;
  #isLeft = false;

  /** @param {Batches} batches */
  constructor(batches) {
    this.#batches = batches;
  }

  [Symbol.asyncIterator]() {
    return this;
  }

  /** @returns {Promise<IteratorResult<Entry, undefined>>} */
  next() {
    if (this.#isExhausted()) return Promise.resolve({ value: undefined, done: true });
    if (mustYield()) return new Promise(afterYield).then(() => this.next());
    const value = this.#batches.options.signal?.aborted ? undefined : this.#entries.pop();
    if (value) return Promise.resolve({ value, done: false });
    return this.#load().then(() => this.next());
  }

  async return() {
    this.#isLeft = true;
    this.#batches.close();
    this.#entries = [];
    return { value: undefined, done: true };
  }

  async toArray() {
    /** @type {Entry[][]} */
    const parts = [];
    while (!this.#isExhausted()) {
      if (this.#entries.length === 0 || this.#batches.options.signal?.aborted) await this.#load();
      parts.push(this.#entries.reverse());
      this.#entries = [];
      // `concat` is far quicker than a loop, but takes only so many arguments.
      if (parts.length === 10_000) parts.push(concat(parts.splice(0)));
    }
    return concat(parts);
  }

  #isExhausted() {
    return this.#entries.length === 0 && this.#batches.isOver && this.#loading === null;
  }

  #load() {
    this.#entries = [];
    return (this.#loading ??= this.#batches
      .next()
      .then((entries) => void (this.#entries = this.#isLeft ? [] : entries.reverse()))
      .finally(() => (this.#loading = null)));
  }
}

/**
 * @param {unknown} root
 * @param {unknown} [options]
 */
const walk = (root, options) => new Walk(new Batches(root, options));

module.exports = { walk };
