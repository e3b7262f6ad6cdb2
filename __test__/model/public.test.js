'use strict';

// Random mixtures of every option and member, through the public API, against a naive model: no limit,
// key limit or rate window is exceeded; no task waits or is refused while it could start; each task is
// settled once; and no total goes down.

const fc = require('fast-check');
const FakeTimers = require('@sinonjs/fake-timers');
const { Player } = require('./player');
const { program } = require('./programs');

async function play(given, clock) {
  const player = new Player(clock, given);
  for (const [action, wait] of given.steps) {
    player.perform([action]);
    if (wait === null) continue;
    await player.compare();
    for (let waited = 0; waited < wait; waited++) await player.compare(clock.tick(1));
  }
  await player.finish();
}

test('every promise of the limiter holds, whatever is mixed', async () => {
  const property = fc.asyncProperty(program, async (given) => {
    const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout'] });
    await play(given, clock).finally(() => clock.uninstall());
  });
  const seed = Number(process.env.MODEL_SEED ?? 20_270_102);
  await fc.assert(property, { seed, numRuns: 4000, includeErrorInReport: true });
}, 300_000);
