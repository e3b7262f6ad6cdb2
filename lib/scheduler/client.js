'use strict';

// The one client of the Rust scheduler: a method for each op that `crates/core/src/protocol/codes.rs` lists.
//
// A method that changes the pipe returns an *answer*, which is a verdict, flags and a ticket in one integer.
// A pipe's state in Rust is made by its first op, and dropped when it is idle with nothing to remember.

const { backend, loadBackend } = require('../backend/index.js');
const { ROOM_TO_CHANGE, ROOM_TO_END, hasRoom, needRoom } = require('../core/stack.js');
const { Op, Int, Float, Verdict, Request, Notice, Count, Layout } = require('./codes.js');
const { writeKeyLimits, writeSettings } = require('./operands.js');

/** @typedef {import('../options/limit-options.js').LimitOptions} LimitOptions */
/** @typedef {import('../options/pipe-options.js').Settings} Settings */
/** @typedef {import('../options/task-options.js').TaskOptions} TaskOptions */
/** @typedef {{ retries: number, spent: number, delay: number, maxDelay: number }} Backoff */

/**
 * What one attempt has cost so far. `crates/core/src/cost.rs` explains the fields.
 * @typedef {{ serial: number, grantTime: number, correction: number, estimate: number, cost: number }} Receipt
 */

const { Op: OP, Pipe: PIPE, Requests: REQUESTS, Answer: ANSWER } = Int;

const NO_PIPE = -1;
/** A pipe that has been idle this often is long-lived, and keeps its state from then on. */
const MAX_DROPS = 100;

/** @param {number} op One that is about no one pipe. */
function tell(op) {
  const { ints, call } = loadBackend();
  ints[OP] = op;
  call();
}

function realTime() {
  tell(Op.ReadClock);
  return backend.floats[Float.Now];
}

/** What would be left undone in all the pipes of the thread, if that ended now. */
function countStuck() {
  tell(Op.CountStuck);
  return { running: backend.floats[Float.Running], waiting: backend.floats[Float.Waiting] };
}

/** @param {string | undefined} key */
function writeKey(key) {
  const { ints, floats, text } = backend;
  ints[Int.Key] = key === undefined ? -1 : key.length;
  for (let start = 0; key !== undefined; start += text.length) {
    const length = Math.min(key.length - start, text.length);
    for (let index = 0; index < length; index++) text[index] = key.charCodeAt(start + index);
    if (length < text.length) return;
    floats[Float.Start] = start;
    tell(Op.AppendKey);
  }
}

/** The tickets that the last op has listed. */
function takeListing() {
  const { floats, list } = backend;
  /** @type {number[]} */
  const tickets = [];
  for (let length = 1; tickets.length < length;) {
    floats[Float.Start] = tickets.length;
    tell(Op.TakeList);
    length = floats[Float.Value];
    const count = Math.min(length - tickets.length, Layout.List);
    for (let index = 0; index < count; index++) tickets.push(list[index] | 0);
  }
  return tickets;
}

class Scheduler {
  /**
   * @param {{ wake(): void }} owner It is woken when something may have come due.
   * @param {Settings} settings
   */
  constructor(owner, settings) {
    this.owner = owner;
    this.settings = settings;
    this.id = NO_PIPE;
    this.drops = 0;
    this.requests = 0;
    /** @type {unknown} While this is the global `setTimeout`, an op needs no preparation. */
    this.preparedFor = null;
    /** @type {import('./clock.js').Clock | null} Null while the pipe has never left the real clock. */
    this.clock = null;
    /** @type {import('./alarm.js').Alarm | null} */
    this.alarm = null;
    /** Another number whenever the queue may have changed. */
    this.revision = 0;
  }

  /** Each op that changes the pipe begins with this, before it writes any register. */
  prepare() {
    this.revision++;
    if (setTimeout !== this.preparedFor) this.catchUp();
  }

  catchUp() {
    this.followTimers();
    this.prepareToRead();
    this.preparedFor = this.clock === null ? setTimeout : null;
  }

