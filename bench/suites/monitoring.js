'use strict';

const { OURS, LIMIT, load, perTask, keepAdding } = require('../measure');
const { pushAll, pushTo } = require('./push');

const COUNT = 1e6;
const trivial = async () => 1;

/** @type {Record<string, (pipe: any, width: number) => unknown>} */
const WORK = {
  push: (pipe, width) => pushAll(pushTo(pipe), COUNT, width),
  add: (pipe, width) => keepAdding(COUNT, width, () => pipe.add(trivial)),
  acquire: (pipe, width) => keepAdding(COUNT, width, async () => (await pipe.acquire()).release()),
};

/** @type {Record<string, (pipe: any) => unknown>} */
const OBSERVERS = {
  nobody: () => {},
  "a 'settled' listener": (pipe) => pipe.on('settled', () => {}),
  'a subscriber': () => require('node:diagnostics_channel').subscribe('bagpipe:settled', () => {}),
};

/** @type {import('.').Row[]} */
const rows = Object.keys(WORK).flatMap((member) =>
  [0, 150].map((waiting) => ({
    group: 'who listens',
    name: `${member}, ${waiting} waiting`,
    contestants: Object.keys(OBSERVERS),
    async sample(observer) {
      const pipe = new (await load(OURS))(LIMIT);
      OBSERVERS[observer](pipe);
      return perTask(COUNT, () => WORK[member](pipe, LIMIT + waiting));
    },
  })),
);

module.exports = { rows };
