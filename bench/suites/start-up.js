'use strict';

// What a short script pays: for loading its limiter, and for running it before V8 has optimized anything.

const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { OURS, ORIGINAL, LIMIT, NO_SCAVENGE } = require('../measure');

const SCRIPT = path.join(__dirname, '../script.js');

/**
 * @param {'push' | 'add'} member
 * @param {string} peer
 * @param {number} count
 * @returns {import('.').Row}
 */
const scriptRow = (member, peer, count) => ({
  group: 'a whole script, from before require to its last callback',
  name: `${member}, ${count.toLocaleString('en-US')} tasks`,
  contestants: [OURS, peer],
  isShort: true,
  async sample(contestant) {
    // This process has loaded every suite, which has warmed Node's loader. So the script gets a process of its own.
    const name = contestant === ORIGINAL ? 'bagpipe-original' : contestant;
    const args = [SCRIPT, name, member, String(count)];
    return { ms: parseFloat(execFileSync(process.execPath, args, { encoding: 'utf8' })) };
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
  ...[1e3, 1e4].map((count) => scriptRow('push', ORIGINAL, count)),
  ...[1e3, 1e4].map((count) => scriptRow('add', 'p-limit', count)),
];

module.exports = { rows };
