'use strict';

// A worker of the soak. It runs local rounds, and keeps each shared limit busy, until it is terminated.

const assert = require('node:assert');
const { workerData } = require('node:worker_threads');
const Bagpipe = require('../..');
const { settle, sleep } = require('../support/helpers');
const { SHARED_LIMIT, Tally } = require('./tally');
const { localRound } = require('./local');
const { randomFrom } = require('./random');

const { seed, seat, limits, memory } = workerData;
const random = randomFrom(seed);
const tally = new Tally(memory);

async function keepBusy(pipe, index) {
  for (;;) {
    const weight = random.pick(1, 1, 1, 3);
    const task = async ({ setCost }) => {
      setCost(random.below(4));
      if (random.below(500) === 0) pipe.pause(2, { shared: true });
      assert(tally.change(index, seat, weight) <= SHARED_LIMIT, `shared limit ${index} was broken`);
      await random.pick(settle, sleep)(1);
      tally.change(index, seat, -weight);
    };
    await pipe.add(task, { weight });
    tally.countTasks(1 + index, 1);
  }
}

limits.forEach((shared, index) => {
  const pipe = new Bagpipe(SHARED_LIMIT, {
    shared,
    rate: random.sometimes({
      limit: 50,
      interval: 20,
      counts: random.sometimes('cost'),
      burst: random.sometimes(9),
    }),
  });
  pipe.on('lost', (error) => assert.fail(error));
  for (let loops = 0; loops < 4; loops++) keepBusy(pipe, index);
});

(async () => {
  for (;;) tally.countTasks(0, await localRound(random));
})();
