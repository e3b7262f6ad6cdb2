'use strict';

// Plays a random program on a pipe, through its public API alone, and tells the rules what it sees.

const { getEventListeners } = require('node:events');
const Bagpipe = require('../..');
const { settle } = require('../support/helpers');
const { ACTIONS, NOT_SHARED } = require('./actions');
const { Rules } = require('./rules');
const { Witness } = require('./witness');

const TOTALS = [
  'started',
  'finished',
  'timedOut',
  'refused',
  'aborted',
  'failed',
  'expired',
  'retried',
];
const VARIANTS = {
  key: ['a', 'b', undefined],
  priority: [0, 1, -1],
  weight: [1, 2, 1],
  cost: [2, 0, 1],
};

let sharedNames = 0;

class Player {
  controllers = [0, 1, 2].map(() => new AbortController());
  /** The functions that end the attempts which are under way. */
  endings = [];
  unsettled = 0;

  constructor(clock, { limit, options, isShared, isListening }) {
    const given = isShared ? { ...options, ...NOT_SHARED } : options;
    const shared = isShared ? { name: `model ${process.pid} ${sharedNames++}` } : undefined;
    this.isShared = isShared;
    this.rules = new Rules(clock, limit, given, () => this.pipe.stats().limit);
    this.pipe = new Bagpipe(limit, { ...given, retry: this.retryOf(given.retry), shared });
    this.witness = new Witness(this.pipe, this.rules, isListening);
    this.totals = this.pipe.stats();
    this.pipe.on('idle', () => {
      const isBusy = this.pipe.size > 0 || this.rules.holders(true).length > 0;
      this.rules.check(!isBusy, 'idle while busy');
    });
  }

  perform(actions) {
    this.checkTotals();
    for (const action of actions) {
      this.witness.notePermits();
      ACTIONS[action.kind].call(this, action);
    }
    this.witness.notePermits();
  }

  checkTotals() {
    const totals = this.pipe.stats();
    for (const name of TOTALS)
      this.rules.check(totals[name] >= this.totals[name], `${name} went down`);
    this.totals = totals;
  }

  /** Lets everything that is due happen, and compares the pipe with the rules. */
  async compare() {
    if (this.rules.clock.isReal) return expect(this.rules.faults).toEqual([]);
    for (let before = null; before !== JSON.stringify(this.pipe.stats());) {
      before = JSON.stringify(this.pipe.stats());
      this.rules.clock.tick(0);
      await settle();
      await settle();
    }
    const { active, isPaused, size } = this.pipe;
    const { running, waiting, started, limit } = this.pipe.stats();
    const [expected, ofKey] = [this.rules.catchUp(), this.pipe.stats({ key: 'a' })];
    const most = this.rules.isUnmetered() ? Infinity : Math.ceil(this.rules.limit);
    const { adaptive } = this.rules.options;
    const least = adaptive ? Math.min(adaptive.min ?? 1, most) : most;
    this.rules.check(limit >= least && limit <= most, `a limit of ${limit}`);
    this.witness.compare();
    expect(this.rules.faults).toEqual([]);
    expect({ active, running, waiting, isPaused, started, ofKey }).toEqual(expected);
    expect(size).toBe(waiting);
  }

  /** The body of a task's function. */
  begin(task, { ending, inside }, finish, context) {
    this.witness.notePermits();
    this.rules.start(task);
    this.rules.check(!context?.signal.aborted, 'started though aborted');
    context?.signal.addEventListener('abort', () => this.checkTotals());
    const attempt = task.attempts;
    const end = (isFulfilled) => {
      if (task.state === 'running' && task.attempts === attempt) this.rules.end(task, isFulfilled);
      finish(isFulfilled);
    };
    // An action inside each of a map's items would make programs grow without bound.
    if (attempt === 1 && !task.index) this.perform(inside);
    if (ending === 'later') this.endings.push(Object.assign(end, { task, attempt, context }));
    else end(ending === 'now');
  }

  promiseFunction(step, taskOf) {
    return (...args) =>
      new Promise((resolve, reject) => {
        const task = taskOf(...args);
        const error = Object.assign(new Error('planned'), { task });
        this.begin(
          task,
          step,
          (isFulfilled) => (isFulfilled ? resolve() : reject(error)),
          args.at(-1),
        );
      });
  }

  /** Leaves out what would be a `TypeError` now. */
  optionsOf({ options: { signal, retry, cost, ...rest } }) {
    return {
      ...rest,
      ...(cost !== undefined && this.rules.countsCost() && { cost }),
      signal: this.controllers[signal]?.signal,
      retry: this.retryOf(retry),
    };
  }

  retryOf(retry) {
    if (!retry) return undefined;
    const { retries, delay, declines, pauses } = retry;
    const after = ({ task }) => {
      if (!task || (this.isShared && task.key === undefined)) return undefined;
      this.witness.notePermits();
      this.rules.pause(task.key, delay);
      if (task.retryAt < Infinity) task.retryAt = this.rules.clock.now;
      return delay;
    };
    return {
      retries,
      delay,
      maxDelay: delay,
      when: () => !declines,
      after: pauses ? after : undefined,
    };
  }

