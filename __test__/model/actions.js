'use strict';

// What each step of a random program does to the pipe and to the rules.

const Bagpipe = require('../..');

/** A shared rate and a shared pause follow real time. */
const NOT_SHARED = { rate: undefined };

/** Each is called with a `Player` as `this`. */
const ACTIONS = {
  push(step) {
    const task = this.rules.arrive(step.via === 'run' ? 'run' : 'push', {});
    const callback = this.expectSettlement(task, step.after);
    const method = (done) =>
      this.begin(task, step, (isFulfilled) => done(isFulfilled ? null : 'planned'));
    Object.defineProperty(Object.assign(method, { task }), 'name', {
      value: this.witness.name(task),
    });
    if (step.via === 'run') this.pipe.run(method, [callback]);
    else if (step.via === 'push') this.pipe.push(method, callback);
    else Bagpipe.limitify(method, this.pipe)(callback);
  },
  add(step) {
    const options = this.optionsOf(step);
    const task = this.rules.arrive('add', { ...step.options, cost: options.cost });
    options.label = this.witness.name(task);
    const [fn, onSettled] = [
      this.promiseFunction(step, () => task),
      this.expectSettlement(task, step.after),
    ];
    const wrapped = () => this.pipe.wrap(fn, { ...options, key: () => options.key ?? null })();
    this.watch(step.via === 'add' ? this.pipe.add(fn, options) : wrapped(), onSettled);
  },
  acquire(step) {
    const { retry: _, ...options } = { timeout: Infinity, ...this.optionsOf(step) };
    const task = this.rules.arrive('add', options);
    const label = this.witness.name(Object.assign(task, { isPermit: true, retry: undefined }));
    const onSettled = this.expectSettlement(task, []);
    const hold = (permit) => {
      this.witness.notePermits();
      const end = () => {
        if (task.state === 'running') this.rules.end(task, true);
        permit.release();
      };
      this.endings.push(Object.assign(end, { task, attempt: 1, context: permit }));
    };
    const { timeout } = step.options;
    this.watch(this.pipe.acquire({ ...options, timeout, label }).then(hold), onSettled);
  },
  shutdown({ isDue, timeout }) {
    // Little happens after it, so most are skipped.
    if (isDue > 0) return;
    this.rules.shutDown(timeout ?? Infinity);
    this.watch(this.pipe.shutdown({ timeout }), (error) =>
      this.rules.check(!error && this.pipe.stats().running === 0, 'the shutdown ended early'),
    );
  },
  map(step) {
    const [args, onEnd] = this.openMap(step);
    this.watch(this.pipe.map(...args), onEnd);
  },
  mapIterable(step) {
    const [[input, fn, options], onEnd] = this.openMap(step);
    const consume = async (left) => {
      for await (const _ of this.pipe.mapIterable(input, fn, {
        ...options,
        ordered: step.ordered,
      })) {
        if (left-- === 0) break;
      }
    };
    this.watch(consume(step.take), onEnd);
  },
  end({ pick, fails }) {
    this.endings.splice(pick % this.endings.length, 1)[0]?.(!fails);
  },
  setCost({ pick, cost }) {
    const { task, attempt, context } = this.endings[pick % this.endings.length] ?? {};
    if (!context || !task.hasReceipt || task.attempts !== attempt) return;
    if (!this.rules.holders(true).includes(task)) return;
    this.rules.history.correct(task.start, cost);
    context.setCost(cost);
  },
  /** Frees the slot of a pushed task that will never call back. */
  abandon() {
    const isHung = ({ task }) =>
      task.kind === 'push' &&
      task.slots === 1 &&
      task.timesOutAt === Infinity &&
      !this.rules.isClosed;
    const index = this.endings.findIndex(isHung);
    if (index === -1) return;
    const [{ task }] = this.endings.splice(index, 1);
    this.rules.end(task, true);
    task.drop();
    this.witness.mayConfusePushes = true;
    // A write to `active` frees it too, but starts nothing, so it is used only when nothing waits.
    if (
      this.pipe.size === 0 &&
      this.rules.maps.every(({ isOver }) => isOver) &&
      this.pipe.active > 1
    )
      this.pipe.active--;
    else this.pipe._next();
  },
  abort({ signal }) {
    this.controllers[signal].abort();
  },
  clear({ key }) {
    const { waiting } = this.pipe.stats(key && { key });
    this.rules.check(this.pipe.clear(key && { key }) === waiting, 'clear miscounted');
  },
  drop({ how }) {
    const { pipe } = this;
    const dropped = { shift: pipe.queue.slice(0, 1), pop: pipe.queue.slice(-1) }[how] ?? [
      ...pipe.queue,
    ];
    for (const { method } of dropped) method.task?.drop();
    if (how === 'assign') pipe.queue = [];
    else if (how === 'length') pipe.queue.length = 0;
    else this.rules.check(pipe.queue[how]() === dropped[0], `${how} gave another entry`);
  },
  pause({ millis, key }) {
    this.rules.pause(key, millis ?? Infinity);
    this.pipe.pause(millis, key && { key });
  },
  resume({ key }) {
    this.rules.pausedUntil.delete(key);
    this.pipe.resume(key && { key });
  },
  setLimit({ limit }) {
    this.rules.setLimit(limit);
    this.pipe.limit = limit;
  },
  setQueueLength({ queueLength }) {
    this.pipe.queueLength = this.rules.queueLength = queueLength;
  },
  setOption({ change: [key, value] }) {
    if (this.isShared && key in NOT_SHARED) return;
    this.rules.setOption(key, value);
    this.pipe.options[key] = value;
  },
  next() {
    this.pipe.next();
  },
  waitFor({ member }) {
    this.watch(this.pipe[member]());
  },
  onSizeLessThan({ limit }) {
    this.watch(this.pipe.onSizeLessThan(limit));
  },
};

module.exports = { ACTIONS, NOT_SHARED };
