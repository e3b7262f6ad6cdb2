'use strict';

const Bagpipe = require('../..');
const { tick, useFakeTime } = require('../support/fake-time');
const { nameOf } = require('../support/helpers');

useFakeTime();

test('a permit holds its slots until it is released, once', async () => {
  const pipe = new Bagpipe(3);
  const [{ release }, other] = [await pipe.acquire({ weight: 2 }), await pipe.acquire()];
  const next = jest.fn();
  pipe.push(next);
  expect([pipe.active, next.mock.calls.length]).toEqual([3, 0]);
  release();
  release();
  expect([pipe.active, next.mock.calls.length]).toEqual([2, 1]);
  other[Symbol.dispose]();
  expect(pipe.active).toBe(1);
});

test("the pipe's timeout and retry do not apply", async () => {
  const pipe = new Bagpipe(1, { timeout: 10, retry: 3 });
  const permit = await pipe.acquire();
  await tick(1000);
  expect([pipe.active, permit.signal.aborted]).toEqual([1, false]);
  await expect(pipe.acquire({ retry: 1 })).rejects.toThrow(/retry/);
});

test.each(['release', 'hold'])('its own timeout aborts the signal, under %s', async (onTimeout) => {
  const pipe = new Bagpipe(1, { retry: 3 });
  const permit = await pipe.acquire({ timeout: 10, onTimeout });
  await tick(10);
  expect(permit.signal.reason).toMatchObject({ code: 'ERR_BAGPIPE_TIMEOUT', label: 'acquire' });
  expect(pipe.stats()).toMatchObject({ running: onTimeout === 'hold' ? 1 : 0, abandoned: 1 });
  permit.release();
  await tick(1000);
  expect(pipe.stats()).toMatchObject({ running: 0, abandoned: 0, started: 1, timedOut: 1 });
});

test('a listener of the signal may release it', async () => {
  const pipe = new Bagpipe(1);
  const { signal, release } = await pipe.acquire({ timeout: 10, onTimeout: 'hold' });
  signal.addEventListener('abort', release);
  const next = pipe.acquire();
  await tick(10);
  await next;
  expect(pipe.stats()).toMatchObject({ running: 1, timedOut: 1, finished: 0, abandoned: 0 });
});

test('with `maxWait: 0` it is a try, which needs no timer', async () => {
  const pipe = new Bagpipe(2, { perKey: 1 });
  const attempt = (key) => nameOf(pipe.acquire({ maxWait: 0, key }).then(() => 'got'));
  const attempts = ['a', 'a', 'b', 'c'].map(attempt);
  expect(pipe.size).toBe(0);
  expect(await Promise.all(attempts)).toEqual([
    'got',
    'BagpipeWaitError',
    'got',
    'BagpipeWaitError',
  ]);
});

test("the caller's signal rejects a wait, but takes no slot back", async () => {
  const [pipe, controller] = [new Bagpipe(1), new AbortController()];
  const permit = await pipe.acquire({ signal: controller.signal });
  const waiting = pipe.acquire({ signal: controller.signal });
  controller.abort('stop');
  await expect(waiting).rejects.toBe('stop');
  expect([pipe.active, permit.signal.reason]).toEqual([1, 'stop']);
  permit.release();
  expect(pipe.active).toBe(0);
});

test('its cost can be corrected', async () => {
  const pipe = new Bagpipe(9, { rate: { limit: 10, interval: 1000, counts: 'cost' } });
  const { setCost } = await pipe.acquire({ cost: 10 });
  pipe.acquire({ cost: 6 });
  expect(pipe.size).toBe(1);
  setCost(4);
  expect(pipe.size).toBe(0);
});
