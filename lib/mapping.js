'use strict';

// Feeds a pipe from an iterable, a few items ahead. Subclasses say where the results go.

const { Source } = require('./native');
const { AsyncTask } = require('./async-task');
const check = require('./checks');
const { expectFunction } = require('./errors');
const { Input } = require('./input');
const { Scope } = require('./scope');
const { subscribe, unsubscribe } = require('./signals');
const { Terms, TASK_KEYS } = require('./terms');

/** @typedef {import('./dispatcher').Dispatcher} Dispatcher */

const MAP_KEYS = [...TASK_KEYS, 'readAhead'];
const DEFAULT_READ_AHEAD = 64;

class MapItem extends AsyncTask {
  /**
   * @param {Mapping} mapping
   * @param {unknown} item
   * @param {number} index
   */
  constructor(mapping, item, index) {
    super(mapping.dispatcher, mapping.method, mapping.terms, mapping.scope);
    this.mapping = mapping;
    this.item = item;
    this.index = index;
    /** Its place in `mapping.items`. */
    this.position = mapping.items.length;
  }

  args() {
    return [this.item, this.index];
  }

  /** @param {import('./task-context').TaskContext} context */
  call(context) {
    const { mapping } = this;
    mapping.waiting--;
    try {
      return this.method.call(undefined, this.item, this.index, context);
    } finally {
      mapping.pump();
    }
  }

  /**
   * @param {boolean} isFulfilled
   * @param {unknown} outcome
   */
  onSettled(isFulfilled, outcome) {
    this.mapping.onItemSettled(this, isFulfilled, outcome);
  }

  /** It counts as waiting again, or a failing service would draw the whole input in. */
  onBackoff() {
    this.mapping.waiting++;
  }
}

class Mapping {
  /**
   * @param {Dispatcher} dispatcher
   * @param {unknown} iterable
   * @param {unknown} method
   * @param {any} options
   * @param {readonly string[]} known
   */
  constructor(dispatcher, iterable, method, options, known) {
    this.dispatcher = dispatcher;
    this.input = new Input(iterable, this);
    this.method = expectFunction('fn', method);
    this.terms = Terms.parse(options, true, known);
    this.readAhead = check.optional(
      check.positiveCount,
      'readAhead',
      options?.readAhead,
      DEFAULT_READ_AHEAD,
    );
    this.scope = new Scope();
    /** @type {MapItem[]} Those that are not settled, in no order. */
    this.items = [];
    this.pulled = 0;
    this.waiting = 0;
    this.isOpen = false;
    this.isStopped = false;
    this.isPumping = false;
    /** @type {{ error: unknown } | null} It outranks an abort that comes while the input closes. */
    this.firstFailure = null;
  }

  /** Whether there is room for another item. */
  wantsMore() {
    return this.waiting < this.readAhead;
  }

  /**
   * @abstract
   * @param {number} _index
   * @param {unknown} _value
   */
  onResult(_index, _value) {}

  /**
   * @abstract
   * @param {{ error: unknown } | null} _failure
   */
  onEnd(_failure) {}

  open() {
    const { dispatcher } = this;
    const { signal } = this.terms;
    this.isOpen = true;
    (dispatcher.openMaps ??= new Set()).add(this);
    dispatcher.watchers.enter();
    if (signal?.aborted) return this.abort(signal.reason);
    if (signal) subscribe(signal, this);
    this.pump();
  }

  /** Call it in `scope`. */
  pump() {
    if (this.isPumping) return;
    this.isPumping = true;
    while (!this.isStopped && this.wantsMore() && this.input.pull());
    this.isPumping = false;
    if (this.items.length === 0 && this.input.isDone && !this.isStopped) {
      this.isStopped = true;
      this.end(null);
    }
  }

  /** @param {unknown} value The next from the input. */
  onItem(value) {
    const item = new MapItem(this, value, this.pulled++);
    this.items.push(item);
    this.waiting++;
    item.arrive(Source.Map);
  }

  /**
   * @param {MapItem} item
   * @param {boolean} isFulfilled
   * @param {unknown} outcome
   */
  onItemSettled(item, isFulfilled, outcome) {
    if (this.isStopped) return;
    const last = /** @type {MapItem} */ (this.items.pop());
    if (last !== item) this.items[(last.position = item.position)] = last;
    if (!isFulfilled) return void this.fail(outcome);
    this.onResult(item.index, outcome);
    if (this.items.length === 0) this.pump();
  }

  /**
   * Like a loop that throws, it lets the input clean up before the error is seen.
   * @param {unknown} error
   */
  async fail(error) {
    if (this.isStopped) return;
    this.firstFailure = { error };
    this.withdraw();
    const closing = this.interrupt(error);
    if (closing) await closing;
    this.end({ error });
  }

  /** The first half of an abort. */
  withdraw() {
    if (this.isStopped) return;
    this.isStopped = true;
    for (const item of this.items) item.withdraw();
  }

  /**
   * The second half.
   * @param {unknown} error
   */
  abort(error) {
    this.withdraw();
    this.interrupt(error);
    this.end({ error });
  }

  /**
   * Aborts the signals of the running items, and closes the input.
   * @param {unknown} reason
   */
  interrupt(reason) {
    for (const item of this.items.splice(0)) {
      item.fail(reason);
      item.interrupt(reason);
    }
    const closing = this.input.close();
    this.dispatcher.advance();
    return closing;
  }

  /** @param {{ error: unknown } | null} failure */
  end(failure) {
    if (!this.isOpen) return;
    const { dispatcher } = this;
    this.isOpen = false;
    dispatcher.openMaps?.delete(this);
    if (this.terms.signal) unsubscribe(this.terms.signal, this);
    this.onEnd(this.firstFailure ?? failure);
    dispatcher.watchers.mayBeIdle = true;
    dispatcher.watchers.leaveSoon();
  }
}

module.exports = { Mapping, MAP_KEYS };
