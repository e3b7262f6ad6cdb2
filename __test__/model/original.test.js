'use strict';

// Random programs must leave the same trace on us as on bagpipe 0.3.5.

const fc = require('fast-check');
const FakeTimers = require('@sinonjs/fake-timers');

const { action } = fc.letrec((tie) => {
  const nested = fc.oneof(
    { maxDepth: 2 },
    fc.constant([]),
    fc.array(tie('action'), { maxLength: 2 }),
  );
  const kind = (name, fields) => fc.record({ kind: fc.constant(name), ...fields });
  const push = kind('push', { atOnce: fc.boolean(), inTask: nested, inCallback: nested });
  return {
    action: fc.oneof(
      { weight: 12, arbitrary: push },
      { weight: 6, arbitrary: kind('end', { pick: fc.nat(), fails: fc.boolean() }) },
      kind('truncate', { length: fc.nat(3) }),
      kind('setTimeout', { timeout: fc.constantFrom(null, 10, '25') }),
      kind('setRefuse', { refuse: fc.boolean() }),
      kind('next', {}),
    ),
  };
});

const program = fc.record({
  limit: fc.constantFrom(0, 1, 1, 2, 2.5, '3', Infinity),
  options: fc.record({
    refuse: fc.boolean(),
    ratio: fc.constantFrom(0, 0.2, 1, 3),
    timeout: fc.constantFrom(null, 10, 30),
  }),
  actions: fc.array(
    fc.oneof(action, action, fc.record({ kind: fc.constant('tick'), millis: fc.nat(20) })),
    { size: 'medium', maxLength: 60 },
  ),
});

function trace(Bagpipe, { limit, options, actions }) {
  const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout'] });
  const pipe = new Bagpipe(limit, { ...options });
  const log = [];
  const note = (...event) => log.push([...event, clock.now, pipe.active, pipe.queue.length]);
  pipe.on('full', (length) => note('full', length));
  pipe.on('outdated', (error) => note('outdated', error));
  const running = [];
  let count = 0;

  const perform = (list) => list.forEach((step) => note(step.kind, void steps[step.kind](step)));
  const steps = {
    push({ atOnce, inTask, inCallback }) {
      const method = (id, done) => {
        note('start', id);
        perform(inTask);
        if (atOnce) done(null, id);
        else running.push(done);
      };
      const id = count++;
      pipe.push(method, id, (...args) => {
        note('callback', id, ...args.map(String), args[0]?.data?.args);
        perform(inCallback);
      });
    },
    end: ({ pick, fails }) =>
      running.splice(pick % running.length, 1)[0]?.(fails && 'failed', pick),
    truncate: ({ length }) => (pipe.queue.length = Math.min(length, pipe.queue.length)),
    setTimeout: ({ timeout }) => (pipe.options.timeout = timeout),
    setRefuse: ({ refuse }) => (pipe.options.refuse = refuse),
    next: () => pipe.next(),
    tick: ({ millis }) => clock.tick(millis),
  };
  try {
    perform(actions);
    clock.runAll();
  } finally {
    clock.uninstall();
  }
  return log;
}

test('random programs leave the same trace', () => {
  const [ours, original] = [require('../..'), require('bagpipe-original')];
  const property = fc.property(program, (given) => {
    expect(trace(ours, given)).toEqual(trace(original, given));
  });
  fc.assert(property, { seed: 20_270_102, numRuns: 600 });
});