  /** Unlike `prepare`, it leaves the pipe on the timers that it has. */
  prepareToRead() {
    if (this.id === NO_PIPE) {
      loadBackend();
      writeSettings(this.settings, true);
      this.id = backend.open(this);
      this.requests = this.drops < MAX_DROPS ? Request.MayDrop : 0;
    }
    if (this.clock === null) return;
    backend.floats[Float.Now] = this.clock.now();
    this.requests |= Request.AtGivenTime;
  }

  /** The fake timers of Jest, Vitest and sinon show their clock. A spy on `setTimeout` hides it only there. */
  followTimers() {
    const fake = /** @type {any} */ (setTimeout).clock ?? /** @type {any} */ (clearTimeout).clock;
    if (fake !== this.clock?.fake) this.ownClock().follow(fake);
    // A test may have cleared the fake timers, and the alarm with them.
    if (fake !== undefined || this.alarm?.isOnOtherTimers()) this.alarm?.renew(this.time());
  }

  ownClock() {
    this.preparedFor = null;
    return (this.clock ??= new (require('./clock.js').Clock)(realTime));
  }

  /** @param {number} op */
  ask(op) {
    const { ints } = backend;
    ints[OP] = op;
    ints[PIPE] = this.id;
    ints[REQUESTS] = this.requests;
    backend.call();
    const answer = ints[ANSWER];
    return answer < 0 ? this.heedNotices(op) : answer;
  }

  /**
   * Returns the answer without its sign.
   * @param {number} op
   */
  heedNotices(op) {
    const { ints, floats } = backend;
    let answer = ints[ANSWER] & 0x7fffffff;
    if ((ints[Int.Notices] & Notice.Deep) !== 0) {
      if (op !== Op.End && op !== Op.Next) needRoom(ROOM_TO_CHANGE);
      else if (answer === Verdict.TooDeep || !hasRoom(ROOM_TO_END)) return Verdict.TooDeep;
      ints[REQUESTS] |= Request.DespiteDepth;
      backend.call();
      answer = ints[ANSWER] & 0x7fffffff;
    }
    const notices = ints[Int.Notices];
    if ((notices & Notice.Dropped) !== 0) {
      this.id = NO_PIPE;
      this.preparedFor = null;
      this.drops++;
      backend.onDropped?.(this);
    }
    if ((notices & Notice.Alarm) !== 0) {
      this.alarm ??= new (require('./alarm.js').Alarm)(this);
      const isAwaited = (notices & Notice.AlarmIsAwaited) !== 0;
      this.alarm.set(floats[Float.AlarmTime], floats[Float.Now], isAwaited);
    }
    return answer;
  }

  /**
   * @param {number} op
   * @param {number} ticket
   */
  askAbout(op, ticket, value = 0) {
    this.prepare();
    backend.ints[Int.Ticket] = ticket;
    backend.floats[Float.Value] = value;
    return this.ask(op);
  }

  /**
   * Makes the state of a pipe whose limits are shared. That state lasts as long as the object that is returned.
   * @template {{ id: number }} SharedPipe
   * @param {() => SharedPipe} open
   */
  share(open) {
    writeSettings(this.settings, true);
    const shared = open();
    this.id = shared.id;
    this.configure(this.settings);
    return shared;
  }

  /** Throws a `RangeError` unless the stack has room for a change of several steps. */
  checkStack() {
    loadBackend();
    this.ask(Op.CheckStack);
  }

  /**
   * If the stack is nearly full, it throws a `RangeError`, and nothing has changed.
   * @param {number} source
   * @param {TaskOptions} options
   * @param {number} arrival For a map, that of the placeholder whose place this takes. Otherwise 0.
   */
  submit(source, options, arrival) {
    this.prepare();
    backend.ints[Int.Source] = source;
    backend.floats[Float.Arrival] = arrival;
    return options.isPlain ? this.ask(Op.Submit) : this.submitWithOptions(options);
  }

