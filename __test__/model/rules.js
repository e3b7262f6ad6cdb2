'use strict';

// The limiter's promises, over plain lists. It knows only what a user can see.
//
// A pipe learns a moment later than the model that a promise has settled or a timer has fired. Between
// two calls of `catchUp`, each rule therefore gives the pipe the benefit of the doubt. On a real clock,
// `catchUp` is never called, and the rules only say what must not happen.

const { History } = require('./history');

class Rules {
  /** Each is waiting, backing off, running, ending or done. */
  tasks = [];
  maps = [];
  /** A rate has to count only the starts from this index on, since it was changed there. */
  firstCounted = { rate: 0, perKey: 0 };
  /** By key. The pipe's is under `undefined`. */
  pausedUntil = new Map();
  faults = [];
  arrivals = 0;
  isClosed = false;
  givesUpAt = Infinity;

  /** An adaptive limit has no simple rule, so `presentLimit` gives the pipe's word for it. */
  constructor(clock, limit, options, presentLimit) {
    this.clock = clock;
    this.history = new History(clock);
    this.presentLimit = presentLimit;
    this.options = { ...options };
    this.queueLength = Math.round((limit === 0.5 ? 1 : limit) * (options.ratio ?? 1));
    this.hasHadLimit = false;
    this.setLimit(limit);
  }

  check(holds, fault) {
    if (!holds) this.faults.push(`${fault} at ${this.clock.now} ms`);
  }

  setLimit(limit) {
    this.limit = limit;
    this.hasHadLimit ||= limit > 0;
  }

  setOption(key, value) {
    this.options[key] = value;
    this.firstCounted[key] = this.history.starts.length;
  }

  pause(key, millis) {
    this.pausedUntil.set(key, Math.max(this.pausedUntil.get(key) ?? 0, this.clock.now + millis));
  }

  shutDown(timeout) {
    this.isClosed = true;
    this.givesUpAt = Math.min(this.givesUpAt, this.clock.now + timeout);
    for (const task of this.tasks) {
      task.freesAt = Math.min(task.freesAt, this.givesUpAt);
      task.retryAt = Infinity;
      if (task.map && task.state !== 'running') task.state = 'done';
    }
  }

  /** The `limit`, `rate` and `maxQueue` of a key. */
  limitsOf(key) {
    const { perKey } = this.options;
    if (key === undefined || perKey === undefined) return {};
    return typeof perKey === 'number'
      ? { limit: perKey }
      : { ...perKey, ...perKey.overrides?.(key) };
  }

  windowsOn(key) {
    return [this.options.rate ?? [], this.limitsOf(key).rate ?? []].flat();
  }

  /** Whether a task may have a `cost`. */
  countsCost() {
    const { rate = [], perKey } = this.options;
    const isOnCost = ({ counts }) => counts === 'cost';
    return Boolean(perKey?.overrides) || [rate, perKey?.rate ?? []].flat().some(isOnCost);
  }

  isTooLarge(task) {
    const isTooHeavy = this.slotsOf(task) > Math.ceil(this.limit) && this.limit > 0;
    const isAbove = ({ counts, limit }) => counts === 'cost' && task.cost > limit;
    return isTooHeavy || this.windowsOn(task.key).some(isAbove);
  }

  isUnmetered() {
    return this.options.disabled || !this.hasHadLimit;
  }

  /** `kind` is 'push', 'run', 'add' or 'item'. */
  arrive(kind, options, map) {
    const { priority = 0, weight = 1, cost = 1, key, timeout, maxWait, retry, onTimeout } = options;
    const isPushed = kind === 'push' || kind === 'run';
    const isBypass = kind === 'push' && this.limit === 0 && !this.isUnmetered();
    const isUntimed = isBypass || (kind === 'push' && this.isUnmetered());
    const ownWait = map && this.tasks.some((task) => task.map === map) ? Infinity : maxWait;
    const wait = ownWait ?? (map ? Infinity : (this.options.maxWait ?? Infinity));
    const task = {
      kind,
      priority: isBypass ? Infinity : priority,
      weight,
      cost,
      key,
      retry: isPushed ? undefined : (retry ?? this.options.retry),
      isHeld: (onTimeout ?? this.options.onTimeout) === 'hold',
      map,
      isBypass,
    };
    Object.assign(task, { state: 'waiting', attempts: 0, expiresAt: this.clock.now + wait });
    Object.assign(task, { arrivedAt: this.clock.now, arrival: this.arrivals++ });
    this.tasks.push(Object.assign(task, { timeout: isUntimed ? Infinity : timeout }));
    return task;
  }

