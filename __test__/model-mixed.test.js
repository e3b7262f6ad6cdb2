'use strict';

// Random mixtures of every operation. The scheduler's own model checks which task is next; this
// checks what JavaScript adds: that limits hold as tasks see them, and that nothing is lost.

const { getEventListeners } = require('node:events');
const fc = require('fast-check');
const FakeTimers = require('@sinonjs/fake-timers');
const Bagpipe = require('..');

const sometimes = (fields) => fc.record(fields, { requiredKeys: [] });
const millis = fc.integer({ min: 1, max: 60 });

const terms = sometimes({
  priority: fc.integer({ min: -1, max: 1 }),
  timeout: millis,
  maxWait: millis,
  key: fc.constantFrom('a', 'b'),
  weight: fc.constantFrom(1, 2),
  retry: fc.record({ retries: fc.nat(2), delay: millis }),
  signal: fc.nat(2),
});

const { action } = fc.letrec((tie) => {
  const inside = fc.oneof(
    { maxDepth: 2 },
    fc.constant([]),
    fc.array(tie('action'), { maxLength: 2 }),
  );
  const kind = (weight, name, fields) => ({
    weight,
    arbitrary: fc.record({ kind: fc.constant(name), ...fields }),
  });
  const ending = fc.constantFrom('later', 'later', 'now', 'throw');
  return {
    action: fc.oneof(
      kind(6, 'push', { ending, inside, after: inside }),
      kind(8, 'add', { ending, inside, terms, after: inside }),
      kind(2, 'map', { ending, inside, terms, length: fc.nat(5) }),
      kind(2, 'mapIterable', { ending, terms, length: fc.nat(5), take: fc.nat(5) }),
      kind(10, 'end', { pick: fc.nat(), fails: fc.boolean() }),
      kind(2, 'abort', { signal: fc.nat(2) }),
      kind(1, 'clear', {}),
      kind(1, 'pause', { millis: fc.option(millis, { nil: undefined }) }),
      kind(2, 'resume', {}),
      kind(1, 'onIdle', {}),
      kind(1, 'onSizeLessThan', { limit: fc.constantFrom(1, 3) }),
    ),
  };
});

const program = fc.record({
  limit: fc.constantFrom(2, 2.5, 4),
  options: sometimes({
    refuse: fc.boolean(),
    timeout: millis,
    maxWait: millis,
    perKey: fc.constantFrom(1, 2),
    rate: fc.record({ limit: fc.integer({ min: 1, max: 5 }), interval: millis }),
  }),
  steps: fc.array(fc.tuple(action, fc.option(fc.nat(20), { freq: 2 })), {
    size: 'medium',
    maxLength: 40,
  }),
});

async function play({ limit, options, steps }, clock) {
  const pipe = new Bagpipe(limit, options);
  const controllers = [0, 1, 2].map(() => new AbortController());
  const [running, starts, settlements, faults] = [[], [], [], []];
  const check = (holds, fault) => holds || faults.push(fault);

  /** Returns a function that counts one settlement. */
  const expectOne = () => {
    const index = settlements.push(0) - 1;
    return () => settlements[index]++;
  };
  const watch = (promise, after = []) => {
    const settled = expectOne();
    const then = () => settled() + perform(after);
    promise.then(then, then);
  };
  pipe.on('idle', () => check(pipe.active + pipe.size === 0, 'idle while busy'));

  function begin({ ending, inside = [], terms }, resolve, reject, context) {
    starts.push(clock.now);
    check(!pipe.isPaused, 'started while paused');
    check(pipe.active <= Math.ceil(limit), 'over the limit');
    const { rate } = options;
    if (rate) check(!(starts.at(-rate.limit - 1) > clock.now - rate.interval), 'over the rate');
    const timeout = terms?.timeout ?? options.timeout ?? Infinity;
    const run = { resolve, reject, terms, until: clock.now + timeout };
    const holding = [...running, run].filter(({ until }) => until > clock.now);
    const slots = holding.reduce((sum, { terms }) => sum + (terms?.weight ?? 1), 0);
    check(slots <= Math.ceil(limit), 'more running than counted');
    const sameKey = holding.filter((other) => terms?.key && other.terms?.key === terms.key);
    check(!(sameKey.length > options.perKey), 'over perKey');
    check(!context?.signal.aborted, 'started though aborted');
    perform(inside);
    if (ending === 'later') running.push(run);
    else if (ending === 'now') resolve();
    else reject(new Error('thrown'));
  }
  const taskOf =
    (step) =>
    (...args) =>
      new Promise((resolve, reject) => begin(step, resolve, reject, args.at(-1)));
  const termsOf = ({ terms }) => ({ ...terms, signal: controllers[terms.signal]?.signal });

  const perform = (list) => list.forEach((step) => actions[step.kind](step));
  const actions = {
    push(step) {
      const settled = expectOne();
      pipe.push(
        (done) => begin(step, done, done),
        () => settled() + perform(step.after),
      );
    },
    add: (step) => watch(pipe.add(taskOf(step), termsOf(step)), step.after),
    map: (step) =>
      watch(pipe.map(Array(step.length), taskOf(step), { ...termsOf(step), readAhead: 2 })),
    mapIterable(step) {
      const consume = async (left) => {
        for await (const _ of pipe.mapIterable(Array(step.length), taskOf(step), termsOf(step))) {
          if (left-- === 0) break;
        }
      };
      watch(consume(step.take));
    },
    end: ({ pick, fails }) =>
      running.splice(pick % running.length, 1)[0]?.[fails ? 'reject' : 'resolve'](),
    abort: ({ signal }) => controllers[signal].abort(),
    clear: () => pipe.clear(),
    pause: ({ millis }) => pipe.pause(millis),
    resume: () => pipe.resume(),
    onIdle: () => watch(pipe.onIdle()),
    onSizeLessThan: ({ limit }) => watch(pipe.onSizeLessThan(limit)),
  };

  for (const [step, wait] of steps) {
    perform([step]);
    if (wait !== null) await clock.tickAsync(wait);
  }
  do {
    pipe.resume();
    while (running.length > 0) actions.end({ pick: 0 });
    await clock.runAllAsync();
  } while (running.length > 0 || pipe.isPaused);

  expect(faults).toEqual([]);
  expect(settlements).toEqual(settlements.map(() => 1));
  expect(pipe.stats()).toMatchObject({ running: 0, waiting: 0 });
  expect(controllers.flatMap(({ signal }) => getEventListeners(signal, 'abort'))).toEqual([]);
}

test('limits hold, and every task is settled once', async () => {
  const property = fc.asyncProperty(program, async (given) => {
    const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout'] });
    await play(given, clock).finally(() => clock.uninstall());
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: 1000 });
});
