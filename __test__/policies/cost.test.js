'use strict';

const Bagpipe = require('../..');
const { clock, finish, tick, useFakeTime } = require('../support/fake-time');
const { nameOf, sleep } = require('../support/helpers');

useFakeTime();

const rate = { limit: 100, interval: 1000, counts: 'cost' };

/** Starts, and later gives each of these costs in turn, 10 ms apart. */
const costing =
  (...costs) =>
  async ({ setCost }) => {
    const start = clock();
    for (const cost of costs) await sleep(10).then(() => setCost(cost));
    return start;
  };

describe.each([
  ['the pipe', { rate }],
  ['a key', { perKey: { rate } }],
  ['a key with overrides', { perKey: { overrides: () => ({ rate }) } }],
])('a quota of %s', (_, options) => {
  /** Each task is its estimate, and then its corrections. */
  function startsOf(tasks, pipe = new Bagpipe(9, options)) {
    return finish(tasks.map(([cost, ...costs]) => pipe.add(costing(...costs), { cost, key: 'a' })));
  }

  test('sums costs, and lets no cheap task pass a costly one', async () => {
    expect(await startsOf([[60], [0], [50], [1], [49], [1]])).toEqual([
      0, 0, 1000, 1000, 1000, 2000,
    ]);
  });

  test('adds fractions exactly', async () => {
    expect(await startsOf([[99.7], [0.1], [0.1], [0.1], [1e-9]])).toEqual([0, 0, 0, 0, 1000]);
  });

  test('has room at once for a cost that turns out less', async () => {
    expect(await startsOf([[100, 70, 20], [30], [50], [1]])).toEqual([0, 10, 20, 1000]);
  });

  test('pays back what is above its limit, unless that is taken back', async () => {
    expect(await startsOf([[10, 150], [100]])).toEqual([0, 1500]);
    const now = clock();
    expect(await startsOf([[10, 150, 0], [100]])).toEqual([now, now + 20]);
  });

  test('hears of a cost before the function returns, and after its timeout', async () => {
    const pipe = new Bagpipe(9, options);
    pipe.add(({ setCost }) => setCost(0), { cost: 100, key: 'a' });
    pipe.add(costing(0), { cost: 100, key: 'a', timeout: 1 }).catch(() => {});
    expect(await startsOf([[100]], pipe)).toEqual([10]);
  });

  test('hears of a cost long after its window has forgotten the attempt', async () => {
    const pipe = new Bagpipe(9, options);
    pipe
      .add(({ setCost }) => sleep(2000).then(() => setCost(50)), { key: 'a', timeout: 1 })
      .catch(() => {});
    await tick(2000);
    expect(await startsOf([[100]], pipe)).toEqual([3000]);
  });

  test('hears of the cost of a task that came before it was set', async () => {
    const pipe = new Bagpipe(1);
    pipe.pause(1);
    const starts = [costing(100), clock].map((task) => pipe.add(task, { key: 'a' }));
    pipe.options = options.perKey?.overrides ? { perKey: { rate } } : options;
    expect(await finish(starts)).toEqual([1, 1011]);
  });

  test('charges each attempt', async () => {
    const task = ({ attempt }) => (attempt === 1 ? Promise.reject() : clock());
    const result = new Bagpipe(1, options).add(task, { cost: 60, key: 'a', retry: 1 });
    expect(await finish([result])).toEqual([1000]);
  });

  test('takes a function for the cost in wrap and maps', async () => {
    const pipe = new Bagpipe(9, options);
    const given = { cost: Number, key: 'a' };
    const results = [pipe.wrap(clock, given)(50), pipe.map([50, 50, 60], clock, given)];
    expect(await finish(results)).toEqual([0, [0, 1000, 2000]]);
  });

  test('rejects a cost above its limit', async () => {
    await expect(startsOf([[101]])).rejects.toThrow(
      new RangeError('Expected `cost` to be at most the limit of its rate, 100, but received 101'),
    );
  });
});

test('a task that waits while the quota is lowered below its cost runs in an empty window', async () => {
  const pipe = new Bagpipe(9, { rate });
  const starts = [50, 80, 1].map((cost) => pipe.add(clock, { cost }));
  pipe.options.rate = { ...rate, limit: 60 };
  expect(await finish(starts)).toEqual([0, 1000, 2000]);
});

test('a burst is in units of cost, and a costlier task overdraws it', async () => {
  const pipe = new Bagpipe(9, { rate: { ...rate, burst: 20 } });
  const tasks = [[15], [10], [30], [1]].map(([cost]) => pipe.add(clock, { cost }));
  expect(await finish(tasks)).toEqual([0, 50, 250, 360]);
});

describe('a refund to a burst', () => {
  const options = { rate: { ...rate, burst: 20 } };

  test('makes room at once', async () => {
    const pipe = new Bagpipe(9, options);
    const starts = [costing(0), clock].map((task) => pipe.add(task, { cost: 20 }));
    expect(await finish(starts)).toEqual([0, 10]);
  });

  test('counts for nothing if the bucket has been full since the charge', async () => {
    const pipe = new Bagpipe(9, options);
    pipe.add(({ setCost }) => sleep(510).then(() => setCost(0)), { cost: 20 });
    await tick(500);
    expect(await finish([20, 20].map((cost) => pipe.add(clock, { cost })))).toEqual([500, 700]);
  });
});