  /** @param {TaskOptions} options */
  submitWithOptions({ priority, weight, cost, key, keyLimits, timeout, maxWait }) {
    const { floats } = backend;
    writeKey(key);
    writeKeyLimits(keyLimits);
    floats[Float.Priority] = priority;
    floats[Float.Weight] = weight;
    floats[Float.Cost] = cost;
    floats[Float.Timeout] = timeout ?? NaN;
    floats[Float.MaxWait] = maxWait ?? NaN;
    return this.ask(Op.SubmitWithOptions);
  }

  /**
   * The answer is `TooDeep` if the stack is too deep for what may follow, and then nothing has changed.
   * @param {number} ticket
   * @param {number} outcome
   */
  end(ticket, outcome) {
    this.prepare();
    backend.ints[Int.Ticket] = ticket;
    backend.ints[Int.Outcome] = outcome;
    return this.ask(Op.End);
  }

  /**
   * @param {number} ticket
   * @param {number} outcome
   * @param {Backoff} backoff
   */
  endOrRetry(ticket, outcome, { retries, spent, delay, maxDelay }) {
    const { ints, floats } = backend;
    this.prepare();
    ints[Int.Ticket] = ticket;
    ints[Int.Outcome] = outcome;
    floats[Float.Retries] = retries;
    floats[Float.Spent] = spent;
    floats[Float.Delay] = delay;
    floats[Float.MaxDelay] = maxDelay;
    return this.ask(Op.EndOrRetry);
  }

  /** Like `end`, it may answer `TooDeep`. */
  next() {
    this.prepare();
    return this.ask(Op.Next);
  }

  confirm() {
    this.prepare();
    return this.ask(Op.Confirm);
  }

  /** @param {number} ticket */
  cancel(ticket) {
    this.askAbout(Op.Cancel, ticket);
  }

  /** @param {number} ticket */
  hold(ticket) {
    this.askAbout(Op.Hold, ticket);
  }

  /** @param {Settings} settings */
  configure(settings) {
    this.prepare();
    writeSettings(settings, settings.perKey !== this.settings.perKey);
    this.settings = settings;
    return this.ask(Op.Configure);
  }

  /**
   * @param {string} key
   * @param {LimitOptions} limits
   */
  setKeyLimits(key, limits) {
    this.prepare();
    writeKey(key);
    writeKeyLimits(limits);
    this.ask(Op.SetKeyLimits);
  }

  /**
   * @param {string | undefined} key
   * @param {boolean} isShared Whether it is for the other pipes of a shared limit too.
   * @param {number | null} millis Null ends the pause.
   */
  setPause(key, isShared, millis) {
    this.prepare();
    writeKey(key);
    backend.ints[Int.IsShared] = Number(isShared);
    backend.floats[Float.Millis] = millis ?? 0;
    return this.ask(millis === null ? Op.Resume : Op.Pause);
  }

  /**
   * For the attempt that the last answer started, on a pipe that counts cost.
   * @param {number} estimate
   * @returns {Receipt}
   */
  receipt(estimate) {
    const [serial, grantTime] = [backend.floats[Float.Serial], backend.floats[Float.GrantTime]];
    return { serial, grantTime, correction: 0, estimate, cost: estimate };
  }

  /**
   * Brings the receipt up to date too.
   * @param {Receipt} receipt
   * @param {TaskOptions} options
   * @param {number} cost
   */
  setCost(receipt, { key, keyLimits }, cost) {
    const { floats } = backend;
    this.prepare();
    writeKey(key);
    writeKeyLimits(keyLimits);
    floats[Float.Serial] = receipt.serial;
    floats[Float.GrantTime] = receipt.grantTime;
    floats[Float.Correction] = receipt.correction;
    floats[Float.Estimate] = receipt.estimate;
    floats[Float.OldCost] = receipt.cost;
    floats[Float.Cost] = cost;
    const answer = this.ask(Op.SetCost);
    [receipt.correction, receipt.cost] = [floats[Float.Correction], cost];
    return answer;
  }

