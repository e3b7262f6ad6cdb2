'use strict';

// The limiter's promises, over plain lists. It knows only what a user can see.
//
// A pipe learns a moment later than the model that a promise has settled or a timer has fired. Between
// two calls of `catchUp`, each rule therefore gives the pipe the benefit of the doubt.

class Rules {
  /** Each is waiting, backing off, running, ending or done. */
  tasks = [];
  maps = [];
  starts = [];
  /** The rate has to count only the starts from this index on, since it was changed there. */
  firstCounted = 0;
  pausedUntil = 0;
  faults = [];

  constructor(clock, limit, options) {
    this.clock = clock;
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
    if (key === 'rate') this.firstCounted = this.starts.length;
  }

  isUnmetered() {
    return this.options.disabled || !this.hasHadLimit;
  }

  /** `kind` is 'push', 'run', 'add' or 'item'. */
  arrive(kind, { priority = 0, weight = 1, key, timeout, maxWait, retry }, map) {
    const isBypass = kind === 'push' && this.limit === 0 && !this.isUnmetered();
    const isUntimed = isBypass || (kind === 'push' && this.isUnmetered());
    const ownWait = map && this.tasks.some((task) => task.map === map) ? Infinity : maxWait;
    const wait = ownWait ?? (map ? Infinity : (this.options.maxWait ?? Infinity));
    const task = {
      kind,
      priority: isBypass ? Infinity : priority,
      weight,
      key,
      retry,
      map,
      isBypass,
    };
    Object.assign(task, { state: 'waiting', attempts: 0, expiresAt: this.clock.now + wait });
    this.tasks.push(Object.assign(task, { timeout: isUntimed ? Infinity : timeout }));
    return task;
  }

  slotsOf(task) {
    return this.isUnmetered() || (task.isBypass && this.limit === 0) ? 0 : task.weight;
  }

  /** The tasks that surely hold their slots or, without `surely`, that may. */
  holders(surely) {
    const holds = ({ state, timesOutAt }) =>
      surely
        ? state === 'running' && timesOutAt > this.clock.now
        : ['running', 'ending'].includes(state);
    return this.tasks.filter(holds);
  }

  keyHasRoom({ key }, holders) {
    return (
      key === undefined ||
      holders.filter((other) => other.key === key).length < (this.options.perKey ?? Infinity)
    );
  }

  fits(task, holders) {
    const [slots, capacity] = [this.slotsOf(task), Math.ceil(this.limit)];
    const taken = holders.reduce((sum, holder) => sum + holder.slots, 0);
    return slots === 0 || taken + slots <= capacity || (taken === 0 && capacity > 0);
  }

  isWithinRate(starts) {
    const hasRoom = ({ limit, interval }) =>
      starts.filter((start) => start + interval > this.clock.now).length < limit;
    return [this.options.rate ?? []].flat().every(hasRoom);
  }

  isPaused() {
    return this.pausedUntil > this.clock.now;
  }

  start(task) {
    const holders = this.holders(true);
    if (task.state === 'running') this.end(task, false);
    this.check(!task.isSettled && !task.map?.isOver, 'started after it was settled');
    this.check(task.attempts <= (task.retry?.retries ?? 0), 'one attempt too many');
    this.check(task.attempts === 0 || task.retryAt <= this.clock.now, 'a backoff was cut short');
    if (task.kind !== 'run') {
      this.check(this.fits(task, holders), 'over the limit');
      this.check(this.keyHasRoom(task, holders), 'over perKey');
      this.check(this.isWithinRate(this.starts.slice(this.firstCounted)), 'over the rate');
      this.check(!this.isPaused(), 'started while paused');
      this.check(task.attempts > 0 || this.clock.now <= task.expiresAt, 'started after maxWait');
    }
    this.starts.push(this.clock.now);
    const timesOutAt = this.clock.now + (task.timeout ?? this.options.timeout ?? Infinity);
    const attempts = task.attempts + 1;
    Object.assign(task, {
      state: 'running',
      slots: this.slotsOf(task),
      timesOutAt,
      attempts,
      expiresAt: Infinity,
    });
  }

  end(task, isFulfilled) {
    const { retry, attempts, timesOutAt } = task;
    const hasFailed = !isFulfilled || timesOutAt <= this.clock.now;
    const isRetried = hasFailed && attempts <= retry?.retries && !retry.declines;
    task.retryAt = isRetried ? Math.min(this.clock.now, timesOutAt) + retry.delay : Infinity;
    task.state = 'ending';
  }

  /** Those that the pipe may consider for a slot. A map with input left stands for its next item. */
  rivals() {
    const isQueued = (task) =>
      task.state === 'waiting' || (task.state !== 'running' && task.retryAt <= this.clock.now);
    const holders = this.holders(true);
    const nextItems = this.maps.filter(
      (map) => !map.isOver && map.left > 0 && this.unstarted(map) === 0,
    );
    return [
      ...this.tasks.filter(isQueued),
      ...nextItems.map((map) => ({ ...map.next, map })),
    ].filter((task) => this.keyHasRoom(task, holders));
  }

  unstarted(map) {
    return this.tasks.filter(
      (task) => task.map === map && task.state === 'waiting' && task.attempts === 0,
    ).length;
  }

  hasRoomFor(task) {
    const holders = this.holders(false);
    const isOpen = !this.isPaused() && this.isWithinRate(this.starts);
    return isOpen && this.fits(task, holders) && this.keyHasRoom(task, holders);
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
    return Boolean(this.options.refuse) && isFull && (!couldStart || refusesAll);
  }

  /** Call it when no microtask is pending. Returns what the pipe must now report. */
  catchUp() {
    const { now } = this.clock;
    for (const task of this.tasks) {
      if (task.state === 'running' && task.timesOutAt <= now) this.end(task, false);
      if (task.state === 'ending') task.state = task.retryAt < Infinity ? 'backing off' : 'done';
      if (task.state === 'backing off' && task.retryAt <= now) task.state = 'waiting';
      if (task.state !== 'running' && (task.isSettled || task.map?.isOver)) task.state = 'done';
      if (task.state === 'done') this.check(task.isSettled || task.map, 'never settled');
      if (task.state === 'waiting') this.check(task.expiresAt + 1 >= now, 'waits past maxWait');
    }
    this.tasks = this.tasks.filter(({ state }) => state !== 'done');
    this.checkNothingCouldStart();
    const running = this.holders(true);
    const active = running.reduce((sum, { slots }) => sum + slots, 0);
    return {
      active,
      running: running.length,
      waiting: this.tasks.length - running.length,
      isPaused: this.isPaused(),
    };
  }

  /** The age of a map's item is not visible, so the next task is the oldest other one or any item. */
  checkNothingCouldStart() {
    const rivals = this.rivals();
    const top = Math.max(...rivals.map(({ priority }) => priority));
    const leaders = rivals.filter(({ priority }) => priority === top);
    const candidates = leaders.filter(
      (task) => task.map || task === leaders.find(({ map }) => !map),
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