describe.each([
  ['the pipe', (rate) => ({ rate })],
  ['a key', (rate) => ({ perKey: { rate } })],
  ['a burst', (rate) => ({ rate: { ...rate, burst: 2000 } })],
])('estimates of 200 against the quota of %s', (_, optionsOf) => {
  const [QUOTA, WINDOWS] = [10_000, 40];
  const mean = (shares) => shares.reduce((sum, share) => sum + share) / shares.length;

  /** The true cost of what a standing backlog starts in each window, as a share of the quota. */
  async function sharesOf(costAt) {
    const pipe = new Bagpipe(50, optionsOf({ ...rate, limit: QUOTA }));
    const shares = Array(WINDOWS).fill(0);
    async function task(_, index, { setCost }) {
      const window = Math.floor(clock() / rate.interval);
      const cost = costAt(index, window);
      if (window < WINDOWS) shares[window] += cost / QUOTA;
      await sleep(100);
      setCost(cost);
    }
    const backlog = nameOf(pipe.map(Array(1e5), task, { cost: 200, key: 'a' }));
    await tick(WINDOWS * rate.interval);
    await finish([backlog, pipe.shutdown()]);
    return shares;
  }

  test('that always cost 600 settle between 85% and 115% of it', async () => {
    const shares = await sharesOf(() => 600);
    expect(Math.max(...shares.slice(3))).toBeLessThanOrEqual(1.15);
    expect(mean(shares.slice(3))).toBeGreaterThanOrEqual(0.85);
    expect(mean(shares)).toBeLessThanOrEqual(1.05);
  });

  test.each([
    ['are scattered', (index) => (index * 7919) % 1200],
    ['are now and then huge', (index) => (index % 40 === 39 ? 8000 : 100)],
    ['swing from window to window', (_, window) => (window % 8 < 4 ? 100 : 900)],
    ['keep rising', (_, window) => 200 + 40 * window],
  ])('add up to at most 105%% of it when the costs %s', async (_, costAt) => {
    expect(mean(await sharesOf(costAt))).toBeLessThanOrEqual(1.05);
  });
});

test.each([
  ['no rate', {}],
  ['a window of starts', { rate: { limit: 9, interval: 1 } }],
  ['a window of starts for each key', { perKey: { rate: { limit: 9, interval: 1 } } }],
])('a cost on a pipe with %s is a TypeError', async (_, options) => {
  const [pipe, task] = [new Bagpipe(1, options), jest.fn()];
  const uses = [
    () => pipe.add(task, { cost: 500, key: 'a' }),
    () => pipe.wrap(task, { cost: () => 500, key: 'a' })(),
    () => pipe.map([500], task, { cost: Number, key: 'a' }),
    () => pipe.acquire({ cost: 500, key: 'a' }),
  ];
  const errors = await finish(uses.map((use) => (async () => use())().catch(String)));
  expect(errors).toEqual(uses.map(() => expect.stringMatching(/^TypeError: .*`cost`/)));
  expect(task).not.toHaveBeenCalled();
});

test('a push costs 1, and a window of starts ignores cost', async () => {
  const pipe = new Bagpipe(9, {
    rate: [
      { ...rate, limit: 10 },
      { limit: 3, interval: 10 },
    ],
  });
  pipe.push((done) => done());
  expect(await finish([9, 0, 0, 1].map((cost) => pipe.add(clock, { cost })))).toEqual([
    0, 0, 10, 1000,
  ]);
});

test.each([{}, { rate }])('setCost checks its argument, under %j', async (options) => {
  const pipe = new Bagpipe(1, options);
  const results = [5, -1, NaN, '5'].map((cost) => nameOf(pipe.add(({ setCost }) => setCost(cost))));
  expect(await finish(results)).toEqual(['undefined', 'RangeError', 'RangeError', 'TypeError']);
});

test('a key remembers through an idle spell that its estimates are low', async () => {
  const pipe = new Bagpipe(9, { perKey: { rate } });
  pipe.add(costing(100), { key: 'a', cost: 10 });
  await tick(60_000);
  const batch = [1, 2, 3].map(() => pipe.add(costing(100), { key: 'a', cost: 10 }));
  expect(await finish(batch)).toEqual([60_000, 61_000, 62_000]);
});

test('estimates of 0 do not raise the charge for estimates that are right', async () => {
  const pipe = new Bagpipe(1, { rate });
  const add = (cost, actual) => pipe.add(({ setCost }) => setCost(actual), { cost });
  await Promise.all([add(1, 1), ...Array.from({ length: 50 }, () => add(0, 1))]);
  expect(await finish([pipe.add(clock, { cost: 10 })])).toEqual([0]);
});
