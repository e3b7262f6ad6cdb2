'use strict';

// Maps share the event loop, and need none of the globals that a test environment removes or fakes.

const { reportOf } = require('../support/helpers');

describe.each([
  ['real timers', () => {}],
  ['fake timers', () => require(`${ROOT}/node_modules/@sinonjs/fake-timers`).install()],
  [
    "no globals but jsdom's",
    () =>
      ['setImmediate', 'clearImmediate', 'structuredClone'].forEach(
        (name) => delete globalThis[name],
      ),
  ],
])('under %s', (_, prepare) => {
  /** `main` gets Node's own `setInterval`. */
  const run = (main, context) =>
    reportOf(
      async ({ prepare, source, context }) => {
        const [real, { writeSync }] = [setInterval, require('node:fs')];
        eval(prepare)();
        writeSync(1, JSON.stringify(await eval(source)(real, context)));
      },
      { context: { prepare: `${prepare}`, source: `${main}`, context } },
    );

  test.each([
    ['map', 10, false],
    ['map', Infinity, false],
    ['map', 10, true],
    ['mapIterable', 10, false],
  ])(
    'timers fire during an endless %s of instant tasks (limit %p, async %p)',
    async (...context) => {
      const main = async (setInterval, [method, limit, isAsync]) => {
        const controller = new AbortController();
        let ticks = 0;
        setInterval(() => ++ticks === 10 && controller.abort('stop'), 1).unref();
        const next = () => ({ done: false });
        const input = { [isAsync ? Symbol.asyncIterator : Symbol.iterator]: () => ({ next }) };
        const results = new Bagpipe(limit ?? Infinity)[method](input, Number, {
          signal: controller.signal,
        });
        try {
          for await (const _ of await results);
        } catch (reason) {
          return reason;
        }
      };
      expect(await run(main, context)).toBe('stop');
    },
  );

  test('a map settles if it fails or is left while its input hangs', async () => {
    const main = async () => {
      async function* input() {
        yield 1;
        await never();
      }
      const pipe = new Bagpipe(2);
      const fail = async () => Promise.reject('failed');
      for await (const _ of pipe.mapIterable(input(), Number)) break;
      return pipe.map(input(), fail).catch((error) => error);
    };
    expect(await run(main)).toBe('failed');
  });
});

test('the event loop turns between a few slow synchronous tasks', async () => {
  const main = async () => {
    let [run, longest] = [0, 0];
    setInterval(() => (run = 0), 1).unref();
    await new Bagpipe(1).map(Array(40), () => block(5, (longest = Math.max(longest, ++run))));
    console.log(longest);
  };
  expect(await reportOf(main)).toBeLessThan(10);
});
