'use strict';

// The JavaScript side of a shared limit: `ready`, `close`, and the events of its connection.

const { expectNative } = require('../backend/index.js');
const { cancelWaiting, rejectAll } = require('../core/control.js');
const { Dispatcher } = require('../core/dispatcher.js');
const { closedError, namedError, typeErrors, uncaught } = require('../core/errors.js');
const { parseShared } = require('../options/shared-options.js');

/** How long past its deadline a shutdown waits for Redis to hear of the last release. */
const LAST_CALL_MS = 150;

class Link {
  /** @type {{ resolve: (value: void) => void, reject: (error: Error) => void }[]} */
  connecting = [];
  /** @type {((value: void) => void)[]} */
  closing = [];
  hasLeft = false;

  /**
   * @param {import('node:events').EventEmitter} pipe
   * @param {import('../options/pipe-options.js').Settings} settings
   */
  constructor(pipe, settings) {
    const shared = parseShared(settings.given.shared);
    const { SharedPipe } = expectNative('`shared`');
    if (shared.redis) require('./redis-setup.js').prepareFor(shared.redis);
    // The URL may hold a password, so it is not kept where logging the pipe could show it.
    const dispatcher = new Dispatcher(pipe, {
      ...settings,
      given: { ...settings.given, shared: undefined },
    });
    this.dispatcher = dispatcher;
    this.native = dispatcher.scheduler.share(() =>
      typeErrors(() => new SharedPipe(dispatcher, shared)),
    );
    dispatcher.share(() => this.handleEvents());
  }

  /** @returns {Promise<void>} */
  ready() {
    if (this.hasLeft) throw closedError();
    this.native.connect();
    return new Promise((resolve, reject) => this.connecting.push({ resolve, reject }));
  }

  /** Resolves once the server has heard of the last release. */
  async disconnect() {
    this.native.disconnect();
    if (this.native.isBusy()) await new Promise((resolve) => this.closing.push(resolve));
  }

  /** Whatever the server has not heard by then ends with the lease. */
  leaveSoon() {
    const leave = () => {
      this.hasLeft = true;
      this.native.leave();
      for (const { reject } of this.connecting.splice(0)) reject(closedError());
      this.handleEvents();
    };
    // While the link is busy, it keeps the process alive itself.
    setTimeout(leave, LAST_CALL_MS).unref?.();
  }

  handleEvents() {
    for (let event; (event = this.native.takeEvent());) {
      if (event.kind === 'connected') {
        for (const { resolve } of this.connecting.splice(0)) resolve();
      } else if (event.kind === 'lost') {
        this.loseLease();
      } else {
        this.fail(event.reason);
      }
    }
    if (this.closing.length > 0 && !this.native.isBusy()) {
      for (const resolve of this.closing.splice(0)) resolve();
    }
  }

  /** @param {string} reason */
  fail(reason) {
    const { dispatcher } = this;
    const error = namedError('BagpipeConnectionError', 'ERR_BAGPIPE_CONNECTION', reason);
    for (const { reject } of this.connecting.splice(0)) reject(error);
    uncaught(() =>
      dispatcher.change(() => rejectAll(dispatcher, cancelWaiting(dispatcher), error, 'refused')),
    );
  }

  loseLease() {
    const { dispatcher } = this;
    const error = () =>
      namedError('BagpipeLeaseError', 'ERR_BAGPIPE_LEASE', 'The lease on the shared slots ran out');
    for (const task of dispatcher.runningTasks())
      dispatcher.deliver(task, () => task.interrupt?.(task.tag(error())));
    uncaught(() => dispatcher.pipe.emit('lost', error()));
  }
}

module.exports = { Link };
