'use strict';

// Random mixtures of every option and member, through the public API, against a naive model: no limit,
// key limit or rate window is exceeded; a key is served in order; no task waits or is refused while it could
// start; each task is settled once; and no total goes down.

const fc = require('fast-check');
const FakeTimers = require('@sinonjs/fake-timers');
const { sleep } = require('../support/helpers');
const { Player } = require('./player');
const { program } = require('./programs');

const seed = Number(process.env.MODEL_SEED ?? 20_270_102);

async function play(given, clock) {
  const player = new Player(clock, given);
  for (const [action, wait] of given.steps) {
    player.perform([action]);
    if (wait === null) continue;
    await player.compare();
    for (let waited = 0; waited < wait; waited++) await player.compare(await clock.tick(1));
  }
  await player.finish();
}

test('every promise of the limiter holds, whatever is mixed', async () => {
  const property = fc.asyncProperty(program, async (given) => {
    const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout'] });
    await play(given, clock).finally(() => clock.uninstall());
  });
  await fc.assert(property, { seed, numRuns: 4000, includeErrorInReport: true });
}, 300_000);

test('on real timers, nothing starts early or is left waiting', async () => {
  const clock = {
    isReal: true,
    tick: sleep,
    get now() {
      return performance.now();
    },
  };
  const programs = fc.sample(program, { seed, numRuns: 1000 });
  const playAll = async () => {
    while (programs.length > 0) {
      const given = programs.pop();
      await play(given, clock).catch((cause) => {
        throw new Error(`It failed on ${fc.stringify(given)}`, { cause });
      });
    }
  };
  await Promise.all(Array.from({ length: 25 }, playAll));
}, 300_000);
