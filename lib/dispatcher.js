'use strict';

// Holds a pipe's tasks under their tickets, and carries out the scheduler's answers. It decides
// nothing itself.

const { Pipe, Verdict, Gauge } = require('./native');
const { verdictOf, ticketOf, isStart, isTracked, hasMore, isFull } = require('./answers');
const { CallbackTask, run } = require('./callback-task');
const { invalid, raise, refusalError } = require('./errors');
const { isTooDeep, defer, startNested } = require('./nesting');
const { Options } = require('./options');
const { warnAtExit } = require('./exit-warning');
const { followTimers } = require('./fake-timers');

/** @typedef {CallbackTask} Task */

/**
 * A running task that the scheduler tracks.
 * @typedef {object} Attempt
 * @property {Task} task
 * @property {number} receipt
 * @property {unknown} timeout As the user gave it, for the error's message.
 * @property {boolean} hasTimedOut
 */

/**
 * The addon's class, with the methods that `src/binding/hot.rs` adds to it. `push` and `finish` give
 * their usual answers, `Start` and `Rest`, as `undefined`.
 * @typedef {import('./binding').Pipe & {
 *   push(id: number): number | undefined,
 *   finish(id: number, receipt?: number): number | undefined,
 *   next(id: number): number,
 *   read(id: number, gauge: import('./binding').Gauge): number,
 * }} Scheduler
 */

const { Start, Queued, Refused, LimitIsNaN, Rest } = Verdict;

/** An empty array of tasks that is longer than this is let go. */
const SPARE_ROOM = 1024;

class Dispatcher {
  /**
   * @param {import('node:events').EventEmitter} pipe
   * @param {unknown} limit
   * @param {unknown} given
   */
  constructor(pipe, limit, given) {
    const options = new Options(limit, given, this);
    this.pipe = pipe;
    this.options = options;
    this.native = /** @type {Scheduler} */ (new Pipe(options.limit, options.native, this));
    this.id = this.native.id;
    /** @type {(Task | Attempt | undefined)[]} By ticket. */
    this.tasks = [];
    this.taskCount = 0;
    /** @type {unknown} The `setTimeout` that `timed` was chosen for. */
    this.timers = null;
    /** The scheduler, on the clock that goes with `timers`. */
    this.timed = this.native;
    /** @type {import('./queue-view').QueueView | undefined} */
    this.queueView = undefined;
    warnAtExit();
  }

  get queue() {
    return (this.queueView ??= new (require('./queue-view').QueueView)(this));
  }

  /** The scheduler, for any call that may set or cancel a deadline. */
  get scheduler() {
    return setTimeout === this.timers ? this.timed : this.retime();
  }

  retime() {
    this.timers = setTimeout;
    return (this.timed = followTimers(this));
  }

  /**
   * @param {Function} method
   * @param {Function} callback
   * @param {number} count
   * @param {unknown} first
   * @param {unknown} second
   */
  push(method, callback, count, first, second) {
    const answer = this.scheduler.push(this.id) ?? Start;
    if (isStart(answer) && !isTracked(answer)) {
      run(this, answer, null, false, method, callback, count, first, second);
    } else {
      this.admit(new CallbackTask(method, callback, count, first, second), answer);
    }
  }

  /**
   * Carries out the answer to a task's arrival.
   * @param {Task} task
   * @param {number} answer
   */
  admit(task, answer) {
    const verdict = verdictOf(answer);
    if (verdict === Queued) {
      this.keep(answer, task);
      const isHeard = isFull(answer) && this.pipe.listenerCount('full') > 0;
      if (isHeard || hasMore(answer)) this.afterArrival(answer);
    } else if (verdict === Refused) {
      task.fail(refusalError());
      this.afterArrival(answer);
    } else if (verdict === LimitIsNaN) {
      throw invalid('limit', 'a number', this.options.values.limit);
    } else {
      task.start(this, answer, false);
    }
  }

  /** @param {number} answer */
  afterArrival(answer) {
    try {
      const length = this.read(Gauge.Overflow);
      if (length > 0) this.pipe.emit('full', length);
    } finally {
      if (hasMore(answer)) this.advance();
    }
  }

  /**
   * Frees a task's slot, and starts what may start.
   * @param {number} receipt
   */
  finish(receipt) {
    if (isTracked(receipt)) this.take(ticketOf(receipt));
    const { scheduler, id } = this;
    // Each operand costs time, and the receipt of a plain slot goes without saying.
    const answer =
      verdictOf(receipt) === Start ? scheduler.finish(id) : scheduler.finish(id, receipt);
    if (answer !== undefined && this.start(answer)) this.advance();
  }

  /** Starts waiting tasks for as long as the scheduler has more. */
  advance() {
    if (isTooDeep()) return defer(this.advance, this, []);
    while (this.start(this.scheduler.next(this.id)));
  }

  /**
   * Starts the waiting task that the answer names, if any, and returns whether to ask for another.
   * @param {number} answer
   */
  start(answer) {
    if (!isStart(answer)) return false;
    startNested(this.take(ticketOf(answer)), this, answer);
    return hasMore(answer);
  }

  /** Called from the event loop when a deadline may have passed. */
  wake() {
    this.timed.wake();
    for (let answer; (answer = this.timed.expire()) !== Rest;) {
      const attempt = /** @type {Attempt} */ (this.tasks[ticketOf(answer)]);
      attempt.hasTimedOut = true;
      this.deliver(attempt.task, () => attempt.task.timeOut(this, attempt));
    }
  }

  /**
   * Runs `news` in the task's async context. There is no caller to throw to.
   * @param {Task} task
   * @param {() => void} news
   */
  deliver(task, news) {
    task.runInAsyncScope(() => {
      try {
        news();
      } catch (error) {
        raise(error);
      }
    });
  }

  /**
   * Keeps a running task under its ticket.
   * @param {Task} task
   * @param {number} receipt
   */
  track(task, receipt) {
    /** @type {Attempt} */
    const attempt = { task, receipt, timeout: this.options.values.timeout, hasTimedOut: false };
    this.keep(receipt, attempt);
    return attempt;
  }

  /** Tells the scheduler of a change to `options`. */
  configure() {
    const { options } = this;
    if (this.scheduler.configure(options.limit, options.native)) this.advance();
  }

  /** @param {number} active */
  setActive(active) {
    this.scheduler.setActive(active);
  }

  /**
   * Forgets waiting tasks.
   * @param {number[]} tickets
   */
  drop(tickets) {
    this.scheduler.remove(tickets);
    for (const ticket of tickets) this.take(ticket);
  }

  /** @param {import('./binding').Gauge} gauge */
  read(gauge) {
    return this.native.read(this.id, gauge);
  }

  /**
   * @param {number} answer
   * @param {Task | Attempt} task
   */
  keep(answer, task) {
    this.tasks[ticketOf(answer)] = task;
    this.taskCount++;
  }

  /** @param {number} ticket */
  get(ticket) {
    return /** @type {Task} */ (this.tasks[ticket]);
  }

  /** @param {number} ticket */
  take(ticket) {
    const task = this.get(ticket);
    this.tasks[ticket] = undefined;
    if (--this.taskCount === 0 && this.tasks.length > SPARE_ROOM) this.tasks = [];
    return task;
  }
}

module.exports = { Dispatcher };
