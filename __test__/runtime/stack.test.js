'use strict';

// Deep and overflowing stacks. Each case has a process of its own, since the fault would be fatal.

const { reportOf, startChild } = require('../support/helpers');

describe.each([
  ['with no async hooks', false],
  ['under AsyncLocalStorage', true],
])('%s', (_, hasStorage) => {
  const run = (main, context) =>
    reportOf(
      async ({ source, context, hasStorage }) => {
        if (hasStorage) new (require('node:async_hooks').AsyncLocalStorage)().enterWith(1);
        console.log(JSON.stringify(await eval(source)(context)));
      },
      // The optimizer would change the size of a frame halfway.
      { context: { source: `${main}`, context, hasStorage }, flags: ['--no-opt'] },
    );

  test.each([0.02, 0.3, 0.9])(
    '1,000 waiting tasks that call back from %p of the way down the stack all run',
    async (share) => {
      const main = async (share) => {
        let deepest = 0;
        const dive = (left, done) => (left > 0 ? dive(left - 1, done, deepest++) + 0 : done());
        await Promise.resolve()
          .then(() => dive(Infinity))
          .catch(() => {});
        const task = dive.bind(null, Math.floor(deepest * share));
        const [pipe, errors] = [new Bagpipe(1).push((done) => setImmediate(task, done)), []];
        for (let count = 0; count < 1000; count++)
          pipe.push(task, (error) => errors.push(`${error}`));
        await pipe.onIdle();
        return errors;
      };
      expect(await run(main, share)).toEqual(Array(1000).fill('undefined'));
    },
  );

  test('a task that overflows by itself gets a RangeError, and the rest run', async () => {
    const main = async () => {
      const [pipe, names] = [new Bagpipe(1).push(setImmediate), []];
      const overflow = () => overflow() + 1;
      for (let n = 0; n < 300; n++) {
        pipe.push(n % 3 ? (done) => done() : overflow, (error) => (names[n] = error?.name ?? 'ok'));
      }
      await pipe.onIdle();
      return names;
    };
    expect(await run(main)).toEqual(Array(100).fill(['RangeError', 'ok', 'ok']).flat());
  });

  test.each([
    ['push', ({ pipe, count }) => pipe.push(setImmediate, count)],
    ['a push that calls back at once', ({ pipe, count }) => pipe.push((done) => done(), count)],
    ['add', ({ pipe, count }) => pipe.add(settle).then(count)],
    [
      'add with options',
      ({ pipe, count, signal }) => pipe.add(settle, { key: 1, signal }).then(count),
    ],
    ['map', ({ pipe, count }) => pipe.map([1, 2], Number).then(count, count)],
    ['a map on a new pipe', ({ count }) => new Bagpipe(2).map([1, 2], Number).then(count, count)],
    ['a new pipe', ({ count }) => new Bagpipe(1).push(setImmediate, count)],
    ['a push and a clear', ({ pipe, count }) => (pipe.clear(), pipe.push(setImmediate, count))],
  ])('in a runaway recursion, %s either runs or throws and leaves no trace', async (_, submit) => {
    const main = async (source) => {
      const [submit, pipe] = [eval(source), new Bagpipe(2, { timeout: 1e6 })];
      const { signal } = new AbortController();
      let [accepted, settled, overflows] = [0, 0, 0];
      const given = { pipe, signal, count: () => settled++ };
      // Each level tries again as the stack unwinds, so the overflow falls at every depth of our code.
      const recurse = () => {
        try {
          recurse();
        } catch {
          // The bottom has been reached.
        }
        try {
          submit(given);
          accepted++;
        } catch {
          overflows++;
        }
      };
      await submit({ ...given, count() {} });
      recurse();
      await pipe.onIdle();
      await until(() => settled >= accepted);
      const listeners = require('node:events').getEventListeners(signal, 'abort').length;
      return [
        overflows > 0,
        accepted > 1000,
        settled - accepted,
        pipe.active,
        pipe.size,
        listeners,
      ];
    };
    expect(await run(main, `${submit}`)).toEqual([true, true, 0, 0, 0, 0]);
  });

  test.each([
    ['call back at once', 10],
    ['fail, since the limit is not a number', 'ten'],
  ])(
    'a long chain of tasks that %s, each pushed by the last, comes to its end',
    async (_, limit) => {
      const main = (limit) =>
        new Promise((resolve) => {
          const pipe = new Bagpipe(limit);
          const chain = (n) =>
            n < 10_000
              ? pipe.push(
                  (done) => done(),
                  () => chain(n + 1),
                )
              : resolve(n);
          chain(0);
        });
      expect(await run(main, limit)).toBe(10_000);
    },
  );

  test('a task that calls back or is aborted at the end of the stack still frees its slot', async () => {
    const main = async () => {
      const [pipe, dones, controller] = [new Bagpipe(3000), [], new AbortController()];
      let settled = 0;
      for (let count = 0; count < 6000; count++)
        pipe.push(
          (done) => dones.push(done),
          () => settled++,
        );
      const aborted = pipe.add(never, { signal: controller.signal }).catch((reason) => reason);
      const recurse = () => {
        try {
          return recurse();
        } catch (overflow) {
          // A call that throws has not happened, and is made again from further up.
          if (dones.length > 0) dones[0](dones.length === 2900 && controller.abort('stop'));
          if (dones.shift() && dones.length > 1000) throw overflow;
        }
      };
      recurse();
      await until(() => dones.splice(0).forEach((done) => done()) ?? pipe.active === 0);
      return [settled, await aborted];
    };
    expect(await run(main)).toEqual([6000, 'stop']);
  });
});

test('under a wrapped setTimeout, a pipe that is first used near the end of the stack loses no timeout', async () => {
  const main = async () => {
    const real = setTimeout;
    globalThis.setTimeout = (...args) => real(...args);
    const pipe = new Bagpipe(10_000, { timeout: 5 });
    let [accepted, unsettled] = [0, 0];
    const onTimeout = () => unsettled--;
    (function descend() {
      try {
        descend();
      } catch {
        // The end of the stack.
      }
      if (accepted >= 500) return;
      pipe.push(Number, onTimeout);
      accepted++;
      unsettled++;
    })();
    await pipe.onIdle();
    console.log(JSON.stringify([pipe.stats().timedOut, unsettled, pipe.active]));
  };
  expect(await reportOf(main)).toEqual([500, 0, 0]);
});

test('a stack that is too small for a task to end is an error, and no hang', async () => {
  const main = () => new Bagpipe(1).push(setImmediate, () => {});
  const { code, stderr } = await startChild(main, { flags: ['--stack-size=100'] }).result;
  expect([code, stderr]).toEqual([1, expect.stringContaining('needs 192 kB of free stack')]);
});
