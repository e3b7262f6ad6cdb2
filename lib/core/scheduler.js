'use strict';

// The one client of the Rust scheduler. `crates/core/src/protocol/codes.rs` documents each op.
//
// A native pipe is slow to make, and is freed only after the event loop turns. So a new pipe takes over
// the native pipe of one with no queue, whose state is saved as a few numbers until it is needed again.

const { Op, Verdict, Flag, Layout, Count, backend, createPipe } = require('../backend/index.js');
const { isNodeTimer } = require('../backend/node-timer.js');
const { hasStackRoom, repeatIfStackAllows, testStack } = require('./stack.js');

/** @typedef {import('../options/pipe-options.js').Settings} Settings */
/** @typedef {import('../options/rate-options.js').Window} Window */

/**
 * @typedef {object} Request The options of one task. An absent time is the pipe's.
 * @property {number} priority
 * @property {number} weight
 * @property {number} cost
 * @property {string} [key]
 * @property {number} [timeout]
 * @property {number} [maxWait]
 * @property {object} [retry]
 * @property {import('../options/key-options.js').KeyLimits} [overrides]
 */

/** @typedef {{ retries: number, delay: number, maxDelay: number }} Backoff */

/**
 * @typedef {object} Listener
 * @property {() => void} wake Something may have come due.
 * @property {(ticket: number) => void} fire The timer that the host kept for a task has fired.
 * @property {(oldTickets: number[]) => void} renumber Each ticket is now its index in this list.
 */

const { TestStack } = Verdict;
const { Timers } = Flag;
const { VerdictMask, TicketShift } = Layout;

const MAX_LENDERS = 1024;
/** A pipe that has come back for a native pipe this often is long-lived, and keeps the next. */
const MAX_LOANS = 16;

/** @type {Scheduler[]} Those that may be idle. `lend` finds out. */
const lenders = [];

/**
 * Returns the index after it.
 * @param {number} index
 * @param {readonly Window[] | undefined} rate
 */
function writeRate(index, rate) {
  const { numbers } = backend;
  numbers[index++] = rate?.length ?? 0;
  if (!rate?.length) return index;
  for (const { limit, interval, counts, burst } of rate) {
    numbers[index++] = limit;
    numbers[index++] = interval;
    numbers[index++] = counts === 'cost' ? 1 : 0;
    numbers[index++] = burst ?? 0;
  }
  return index;
}

/** A native pipe, and the scheduler that has it now. */
class Loan {
  /**
   * @param {Scheduler} holder
   * @param {import('../binding').SharedOptions} [shared]
   */
  constructor(holder, shared) {
    this.holder = holder;
    this.native = createPipe(this, shared);
    this.id = this.native.id;
  }

  /** The back end calls it from the event loop. No ticket is on the stack then, so they can change. */
  wake() {
    const { holder } = this;
    const oldTickets = this.native.compact();
    if (oldTickets) {
      holder.hostTimers?.renumber(oldTickets);
      holder.listener?.renumber(oldTickets);
    }
    holder.wake();
  }
}

class Scheduler {
  /**
   * @param {Settings} settings
   * @param {import('../binding').SharedOptions} [shared]
   */
  constructor(settings, shared) {
    this.settings = settings;
    /** @type {Loan | null} */
    this.loan = null;
    this.id = -1;
    /** @type {unknown} While this is the global `setTimeout`, an op needs no `prepare`. */
    this.preparedFor = null;
    /** @type {import('./host-timers.js').HostTimers | null} */
    this.hostTimers = null;
    /** @type {Listener | null} */
    this.listener = null;
    /** @type {number[] | null} Its state, while it has no native pipe. */
    this.saved = null;
    this.loansLeft = shared ? 0 : MAX_LOANS;
    this.isLender = false;
    this.isStamping = false;
    if (shared) this.attach(new Loan(this, shared));
  }

  /**
   * Returns the answer. If the stack is nearly full, a `Complete` or `Next` gets `TooDeep`, and a submit
   * throws a `RangeError`. Nothing has changed then.
   * @param {number} op
   * @param {number} first
   * @param {number} second
   */
  ask(op, first, second) {
    const { integers } = backend;
    if (setTimeout !== this.preparedFor) this.prepare();
    integers[0] = op;
    integers[1] = this.id;
    integers[2] = first;
    integers[3] = second;
    backend.call();
    const answer = integers[0];
    return (answer & VerdictMask) === TestStack || (answer & Timers) !== 0
      ? this.resolve(op, answer)
      : answer;
  }

