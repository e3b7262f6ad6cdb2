'use strict';

// Exit, garbage collection, threads and workers, each seen from outside a process.

const fs = require('node:fs');
const { ROOT, onAddon, onLinux, reportOf, startChild } = require('../support/helpers');

describe('exit', () => {
  test('a finished task with a one-hour timeout does not hold the process', async () => {
    const main = () =>
      new Bagpipe(1, { timeout: 3_600_000 }).push(setImmediate, () => console.log(1));
    expect(await reportOf(main)).toBe(1);
  });

  test('timeouts alone keep a pipe and its process going, though nothing refers to it', async () => {
    const main = () => {
      let timeouts = 0;
      const count = () => gc() ?? timeouts++;
      process.on('exit', () => console.log(timeouts));
      ((pipe) => [1, 2, 3].forEach(() => pipe.push(() => {}, count)))(
        new Bagpipe(1, { timeout: 10 }),
      );
      setImmediate(gc);
    };
    expect(await reportOf(main, { flags: ['--expose-gc'] })).toBe(3);
  });

  test('one warning counts the stuck tasks of all pipes, collected or not', async () => {
    const main = async () => {
      for (let pipes = 0; pipes < 20; pipes++) {
        const pipe = new Bagpipe(5);
        for (let tasks = 0; tasks < 100; tasks++) pipe.push(async () => {});
        if (pipes === 10) await settle(gc());
      }
      console.log(process.listenerCount('beforeExit'));
    };
    const { code, stdout, stderr } = await startChild(main, { flags: ['--expose-gc'] }).result;
    expect([code, stdout]).toEqual([0, '1\n']);
    expect(stderr.match(/BagpipeWarning: .*/g)).toEqual([
      expect.stringContaining('1900 waiting tasks, and 100 running tasks that never finished'),
    ]);
  });

  test('a deadline left on fake timers does not hold the process', async () => {
    const main = () => {
      const clock = require(`${ROOT}/node_modules/@sinonjs/fake-timers`).install();
      new Bagpipe(1, { timeout: 3_600_000 }).push(() => {});
      clock.uninstall();
      console.log(1);
    };
    expect(await reportOf(main)).toBe(1);
  });
});

test('the mock timers of node:test fire timeouts', async () => {
  const main = () => {
    const { timers } = require('node:test').mock;
    timers.enable({ apis: ['setTimeout'] });
    const fired = [];
    new Bagpipe(1, { timeout: 60_000 }).push(
      () => {},
      (error) => fired.push(error.name),
    );
    for (const millis of [59_999, 1]) fired.push(timers.tick(millis) ?? millis);
    console.log(JSON.stringify(fired));
  };
  expect(await reportOf(main, { flags: ['--no-warnings'] })).toEqual([
    59_999,
    'BagpipeTimeoutError',
    1,
  ]);
});