  slotsOf(task) {
    return this.isUnmetered() || (task.isBypass && this.limit === 0) ? 0 : task.weight;
  }

  /** The tasks that surely hold their slots or, without `surely`, that may. */
  holders(surely) {
    const holds = ({ state, freesAt }) =>
      surely
        ? state === 'running' && freesAt > this.clock.now
        : ['running', 'ending'].includes(state);
    return this.tasks.filter(holds);
  }

  /** With `surely`, only what surely counts against the key does. */
  keyHasRoom(task, surely) {
    const { key } = task;
    const holders = this.holders(surely);
    const keepsSlot = (other) => !surely && !task.attempts && other.attempts > 0;
    const isHolder = (other) => other.key === key && (holders.includes(other) || keepsSlot(other));
    const { limit = Infinity, adaptive } = this.limitsOf(key);
    const slots = adaptive && !surely ? 1 : limit;
    const taken = this.tasks.filter(isHolder).length;
    return key === undefined || (taken < slots && this.isOpen(key, task, surely));
  }

  /** The tasks of a key first start in order. Under a limit of 1, none starts between two attempts of another. */
  checkOrder(task) {
    const { key, attempts, start } = task;
    const firsts = this.history.starts.filter((each) => each.key === key && each.attempt === 1);
    const hasPassed = ({ task: other }) =>
      other.arrival > task.arrival && other.priority <= task.priority && other.map === task.map;
    if (attempts === 0)
      return this.check(!firsts.some(hasPassed), 'passed by a later task of its key');
    if (this.limitsOf(key).limit !== 1 || start.index < this.firstCounted.perKey) return;
    this.check(
      firsts.every(({ index }) => index <= start.index),
      'passed while it waited for a retry',
    );
  }

  fits(task, holders) {
    const [slots, capacity] = [
      this.slotsOf(task),
      this.options.adaptive ? this.presentLimit() : Math.ceil(this.limit),
    ];
    const taken = holders.reduce((sum, holder) => sum + holder.slots, 0);
    return slots === 0 || taken + slots <= capacity || (taken === 0 && capacity > 0);
  }

  /** Whether the pause and the rate of a key, or of the pipe, let a task start. */
  isOpen(key, { cost }, surely) {
    const [option, { rate }] =
      key === undefined ? ['rate', this.options] : ['perKey', this.limitsOf(key)];
    const first = surely ? this.firstCounted[option] : 0;
    return !this.isPaused(key) && this.history.hasRoom(rate, key, cost, first, surely);
  }

  isPaused(key) {
    return this.pausedUntil.get(key) > this.clock.now;
  }

  start(task) {
    const holders = this.holders(true);
    if (task.state === 'running') this.end(task, false);
    this.check(!task.isSettled && !task.map?.isOver, 'started after it was settled');
    this.check(!this.isClosed, 'started after the shutdown');
    this.check(task.attempts <= (task.retry?.retries ?? 0), 'one attempt too many');
    this.check(task.attempts === 0 || task.retryAt <= this.clock.now, 'a backoff was cut short');
    if (task.kind !== 'run') {
      this.check(this.fits(task, holders), 'over the limit');
      this.check(this.keyHasRoom(task, true), 'over a limit of its key');
      this.check(this.isOpen(undefined, task, true), 'over the rate, or while paused');
      const isInTime = task.attempts > 0 || this.clock.now <= task.expiresAt || this.clock.isReal;
      this.check(isInTime, 'started after maxWait');
      if (task.key !== undefined) this.checkOrder(task);
    }
    // A real clock has moved on since the pipe read it.
    const earliest = this.clock.isReal ? task.arrivedAt : this.clock.now;
    const timesOutAt = earliest + (task.timeout ?? this.options.timeout ?? Infinity);
    const attempts = task.attempts + 1;
    Object.assign(task, {
      state: 'running',
      slots: this.slotsOf(task),
      hasReceipt: this.windowsOn(task.key).some(({ counts }) => counts === 'cost'),
      start: this.history.start(task),
      timesOutAt,
      freesAt: task.isHeld ? Infinity : timesOutAt,
      attempts,
      expiresAt: Infinity,
    });
  }

  end(task, isFulfilled) {
    const { retry, attempts, timesOutAt, freesAt } = task;
    const hasFailed = !isFulfilled || timesOutAt <= this.clock.now;
    const isRetried = hasFailed && attempts <= retry?.retries && !retry.declines && !this.isClosed;
    task.retryAt = isRetried ? Math.min(this.clock.now, freesAt) + retry.delay : Infinity;
    task.state = 'ending';
  }

