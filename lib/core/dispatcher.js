'use strict';

// Carries out the scheduler's answers for one pipe: it keeps, starts and fails the tasks that they name.
//
// Elsewhere in `lib/`, `pipe` is a dispatcher. A task knows it only through the verbs of this class.
// It is submitted, and then admitted with the answer. Once started, it completes or retries. While it
// waits, it can be cancelled.

const {
  Op,
  Verdict,
  Flag,
  Layout,
  Count,
  Outcome,
  Permit,
  Reason,
} = require('../backend/index.js');
const { refusalError, rejection, uncaught, waitError } = require('./errors.js');
const { Idleness } = require('./idleness.js');
const { Monitor } = require('./monitor.js');
const { Scheduler } = require('./scheduler.js');
const { checkStack, defer, isNestedTooDeep, startNested } = require('./stack.js');
const { TaskStore } = require('./task-store.js');

/**
 * What the dispatcher needs of a task.
 * @typedef {object} Task
 * @property {import('./stack.js').Scope} scope The async context of the call that brought it.
 * @property {(ticket: number) => void} setTicket
 * @property {(pipe: Dispatcher, permit: number, hasWaited: boolean) => void} start
 * @property {(error: Error, ending: import('./monitor.js').Ending, pipe: Dispatcher) => void} reject
 *   It will not start. The error is a new one of ours.
 * @property {(time: number) => void} setArrivalTime
 * @property {() => void} [onCancel] Called while the scheduler still knows it.
 * @property {(pipe: Dispatcher) => void} [timeOut]
 * @property {() => { method: Function, args: unknown[] }} [describe] Its entry in `pipe.queue`.
 */

/** @typedef {import('./scheduler.js').Settings} Settings */

const { Submit, Complete, CompleteItem, Next } = Op;
const { Start, StartTracked, Ready, Queued, None, Refill, TooDeep } = Verdict;
const { More, Full, Confirm } = Flag;
const { VerdictMask, TicketShift } = Layout;
const { Slot, Unmetered } = Permit;

/** The key of a pipe's dispatcher. It is no private field, so that a pipe works behind a `Proxy`. */
const DISPATCHER = Symbol('dispatcher');

class Dispatcher {
  /**
   * @param {import('node:events').EventEmitter} emitter
   * @param {Settings} settings
   * @param {import('../binding').SharedOptions} [shared]
   */
  constructor(emitter, settings, shared) {
    this.emitter = emitter;
    this.scheduler = new Scheduler(settings, shared);
    /** @type {TaskStore<Task>} */
    this.store = new TaskStore();
    this.idleness = new Idleness(emitter, this.scheduler);
    this.monitor = new Monitor(emitter, this.scheduler);
    /** @type {import('./size-waiters.js').SizeWaiters | null} */
    this.sizeWaiters = null;
    /** @type {(() => void) | null} Set for a shared limit. */
    this.onWake = null;
    /** @type {(() => void) | null} Set during a shutdown. */
    this.overdueListener = null;
    this.isClosed = false;
  }

  get settings() {
    return this.scheduler.settings;
  }

  get policies() {
    return this.scheduler.settings.policies;
  }

  /**
   * A task with plain options arrives. Unless the answer is `Start`, pass it to `admit`.
   * @param {number} source
   */
  submit(source) {
    return this.scheduler.ask(Submit, source, 0);
  }

  /**
   * @param {number} source
   * @param {import('./scheduler.js').Request & { isPlain: boolean }} request
   * @param {number} arrival For a map, that of the probe whose place this takes. Otherwise 0.
   */
  submitWith(source, request, arrival) {
    if (request.isPlain) return this.scheduler.askWith(Submit, arrival, source);
    return this.scheduler.submit(source, arrival, request);
  }

  /**
   * Whether a task that got this answer must keep its async context, for a later start or timeout.
   * @param {number} answer
   * @param {{ timeout?: number, retry?: object }} options
   */
  needsScope(answer, { timeout, retry }) {
    const hasTimer = (timeout ?? retry) !== undefined || this.settings.timeout !== Infinity;
    return (answer & VerdictMask) > StartTracked || hasTimer;
  }

  /** Call it between submitting a probe and admitting it. */
  probeArrival() {
    return this.scheduler.result();
  }

