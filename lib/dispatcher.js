'use strict';

// Carries out the scheduler's answers for one pipe. It decides nothing itself.

const { Pipe, Verdict, Gauge } = require('./native');
const { verdictOf, ticketOf, isStart, isTracked, hasMore, isFull } = require('./answers');
const { CallbackTask, run } = require('./callback-task');
const { invalid, refusalError, typeErrors, uncaught, waitError } = require('./errors');
const { warnAtExit } = require('./exit-warning');
const { followTimers } = require('./fake-timers');
const { isTooDeep, defer, nest } = require('./nesting');
const { Options } = require('./options');
const { Attempt, TaskStore } = require('./task-store');
const { Watchers } = require('./watchers');

/** @typedef {import('./task-store').Task} Task */

/**
 * The addon's class, with the methods that `src/binding/hot.rs` adds to it. `push` and `finish` give
 * their usual answers, `Start` and `Rest`, as `undefined`.
 * @typedef {import('./binding').Pipe & {
 *   push(id: number, source?: import('./binding').Source): number | undefined,
 *   finish(id: number, receipt?: number): number | undefined,
 *   next(id: number): number,
 *   read(id: number, gauge: import('./binding').Gauge): number,
 * }} Scheduler
 */

const { Start, Queued, Refused, TooHeavy, Overdue, Rest, Idle } = Verdict;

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
    /** @type {import('./link').Link | null} */
    this.link = options.shared ? new (require('./link').Link)(this) : null;
    this.native = /** @type {Scheduler} */ (
      typeErrors(() => new Pipe(options.limit, options.native, this, options.shared))
    );
    this.id = this.native.id;
    this.store = new TaskStore();
    this.watchers = new Watchers(this);
    /** @type {unknown} The `setTimeout` that `timed` was chosen for. */
    this.timers = null;
    /** The scheduler, on the clock that goes with `timers`. */
    this.timed = this.native;
    /** @type {Set<import('./mapping').Mapping> | null} */
    this.openMaps = null;
    /** @type {import('./queue-view').QueueView | null} */
    this.queueView = null;
    warnAtExit();
  }

  /** The scheduler, for any call that may read the clock or change a deadline. */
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
    const answer = this.scheduler.push(this.id);
    if (answer === undefined) run(this, Start, null, false, method, callback, count, first, second);
    else this.admit(new CallbackTask(method, callback, count, first, second), answer);
  }

  /**
   * Carries out the answer to a task's arrival.
   * @param {Task} task
   * @param {number} answer
   */
  admit(task, answer) {
    if (verdictOf(answer) === Queued) {
      this.store.put(ticketOf(answer), task);
      const isHeard = isFull(answer) && this.pipe.listenerCount('full') > 0;
      if (isHeard || hasMore(answer)) this.afterArrival(answer);
    } else if (isStart(answer)) {
      try {
        task.start(this, answer, false);
      } finally {
        if (hasMore(answer)) this.advance();
      }
    } else {
      this.turnAway(task, answer);
    }
  }

  /**
   * @param {Task} task
   * @param {number} answer
   */
  turnAway(task, answer) {
    if (verdictOf(answer) !== Refused) {
      const { limit } = this.options.values;
      if (verdictOf(answer) !== TooHeavy) return task.reject(invalid('limit', 'a number', limit));
      const { weight } = /** @type {import('./async-task').AsyncTask} */ (task);
      return task.reject(invalid('weight', `at most the limit, ${limit}`, weight, RangeError));
    }
    task.fail(refusalError());
    this.afterArrival(answer);
  }

  /** @param {number} answer */
  afterArrival(answer) {
    try {
      // A refused task's callback has run by now, and may have changed the queue.
      const length =
        isFull(answer) || verdictOf(answer) === Refused ? this.read(Gauge.Overflow) : 0;
      if (length > 0) this.pipe.emit('full', length);
    } finally {
      if (hasMore(answer)) this.advance();
    }
  }

  /**
   * Keeps a running task under its ticket.
   * @template {Task} T
   * @param {T} task
   * @param {number} receipt
   */
  track(task, receipt) {
    const attempt = new Attempt(task, receipt, this.options.values.timeout);
    this.store.put(ticketOf(receipt), attempt);
    return attempt;
  }

  /**
   * Frees a task's slot, and starts what may start. Call it between `watchers.enter` and `leave`.
   * @param {number} receipt
   */
  finish(receipt) {
    if (isTracked(receipt)) this.store.take(ticketOf(receipt));
    const { scheduler, id } = this;
    // Each operand costs time, and the receipt of a plain slot goes without saying.
    const answer =
      verdictOf(receipt) === Start ? scheduler.finish(id) : scheduler.finish(id, receipt);
    if (answer === undefined) return;
    if (answer === Idle) this.watchers.mayBeIdle = true;
    else if (this.obey(answer)) this.advance();
  }

  /** Starts waiting tasks for as long as the scheduler has more. */
  advance() {
    if (isTooDeep()) return defer(this, this.advance, this, []);
    while (this.obey(this.scheduler.next(this.id)));
  }

  /**
   * Starts or fails the waiting task that the answer names, if any, and returns whether to ask for another.
   * @param {number} answer
   */
  obey(answer) {
    if (answer === Rest) return false;
    const task = this.take(ticketOf(answer));
    nest(task, isStart(answer) ? task.start : failOverdue, this, answer);
    return hasMore(answer);
  }

  /** @param {number} ticket Of a task that has stopped waiting. */
  take(ticket) {
    this.watchers.noteDeparture();
    return this.store.take(ticket);
  }

  /** Called from the event loop when a deadline may have passed, or a shared limit has news. */
  wake() {
    this.link?.hearNews();
    this.timed.wake();
    for (let answer; (answer = this.timed.expire()) !== Rest;) {
      if (verdictOf(answer) === Overdue) {
        this.obey(answer);
      } else {
        const attempt = this.store.attempt(ticketOf(answer));
        attempt.hasTimedOut = true;
        this.deliver(attempt.task, () => attempt.task.timeOut(this, attempt));
      }
    }
    this.advance();
  }

  /**
   * Runs `news` in the task's async context. There is no caller to throw to.
   * @param {Task} task
   * @param {() => void} news
   */
  deliver(task, news) {
    task.scope.runInAsyncScope(uncaught, null, () => this.holdingIdle(news));
  }

  /**
   * Judges idleness only once `work` has returned.
   * @param {() => void} work
   */
  holdingIdle(work) {
    this.watchers.enter();
    try {
      work();
    } finally {
      this.watchers.leave();
    }
  }

  /** Tells the scheduler of a change to `options`. */
  configure() {
    this.scheduler.configure(this.options.limit, this.options.native);
    this.catchUp();
  }

  /** Starts what a change from outside has made room for. */
  catchUp() {
    if (this.scheduler.hasMore()) this.advance();
  }

  /** @param {import('./binding').Gauge} gauge */
  read(gauge) {
    return this.native.read(this.id, gauge);
  }
}

/**
 * @this {Task}
 * @param {Dispatcher} dispatcher
 */
function failOverdue(dispatcher) {
  this.noteRemoval();
  dispatcher.watchers.mayBeIdle = true;
  dispatcher.deliver(this, () => this.fail(waitError()));
}

module.exports = { Dispatcher };