  /** Returns the function to call when the task is settled, with its error if it failed. */
  expectSettlement(task, after) {
    const { rules } = this;
    // On a real clock, a pause or a window may end a moment later for the pipe than for the rules.
    const mayRefuse = rules.clock.isReal || rules.mayRefuse(task);
    const isTooLarge = rules.isTooLarge(task);
    this.unsettled++;
    task.drop = () => {
      rules.check(!task.isSettled, 'settled twice');
      task.isSettled = true;
      this.unsettled--;
    };
    return (error) => {
      task.drop();
      const isJust = {
        TooMuchAsyncCallError: mayRefuse,
        RangeError: isTooLarge,
        BagpipeWaitError: task.expiresAt <= rules.clock.now,
        BagpipeTimeoutError: task.timesOutAt <= rules.clock.now,
        BagpipeClosedError: rules.isClosed,
        TypeError: false,
      };
      rules.check(isJust[error?.name] ?? true, `an unjust ${error?.name}`);
      this.perform(after);
    };
  }

  watch(promise, then = () => {}) {
    this.unsettled++;
    const onSettled = (error) => this.unsettled-- + then(error);
    promise.then(() => onSettled(), onSettled);
  }

  /** Returns the arguments for `map` or `mapIterable`, and what to call when it ends. */
  openMap(step) {
    const { rules } = this;
    const { length, readAhead, isAsync } = step;
    const varies = step.varies === 'cost' && !rules.countsCost() ? undefined : step.varies;
    // Only the events tell the rules of an item that fails without ending its map.
    const settled = step.settled && this.witness.isListening;
    let reported = 0;
    const onProgress = ({ done, failed, total = length }) =>
      rules.check(done === ++reported && failed <= done && total === length, 'wrong progress');
    const label = (task) => this.witness.name(task);
    const options = { ...this.optionsOf(step), readAhead, settled, onProgress, label };
    const { cost: fixedCost = 1 } = options;
    const optionsAt = (index) => ({
      ...step.options,
      maxWait: options.maxWait,
      cost: fixedCost,
      ...(varies && { [varies]: VARIANTS[varies][index % 3] }),
    });
    const chooses = varies === 'key' || varies === 'priority' || this.isShared;
    const map = { left: length, readAhead: readAhead ?? (chooses ? 64 : 1), isOver: false };
    // The window of a `mapIterable` holds at least this many items, and may then be full.
    map.leftWhenFull = step.kind === 'mapIterable' && readAhead ? length - readAhead - 1 : 0;
    const noteNext = () =>
      (map.next = { priority: 0, weight: 1, cost: 1, ...optionsAt(length - map.left) });
    function* items() {
      for (let index = 0; index < length; index++) {
        noteNext(map.left--);
        yield Object.assign(rules.arrive('item', optionsAt(index), map), { index });
      }
    }
    async function* asyncItems() {
      yield* items();
    }
    if (varies) options[varies] = (_, index) => VARIANTS[varies][index % 3] ?? null;
    noteNext(rules.maps.push(map));
    const onEnd = (error) => {
      map.isOver = true;
      rules.check(error || step.take < length || reported === length, 'a map left out an item');
      rules.check(error?.name !== 'BagpipeClosedError' || rules.isClosed, 'a map was closed');
      const kept = error?.results?.length ?? reported;
      rules.check(kept === reported, 'a shutdown lost results');
      rules.check(
        !['TooMuchAsyncCallError', 'TypeError'].includes(error?.name),
        `a map got ${error}`,
      );
      rules.check(
        error?.name !== 'BagpipeWaitError' || options.maxWait < Infinity,
        'a map expired',
      );
    };
    return [
      [isAsync ? asyncItems() : items(), this.promiseFunction(step, (task) => task), options],
      onEnd,
    ];
  }

  async finish() {
    const resumes = [undefined, 'a', 'b'].map((key) => ({ kind: 'resume', key }));
    const isOver = () => this.unsettled === 0 && this.endings.length === 0;
    const { clock, pausedUntil } = this.rules;
    for (let round = 0; round < 5000 && !isOver(); round++) {
      if (this.rules.limit === 0) this.perform([{ kind: 'setLimit', limit: 2 }]);
      // The pipe is touched no more than it must be, so that a lost alarm shows.
      this.perform(resumes.filter(({ key }) => pausedUntil.get(key) === Infinity));
      this.perform(this.endings.map(() => ({ kind: 'end', pick: 0 })));
      await this.compare();
      await clock.tick(1);
    }
    await this.compare();
    expect([this.unsettled, this.pipe.stats().running, this.pipe.size]).toEqual([0, 0, 0]);
    this.witness.finish();
    expect(this.controllers.flatMap(({ signal }) => getEventListeners(signal, 'abort'))).toEqual(
      [],
    );
  }
}

module.exports = { Player };