  /** @param {number} millis Until the answer `Overdue`. */
  shutDown(millis) {
    this.prepare();
    backend.floats[Float.Millis] = millis;
    this.ask(Op.ShutDown);
  }

  cancelShutdownDeadline() {
    this.prepare();
    this.ask(Op.CancelShutdownDeadline);
  }

  /** @param {number} skipped The ms that have passed on fake timers, if they show no clock. */
  onAlarm(skipped) {
    if (skipped > 0) this.ownClock().skip(skipped);
    this.owner.wake();
  }

  /** Returns the time for `fireDue`, so that a round of it comes to an end. */
  wake() {
    this.prepare();
    this.ask(Op.Wake);
    return backend.floats[Float.Now];
  }

  /** @param {number} time */
  fireDue(time) {
    return this.askAbout(Op.FireDue, 0, time);
  }

  /** @param {boolean} shouldStart Otherwise the push is queued. Either way it ignores the limits. */
  force(shouldStart) {
    return this.askAbout(Op.Force, 0, Number(shouldStart));
  }

  /** Returns how many slots the task holds. @param {number} ticket */
  untrack(ticket) {
    this.askAbout(Op.Untrack, ticket);
    return backend.floats[Float.Value];
  }

  /**
   * Returns the tickets of the pushed tasks that are taken to have ended. Call `next` afterwards.
   * @param {number} slots 0 for a task that took none.
   */
  freeSlot(slots) {
    this.askAbout(Op.FreeSlot, 0, slots);
    return takeListing();
  }

  /** @param {number} slots */
  setActive(slots) {
    return { answer: this.askAbout(Op.SetActive, 0, slots), ended: takeListing() };
  }

  /**
   * @param {number} ticket
   * @param {number} next -1 for the back of the queue.
   */
  moveBefore(ticket, next) {
    this.askAbout(Op.MoveBefore, ticket, next);
  }

  /** In milliseconds, on the pipe's clock. */
  time() {
    return this.clock === null ? realTime() : this.clock.now();
  }

  /** The same, on the timers that are installed now. */
  now() {
    if (setTimeout !== this.preparedFor) this.followTimers();
    return this.time();
  }

  /** When the last answer started its task, unless that was pushed. */
  startTime() {
    return backend.floats[Float.Now];
  }

  /** The arrival of the placeholder that has just been submitted. */
  placeholderArrival() {
    return backend.floats[Float.Arrival];
  }

  /** The limit that the cost of the task which has just been rejected is above. */
  exceededQuota() {
    return backend.floats[Float.Value];
  }

  /** @param {number} count */
  read(count) {
    if (this.id === NO_PIPE && count !== Count.Limit)
      return Number(count === Count.IsIdle || count === Count.IsFifo);
    this.prepareToRead();
    backend.ints[Int.Count] = count;
    this.ask(Op.Read);
    return backend.floats[Float.Value];
  }

  /** @param {string} key */
  readKey(key) {
    this.prepareToRead();
    writeKey(key);
    this.ask(Op.ReadKey);
    return { running: backend.floats[Float.Running], waiting: backend.floats[Float.Waiting] };
  }

  /** Oldest first. */
  runningTickets() {
    this.prepareToRead();
    this.ask(Op.ListRunning);
    return takeListing();
  }

  /** @param {string} [key] Those that are queued or back off, oldest first. */
  waitingTickets(key) {
    this.prepareToRead();
    writeKey(key);
    this.ask(Op.ListWaiting);
    return takeListing();
  }

  /** @type {(start: number, end: number) => number[]} Those at these positions of the queue. */
  queuedTickets(start, end) {
    this.prepareToRead();
    backend.floats[Float.Start] = start;
    backend.floats[Float.End] = end;
    this.ask(Op.ListQueued);
    return takeListing();
  }
}

module.exports = { Scheduler, countStuck };