  /**
   * Deals with the two kinds of answer that are for this class alone.
   * @param {number} op
   * @param {number} answer
   */
  resolve(op, answer) {
    try {
      if ((answer & VerdictMask) === TestStack) answer = repeatIfStackAllows(op);
    } catch (overflow) {
      if (op >= Op.Complete && op <= Op.Next) return Verdict.TooDeep;
      throw overflow;
    }
    if ((answer & Timers) !== 0) this.hostTimers?.applyChanges();
    return answer & ~Timers;
  }

  /**
   * An op with one number. Borrowing a native pipe uses the registers, so that comes first.
   * @param {number} op
   * @param {number} number
   * @param {number} first
   */
  askWith(op, number, first) {
    if (this.loan === null) this.prepare();
    backend.numbers[0] = number;
    return this.ask(op, first, 0);
  }

  /**
   * An op about one key, or with `undefined` about the pipe.
   * @param {number} op
   * @param {string | undefined} key
   * @param {number[]} operands
   */
  askAbout(op, key, operands, first = -1) {
    if (this.loan === null) this.prepare();
    const length = this.writeKey(key);
    backend.numbers.set(operands);
    return this.ask(op, first, length);
  }

  /**
   * @param {number} source
   * @param {number} arrival
   * @param {Request} request
   */
  submit(source, arrival, { priority, weight, cost, key, timeout, maxWait, retry, overrides }) {
    if (this.loan === null) this.prepare();
    if (overrides !== undefined) this.setOverrides(overrides);
    const length = this.writeKey(key);
    const { numbers } = backend;
    numbers[0] = arrival;
    numbers[1] = priority;
    numbers[2] = weight;
    numbers[3] = timeout ?? NaN;
    numbers[4] = maxWait ?? NaN;
    numbers[5] = retry === undefined ? 0 : 1;
    numbers[6] = cost;
    numbers[7] = overrides === undefined ? 0 : 1;
    return this.ask(Op.SubmitWithOptions, source, length);
  }

  /** @param {import('../options/key-options.js').KeyLimits} overrides For the next op that has any. */
  setOverrides({ limit, maxQueue, rate }) {
    const { numbers } = backend;
    if (this.loan === null) this.prepare();
    numbers[0] = limit ?? NaN;
    numbers[1] = maxQueue ?? NaN;
    numbers[2] = NaN;
    if (rate) writeRate(2, rate);
    this.ask(Op.SetOverrides, 0, 0);
  }

  /**
   * Returns the operand for the key.
   * @param {string | undefined} key
   */
  writeKey(key) {
    const { text } = backend;
    if (key === undefined) return -1;
    for (let start = 0; ; start += text.length) {
      const length = Math.min(key.length - start, text.length);
      for (let index = 0; index < length; index++) text[index] = key.charCodeAt(start + index);
      if (length < text.length) return key.length;
      this.ask(Op.AppendKey, start === 0 ? 1 : 0, 0);
    }
  }

  /**
   * A pipe with a running task always has its native pipe.
   * @param {number} ticket
   * @param {number} outcome
   * @param {Backoff} backoff
   */
  retry(ticket, outcome, { retries, delay, maxDelay }) {
    const { numbers } = backend;
    numbers[0] = retries;
    numbers[1] = delay;
    numbers[2] = maxDelay;
    return this.ask(Op.Retry, ticket, outcome);
  }

  /** A number that the last op gave. */
  result(index = 0) {
    return backend.numbers[index];
  }

  /** In milliseconds, on the pipe's clock. */
  now() {
    this.ask(Op.ReadClock, this.isStamping ? 1 : 0, 0);
    return backend.time[0];
  }

  /** When the last answer started or queued its task. From now until `stopStamping`, such answers come with the time. */
  stamp() {
    if (this.isStamping) return backend.time[0];
    this.isStamping = true;
    return this.now();
  }

  stopStamping() {
    if (!this.isStamping) return;
    this.isStamping = false;
    this.now();
  }

  /** When the promise task of the last answer started, or a few milliseconds before. */
  startTime() {
    return backend.time[0];
  }

  /** @param {number} count */
  read(count) {
    if (this.loan === null || count === Count.IsPaused) this.prepare();
    this.peek(Op.Read, count);
    return backend.numbers[0];
  }

