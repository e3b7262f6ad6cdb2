'use strict';

// Carries out the scheduler's answers for one pipe: it keeps each task under its ticket, and starts or fails
// the task that an answer names.

const { Scheduler } = require('../scheduler/client.js');
const { Verdict, Flag, Layout, Count, Reason } = require('../scheduler/codes.js');
const { rejection, uncaught } = require('./errors.js');
const { Idleness } = require('./idleness.js');
const { Monitor } = require('./monitor.js');
const { Scope } = require('./scope.js');
const { defer, startNested } = require('./stack.js');

/**
 * What the dispatcher keeps under a ticket: a `Task`, or a map's `Placeholder`.
 * @typedef {object} Entry
 * @property {import('../options/task-options.js').TaskOptions} options
 * @property {Scope | null} scope The async context of the call that brought it.
 * @property {(ticket: number) => void} setTicket
 * @property {() => void} onQueued
 * @property {(hasWaited: boolean) => void} start
 * @property {(error: Error, ending: import('./monitor.js').Ending) => void} reject It will never start.
 * @property {() => void} [timeOut]
 */

const { None, Start, Ready, Queued, QueuedFull, TooDeep } = Verdict;
const { More, Confirm } = Flag;
const { VerdictMask, TicketShift } = Layout;
const ALL_BUT_TICKET = (1 << TicketShift) - 1;

const NO_TICKET = -1;
/** An empty table that is longer than this gives its memory back. */
const SPARE_ROOM = 1024;

/** The key of a pipe's dispatcher. It is no private field, so that a pipe works behind a `Proxy`. */
const DISPATCHER = Symbol('dispatcher');

class Dispatcher {
  /**
   * @param {import('node:events').EventEmitter} pipe
   * @param {import('../options/pipe-options.js').Settings} settings
   */
  constructor(pipe, settings) {
    this.pipe = pipe;
    this.scheduler = new Scheduler(this, settings);
    this.monitor = new Monitor(pipe, this);
    this.idleness = new Idleness(this.monitor, this.scheduler);
    /** @type {(Entry | undefined)[]} By ticket. */
    this.entries = [];
    this.entryCount = 0;
    /** @type {import('./size-waiters.js').SizeWaiters | null} */
    this.sizeWaiters = null;
    /** @type {(() => void) | null} Set for a shared limit, and called on each wake. */
    this.onWake = null;
    /** @type {(() => void) | null} Set by a shutdown, and called at its deadline. */
    this.onOverdue = null;
  }

  get settings() {
    return this.scheduler.settings;
  }

  /**
   * Carries out the answer to a task's arrival.
   * @param {Entry} task
   * @param {number} answer
   */
  admit(task, answer) {
    if ((answer & ALL_BUT_TICKET) !== Start) return this.admitOther(task, answer);
    this.keep(task, answer >> TicketShift);
    task.start(false);
  }

  /**
   * For a task that does not start, or whose start has a flag.
   * @param {Entry} task
   * @param {number} answer
   */
  admitOther(task, answer) {
    const verdict = answer & VerdictMask;
    const isQueued = verdict === Queued || verdict === QueuedFull;
    if (verdict === Start || isQueued) this.keep(task, answer >> TicketShift);
    try {
      if (isQueued) task.onQueued();
      else if (verdict === Start || verdict === Ready) task.start(false);
      else this.reject(task, answer >> TicketShift);
      if (verdict === QueuedFull) this.monitor.emitFull();
    } finally {
      if ((answer & (More | Confirm)) !== 0) this.dispatch(answer & (More | Confirm));
    }
  }

  /**
   * @param {Entry} task
   * @param {number} reason
   */
  reject(task, reason) {
    const [{ limit }, quota] = [this.settings.given, this.scheduler.exceededQuota()];
    task.reject(...rejection(reason, task.options, limit, quota));
    if (reason === Reason.QueueFull) this.monitor.emitFull();
  }