  /** A map with input left stands for its next item. */
  queued() {
    const isQueued = (task) =>
      task.state === 'waiting' || (task.state !== 'running' && task.retryAt <= this.clock.now);
    const nextItems = this.maps.filter(
      (map) => !map.isOver && map.left > 0 && this.unstarted(map) === 0,
    );
    return [...this.tasks.filter(isQueued), ...nextItems.map((map) => ({ ...map.next, map }))];
  }

  /** Those that the pipe may consider for a slot. */
  rivals() {
    return this.queued().filter((task) => this.keyHasRoom(task, true));
  }

  unstarted(map) {
    return this.tasks.filter(
      (task) => task.map === map && task.state === 'waiting' && task.attempts === 0,
    ).length;
  }

  /** A costly task holds up those behind it in its key. */
  hasRoomFor(task) {
    const mayBeAhead = ({ key, priority }) => key === task.key && priority >= task.priority;
    const keyIsFree = [task, ...this.queued().filter(mayBeAhead)].every((each) =>
      this.keyHasRoom(each, false),
    );
    return keyIsFree && this.isOpen(undefined, task, false) && this.fits(task, this.holders(false));
  }

  /** Whether the pipe would be right to refuse a task that has just arrived. */
  mayRefuse(task) {
    const others = this.rivals().filter((other) => other !== task);
    const couldStart =
      this.hasRoomFor(task) && others.every(({ priority }) => priority < task.priority);
    const isBacklog = (other) =>
      other !== task &&
      !other.map &&
      (other.state === 'waiting' || other.retryAt <= this.clock.now);
    const isFull = this.tasks.filter(isBacklog).length >= this.queueLength;
    const refusesAll = task.kind === 'push' && this.queueLength === 0;
    const ofKey = this.tasks.filter((other) => other.key === task.key && isBacklog(other));
    if (ofKey.length >= this.limitsOf(task.key).maxQueue && !couldStart) return true;
    return Boolean(this.options.refuse) && isFull && (!couldStart || refusesAll);
  }

  /** Call it when no microtask is pending. Returns what the pipe must now report. */
  catchUp() {
    const { now } = this.clock;
    for (const task of this.tasks) {
      if (task.state === 'running' && task.freesAt <= now) this.end(task, false);
      if (task.state === 'ending') task.state = task.retryAt < Infinity ? 'backing off' : 'done';
      if (task.state === 'backing off' && task.retryAt <= now) task.state = 'waiting';
      if (task.state !== 'running' && (task.isSettled || task.map?.isOver)) task.state = 'done';
      if (task.state === 'done') this.check(task.isSettled || task.map, 'never settled');
      if (task.state === 'waiting') this.check(task.expiresAt + 1 >= now, 'waits past maxWait');
    }
    this.tasks = this.tasks.filter(({ state }) => state !== 'done');
    if (!this.isClosed) this.checkNothingCouldStart();
    const running = this.holders(true);
    const isOfKey = ({ key }) => key === 'a';
    const active = running.reduce((sum, { slots }) => sum + slots, 0);
    return {
      active,
      running: running.length,
      waiting: this.tasks.length - running.length,
      isPaused: this.isPaused(),
      started: this.history.starts.length,
      ofKey: {
        running: running.filter(isOfKey).length,
        waiting: this.tasks.filter((task) => isOfKey(task) && !running.includes(task)).length,
      },
    };
  }

  /** The age of a map's item is not visible, so the next task is the oldest other one or any item. */
  checkNothingCouldStart() {
    const rivals = this.rivals();
    const top = Math.max(...rivals.map(({ priority }) => priority));
    const leaders = rivals.filter(({ priority }) => priority === top);
    const candidates = leaders.filter(
      (task) => this.options.perKey?.fair || task.map || task === leaders.find(({ map }) => !map),
    );
    const mayBeHeldByItsMap = ({ map, state }) =>
      !state &&
      (map.left <= map.leftWhenFull ||
        this.tasks.some((task) => task.map === map && task.state !== 'running'));
    const isBlocked = (task) => !this.hasRoomFor(task) || mayBeHeldByItsMap(task);
    this.check(
      candidates.length === 0 || candidates.some(isBlocked),
      'waits though it could start',
    );
    for (const map of this.maps.filter(({ isOver }) => !isOver)) {
      this.check(this.unstarted(map) <= map.readAhead, 'a map read too far ahead');
      this.check(
        map.left > 0 || this.tasks.some((task) => task.map === map),
        'a finished map is open',
      );
    }
  }
}

module.exports = { Rules };
