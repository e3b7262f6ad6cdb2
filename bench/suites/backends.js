'use strict';

// Rows of the other suites, on each back end.

const { OURS, NO_SCAVENGE } = require('../measure');

const TITLES = {
  'push, a slot is always free': ['./push', 'push, long runs', '2,000,000 tasks, 0 waiting'],
  'push, 150 waiting': ['./push', 'push, long runs', '2,000,000 tasks, 150 waiting'],
  'push with a timeout, 150 waiting': [
    './push',
    'push with a timeout',
    '2,000,000 tasks, 150 waiting',
  ],
  'push, 5,000 tasks, 150 waiting': ['./push', 'push, short runs', '5,000 tasks, 150 waiting'],
  'add, a slot is always free': ['./promises', 'add', 'a slot is always free'],
  'add, 150 waiting': ['./promises', 'add', '150 waiting'],
};

/**
 * @param {string} suite
 * @param {string | undefined} group
 * @param {string} title
 * @returns {Pick<import('.').Row, 'contestants' | 'sample'>}
 */
const onEach = (suite, group, title) => ({
  contestants: ['native', 'wasm'],
  sample(backend) {
    process.env.BAGPIPE_BACKEND = backend;
    /** @type {import('.').Row[]} */
    const others = require(suite).rows;
    const [original] = others.filter((row) => row.group === group && row.name === title);
    return original.sample(OURS, null);
  },
});

/** @type {import('.').Row[]} */
const rows = [
  ...Object.entries(TITLES).map(([name, [suite, group, title]]) => ({
    ...onEach(suite, group, title),
    group: 'back ends',
    name,
  })),
  {
    ...onEach('./start-up', undefined, 'require, and then one push'),
    name: 'back ends: require, and then one push',
    isShort: true,
    flags: NO_SCAVENGE,
  },
];

module.exports = { rows };
