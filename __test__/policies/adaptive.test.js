'use strict';

// On a simulated clock, so every figure is the same in each run.

const Bagpipe = require('../..');
const { SERVICES, meetsGoal, randomService } = require('../../bench/simulation/scores');
const { fail, finish, tick, useFakeTime } = require('../support/fake-time');
const { nameOf, never, reportOf, sleep } = require('../support/helpers');

/** In a process of its own, since Jest's `--detectOpenHandles` takes a stack trace for each task. */
function scoresOn(services) {
  const main = (services) => {
    const { simulate } = require(`${ROOT}/bench/simulation/run`);
    console.log(
      JSON.stringify(services.flatMap((service) => simulate(service, 'adaptive').scores)),
    );
  };
  return reportOf(main, { context: services });
}

test('against a queue, it keeps 90% of the throughput at twice the latency, and settles soon', async () => {
  const isGood = ({ throughput, latency, settledAfter }) =>
    throughput > 0.9 && latency < 2 && settledAfter < 100;
  expect((await scoresOn([SERVICES['a queue']])).map(isGood)).toEqual([true, true, true]);
});

test.each(Object.keys(SERVICES).slice(1))('it meets the goal against %s', async (name) => {
  expect((await scoresOn([SERVICES[name]])).map(meetsGoal)).toEqual(
    SERVICES[name].phases.map(() => true),
  );
});

test('it meets the goal in nearly every phase of random services', async () => {
  const scores = await scoresOn(
    Array.from({ length: 20 }, (_, seed) => randomService(2000 + seed)),
  );
  expect(scores.filter(meetsGoal).length).toBeGreaterThanOrEqual(54);
});

describe('an adaptive limit', () => {
  useFakeTime();

  const run = (pipe, count, task = () => sleep(10), options = {}) =>
    finish(Array.from({ length: count }, () => nameOf(pipe.add(task, options))));

  test('rises to its ceiling while latency holds, and follows a ceiling that is lowered', async () => {
    const pipe = new Bagpipe(50, { adaptive: true });
    expect(pipe.stats().limit).toBe(8);
    await run(pipe, 500);
    expect([pipe.stats().limit, pipe.limit]).toEqual([50, 50]);
    pipe.limit = 3;
    expect(pipe.stats().limit).toBe(3);
  });

  test('does not grow while it is not used', async () => {
    const pipe = new Bagpipe(50, { adaptive: true });
    for (let round = 0; round < 50; round++) await run(pipe, 7);
    expect(pipe.stats().limit).toBe(8);
  });

  test('is not stopped by tasks that never end', async () => {
    const pipe = new Bagpipe(50, { adaptive: true });
    for (let count = 0; count < 4; count++) pipe.add(never);
    await run(pipe, 1000);
    expect(pipe.stats().limit).toBe(50);
  });

  test.each([
    ['timeouts', () => sleep(20), { timeout: 10 }, 2],
    ['timeouts that hold their slots', () => sleep(20), { timeout: 10, onTimeout: 'hold' }, 2],
    ['errors that `overloaded` accepts', () => sleep(10).then(fail('busy')), {}, 2],
    ['no other error', () => sleep(10).then(fail('missing')), {}, 8],
  ])('falls to its min on %s', async (_, task, options, expected) => {
    const overloaded = (error) => error === 'busy';
    const pipe = new Bagpipe(50, { adaptive: { min: 2, overloaded } });
    await run(pipe, 100, task, options);
    expect(pipe.stats().limit).toBe(expected);
  });

  test('is not lowered by aborts, whatever `overloaded` says of them', async () => {
    const pipe = new Bagpipe(50, { adaptive: { overloaded: () => true } });
    const task = ({ signal }) => sleep(10).then(() => signal.throwIfAborted());
    for (let round = 0; round < 20; round++) {
      const controller = new AbortController();
      setTimeout(() => controller.abort(), 5);
      await run(pipe, 8, task, { signal: controller.signal });
    }
    expect(pipe.stats()).toMatchObject({ started: 160, limit: 8 });
  });

  test('runs a task alone that is heavier than it is, and ends when it is turned off', async () => {
    const pipe = new Bagpipe(50, { adaptive: true });
    for (const weight of [20, 1]) pipe.add(never, { weight });
    expect([pipe.active, pipe.size]).toEqual([20, 1]);
    pipe.options.adaptive = false;
    expect([pipe.active, pipe.stats().limit]).toEqual([21, 50]);
  });
});

describe.each([
  ['perKey.adaptive', (limits) => limits],
  ['`adaptive` in perKey.overrides', (limits) => ({ overrides: () => limits })],
])('%s', (_, perKeyOf) => {
  useFakeTime();

  const adaptive = { min: 2, overloaded: (error) => error === 'busy' };
  const busy = () => sleep(10).then(fail('busy'));
  let pipe;
  beforeEach(
    () => void (pipe = new Bagpipe(Infinity, { perKey: perKeyOf({ limit: 30, adaptive }) })),
  );

  /** Unlike `finish`, it stops the clock soon after the last task. */
  async function run(key, count, task) {
    for (let n = 0; n < count; n++) nameOf(pipe.add(task, { key }));
    while (pipe.active > 0) await tick(10);
  }

  function limitOf(key) {
    for (let n = 0; n < 50; n++) pipe.add(never, { key });
    return pipe.stats({ key }).running;
  }

  test('gives each key a limit of its own, between its min and its ceiling', async () => {
    await run('sick', 100, busy);
    await run('well', 500, () => sleep(10));
    expect(['sick', 'well', 'new'].map(limitOf)).toEqual([2, 30, 8]);
  });

  test.each([
    ['is remembered', 50_000, 2],
    ['is forgotten', 130_000, 8],
  ])('the limit of an idle key %s after %p ms', async (_, millis, expected) => {
    await run('sick', 100, busy);
    await tick(millis);
    expect(limitOf('sick')).toBe(expected);
  });
});

test('an `overloaded` that throws is a warning, and the task keeps its own error', async () => {
  const main = async () => {
    process.removeAllListeners('warning');
    const warned = require('node:events').once(process, 'warning');
    const pipe = new Bagpipe(9, { adaptive: { overloaded: (error) => error.response.status } });
    const error = await pipe.add(() => Promise.reject('own')).catch(String);
    console.log(JSON.stringify([error, (await warned)[0].message, pipe.active]));
  };
  expect(await reportOf(main)).toEqual(['own', '`adaptive.overloaded` has thrown.', 0]);
});

test.each([
  [2.5, 3],
  [Infinity, Infinity],
  [0, Infinity],
])('stats().limit of a pipe that is made with %p is %p', (limit, expected) => {
  expect(new Bagpipe(limit).stats().limit).toBe(expected);
});