  /**
   * Carries out an answer that is not to an arrival, and those that follow from it.
   * @param {number} answer
   * @param {Scope | null} [scope] The present async context, if it is that of a task. A map's items share theirs.
   */
  dispatch(answer, scope) {
    for (;;) {
      const verdict = answer & VerdictMask;
      if (verdict === Start || verdict === Ready) {
        const task = this.entry(answer >> TicketShift);
        if (task.scope === scope) task.start(true);
        else startNested(task);
        if (this.sizeWaiters !== null) this.noteDeparture();
      } else if (verdict !== None) {
        this.dispatchOther(verdict, answer >> TicketShift);
      }
      if ((answer & Confirm) !== 0) answer = this.scheduler.confirm();
      else if ((answer & More) !== 0) answer = this.scheduler.next();
      else return;
    }
  }

  /**
   * @param {number} verdict
   * @param {number} ticket
   */
  dispatchOther(verdict, ticket) {
    if (verdict === Verdict.Idle) {
      this.monitor.noteIdle();
      this.idleness.noteEnd();
    } else if (verdict === TooDeep) {
      defer(() => this.advance());
    } else if (verdict === Verdict.Overdue) {
      this.onOverdue?.();
    } else if (verdict === Verdict.TimedOut) {
      const task = this.entry(ticket);
      this.deliver(task, () => task.timeOut?.());
    } else if (verdict !== Verdict.Retry) {
      const task = this.forget(ticket);
      const reason = verdict === Verdict.Expired ? Reason.Expired : Reason.QueueFull;
      this.noteDeparture();
      this.deliver(task, () => task.reject(...rejection(reason, task.options)));
    }
  }

  /** Starts waiting tasks for as long as the scheduler has more. */
  advance() {
    this.dispatch(More);
  }

  wake() {
    const now = this.scheduler.wake();
    this.onWake?.();
    for (let answer; (answer = this.scheduler.fireDue(now)) !== None;) this.dispatch(answer);
    this.advance();
  }

  /**
   * Makes a change of several steps, and then starts what it has made room for.
   * @param {() => void} work
   */
  change(work) {
    this.scheduler.checkStack();
    this.idleness.holdDuring(() => {
      work();
      this.advance();
    });
  }

  /**
   * Runs `work` in a task's async context, before the pipe can be idle. There is no caller to throw to.
   * @param {{ scope: Scope | null }} task
   * @param {() => void} work
   */
  deliver({ scope }, work) {
    (scope ?? new Scope()).runInAsyncScope(uncaught, null, () => this.idleness.holdDuring(work));
  }

  /**
   * Removes a task that does not run, and returns it. No code of the user's runs. Call `advance` afterwards.
   * @param {number} ticket
   */
  cancel(ticket) {
    this.scheduler.cancel(ticket);
    this.noteDeparture();
    return this.forget(ticket);
  }

  /**
   * @param {Entry} task
   * @param {number} ticket
   */
  keep(task, ticket) {
    this.entries[ticket] = task;
    this.entryCount++;
    task.setTicket(ticket);
  }

  /** @param {number} ticket */
  entry(ticket) {
    return /** @type {any} */ (this.entries[ticket]);
  }

  /** For a task that the scheduler has just forgotten. @param {number} ticket */
  forget(ticket) {
    const task = this.entry(ticket);
    this.entries[ticket] = undefined;
    if (--this.entryCount === 0 && this.entries.length > SPARE_ROOM) this.entries = [];
    task.setTicket(NO_TICKET);
    return task;
  }

  /** Oldest first. */
  runningTasks() {
    return this.scheduler.runningTickets().map((ticket) => this.entry(ticket));
  }

  /** @param {number} limit */
  onSizeLessThan(limit) {
    if (this.scheduler.read(Count.Waiting) < limit) return Promise.resolve();
    return (this.sizeWaiters ??= new (require('./size-waiters.js').SizeWaiters)()).add(limit);
  }

  noteDeparture() {
    if (this.sizeWaiters?.update(this.scheduler.read(Count.Waiting)) === false)
      this.sizeWaiters = null;
  }

  /** @param {() => void} onWake */
  share(onWake) {
    this.onWake = onWake;
  }

  isShared() {
    return this.onWake !== null;
  }

  /** @param {() => void} onOverdue */
  close(onOverdue) {
    this.onOverdue = onOverdue;
  }

  isClosed() {
    return this.onOverdue !== null;
  }
}

module.exports = { Dispatcher, DISPATCHER, NO_TICKET };
