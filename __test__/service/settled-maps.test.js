'use strict';

const Bagpipe = require('../..');
const { finish, useFakeTime } = require('../support/fake-time');
const { sleep } = require('../support/helpers');

useFakeTime();

const failOdd = async (n) => (n % 2 === 0 ? n * 10 : Promise.reject(`bad ${n}`));

async function collect(iterable) {
  const all = [];
  for await (const each of iterable) all.push(each);
  return all;
}

const KINDS = {
  map: (pipe, ...args) => pipe.map(...args),
  mapIterable: (pipe, ...args) => collect(pipe.mapIterable(...args)),
};

describe.each(Object.entries(KINDS))('%s', (_, map) => {
  const run = async (...args) => (await finish([map(...args)]))[0];

  test('a failure, after its retries, is an entry like any other', async () => {
    const pipe = new Bagpipe(2, { retry: 1 });
    expect(await run(pipe, [4, 5, 6], failOdd, { settled: true })).toStrictEqual([
      { status: 'fulfilled', value: 40, item: 4, index: 0 },
      { status: 'rejected', reason: 'bad 5', item: 5, index: 1 },
      { status: 'fulfilled', value: 60, item: 6, index: 2 },
    ]);
    expect(pipe.stats()).toMatchObject({ started: 4, retried: 1, failed: 1 });
  });

  test('items that fail before they start do not use up the read-ahead', async () => {
    const key = (n) => (n % 3 === 0 ? null.key : n);
    const options = { settled: true, key, weight: (n) => (n % 3 === 1 ? 9 : 1), readAhead: 2 };
    const entries = await run(new Bagpipe(2), Array(300).keys(), () => sleep(1), options);
    const names = entries.map(({ reason }) => reason?.name);
    expect(names).toEqual(Array(100).fill(['TypeError', 'RangeError', undefined]).flat());
  });

  test('an error from the input waits for the items before it', async () => {
    const onProgress = jest.fn();
    function* input() {
      yield* [20, 1];
      throw new Error('input');
    }
    await expect(
      run(new Bagpipe(5), input(), sleep, { settled: true, onProgress }),
    ).rejects.toThrow('input');
    expect(onProgress).toHaveBeenCalledTimes(2);
  });

  test.each([
    ['an array', () => [0, 1, 2], [3, 3, 3]],
    ['a Set', () => new Set([0, 1, 2]), [3, 3, 3]],
    ['an iterator', () => Array(3).keys(), [undefined, undefined, 3]],
  ])('the progress through %s', async (_, input, totals) => {
    const onProgress = jest.fn();
    await run(new Bagpipe(1), input(), failOdd, { settled: true, onProgress });
    const expected = totals.map((total, n) => ({ done: n + 1, failed: n > 0 ? 1 : 0, total }));
    expect(onProgress.mock.calls.flat()).toEqual(expected);
  });

  test('the progress of a map that fails ends with that failure', async () => {
    const onProgress = jest.fn();
    await expect(run(new Bagpipe(1), [0, 1, 2], failOdd, { onProgress })).rejects.toBe('bad 1');
    expect(onProgress.mock.calls.flat().at(-1)).toEqual({ done: 2, failed: 1, total: 3 });
  });

  test('an `onProgress` that throws costs no result', async () => {
    const warn = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const onProgress = () => null.line;
    expect(await run(new Bagpipe(1), [0, 2], failOdd, { onProgress })).toEqual([0, 20]);
    expect(warn.mock.calls).toEqual([['`onProgress` has thrown.', expect.anything()]]);
  });

  test.each([{ settled: 1 }, { onProgress: true }, { label: {} }])(
    '%p is an error',
    async (options) => {
      const attempt = async () => map(new Bagpipe(1), [], failOdd, options);
      await expect(attempt()).rejects.toThrow(Object.keys(options)[0]);
    },
  );
});
