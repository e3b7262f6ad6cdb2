'use strict';

// A task from `push`: a function that ends by calling its last argument.
//
// Up to two arguments travel as `count, first, second`, which saves an array for each task and
// lets V8 call the function directly. With more, `first` is the array of them all.

const { NO_TICKET } = require('../core/dispatcher.js');
const { INVALID, REFUSED, expectFunction, raise, uncaught } = require('../core/errors.js');
const { ROOM_TO_END, defer, hasRoom } = require('../core/stack.js');
const { PLAIN } = require('../options/task-options.js');
const { Count, Outcome, Source, Verdict } = require('../scheduler/codes.js');
const { State, Task } = require('./task.js');

/** @typedef {import('../core/dispatcher.js').Dispatcher} Dispatcher */

const { Push } = Source;
const { Fulfilled } = Outcome;
const { None, TooDeep } = Verdict;
const { Untracked, Ended } = State;

/** On a pipe with no limit, pushed tasks that never call back would otherwise pile up. */
const MAX_TRACKED = 10_000;

const MAX_NESTED_FAILURES = 64;
let nestedFailures = 0;

/** Stands in for a callback that was left out. */
function noCallback() {}

/** @type {(...args: ConstructorParameters<typeof CallbackTask>) => void} */
function push(dispatcher, method, callback, count, first, second) {
  const task = new CallbackTask(dispatcher, method, callback, count, first, second);
  dispatcher.admit(task, dispatcher.scheduler.submit(Push, PLAIN, 0));
}

class CallbackTask extends Task {
  /**
   * @param {Dispatcher} dispatcher
   * @param {Function} method
   * @param {Function} callback
   * @param {number} count
   * @param {any} first
   * @param {unknown} second
   */
  constructor(dispatcher, method, callback, count, first, second) {
    super(dispatcher, method, PLAIN, null);
    this.callback = callback;
    this.count = count;
    this.first = first;
    this.second = second;
  }

  /**
   * @param {Dispatcher} dispatcher
   * @param {unknown} method
   * @param {unknown[]} args With the callback last, if there is one.
   */
  static from(dispatcher, method, args) {
    const last = args.at(-1);
    const callback = typeof last === 'function' ? last : noCallback;
    const rest = args.slice(0, callback === last ? -1 : undefined);
    const [fn, first] = [expectFunction('method', method), rest.length > 2 ? rest : rest[0]];
    return new CallbackTask(dispatcher, fn, callback, rest.length, first, rest[1]);
  }

  /** @param {boolean} hasWaited */
  run(hasWaited) {
    const { dispatcher } = this;
    if (dispatcher.monitor.isOn() || dispatcher.entryCount > MAX_TRACKED) this.timeOrUntrack();
    try {
      // A bound function is cheaper to make than a closure.
      this.call(this.onCallback.bind(this));
    } catch (error) {
      this.onThrow(error, hasWaited);
    }
  }

  /** @param {Function} done */
  call(done) {
    const { method, count, first } = this;
    if (count === 0) method.call(null, done);
    else if (count === 1) method.call(null, first, done);
    else if (count === 2) method.call(null, first, this.second, done);
    else method.call(null, ...first, done);
  }

  /**
   * Unlike `succeed`, it frees the slot first. A callback can come from any depth, and if that step overflows
   * the stack, the call has not happened.
   * @param {unknown[]} args
   */
  onCallback(...args) {
    const error = args[0];
    const outcome = error && this.isAwaited() ? this.outcomeOf(error) : Fulfilled;
    if (!this.isAwaited()) return this.onExtraCallback(args);
    const answer = this.end(outcome);
    if (answer === TooDeep) return this.deferCallback(args);
    this.dispatcher.monitor.countFinish();
    this.conclude(answer, this.settle(error ? 'failed' : 'fulfilled', error), args);
  }

  isAwaited() {
    return this.state !== Ended && this.isAbandoned === undefined;
  }

  /** @param {unknown[]} args */
  deferCallback(args) {
    defer(() => this.onCallback(...args));
    this.hasCalledBack = true;
  }

  /** It has called back twice, which is passed on, or too late, which is not. @param {unknown[]} args */
  onExtraCallback(args) {
    if (!this.isAbandoned) return this.conclude(None, null, args);
    this.endLate();
    if (args[0]) this.dispatcher.pipe.emit('outdated', args[0]);
  }

  /**
   * @param {unknown} error
   * @param {boolean} hasWaited If so, the stack belongs to other tasks, and nothing may be thrown into it.
   */
  onThrow(error, hasWaited) {
    const isFailure = this.isAwaited() && !this.hasCalledBack;
    this.endLate();
    if (hasWaited) {
      if (isFailure) uncaught(() => this.onCallback(error));
      if (!isFailure || this.callback === noCallback) raise(error);
      return;
    }
    if (isFailure) {
      this.dispatcher.monitor.countFinish();
      this.release(Outcome.Failed, this.settle('failed', error), null);
    }
    throw error;
  }

  /** @param {any} result The arguments of the task's callback, or an error of ours, or null. */
  notify(result) {
    // `apply` is slower, and most callbacks get an error and a result.
    if (!Array.isArray(result)) this.notifyOfError(result);
    else if (result.length === 2) this.callback.call(null, result[0], result[1]);
    else this.callback.apply(null, result);
  }

  /** @param {Error & { code?: string } | null} error */
  notifyOfError(error) {
    if (error === null || this.hasHeardError) return;
    this.hasHeardError = true;
    if (error.code === INVALID && this.callback === noCallback) throw error;
    // A callback that pushes again on an error would overflow the stack. A refusal is as in the original.
    if (nestedFailures >= MAX_NESTED_FAILURES && error.code !== REFUSED)
      return void setTimeout(() => this.callback.call(null, error));
    nestedFailures++;
    try {
      this.callback.call(null, error);
    } finally {
      nestedFailures--;
    }
  }

  abandon() {
    this.isAbandoned = true;
  }

  /** As in the original, its callback is not told. @param {() => Error} makeError */
  drop(makeError) {
    const error = this.dispatcher.monitor.isOn() && this.tag(makeError());
    this.conclude(None, this.settle('aborted', error), null);
  }

  timeOrUntrack() {
    const { scheduler, monitor } = this.dispatcher;
    if (monitor.isOn()) return void (this.startedAt = scheduler.now());
    if (this.timeout !== undefined || scheduler.read(Count.Running) <= MAX_TRACKED) return;
    this.slots = scheduler.untrack(this.ticket);
    this.onUntracked();
  }

  /** It keeps its ticket only for the sake of a timeout. */
  onUntracked() {
    if (this.timeout === undefined || this.isAbandoned) this.dispatcher.cancel(this.ticket);
    this.state = Untracked;
  }

  /** As in the original, an untracked task frees a slot, even if its own was freed by hand. @param {number} outcome */
  end(outcome) {
    if (this.state !== Untracked) return super.end(outcome);
    if (!hasRoom(ROOM_TO_END)) return TooDeep;
    if (this.ticket !== NO_TICKET) this.dispatcher.cancel(this.ticket);
    this.state = Ended;
    return require('../original/slots.js').freeSlot(this.dispatcher, this.slots);
  }

  isPushed() {
    return true;
  }

  /** @returns {unknown[]} */
  args() {
    return this.count > 2 ? [...this.first] : [this.first, this.second].slice(0, this.count);
  }

  describe() {
    return { method: this.method, args: [...this.args(), this.callback] };
  }
}

module.exports = { CallbackTask, noCallback, push };
