'use strict';

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { OURS, LIMIT, load, millisOf, peakMegabytes } = require('../measure');
const { makeTrees } = require('../trees');

/** @typedef {Record<string, (root: string) => Promise<() => unknown>>} Contest Each loads, and returns what is timed. */

const MAIN = '50,000 files';
const TREES = [MAIN, 'node_modules', 'a flat 200,000', 'four of 100 MB', 'ten files'];

/** @returns {Promise<(root: string) => Promise<string[]>>} */
async function loadFdir() {
  const { fdir } = await import('fdir');
  return (root) => new fdir({ excludeSymlinks: true }).withBasePath().crawl(root).withPromise();
}

/**
 * @param {string[]} files
 * @param {(file: string, callback: (error: unknown) => void) => void} push
 */
function pushAll(files, push) {
  return new Promise((resolve, reject) => {
    let left = files.length;
    const callback = (/** @type {unknown} */ error) =>
      error ? reject(error) : --left || resolve(null);
    for (const file of files) push(file, callback);
  });
}

/** @returns {Promise<Parameters<typeof pushAll>[1]>} */
async function loadFastq() {
  /** @type {Parameters<typeof pushAll>[1]} */
  const read = (file, callback) => fs.readFile(file, 'utf8', callback);
  return (await load('fastq'))(read, LIMIT).push;
}

/**
 * @param {string} name
 * @param {Function} readFile
 * @param {string} root
 */
async function throughPipe(name, readFile, root) {
  const [pipe, files] = [new (await load(name))(LIMIT), await (await loadFdir())(root)];
  return () => pushAll(files, (file, callback) => pipe.push(readFile, file, 'utf8', callback));
}

/** @type {Contest} */
const READ_FILE = {
  [OURS]: (root) => throughPipe(OURS, require('../../fs').readFile, root),
  async 'fastq, fs.readFile'(root) {
    const [push, files] = [await loadFastq(), await (await loadFdir())(root)];
    return () => pushAll(files, push);
  },
  'bagpipe 0.3.5, fs.readFile': (root) => throughPipe('bagpipe 0.3.5', fs.readFile, root),
};

/** @type {Contest} */
const LIST = {
  async [OURS](root) {
    const { walk } = require('../../fs');
    return () => walk(root).toArray();
  },
  async fdir(root) {
    const list = await loadFdir();
    return () => list(root);
  },
  async '@immich/walkrs'(root) {
    const { walk } = await load('@immich/walkrs');
    return async () => {
      const batches = [];
      for await (const batch of walk({ paths: [root], includeHidden: true })) batches.push(batch);
    };
  },
};

/** @param {string} directory */
function readBlocking(directory) {
  for (const entry of fs.readdirSync(directory, { withFileTypes: true })) {
    const file = `${directory}/${entry.name}`;
    if (entry.isDirectory()) readBlocking(file);
    else if (entry.isFile()) fs.readFileSync(file, 'utf8');
  }
}

/** @type {Contest} */
const LIST_AND_READ = {
  async [OURS](root) {
    const { walk } = require('../../fs');
    return async () => {
      for await (const _ of walk(root, { read: 'utf8' }));
    };
  },
  'a blocking readFileSync loop': async (root) => () => readBlocking(root),
  async 'fdir, then fastq'(root) {
    const [list, push] = [await loadFdir(), await loadFastq()];
    return async () => pushAll(await list(root), push);
  },
};

/**
 * @param {string} title
 * @param {Contest} contest
 * @param {string[]} trees
 * @returns {import('.').Row[]}
 */
const rowsOf = (title, contest, trees) =>
  trees.map((tree) => ({
    name: `${title}: ${tree}`,
    // The original's queue is quadratic, and would take minutes over the flat directory.
    contestants: Object.keys(contest).filter((name) => tree === MAIN || !name.includes('0.3.5')),
    isCharted: tree === MAIN,
    async sample(contestant, roots) {
      return {
        ms: await millisOf(await contest[contestant](roots[tree])),
        'peak MB': peakMegabytes(),
      };
    },
  }));

const rows = [
  ...rowsOf('walk and read', LIST_AND_READ, [...TREES, '5,000 files']),
  ...rowsOf('readFile through a pipe', READ_FILE, TREES),
  ...rowsOf('walk', LIST, TREES),
];

async function setUp() {
  const base = fs.mkdtempSync(path.join(os.tmpdir(), 'bagpipe-bench-'));
  const context = makeTrees(base);
  // So that no sample shares the machine with the writing of the trees.
  require('node:child_process').spawnSync('sync');
  return { context, tearDown: () => fs.rmSync(base, { recursive: true }) };
}

module.exports = { rows, setUp };
