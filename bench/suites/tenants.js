'use strict';

// Crawlers, tenants and quotas, on real timers.

const { setTimeout: sleep } = require('node:timers/promises');
const { OURS, load, millisOf, perTask, keepAdding } = require('../measure');
const { randomFrom } = require('../simulation/service');

/** Requests a second. The first is the one that asks for a pause. */
const HOSTS = { busy: 20, a: 10, b: 20, c: 40 };

/** Each host has three seconds of pages. @type {import('.').Row['sample']} */
async function crawl(contestant) {
  /** @param {string} host */
  const rateOf = (host) => ({ limit: HOSTS[/** @type {'a'} */ (host)], interval: 1000 });
  const pipe = new (await load(OURS))(50, {
    perKey: { limit: 2, overrides: (/** @type {string} */ host) => ({ rate: rateOf(host) }) },
    retry: { retries: 3, after: (/** @type {any} */ error) => error.retryAfterMs },
  });
  let over = 0;
  /** @param {string} host */
  function visit(host) {
    const { limit, interval } = rateOf(host);
    /** @type {number[]} */
    const starts = [];
    async function get() {
      const count = starts.push(performance.now());
      if (starts[count - 1] - starts[count - 1 - limit] < interval) over++;
      await sleep(10);
      if (host === 'busy' && count === 5) throw { retryAfterMs: 3000 };
    }
    return millisOf(() => keepAdding(3 * limit, Infinity, () => pipe.add(get, { key: host })));
  }
  const hosts = Object.keys(HOSTS).slice(contestant === 'alone' ? 1 : 0);
  const [a, b, c] = (await Promise.all(hosts.map(visit))).slice(-3);
  return { 'ms for host a': a, 'ms for b': b, 'ms for c': c, 'starts over a rate': over };
}

/** @type {import('.').Row['sample']} */
async function quietTenant(contestant) {
  const pipe = new (await load(OURS))(4, { perKey: { fair: contestant === 'fair' } });
  let started = 0;
  for (let count = 0; count < 2000; count++)
    pipe.add(() => sleep(1, started++), { key: count % 2 });
  let most = 0;
  for (let visit = 0; visit < 20; visit++) {
    const before = await sleep(7).then(() => started);
    most = Math.max(most, (await pipe.add(() => started, { key: 'quiet' })) - before);
  }
  return { 'most tasks that start ahead of it': most };
}

/**
 * A true cost is its estimate times a random number between these two.
 * @param {number} low
 * @param {number} high
 * @returns {import('.').Row}
 */
const quotaRow = (low, high) => ({
  name: `quota: true costs of ${low.toPrecision(2)} to ${high.toPrecision(2)} times the estimate`,
  contestants: [OURS],
  isMoreBetter: true,
  async sample() {
    const [limit, interval, windows, random] = [100_000, 500, 10, randomFrom(1)];
    const pipe = new (await load(OURS))(50, { rate: { limit, interval, counts: 'cost' } });
    /** @type {{ at: number, cost: number }[]} */
    const known = [];
    let [over, spent] = [0, 0];
    /** @type {(estimate: number, index: number, context: any) => Promise<void>} */
    async function call(estimate, _, { setCost }) {
      const entry = { at: performance.now(), cost: estimate };
      const recent = known.filter(({ at }) => at > entry.at - interval);
      if (recent.reduce((sum, { cost }) => sum + cost, estimate) > limit + 1e-6) over++;
      known.push(entry);
      await sleep(5 + 10 * random());
      setCost((entry.cost = estimate * low * (high / low) ** random()));
      spent += entry.cost;
    }
    function* estimates() {
      for (;;) yield 100 + 900 * random();
    }
    // It ends between two windows, so that the last is spent and the next has not begun.
    const signal = AbortSignal.timeout((windows - 0.1) * interval);
    await pipe.map(estimates(), call, { cost: Number, signal }).catch(() => {});
    return {
      '% of the quota used': (100 * spent) / (windows * limit),
      'starts without room': over,
    };
  },
});

/**
 * @param {number} keys
 * @param {string[]} peers
 * @returns {import('.').Row}
 */
const ratedKeysRow = (keys, peers) => ({
  name: `keys: ${keys.toLocaleString('en-US')}, each with a rate`,
  contestants: [OURS, ...peers],
  flags: ['--expose-gc'],
  async sample(contestant) {
    const [limit, interval, task] = [5, 1000, async () => 1];
    const refill = { reservoirRefreshAmount: limit, reservoirRefreshInterval: interval };
    const Limiter = await load(contestant === OURS ? OURS : 'bottleneck');
    const limiter =
      contestant === OURS
        ? new Limiter(Infinity, { perKey: { rate: { limit, interval } } })
        : new Limiter.Group({ reservoir: limit, ...refill });
    /** @type {(key: string) => unknown} */
    const add = (key) =>
      contestant === OURS ? limiter.add(task, { key }) : limiter.key(key).schedule(task);
    // Each of its keys has a timer, so a smaller run keeps a sample within seconds.
    const count = contestant === OURS ? 2 * keys : 2e4;
    const megabytes = () => (globalThis.gc?.(), process.memoryUsage.rss() / 2 ** 20);
    const before = megabytes();
    const figures = await perTask(count, () =>
      keepAdding(count, 1000, (n) => add(`host${n >> 1}`)),
    );
    await sleep(interval + 200);
    return { ...figures, 'MB more once the windows have passed': megabytes() - before };
  },
});

/** @type {import('.').Row[]} */
const rows = [
  {
    name: 'four hosts, and one asks for a pause',
    contestants: ['beside it', 'alone'],
    sample: crawl,
  },
  {
    name: 'a quiet tenant beside two backlogs',
    contestants: ['fair', 'by age'],
    sample: quietTenant,
  },
  quotaRow(1 / 3, 3),
  quotaRow(1 / 3, 1 / 3),
  quotaRow(3, 3),
  ratedKeysRow(1e5, ['Bottleneck.Group']),
  ratedKeysRow(1e6, []),
];

module.exports = { rows };