describe('memory', () => {
  /** Megabytes gained over 40 rounds of `body`, after 10 to warm up. */
  const growthOf = (body) =>
    reportOf(
      async (body) => {
        const round = eval(body);
        const kept = new Bagpipe(1);
        let before;
        for (let rounds = 0; rounds < 50; rounds++) {
          if (rounds === 10) before = process.memoryUsage.rss();
          for (let count = 0; count < 10_000; count++) round(kept);
          await settle(gc());
        }
        console.log((process.memoryUsage.rss() - before) / 2 ** 20);
      },
      { context: `${body}`, flags: ['--expose-gc', '--max-semi-space-size=2'] },
    );

  test.each([
    ['dropped pipes', () => new Bagpipe(1)],
    [
      'dropped pipes that had a timeout',
      () => new Bagpipe(1, { timeout: 1e7 }).push((done) => done()),
    ],
    ['tasks that are freed by _next()', (pipe) => pipe.push(() => {}, new Array(20))._next()],
  ])('stays flat over %s', async (_, body) => {
    expect(await growthOf(body)).toBeLessThan(25);
  });

  /** Megabytes after a million pipes, with no turn of the event loop. */
  function sizeAfter(use) {
    const main = async (source) => {
      const use = eval(source);
      for (let count = 0; count < 1e6; count++) await use((options) => new Bagpipe(2, options));
      console.log(process.memoryUsage.rss() / 2 ** 20);
    };
    return reportOf(main, { context: `${use}` });
  }

  test.each([
    ['add', (pipe) => pipe().add(Number)],
    [
      'map with a timeout and keys',
      (pipe) => pipe({ timeout: 1e7 }).map([1, 2], Number, { key: Number }),
    ],
    ['nothing but a count', (pipe) => pipe().active],
  ])('is small for a million pipes that are each used once for %s', async (_, use) => {
    expect(await sizeAfter(use)).toBeLessThan(300);
  });

  // WebAssembly hears that a pipe has been collected only when the event loop turns.
  onAddon().each([
    ['a rate', (pipe) => pipe({ rate: { limit: 5, interval: 1e7 } }).add(Number)],
    ['a task that never ends', (pipe) => void pipe().push(() => {})],
  ])('is small for a million pipes that are each left with %s', async (_, use) => {
    expect(await sizeAfter(use)).toBeLessThan(300);
  });

  test('an idle pipe can be collected', async () => {
    const main = async () => {
      const use = (pipe) =>
        pipe.map([1, 2, 3], Number, { timeout: 1e7 }).then(() => new WeakRef(pipe));
      const weak = await use(new Bagpipe(1));
      await settle().then(() => gc());
      console.log(weak.deref() === undefined);
    };
    expect(await reportOf(main, { flags: ['--expose-gc'] })).toBe(true);
  });

  test.each([
    ['is idle', {}, false],
    ['has been shut down', {}, true],
    ['has a rate to remember', { rate: { limit: 5, interval: 1e7 } }, false],
    ["has a key's rate to remember", { perKey: { rate: { limit: 5, interval: 1e7 } } }, false],
  ])(
    'a pipe that %s, and that nothing refers to, keeps no closure alive',
    async (_, ...context) => {
      const main = async ([options, shouldShutDown]) => {
        async function request() {
          const body = {};
          const retry = { retries: 1, delay: 1, when: () => Boolean(body) };
          const pipe = new Bagpipe(2, { ...options, retry, timeout: 1e7 });
          await pipe.add(({ attempt }) => attempt > 1 || Promise.reject(), { key: 'a' });
          if (shouldShutDown) await pipe.shutdown();
          return new WeakRef(body);
        }
        const bodies = await Promise.all(Array.from({ length: 500 }, request));
        const alive = () => bodies.filter((body) => body.deref()).length;
        for (let round = 0; round < 50 && alive() > 2; round++) await sleep(10).then(() => gc());
        console.log(alive());
      };
      // V8 itself may hold on to the last one or two.
      expect(await reportOf(main, { context, flags: ['--expose-gc'] })).toBeLessThanOrEqual(2);
    },
  );

  test('of a backlog is used again by the next, beside a few tasks that go on as before', async () => {
    const main = async () => {
      const pipe = new Bagpipe(3, { perKey: 1 });
      const [sizes, results] = [[], []];
      let release;
      const note = (result) => results.push(result.name ?? result);
      pipe
        .add(() => new Promise((end) => (release = end)), { key: 'busy', timeout: 1e7 })
        .then(note);
      for (const name of 'abcd') pipe.add(() => name, { key: 'busy', maxWait: 1e7 }).then(note);
      for (let round = 0; round < 12; round++) {
        pipe.pause();
        for (let n = 0; n < 5e4; n++) pipe.add(Number, { key: `${round} ${n}`.padEnd(200) });
        pipe.resume();
        await until(() => pipe.size === 4);
        sizes.push(gc() ?? process.memoryUsage.rss() / 2 ** 20);
      }
      release('first');
      await pipe.onIdle();
      console.log(JSON.stringify({ results, growth: Math.min(...sizes.slice(-2)) - sizes[2] }));
    };
    const flags = ['--expose-gc', '--max-semi-space-size=4'];
    const { results, growth } = await reportOf(main, { flags });
    expect(results).toEqual(['first', 'a', 'b', 'c', 'd']);
    // The keys alone of the rounds in between are 80 MB of text.
    expect(growth).toBeLessThan(50);
  });
});

onAddon(onLinux())("the addon has no way to trim its host's heap", () => {
  const binaries = fs.readdirSync(ROOT).filter((name) => /^bagpipe\.linux.*\.node$/.test(name));
  const imports = (symbol) =>
    binaries.some((name) => fs.readFileSync(`${ROOT}/${name}`).includes(symbol));
  expect(['malloc', 'malloc_trim'].map(imports)).toEqual([true, false]);
});

onAddon(onLinux())('a pipe starts no thread, even for its timers', async () => {
  const main = async () => {
    const threads = () => require('node:fs').readdirSync('/proc/self/task').length;
    const before = threads();
    const pipe = new Bagpipe(1, { timeout: 1, rate: { limit: 1, interval: 5 } });
    await Promise.allSettled([pipe.add(never), pipe.add(never)]);
    console.log(threads() - before);
  };
  expect(await reportOf(main)).toBe(0);
});

onLinux().each([
  ['a new pipe', false],
  ['a pipe that has run a task', true],
])('timeouts work when no descriptor is left, on %s', async (_, isUsed) => {
  const main = (isUsed) => {
    const { stdout } = process;
    const pipe = new Bagpipe(1);
    if (isUsed) pipe.push((done) => done());
    pipe.options.timeout = 5;
    try {
      for (;;) require('node:fs').openSync('/dev/null');
    } catch {
      pipe.push(
        () => {},
        (error) => stdout.write(JSON.stringify(error.name)),
      );
    }
  };
  expect(await reportOf(main, { context: isUsed, descriptors: 64 })).toBe('BagpipeTimeoutError');
});
