'use strict';

// What it costs to load the package, and to make a pipe that is used once.

const { OURS, ORIGINAL, LIMIT, NO_SCAVENGE, load, millisOf, peakMegabytes } = require('../measure');

const task = async () => 1;
const FIVE = [1, 2, 3, 4, 5];

/**
 * @param {string} name
 * @param {string} peer
 * @param {(Loaded: any, isOurs: boolean) => unknown} useOnce
 * @returns {import('.').Row}
 */
const shortLivedRow = (name, peer, useOnce) => ({
  name: `a new pipe for ${name}, a million in an await loop`,
  contestants: [OURS, peer],
  async sample(contestant) {
    const Loaded = await load(contestant);
    const millis = await millisOf(async () => {
      for (let count = 0; count < 1e6; count++) await useOnce(Loaded, contestant === OURS);
    });
    return { 'ns a pipe': millis, 'peak MB': peakMegabytes() };
  },
});

/** @param {() => void} callback */
const callBack = (callback) => callback();

/** @type {import('.').Row[]} */
const rows = [
  {
    name: 'require, and then one push',
    contestants: [OURS, ORIGINAL],
    isShort: true,
    flags: NO_SCAVENGE,
    async sample(name) {
      const began = performance.now();
      const Bagpipe = require(name === OURS ? '../..' : 'bagpipe-original');
      new Bagpipe(LIMIT).push(callBack, () => {});
      return { ms: performance.now() - began };
    },
  },
  shortLivedRow('one push', ORIGINAL, (Bagpipe) => new Bagpipe(LIMIT).push(callBack)),
  shortLivedRow('one add', 'p-limit', (Loaded, isOurs) =>
    isOurs ? new Loaded(LIMIT).add(task) : Loaded(LIMIT)(task),
  ),
  shortLivedRow('a map of five', 'p-map', (Loaded, isOurs) =>
    isOurs ? new Loaded(LIMIT).map(FIVE, task) : Loaded(FIVE, task, { concurrency: LIMIT }),
  ),
];

module.exports = { rows };