  /**
   * Carries out the answer to a task's arrival.
   * @param {Task} task
   * @param {number} answer
   * @param {{ weight: number, cost: number }} [size] For the error if it is too large.
   */
  admit(task, answer, size) {
    const verdict = answer & VerdictMask;
    if (verdict === Queued || verdict === StartTracked) {
      if (this.store.size === 0) this.scheduler.setListener(this);
      this.store.put(answer >>> TicketShift, task);
    }
    if (verdict === Queued && this.monitor.isOn()) task.setArrivalTime(this.monitor.noteQueued());
    if (verdict === Queued && (answer & More) === 0) {
      if ((answer & Full) !== 0 && this.monitor.listeners()?.full !== undefined) this.emitFull();
      return;
    }
    try {
      if (verdict <= Ready) task.start(this, permitOf(answer), false);
      else if (verdict !== Queued) this.reject(task, answer >>> TicketShift, size);
      else if ((answer & Full) !== 0) this.emitFull();
    } finally {
      if ((answer & (More | Confirm)) !== 0) this.dispatch((answer & (More | Confirm)) | None);
    }
  }

  /**
   * @param {Task} task
   * @param {number} reason
   * @param {{ weight: number, cost: number }} [size]
   */
  reject(task, reason, size) {
    const facts = {
      weight: size?.weight,
      cost: size?.cost,
      limit: this.settings.given.limit,
      quota: this.scheduler.result(),
    };
    task.reject(...rejection(reason, facts), this);
    if (reason === Reason.QueueFull) this.emitFull();
  }

  emitFull() {
    const length = this.scheduler.read(Count.Backlog);
    if (length > 1) this.emitter.emit('full', length);
  }

  /**
   * Frees a task's slot. Pass the answer to `finish`, unless it is `TooDeep`, when nothing has changed.
   * @param {number} permit
   * @param {number} outcome
   */
  complete(permit, outcome, op = Complete) {
    if (isNestedTooDeep()) return TooDeep;
    const answer = this.scheduler.ask(op, permit, outcome);
    if (permit >= 0 && answer !== TooDeep) this.take(permit);
    return answer;
  }

  /**
   * Starts what may start, and then calls back. The pipe is not idle before the callback returns.
   * @param {number} answer
   * @param {Function} callback
   * @param {ArrayLike<unknown>} args
   */
  finish(answer, callback, args) {
    const { idleness } = this;
    idleness.hold();
    try {
      if (answer !== None) this.dispatch(answer);
      // `apply` is slower, and most callbacks get an error and a result.
      if (args.length === 2) callback.call(null, args[0], args[1]);
      else callback.apply(null, args);
    } finally {
      idleness.release();
    }
  }

  /**
   * `complete` and `finish` for a task that has no callback to call.
   * @param {number} permit
   * @param {number} outcome
   * @returns {number}
   */
  release(permit, outcome, op = Complete) {
    const answer = this.complete(permit, outcome, op);
    if (answer === TooDeep) {
      defer(this.release.bind(this, permit, outcome));
    } else if (answer !== None && answer !== Refill) {
      this.idleness.hold();
      try {
        this.dispatch(answer);
      } finally {
        this.idleness.releaseAfterReactions();
      }
    }
    return answer;
  }

  /**
   * `release` for an item of a map whose probe is queued. If it returns true, the slot is left free for
   * that map, which must submit an item or call `advance`.
   * @param {number} permit
   * @param {number} outcome
   */
  releaseToMap(permit, outcome) {
    return this.release(permit, outcome, CompleteItem) === Refill;
  }

  /** @param {unknown} error Of an attempt. */
  outcomeOf(error) {
    return this.policies.adaptive?.isOverload(error) ? Outcome.Overloaded : Outcome.Failed;
  }

  /** @param {number} ticket It has timed out, but keeps its slot until it ends as `Late`. */
  countTimeout(ticket) {
    this.scheduler.ask(Op.CountTimeout, ticket, 0);
  }

  /**
   * Frees the slot of a failed attempt. The task waits under the same ticket.
   * @param {number} ticket
   * @param {number} outcome
   * @param {import('./scheduler.js').Backoff} backoff
   */
  retry(ticket, outcome, backoff) {
    this.dispatch(this.scheduler.retry(ticket, outcome, backoff));
  }

  /**
   * Removes a waiting task, and returns it. No code of the user's runs. Call `advance` afterwards.
   * @param {number} ticket
   */
  cancel(ticket) {
    this.store.get(ticket).onCancel?.();
    this.scheduler.ask(Op.Cancel, ticket, 0);
    this.noteDeparture();
    return this.take(ticket);
  }

  /** Starts waiting tasks for as long as the scheduler has more. */
  advance() {
    this.dispatch(None | More);
  }

