'use strict';

// The JavaScript side of a shared limit: its options, `ready` and `close`, and news from the server.

const check = require('./checks');
const { failWaiting } = require('./control');
const { invalid, namedError, uncaught } = require('./errors');

const DEFAULT_LEASE = 10_000;
const DEFAULT_CONNECT_TIMEOUT = 10_000;
/** A shorter lease would run out between two renewals on a sound network. */
const MIN_LEASE = 50;
const MAX_NAME_LENGTH = 1024;

/**
 * @param {unknown} given
 * @returns {import('./binding').SharedOptions}
 */
function parseShared(given) {
  // Neither of the first two errors shows the value, which may hold a password.
  if (typeof given !== 'object')
    throw new TypeError(`Expected \`shared\` to be an object, but received a ${typeof given}`);
  const options = check.options('shared', given, ['name', 'redis', 'lease', 'connectTimeout']);
  const { name, redis } = options;
  const url = redis instanceof URL ? redis.href : redis;
  if ('redis' in options && (typeof url !== 'string' || url === '')) {
    const received = url === '' ? 'an empty string' : url === null ? 'null' : typeof url;
    throw new TypeError(`Expected \`shared.redis\` to be a URL, but received ${received}`);
  }
  if (typeof name !== 'string' || name === '' || name.length > MAX_NAME_LENGTH) {
    throw invalid('shared.name', `a string of 1 to ${MAX_NAME_LENGTH} characters`, name);
  }
  const lease = check.optional(check.period, 'shared.lease', options.lease, DEFAULT_LEASE);
  if (lease < MIN_LEASE) throw invalid('shared.lease', `${MIN_LEASE} or more`, lease, RangeError);
  const connectTimeout = check.optional(
    check.period,
    'shared.connectTimeout',
    options.connectTimeout,
    DEFAULT_CONNECT_TIMEOUT,
  );
  return { name, redis: url, lease, connectTimeout };
}

class Link {
  /** @param {import('./dispatcher').Dispatcher} dispatcher */
  constructor(dispatcher) {
    this.dispatcher = dispatcher;
    /** @type {Set<import('./async-task').AsyncTask>} Those whose signals a lost lease aborts. */
    this.running = new Set();
    /** @type {{ resolve: (value: void) => void, reject: (error: Error) => void }[]} */
    this.connecting = [];
    /** @type {((value: void) => void)[]} */
    this.closing = [];
  }

  /** @returns {Promise<void>} */
  ready() {
    this.dispatcher.native.connect();
    return new Promise((resolve, reject) => this.connecting.push({ resolve, reject }));
  }

  /**
   * Resolves once the server has heard of the last release.
   * @returns {Promise<void>}
   */
  async disconnect() {
    const { native } = this.dispatcher;
    native.disconnect();
    if (native.isLinkBusy()) await new Promise((resolve) => this.closing.push(resolve));
  }

  /** Called on each wake. */
  hearNews() {
    const { native } = this.dispatcher;
    for (let news; (news = native.takeNews());) {
      if (news.kind === 'connected') {
        for (const { resolve } of this.connecting.splice(0)) resolve();
      } else if (news.kind === 'lost') {
        this.loseLease();
      } else {
        const error = namedError('BagpipeConnectionError', news.reason);
        for (const { reject } of this.connecting.splice(0)) reject(error);
        uncaught(() => failWaiting(this.dispatcher, error));
      }
    }
    if (this.closing.length > 0 && !native.isLinkBusy()) {
      for (const resolve of this.closing.splice(0)) resolve();
    }
  }

  loseLease() {
    const error = namedError('BagpipeLeaseError', 'The lease on the shared slots ran out');
    for (const task of [...this.running])
      this.dispatcher.deliver(task, () => task.interrupt(error));
    uncaught(() => this.dispatcher.pipe.emit('lost', error));
  }
}

module.exports = { Link, parseShared };
