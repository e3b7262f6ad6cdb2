'use strict';

// Exit, garbage collection, threads and workers, each seen from outside a process.

const { onAddon, onLinux, reportOf, startChild } = require('../support/helpers');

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

  test.each([
    ['add', (pipe) => pipe().add(Number)],
    [
      'map with a timeout and keys',
      (pipe) => pipe({ timeout: 1e7 }).map([1, 2], Number, { key: Number }),
    ],
    ['add under a rate', (pipe) => pipe({ rate: { limit: 5, interval: 1e7 } }).add(Number)],
    ['a task that never ends', (pipe) => void pipe().push(() => {})],
    ['nothing but a count', (pipe) => pipe().active],
  ])('is small for a million pipes that are each used once for %s', async (_, use) => {
    const main = async (source) => {
      const use = eval(source);
      for (let count = 0; count < 1e6; count++) await use((options) => new Bagpipe(2, options));
      console.log(process.memoryUsage.rss() / 2 ** 20);
    };
    expect(await reportOf(main, { context: `${use}` })).toBeLessThan(150);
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

  onAddon(onLinux())(
    'follows the few tasks that are left of a million, which go on as before',
    async () => {
      const main = async () => {
        const pipe = new Bagpipe(3, { perKey: 1 });
        const [before, results] = [process.memoryUsage.rss(), []];
        pipe.pause();
        for (let n = 0; n < 1e6; n++) pipe.add(Number, { key: `${n}`.padEnd(40) });
        let release;
        const note = (result) => results.push(result.name ?? result);
        pipe
          .add(() => new Promise((end) => (release = end)), { key: 'busy', timeout: 1e7 })
          .then(note);
        for (const name of 'abcd') pipe.add(() => name, { key: 'busy', maxWait: 1e7 }).then(note);
        pipe.resume();
        await until(() => pipe.size === 4);
        // V8 gives freed pages back on another thread, and from Node 24 only as a last resort.
        const collect = () => gc() ?? gc({ type: 'major', flavor: 'last-resort' });
        await until(() => collect() ?? process.memoryUsage.rss() - before < 40 * 2 ** 20);
        release('first');
        await pipe.onIdle();
        console.log(JSON.stringify(results));
      };
      const flags = ['--expose-gc', '--max-semi-space-size=4'];
      expect(await reportOf(main, { flags })).toEqual(['first', 'a', 'b', 'c', 'd']);
    },
  );
});

onAddon(onLinux())('a pipe starts no thread until it needs a timer, and then one', async () => {
  const counts = await reportOf(async () => {
    const threads = () => require('node:fs').readdirSync('/proc/self/task').length;
    const pipe = new Bagpipe(1);
    await new Promise((resolve) => pipe.push(setImmediate).push(setImmediate, resolve));
    const names = require('node:child_process').execSync(`cat /proc/${process.pid}/task/*/comm`);
    const before = threads();
    for (const timeout of [1, 2]) new Bagpipe(1, { timeout }).push(() => {});
    console.log(JSON.stringify([names.includes('bagpipe'), threads() - before]));
  });
  expect(counts).toEqual([false, 1]);
});

onLinux()('timeouts work when no descriptor is left', async () => {
  const main = () => {
    const { stdout } = process;
    const pipe = new Bagpipe(1, { timeout: 5 });
    try {
      for (;;) require('node:fs').openSync('/dev/null');
    } catch {
      pipe.push(
        () => {},
        (error) => stdout.write(JSON.stringify(error.name)),
      );
    }
  };
  expect(await reportOf(main, { descriptors: 64 })).toBe('BagpipeTimeoutError');
});
