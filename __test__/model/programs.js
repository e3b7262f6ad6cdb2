'use strict';

// Random programs that use every option and member of a pipe. A new feature is added here, in
// `rules.js` and in `actions.js`.

const fc = require('fast-check');

const sometimes = (fields) => fc.record(fields, { requiredKeys: [] });
const rarely = (arbitrary) => fc.oneof(fc.constant(undefined), fc.constant(undefined), arbitrary);
const millis = fc.integer({ min: 1, max: 12 });
const limit = fc.constantFrom(0, 0.5, 1, 2, 2, 2.5, 4, 4, Infinity);
const window = fc
  .record({
    limit: fc.integer({ min: 1, max: 4 }),
    interval: millis,
    counts: fc.constantFrom(undefined, 'cost'),
    burst: rarely(fc.constantFrom(1, 2)),
  })
  .filter(({ limit, burst }) => !(burst > limit));
const rate = fc.oneof(window, fc.array(window, { maxLength: 2 }));
const key = fc.constantFrom(undefined, 'a', 'b');
const onTimeout = fc.constantFrom('release', 'hold');
const retry = fc.record({
  retries: fc.nat(2),
  delay: millis,
  declines: fc.boolean(),
  pauses: fc.boolean(),
});
const keyLimits = {
  limit: fc.constantFrom(1, 2),
  rate,
  maxQueue: fc.nat(3),
  adaptive: fc.constantFrom(false, false, true),
};
const overrides = sometimes(keyLimits).map((limits) => (key) => (key === 'a' ? limits : undefined));

const PIPE_OPTIONS = {
  disabled: fc.constantFrom(false, false, false, true),
  refuse: fc.boolean(),
  timeout: rarely(millis),
  maxWait: rarely(fc.nat(12)),
  perKey: fc.oneof(
    fc.constantFrom(undefined, 1, 1, 2),
    sometimes({ ...keyLimits, fair: fc.boolean(), overrides: rarely(overrides) }),
  ),
  rate: rarely(rate),
  adaptive: rarely(fc.constantFrom(true, { min: 2 }, { overloaded: () => true })),
};

const options = fc.oneof(
  fc.constant({}),
  sometimes({ key: fc.constantFrom('a', 'a', 'b'), cost: fc.nat(3) }),
  fc.record({ weight: fc.constant(2), signal: fc.nat(2) }),
  sometimes({
    priority: fc.integer({ min: -1, max: 1 }),
    key: fc.constantFrom('a', 'b'),
    weight: fc.constantFrom(1, 2),
    timeout: fc.oneof(millis, fc.constant(Infinity)),
    maxWait: rarely(fc.oneof(fc.nat(12), fc.constant(Infinity))),
    retry,
    cost: fc.nat(3),
    onTimeout,
    signal: rarely(fc.nat(2)),
  }),
);

const { action } = fc.letrec((tie) => {
  const nested = fc.oneof(
    { maxDepth: 2 },
    fc.constant([]),
    fc.array(tie('action'), { maxLength: 2 }),
  );
  const kind = (weight, name, fields) => ({
    weight,
    arbitrary: fc.record({ kind: fc.constant(name), ...fields }),
  });
  const task = {
    ending: fc.constantFrom('later', 'later', 'later', 'now', 'fail'),
    inside: nested,
  };
  const map = {
    ...task,
    options,
    length: fc.nat(6),
    isAsync: fc.boolean(),
    settled: fc.boolean(),
    varies: rarely(fc.constantFrom('key', 'priority', 'weight', 'cost')),
    readAhead: rarely(fc.constantFrom(1, 3)),
  };
  return {
    action: fc.oneof(
      kind(8, 'push', {
        ...task,
        after: nested,
        via: fc.constantFrom('push', 'push', 'limitify', 'run'),
      }),
      kind(14, 'add', { ...task, options, after: nested, via: fc.constantFrom('add', 'wrap') }),
      kind(3, 'acquire', { options }),
      kind(4, 'map', map),
      kind(2, 'mapIterable', { ...map, take: fc.nat(7), ordered: fc.boolean() }),
      kind(14, 'end', { pick: fc.nat(), fails: fc.constantFrom(false, false, true) }),
      kind(4, 'setCost', { pick: fc.nat(), cost: fc.nat(6) }),
      kind(1, 'abandon', {}),
      kind(3, 'abort', { signal: fc.nat(2) }),
      kind(2, 'clear', { key }),
      kind(1, 'drop', { how: fc.constantFrom('assign', 'length', 'shift', 'pop') }),
      kind(2, 'pause', { key, millis: fc.option(millis, { nil: undefined }) }),
      kind(3, 'resume', { key }),
      kind(2, 'setLimit', { limit }),
      kind(1, 'setQueueLength', { queueLength: fc.nat(3) }),
      kind(2, 'setOption', {
        change: fc.oneof(
          ...Object.entries(PIPE_OPTIONS).map(([key, value]) => fc.tuple(fc.constant(key), value)),
        ),
      }),
      kind(1, 'shutdown', { isDue: fc.nat(3), timeout: fc.option(millis, { nil: undefined }) }),
      kind(1, 'next', {}),
      kind(1, 'waitFor', { member: fc.constantFrom('onIdle', 'ready', 'close') }),
      kind(1, 'onSizeLessThan', { limit: fc.constantFrom(1, 3) }),
    ),
  };
});

/** Each step is an action, and then how many ms to wait. With `null`, not even a microtask runs. */
const program = fc.record({
  limit,
  options: sometimes({
    ...PIPE_OPTIONS,
    ratio: fc.constantFrom(0.1, 1, 2),
    retry: rarely(retry),
    onTimeout,
  }),
  isListening: fc.boolean(),
  isShared: fc.constantFrom(false, false, false, false, process.env.BAGPIPE_BACKEND !== 'wasm'),
  steps: fc.array(fc.tuple(action, fc.option(fc.nat(4), { freq: 3 })), {
    size: 'medium',
    maxLength: 40,
  }),
});

module.exports = { program };