  /**
   * An op that changes nothing. Unlike `ask`, it leaves the pipe on the timers that it has.
   * @param {number} op
   * @param {number} operand
   */
  peek(op, operand) {
    const { integers } = backend;
    integers[0] = op;
    integers[1] = this.id;
    integers[2] = operand;
    backend.call();
    if ((integers[0] & Timers) !== 0) this.hostTimers?.applyChanges();
    return integers[0];
  }

  /** @param {Settings} settings */
  configure(settings) {
    const { numbers } = backend;
    if (this.loan === null) this.prepare();
    const { maxWait, adaptive, rate, perKey } = (this.settings = settings).policies;
    numbers[0] = settings.limit;
    numbers[1] = Number(settings.disabled);
    numbers[2] = settings.maxQueue;
    numbers[3] = settings.timeout;
    numbers[4] = maxWait;
    numbers[5] = adaptive?.min ?? 0;
    const next = writeRate(6, rate);
    numbers[next] = perKey.limit ?? Infinity;
    numbers[next + 1] = perKey.maxQueue ?? Infinity;
    numbers[next + 2] = perKey.fair ? 1 : 0;
    numbers[next + 3] = perKey.overridesFor ? 1 : 0;
    writeRate(next + 4, perKey.rate);
    return this.ask(Op.Configure, 0, 0);
  }

  /** For lists of tickets, and for a shared limit. Do not keep it. */
  native() {
    if (this.loan === null) this.prepare();
    return /** @type {Loan} */ (this.loan).native;
  }

  /**
   * Lenders are reachable from this module, so a pipe listens only while it has something to wait for.
   * @param {Listener | null} listener
   */
  setListener(listener) {
    this.listener = listener;
  }

  wake() {
    this.ask(Op.Wake, 0, 0);
    // With no task, only the timers of keys can be due, and those give no event.
    if (this.listener === null) this.ask(Op.FireDue, 0, 0);
    else this.listener.wake();
  }

  /** @param {number} ticket */
  fire(ticket) {
    this.listener?.fire(ticket);
  }

  /** Whether `setTimeout` has been replaced, as it is by fake timers. */
  isOnHostTimers() {
    return this.hostTimers?.isNative === false;
  }

  /** Gets a native pipe, and puts it on the clock that goes with the global `setTimeout`. */
  prepare() {
    if (this.loan === null) this.borrow();
    const isNative = isNodeTimer(setTimeout);
    if (isNative && this.hostTimers === null) return void (this.preparedFor = setTimeout);
    if (!this.hostTimers?.isFollowing(setTimeout)) {
      if (!hasStackRoom()) return;
      this.hostTimers ??= new (require('./host-timers.js').HostTimers)(this, this.preparedFor);
      this.hostTimers.follow(isNative);
    }
    this.preparedFor = this.hostTimers.tellTime() ? null : setTimeout;
  }

  borrow() {
    // In the middle of a change, some of the room that was checked at its start is in use.
    if (!hasStackRoom()) testStack(Layout.StackToFinish);
    let loan;
    while (!loan && lenders.length > 0) loan = lenders.pop()?.lend();
    this.attach(loan ?? new Loan(this));
    this.offer();
  }

  /** @param {Loan} loan */
  attach(loan) {
    const { saved } = this;
    loan.holder = this;
    this.loan = loan;
    this.id = loan.id;
    this.saved = null;
    if (saved) backend.numbers.set(saved);
    this.preparedFor = setTimeout;
    this.ask(Op.Restore, saved ? saved.length : 0, 0);
    this.configure(this.settings);
    this.preparedFor = null;
  }

  /** Call it when the pipe goes idle. */
  offer() {
    if (this.isLender || this.loansLeft === 0 || lenders.length >= MAX_LENDERS) return;
    this.isLender = true;
    lenders.push(this);
  }

  /** Gives up the native pipe, unless that is in use after all. */
  lend() {
    const { loan } = this;
    this.isLender = false;
    const answer = this.peek(Op.Save, 0);
    if ((answer & VerdictMask) !== Verdict.Saved) return null;
    this.saved = new Array(answer >>> TicketShift);
    for (let index = 0; index < this.saved.length; index++)
      this.saved[index] = backend.numbers[index];
    this.loan = this.preparedFor = this.hostTimers = null;
    this.isStamping = false;
    this.loansLeft--;
    return loan;
  }
}

module.exports = { Scheduler };
