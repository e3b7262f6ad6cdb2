'use strict';

// Feeds a pipe from an iterable. Subclasses say where the results go.
//
// It pulls an item when that can start, unless it has a reason to read ahead. One that has no item
// running or waiting pulls in any case, since that is the only way to learn that the input has ended.

const { closedError, expectFunction, warnOfThrow } = require('../core/errors.js');
const { afterYield, mustYield } = require('../core/pacing.js');
const { Scope } = require('../core/scope.js');
const check = require('../options/checks.js');
const { TASK_KEYS, parseTaskOptions, resolveOptions } = require('../options/parse-task-options.js');
const { taskOptions } = require('../options/task-options.js');
const { subscribe, unsubscribe } = require('../tasks/signals.js');
const { Input } = require('./input.js');
const { MapItem } = require('./item.js');
const { Placeholder } = require('./placeholder.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */
/** @typedef {{ error: unknown } | null} Failure */

const MAP_KEYS = [...TASK_KEYS, 'readAhead', 'settled', 'onProgress'];
const DEFAULT_READ_AHEAD = 64;
/** The most items of a collection that wait at once. That is about 600 MB. */
const MAX_LOOK_AHEAD = 2 ** 20;

/**
 * Yielding to the event loop depends on real time. This many items are exempt where that would surprise:
 * inside the call that opens the map, and under fake timers.
 */
const UNPACED_ITEMS = 1024;

/**
 * How many slots there are. It is `Infinity` if there is no limit, or the limit is 0.
 * @param {Dispatcher} dispatcher
 */
const capacityOf = ({ settings: { limits, isDisabled } }) =>
  limits.limit > 0 && !isDisabled ? Math.ceil(limits.limit) : Infinity;

/** @param {Dispatcher} dispatcher Enough items to fill the pipe once, within reason. */
const batchOf = (dispatcher) => Math.min(capacityOf(dispatcher), DEFAULT_READ_AHEAD);

/** @type {(value: unknown, item: unknown, index: number) => object} */
const fulfilled = (value, item, index) => ({ status: 'fulfilled', value, item, index });

class Feeder {
  /**
   * @param {Dispatcher} dispatcher
   * @param {unknown} iterable
   * @param {unknown} method
   * @param {any} given
   * @param {readonly string[]} known
   */
  constructor(dispatcher, iterable, method, given, known) {
    this.dispatcher = dispatcher;
    this.input = new Input(iterable, this);
    this.method = expectFunction('fn', method);
    /** Only an item that has no other to wait behind is subject to `maxWait`. */
    this.loneOptions = parseTaskOptions(given, dispatcher.settings, true, known);
    const hasMaxWait = this.loneOptions.maxWait !== undefined;
    this.options = hasMaxWait
      ? taskOptions({ ...this.loneOptions, maxWait: undefined })
      : this.loneOptions;
    const readAhead = check.optional(check.count, 'readAhead', given?.readAhead, undefined);
    const { key, priority } = this.options.varying ?? {};
    /** Whether it pulls past any number of items that wait, to find the one that should start next. */
    this.looksFar =
      readAhead === undefined && (key ?? priority) !== undefined && this.holdsAllAnyway();
    // Under priorities or fairness, the last item may be the one to start next.
    const needsAll = this.looksFar && (priority !== undefined || dispatcher.settings.perKey.isFair);
    this.readAhead = readAhead ?? (needsAll ? MAX_LOOK_AHEAD : this.defaultReadAhead());
    /** Bounds the items that wait for a retry, or a failing service would draw the whole input in. */
    this.maxBuffered = this.looksFar ? MAX_LOOK_AHEAD : readAhead || DEFAULT_READ_AHEAD;
    /** Whether a result is an entry that says how its item ended, and a failure is one such. */
    this.wantsEntries = check.optional(check.boolean, 'settled', given?.settled, false);
    this.onProgress = check.optional(expectFunction, 'onProgress', given?.onProgress, undefined);
    this.scope = new Scope();
    this.placeholder = new Placeholder(
      dispatcher,
      this.options,
      this,
      this.looksFar ? 0 : batchOf(dispatcher),
    );
    /** @type {MapItem[]} Those that are not settled, in no order. */
    this.items = [];
    this.pulled = 0;
    this.unstarted = 0;
    this.retrying = 0;
    this.done = 0;
    this.failed = 0;
    this.reported = 0;
    this.isOpen = false;
    this.isOpening = false;
    this.isStopped = false;
    this.isPumping = false;
    this.isYielding = false;
    this.isShuttingDown = false;
    /** Whether a shutdown has kept some item from finishing. */
    this.isCutShort = false;
    /** @type {Failure} */
    this.inputFailure = null;
    /** @type {Failure} It outranks an abort that comes while the input closes. */
    this.firstFailure = null;
  }

  /**
   * How many items to keep waiting if the user has not said. Keys and priorities need items to choose
   * among, and a shared limit is asked only for as many slots as there are items.
   */
  defaultReadAhead() {
    const { varying } = this.options;
    if (varying?.key || varying?.priority) return DEFAULT_READ_AHEAD;
    return this.dispatcher.isShared() ? batchOf(this.dispatcher) : 0;
  }

  /** Whether every item and every result is in memory at once in any case. */
  holdsAllAnyway() {
    return false;
  }

  /** Whether the results have room for another item. */
  hasRoom() {
    return true;
  }

  /**
   * @abstract
   * @param {number} _index
   * @param {unknown} _value
   */
  onResult(_index, _value) {}

  /**
   * @abstract
   * @param {Failure} _failure
   */
  onEnd(_failure) {}

  /** @abstract Called once, while `items` still has every item that has no result. */
  onCutShort() {}

  /** For a map that has been cut short, when its last item has ended. */
  closedError() {
    return closedError();
  }

  open() {
    const { signal } = this.options;
    this.isOpen = true;
    this.dispatcher.idleness.openMap(this);
    if (signal?.aborted) return this.abort(signal.reason);
    if (signal) subscribe(signal, this);
    if (this.dispatcher.isClosed()) {
      this.stopPulling();
      this.cutShort();
      return this.closeInput();
    }
    this.isOpening = true;
    this.pump();
    this.isOpening = false;
  }

  /** Pulls every item that is wanted now. Call it in the map's async context, which its items are in. */
  pump() {
    if (this.isPumping) return;
    this.isPumping = true;
    try {
      while (this.wantsItem() && !this.yields()) {
        this.placeholder.reset();
        this.input.pull();
      }
    } catch (error) {
      this.fail(error);
    }
    this.placeholder.reset();
    this.isPumping = false;
    if (this.input.isDone && !this.isStopped) this.placeholder.leave();
    if (this.items.length > 0 || !this.input.isDone || this.isStopped) return;
    if (this.inputFailure) return void this.fail(this.inputFailure.error);
    // An array may have grown since the shutdown began.
    if (this.isShuttingDown && this.input.mayHaveMore(this.pulled)) this.cutShort();
    if (this.isCutShort) return void this.fail(this.closedError());
    this.isStopped = true;
    this.end(null);
  }

  wake() {
    this.scope.runInAsyncScope(this.pump, this);
  }

  wantsItem() {
    if (this.isStopped || this.isShuttingDown || this.isYielding) return false;
    if (!this.input.canPull() || !this.hasRoom()) return false;
    if (this.unstarted + this.retrying >= this.maxBuffered) return false;
    if (this.unstarted < this.readAhead) return true;
    if (this.unstarted > 0 && !this.looksFar) return false;
    // Asking may start other tasks, which may stop this map.
    if (this.items.length > 0)
      return this.placeholder.ask() && !this.isStopped && !this.isShuttingDown;
    this.placeholder.leave();
    return !this.isStopped && !this.isShuttingDown;
  }

  /** Whether it has to yield to the event loop first. If so, it is pumped again afterwards. */
  yields() {
    if (this.pulled < UNPACED_ITEMS && (this.isOpening || this.dispatcher.scheduler.clock?.fake))
      return false;
    if (!mustYield()) return false;
    this.isYielding = true;
    afterYield(() => {
      this.isYielding = false;
      this.wake();
    });
    return true;
  }

  /** @param {unknown} value The next from the input. */
  onItem(value) {
    const item = new MapItem(this, value, this.pulled++, this.items.length);
    this.items[item.position] = item;
    this.unstarted++;
    try {
      const common = item.position === 0 ? this.loneOptions : this.options;
      const options = resolveOptions(common, item, this.dispatcher.settings);
      // The user's functions among the options may have stopped the map.
      if (!this.isStopped) item.submit(options, this.placeholder.takeArrival());
    } catch (error) {
      item.fail(error, 'failed');
      // No item has taken the placeholder's chance to start, so the scheduler must offer that again.
      this.placeholder.leave();
    }
  }

  /** @param {unknown} error With entries, the items that were pulled before it still get theirs. */
  onInputError(error) {
    if (!this.wantsEntries) return void this.fail(error);
    this.inputFailure = { error };
    this.pump();
  }

  /** @param {boolean} isFirst Of its attempts. */
  onItemStarted(isFirst) {
    if (isFirst) this.unstarted--;
    else this.retrying--;
  }

  onItemBackoff() {
    this.retrying++;
  }

  /**
   * @param {MapItem} item
   * @param {import('../core/monitor.js').Ending} ending
   * @param {unknown} result
   */
  onItemSettled(item, ending, result) {
    // Progress is reported after the next pull, which may find the total, or may fail the next item.
    if (this.onProgress !== undefined) this.reportProgress();
    if (this.isStopped) return;
    const isUnfinished = this.isShuttingDown && (ending === 'aborted' || ending === 'refused');
    // A failure would have ended the map, though the shutdown may be why it was not retried.
    if (this.isShuttingDown && (isUnfinished || (ending !== 'fulfilled' && !this.wantsEntries)))
      this.cutShort();
    const last = /** @type {MapItem} */ (this.items.pop());
    if (last !== item) (this.items[item.position] = last).moveTo(item.position);
    if (isUnfinished) return this.pump();
    this.done++;
    if (ending === 'fulfilled') {
      const { index } = item;
      this.onResult(index, this.wantsEntries ? fulfilled(result, item.item, index) : result);
      if (this.items.length === 0) this.pump();
    } else {
      this.onItemFailed(item, result);
    }
    if (this.onProgress !== undefined) this.reportProgress();
  }

  /**
   * @param {MapItem} item
   * @param {unknown} reason
   */
  onItemFailed({ item, index, isWaiting, attempts }, reason) {
    this.failed++;
    if (isWaiting) this.onItemStarted(attempts === 0);
    if (this.wantsEntries) this.onResult(index, { status: 'rejected', reason, item, index });
    else if (this.isCutShort) this.onLateFailure(reason);
    else return void this.fail(reason);
    this.wake();
  }

  /** @abstract @param {unknown} _reason Of an item of a map that has been cut short, and has no entries. */
  onLateFailure(_reason) {}

  reportProgress() {
    const { done, failed, onProgress } = this;
    if (this.reported === done) return;
    this.reported = done;
    try {
      onProgress?.({ done, failed, total: this.input.total(this.pulled) });
    } catch (thrown) {
      // The results matter more than the report of them.
      this.onProgress = undefined;
      warnOfThrow('`onProgress`', thrown);
    }
  }

  stopPulling() {
    if (this.isStopped) return;
    this.isShuttingDown = true;
    this.placeholder.withdraw();
    if (this.input.mayHaveMore(this.pulled)) this.cutShort();
  }

  cutShort() {
    if (!this.isCutShort) this.onCutShort();
    this.isCutShort = true;
  }

  closeInput() {
    this.input.close();
    this.wake();
  }

  /**
   * Like a loop that throws, it lets the input clean up before the error is seen.
   * @param {unknown} error
   */
  async fail(error) {
    if (this.isStopped) return;
    this.firstFailure = { error };
    const closing = this.stop(error);
    if (closing) await closing;
    this.end({ error });
  }

  /** @param {unknown} error The queue has been emptied, which fails a map that was waiting in it. */
  drop(error) {
    if (this.placeholder.isQueued()) this.fail(error);
  }

  withdraw() {
    if (this.isStopped) return;
    this.isStopped = true;
    this.placeholder.withdraw();
    for (const item of this.items) item.withdraw();
  }

  /** @param {unknown} error */
  abort(error) {
    this.stop(error);
    this.end({ error });
  }

  /**
   * Takes the items out of the queue, aborts the signals of those that run, and closes the input.
   * @param {unknown} reason
   */
  stop(reason) {
    this.withdraw();
    for (const item of this.items.splice(0)) {
      item.fail(reason, 'aborted');
      item.interrupt(reason);
    }
    const closing = this.input.close();
    this.dispatcher.advance();
    return closing;
  }

  /** @param {Failure} failure */
  end(failure) {
    if (!this.isOpen) return;
    this.isOpen = false;
    if (this.options.signal) unsubscribe(this.options.signal, this);
    this.onEnd(this.firstFailure ?? failure);
    this.dispatcher.idleness.closeMap(this);
  }
}

module.exports = { Feeder, MAP_KEYS, capacityOf, fulfilled };