  /**
   * Carries out an answer that is not to an arrival, and those that follow from it.
   * @param {number} answer
   */
  dispatch(answer) {
    for (;;) {
      const verdict = answer & VerdictMask;
      if (verdict <= Ready) {
        const ticket = answer >>> TicketShift;
        const task = verdict === StartTracked ? this.store.get(ticket) : this.take(ticket);
        if (this.sizeWaiters !== null) this.noteDeparture();
        startNested(task, this, permitOf(answer));
      } else if (verdict !== None) {
        this.dispatchOther(verdict, answer >>> TicketShift);
      }
      if ((answer & Confirm) !== 0) answer = this.scheduler.ask(Op.Confirm, 0, 0);
      else if ((answer & More) === 0) return;
      else answer = isNestedTooDeep() ? TooDeep : this.scheduler.ask(Next, 0, 0);
    }
  }

  /**
   * @param {number} verdict
   * @param {number} ticket
   */
  dispatchOther(verdict, ticket) {
    if (verdict === Verdict.Idle) {
      this.scheduler.offer();
      this.monitor.noteIdle();
      this.idleness.noteEnd();
    } else if (verdict === TooDeep) {
      defer(() => this.advance());
    } else if (verdict === Verdict.Overdue) {
      this.overdueListener?.();
    } else if (verdict === Verdict.TimedOut) {
      const task = this.store.get(ticket);
      this.deliver(task, () => task.timeOut?.(this));
    } else {
      const task = this.take(ticket);
      this.noteDeparture();
      if (verdict === Verdict.Expired)
        this.deliver(task, () => task.reject(waitError(), 'expired', this));
      else this.deliver(task, () => task.reject(refusalError(), 'refused', this));
    }
  }

  /** @param {number} ticket */
  take(ticket) {
    const task = this.store.take(ticket);
    if (this.store.size === 0) this.stopListening();
    return task;
  }

  stopListening() {
    if (this.onWake === null && this.overdueListener === null) this.scheduler.setListener(null);
  }

  /**
   * Runs `work` in the task's async context, before the pipe can be idle. There is no caller to throw to.
   * @param {{ scope: import('./stack.js').Scope | null }} task One that started at once may have no scope.
   * @param {() => void} work
   */
  deliver({ scope }, work) {
    const finish = () => this.finish(None, work, []);
    if (scope === null) uncaught(finish);
    else scope.runInAsyncScope(uncaught, null, finish);
  }

  /** @param {Settings} settings */
  configure(settings) {
    checkStack();
    this.dispatch(this.scheduler.configure(settings));
    for (const map of this.idleness.openMaps()) map.wake();
  }

  /** @param {number} count */
  read(count) {
    return this.scheduler.read(count);
  }

  isShared() {
    return this.onWake !== null;
  }

  /** The pipe's timeout as the user gave it, for the message of the error. */
  givenTimeout() {
    return this.settings.given.timeout;
  }

  /** @param {unknown} error Of a task that has timed out. */
  emitOutdated(error) {
    this.emitter.emit('outdated', error);
  }

  /** A promise was just rejected. The pipe is not idle before its reactions have run. */
  awaitReactions() {
    this.idleness.holdForReactions();
  }

  /** @param {number} limit */
  onSizeLessThan(limit) {
    if (this.read(Count.Waiting) < limit) return Promise.resolve();
    return (this.sizeWaiters ??= new (require('./size-waiters.js').SizeWaiters)()).add(limit);
  }

  noteDeparture() {
    if (this.sizeWaiters?.update(this.read(Count.Waiting)) === false) this.sizeWaiters = null;
  }

  /** @param {() => void} onWake Called first on each wake, whether or not the pipe has a task. */
  listen(onWake) {
    this.onWake = onWake;
    this.scheduler.setListener(this);
  }

  /** @param {(() => void) | null} listener For the deadline of a shutdown. */
  onOverdue(listener) {
    this.overdueListener = listener;
    this.isClosed = true;
    if (listener !== null) this.scheduler.setListener(this);
    else if (this.store.size === 0) this.stopListening();
  }

  wake() {
    this.onWake?.();
    for (let answer; (answer = this.scheduler.ask(Op.FireDue, 0, 0)) !== None;)
      this.dispatch(answer);
    this.advance();
  }

  /** @param {number} ticket */
  fire(ticket) {
    this.dispatch(this.scheduler.ask(Op.Fire, ticket, 0) | More);
  }

  /** @param {number[]} oldTickets */
  renumber(oldTickets) {
    this.store.renumber(oldTickets);
  }
}

/** @param {number} answer */
function permitOf(answer) {
  const verdict = answer & VerdictMask;
  return verdict === Start ? Slot : verdict === StartTracked ? answer >>> TicketShift : Unmetered;
}

module.exports = { Dispatcher, DISPATCHER };
