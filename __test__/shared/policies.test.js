'use strict';

// The policies of a pipe, under a shared limit.

const Bagpipe = require('../..');
const { nameOf, never, sleep, until } = require('../support/helpers');
const { now } = require('../support/peers');
const { describeBackEnds, tryTask } = require('../support/shared');

const HOUR = 3_600_000;
const EXPIRED = 'BagpipeWaitError';
const REFUSED = 'TooMuchAsyncCallError';

describeBackEnds(({ pipeOf }) => {
  test('under `maxWait: 0`, each task that a free pipe would start gets one attempt', async () => {
    const tryFour = (pipe) =>
      Promise.all([1, 2, 3, 4].map(() => nameOf(pipe.acquire().then(() => 'got'))));
    await pipeOf(5).acquire({ weight: 2 });
    expect(await tryFour(pipeOf(5, { maxWait: 0 }))).toEqual(['got', 'got', 'got', EXPIRED]);
    expect(await tryFour(pipeOf(5, { maxWait: 0 }))).toEqual(Array(4).fill(EXPIRED));
    const pushed = (pipe) => new Promise((resolve) => pipe.push((done) => done(null), resolve));
    expect([
      await pushed(pipeOf(5, { maxWait: 0 })),
      await pushed(pipeOf(6, { maxWait: 0 })),
    ]).toMatchObject([{ name: EXPIRED }, null]);
  });

  test.each([
    [{ refuse: true, ratio: 0.01 }, undefined],
    [{ perKey: { maxQueue: 0 } }, 'key'],
  ])('with %j, a task is refused only if there is no slot for it', async (options, key) => {
    await pipeOf(3).acquire();
    const pipe = pipeOf(3, options);
    const attempts = [1, 2, 3, 4].map(() => nameOf(pipe.acquire({ key }).then(() => 'got')));
    expect(await Promise.all(attempts)).toEqual(['got', 'got', REFUSED, REFUSED]);
  });

  test('under `refuse`, as many tasks wait as on a pipe of its own', async () => {
    const { release } = await pipeOf(2).acquire({ weight: 2 });
    const pipe = pipeOf(2, { refuse: true });
    const names = [1, 2, 3, 4, 5].map(() => nameOf(pipe.add(() => 'ran')));
    await until(() => pipe.stats().refused === 3);
    release();
    expect((await Promise.all(names)).sort()).toEqual([REFUSED, REFUSED, REFUSED, 'ran', 'ran']);
  });

  test('a task that is denied still waits for its `maxWait`', async () => {
    const { release } = await pipeOf(1).acquire();
    const began = now();
    expect(await tryTask(pipeOf(1), { maxWait: 50 })).toBe(EXPIRED);
    expect(now() - began).toBeGreaterThanOrEqual(50);
    const patient = tryTask(pipeOf(1), { maxWait: HOUR });
    await sleep(50).then(release);
    expect(await patient).toBe('ran');
  });

  test('a quota holds across pipes, and follows corrections both ways', async () => {
    const rate = { limit: 100, interval: HOUR, counts: 'cost' };
    const [first, second] = [pipeOf(9, { rate }), pipeOf(9, { rate })];
    const { setCost } = await first.acquire({ cost: 80 });
    expect([await tryTask(second, { cost: 21 }), await tryTask(second, { cost: 101 })]).toEqual([
      EXPIRED,
      'RangeError',
    ]);
    const waiting = second.add(() => 'ran', { cost: 60 });
    setCost(10);
    expect(await waiting).toBe('ran');
    setCost(39.9);
    await first.ready();
    expect([await tryTask(second, { cost: 0.2 }), await tryTask(second, { cost: 0.1 })]).toEqual([
      EXPIRED,
      'ran',
    ]);
  });

  test('a refund for a charge that has left the window frees nothing', async () => {
    const rate = { limit: 10, interval: 1000, counts: 'cost' };
    const [first, second] = [pipeOf(9, { rate }), pipeOf(9, { rate })];
    const { setCost } = await first.acquire({ cost: 10 });
    const started = await second.add(now, { cost: 10 });
    setCost(0);
    expect((await second.add(now, { cost: 10 })) - started).toBeGreaterThanOrEqual(1000);
  });

  test.each([
    ['window', { interval: HOUR }, { interval: HOUR + 1 }],
    [
      'bucket',
      { interval: HOUR, burst: 100, limit: 200 },
      { interval: HOUR, burst: 100, limit: 201 },
    ],
  ])('a refund goes to no %s that the rate has gained since the charge', async (_, old, next) => {
    const [rate, nextRate] = [old, next].map((part) => ({ limit: 100, counts: 'cost', ...part }));
    const pipe = pipeOf(9, { rate });
    const early = await pipe.acquire({ cost: 100 });
    await pipe.ready();
    pipe.options.rate = nextRate;
    const late = await pipe.acquire({ cost: 100 });
    early.setCost(0);
    expect(await tryTask(pipe, { cost: 50 })).toBe(EXPIRED);
    late.setCost(0);
    expect(await tryTask(pipe, { cost: 50 })).toBe('ran');
  });

  test('a refund for a charge that a bucket has got back by itself frees nothing', async () => {
    // The bucket fills in 500 ms, and the window is never reached.
    const pipe = pipeOf(9, { rate: { limit: 2000, interval: 10_000, burst: 100, counts: 'cost' } });
    const { setCost } = await pipe.acquire({ cost: 100 });
    await pipe.ready().then(() => sleep(510));
    const started = await pipe.add(now, { cost: 100 });
    setCost(0);
    expect((await pipe.add(now, { cost: 100 })) - started).toBeGreaterThanOrEqual(500);
  });

  test('a refund reaches the window that the rate has kept, and not the one beside it', async () => {
    const [kept, added] = [HOUR, 2 * HOUR].map((interval) => ({
      limit: 9,
      interval,
      counts: 'cost',
    }));
    const pipe = pipeOf(9, { rate: kept });
    const { setCost } = await pipe.acquire({ cost: 9 });
    await pipe.ready();
    await pipeOf(9, { rate: added }).acquire({ cost: 9 });
    pipe.options.rate = [added, kept];
    setCost(0);
    await pipe.ready();
    const tryUnder = (rate) => tryTask(pipeOf(9, { rate }), { cost: 9 });
    expect([await tryUnder(added), await tryUnder(kept)]).toEqual([EXPIRED, 'ran']);
  });

  test('a costly task is not starved by the cheap ones of another pipe', async () => {
    const rate = { limit: 20, interval: 50, counts: 'cost' };
    let isOver = false;
    const endless = { [Symbol.iterator]: () => ({ next: () => ({ done: isOver }) }) };
    const cheap = pipeOf(1001, { rate }).map(endless, () => sleep(1));
    await sleep(20);
    await pipeOf(1000, { rate }).add(() => (isOver = true), { cost: 20 });
    await cheap;
  });

  test('lighter tasks behind a heavy one are asked for by their own weight', async () => {
    await pipeOf(8).acquire();
    const pipe = pipeOf(8, { maxWait: 0 });
    await Promise.all([4, 1, 1].map((weight) => pipe.acquire({ weight })));
    expect(pipe.active).toBe(6);
  });

  test('starts count in the rate that they were made under, though it has changed since', async () => {
    const rate = { limit: 1, interval: HOUR };
    const first = pipeOf(9, { rate });
    await first.add(() => void (first.options.rate = { limit: 9, interval: 5 }));
    await first.close();
    expect(await tryTask(pipeOf(9, { rate }))).toBe(EXPIRED);
  });

  test('a pipe that takes no slot is not held back by one that waits for slots', async () => {
    const rate = { limit: 9, interval: 5 };
    await pipeOf(1, { rate }).acquire();
    await pipeOf(1, { rate }).push(never).ready();
    expect(await tryTask(pipeOf(1, { rate, disabled: true }))).toBe('ran');
  });

  test('a pipe with a higher limit is served from behind many that wait', async () => {
    const [, { release }] = [await pipeOf(2).acquire(), await pipeOf(2).acquire()];
    for (let count = 0; count < 40; count++) await pipeOf(1).push(never).ready();
    const wide = pipeOf(2);
    await Promise.all([wide.add(() => {}), wide.ready().then(release)]);
  });

  test('the totals of huge weights do not overflow', async () => {
    const pipe = pipeOf(Infinity, { rate: { limit: 1e9, interval: 5 } });
    for (let count = 0; count < 40; count++)
      expect(await tryTask(pipe, { weight: count % 2 ? 1 : 2 ** 50 })).toBe('ran');
    expect(await tryTask(pipe, { weight: 2 ** 51 })).toBe('RangeError');
  });

  test('fractions leave nothing behind in a window', async () => {
    const pipe = pipeOf(9, { rate: { limit: 1e8, interval: 30, counts: 'cost' } });
    for (const cost of [33_333_333.1, 11_111_111.7, 7_777_777.3, 1e8])
      await pipe.add(() => {}, { cost });
  });

  test('a burst holds across pipes', async () => {
    const rate = { limit: 50, interval: 1000, burst: 3 };
    const maps = [1, 2, 3].map(() => pipeOf(9, { rate }).map(Array(5), now));
    const starts = (await Promise.all(maps)).flat().sort((a, b) => a - b);
    for (const [index, at] of starts.entries())
      expect(at - starts[0]).toBeGreaterThanOrEqual((index - 2) * 20);
  });

  test('a shared pause holds every pipe, outlasts the one that asked, and can be ended', async () => {
    const [first, second] = [pipeOf(9), pipeOf(9)];
    first.pause(HOUR);
    expect(await tryTask(second)).toBe('ran');
    first.pause(HOUR, { shared: true });
    await first.shutdown();
    expect(await tryTask(second)).toBe(EXPIRED);
    const waiting = second.add(() => 'ran');
    const third = pipeOf(9);
    third.resume({ shared: true });
    third.pause(20, { shared: true });
    expect(await waiting).toBe('ran');
  });

  test('`retry.after` pauses every pipe, unless the task has a key', async () => {
    const [first, second] = [pipeOf(9), pipeOf(9)];
    const refuse = (ms, key) =>
      nameOf(
        first.add(() => Promise.reject('busy'), { key, retry: { retries: 0, after: () => ms } }),
      );
    await refuse(HOUR, 'host').then(() => first.ready());
    expect(await tryTask(second)).toBe('ran');
    const began = now();
    await refuse(300).then(() => first.ready());
    expect((await second.add(now)) - began).toBeGreaterThanOrEqual(300);
  });

  test('a shutdown gives back the slots of the tasks that it gives up', async () => {
    const first = pipeOf(2, { shared: { lease: HOUR } });
    await new Promise((started) => first.push(never).push(() => started()));
    await first.shutdown({ timeout: 1 });
    expect(await tryTask(pipeOf(2), { weight: 2 })).toBe('ran');
  });
});

test.each([
  [[undefined, { shared: true }], /`ms` to be a finite/],
  [[5, { shared: true, key: 'a' }], /`key` cannot be `shared`/],
  [[5, { shared: 1 }], /`shared` to be a boolean/],
])('pause(...%j) is an error', (args, message) => {
  expect(() => new Bagpipe(1).pause(...args)).toThrow(message);
});
