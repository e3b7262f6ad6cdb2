'use strict';

// The JavaScript side of a shared limit: `ready`, `close`, and the events of its connection.

const { expectNative } = require('../backend/index.js');
const { cancelWaiting, change, rejectAll } = require('../core/control.js');
const { Dispatcher } = require('../core/dispatcher.js');
const { namedError, typeErrors, uncaught } = require('../core/errors.js');
const { parseShared } = require('../options/shared-options.js');

class Link {
  /** @type {{ resolve: (value: void) => void, reject: (error: Error) => void }[]} */
  connecting = [];
  /** @type {((value: void) => void)[]} */
  closing = [];

  /**
   * @param {import('node:events').EventEmitter} emitter
   * @param {import('../core/dispatcher.js').Settings} settings
   */
  constructor(emitter, settings) {
    const shared = parseShared(settings.given.shared);
    expectNative('`shared`');
    if (shared.redis) require('./redis-setup.js').prepareFor(shared.redis);
    // The URL may hold a password, so it is not kept where logging the pipe could show it.
    const kept = { ...settings, given: { ...settings.given, shared: undefined } };
    this.emitter = emitter;
    this.pipe = typeErrors(() => new Dispatcher(emitter, kept, shared));
    this.native = this.pipe.scheduler.native();
    this.pipe.listen(() => this.handleEvents());
  }

  /** @returns {Promise<void>} */
  ready() {
    this.native.connect();
    return new Promise((resolve, reject) => this.connecting.push({ resolve, reject }));
  }

  /** Resolves once the server has heard of the last release. */
  async disconnect() {
    this.native.disconnect();
    if (this.native.isLinkBusy()) await new Promise((resolve) => this.closing.push(resolve));
  }

  handleEvents() {
    for (let event; (event = this.native.takeLinkEvent());) {
      if (event.kind === 'connected') {
        for (const { resolve } of this.connecting.splice(0)) resolve();
      } else if (event.kind === 'lost') {
        this.loseLease();
      } else {
        this.fail(event.reason);
      }
    }
    if (this.closing.length > 0 && !this.native.isLinkBusy()) {
      for (const resolve of this.closing.splice(0)) resolve();
    }
  }

  /** @param {string} reason */
  fail(reason) {
    const { pipe } = this;
    const error = namedError('BagpipeConnectionError', 'ERR_BAGPIPE_CONNECTION', reason);
    for (const { reject } of this.connecting.splice(0)) reject(error);
    uncaught(() => change(pipe, () => rejectAll(pipe, cancelWaiting(pipe), error, 'refused')));
  }

  loseLease() {
    const { pipe } = this;
    const error = () =>
      namedError('BagpipeLeaseError', 'ERR_BAGPIPE_LEASE', 'The lease on the shared slots ran out');
    for (const { entry } of [...pipe.monitor.running]) {
      if (entry.interrupt) pipe.deliver(entry, () => entry.interrupt(entry.tag(error())));
    }
    uncaught(() => this.emitter.emit('lost', error()));
  }
}

module.exports = { Link };
