'use strict';

const Bagpipe = require('../..');
const { clock, finish, useFakeTime } = require('../support/fake-time');
const { never, reportOf } = require('../support/helpers');

useFakeTime();

test.each([
  [{ rate: 5 }, '`rate` to be an object'],
  [{ rate: { limit: 5 } }, '`rate.interval` to be a finite number above 0, but received undefined'],
  [{ rate: [{ limit: 1.5, interval: 1 }] }, '`rate[0].limit` to be a whole number above 0'],
  [
    { rate: { limit: 1, interval: 1, counts: 'tokens' } },
    "`rate.counts` to be one of 'starts', 'cost'",
  ],
  [{ rate: { limit: 1, interval: 1, burst: 2 } }, '`rate.burst` to be at most the limit, 1'],
  [{ perKey: { rate: [{ limit: 1 }] } }, '`perKey.rate[0].interval`'],
  [{ perKey: { maxqueue: 1 } }, "received 'maxqueue'"],
  [{ perKey: { overrides: {} } }, '`perKey.overrides` to be a function'],
  [{ retry: { after: Number } }, '`retry.retries`'],
  [{ onTimeout: 'keep' }, "`onTimeout` to be one of 'release', 'hold'"],
  [{ adaptive: 1 }, '`adaptive` to be a boolean or an object'],
  [{ adaptive: { min: 0 } }, '`adaptive.min` to be a whole number above 0'],
  [{ maxWait: -1 }, '`maxWait` to be a number, 0 or more'],
  [{ perKey: 0 }, '`perKey` to be a whole number above 0'],
  [{ perkey: 1 }, "received 'perkey'"],
  [{ timeout: 5, MaxWait: 1 }, "received 'MaxWait'"],
  [{ rate: undefined, timout: 5 }, "received 'timout'"],
  [{ perKey: 1, timout: 5 }, "received 'timout'"],
  [{ shared: { name: 'a' }, limit: 5 }, "received 'limit'"],
])('the pipe options %j throw', (options, message) => {
  expect(() => new Bagpipe(1, options)).toThrow(message);
  expect(() => (new Bagpipe(1).options = options)).toThrow(message);
});

test('our options may be inherited, and then so may those of the original', () => {
  class Settings {
    get perKey() {
      return 1;
    }
  }
  const defaults = { rate: { limit: 1, interval: 100 }, timeout: 5 };
  expect(new Bagpipe(1, Object.create(defaults)).options).toMatchObject(defaults);
  expect(new Bagpipe(1, new Settings()).options.perKey).toBe(1);
});

test('a pipe cannot be made shared later', () => {
  expect(() => (new Bagpipe(1).options = { shared: { name: 'a' } })).toThrow(
    'only to the constructor',
  );
  const { options } = new Bagpipe(1);
  expect(() => (options.shared = { name: 'a' })).toThrow(TypeError);
  expect(options.shared).toBeUndefined();
});

test("another limiter's option is ignored, with one warning that names ours", async () => {
  const main = async (settings) => {
    const warnings = [];
    process.removeAllListeners('warning').on('warning', ({ message }) => warnings.push(message));
    for (const options of [...settings, ...settings]) await new Bagpipe(5, options).add(Number);
    await settle();
    console.log(JSON.stringify(warnings));
  };
  const settings = [
    { port: 80, concurrency: 5 },
    { intervalCap: 10, interval: 1000 },
    { retries: 3 },
    { minTime: 100 },
    { concurrency: 2 },
  ];
  expect(await reportOf(main, { context: settings })).toEqual(
    [
      /`intervalCap`.*`rate/,
      /`retries`.*`retry`/,
      /`minTime`.*`rate/,
      /`concurrency`.*`limit`/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test.each([
  ['add', never],
  ['wrap', never],
  ['map', [1], never],
  ['mapIterable', [1], never],
  ['acquire'],
  ['onIdle'],
  ['onSizeLessThan', 1],
  ['pause', 1],
  ['resume'],
  ['clear'],
  ['stats'],
  ['running'],
  ['ready'],
  ['close'],
  ['shutdown'],
])('%s refuses an option that it does not know, and does nothing', async (member, ...args) => {
  const pipe = new Bagpipe(1).push(never).push(never);
  const error = await (async () => pipe[member](...args, { host: 'a' }))().catch(String);
  expect(error).toMatch(/^TypeError: .*'host'/);
  expect([pipe.active, pipe.size, pipe.isPaused]).toEqual([1, 1, false]);
});

test.each([
  [{ key: {} }, '`key` to be a string or a number'],
  [{ weight: 0 }, '`weight` to be a whole number above 0'],
  [{ cost: -1 }, '`cost` to be a number from 0'],
  [{ cost: () => 1 }, '`cost` to be a number from 0'],
  [{ onTimeout: true }, '`onTimeout` to be one of'],
  [{ retry: true }, '`retry` to be a whole number'],
  [{ retry: {} }, '`retry.retries`'],
  [{ retry: { retries: 1, when: 1 } }, '`retry.when` to be a function'],
  [{ retries: 1 }, "received 'retries'"],
])('the task options %j reject', async (options, message) => {
  await expect(new Bagpipe(1).add(never, options)).rejects.toThrow(message);
});

test('options read back as they were given, and cannot be changed from inside', () => {
  const rate = { limit: 5, interval: 1, counts: 'cost', burst: 2 };
  const given = { rate, perKey: { rate, fair: true }, retry: { retries: 1 }, adaptive: { min: 2 } };
  const { options } = new Bagpipe(1, given);
  for (const [name, value] of Object.entries(given)) {
    expect([options[name], Object.isFrozen(options[name])]).toStrictEqual([value, true]);
  }
});

test('the longest rates fit beside each other', async () => {
  const rate = Array.from({ length: 100 }, (_, n) => ({
    limit: 100 - n,
    interval: 200 - n,
    burst: 1,
  }));
  const pipe = new Bagpipe(9, {
    rate: rate.map((window) => ({ ...window, interval: 1 })),
    perKey: { rate },
  });
  expect(await finish([1, 2].map(() => pipe.add(clock, { key: 'a' })))).toEqual([0, 101]);
});
