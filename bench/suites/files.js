'use strict';

const { createHash } = require('node:crypto');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { OURS, LIMIT, NO_SCAVENGE, load, millisOf, peakMegabytes } = require('../measure');
const { makeTrees } = require('../trees');

/** @typedef {Record<string, (root: string) => Promise<() => unknown>>} Contest Each loads, and returns what is timed. */

const CHARTED = ['walk and read', 'readFile through a pipe', 'walk'];
const MAIN = '50,000 files';
const BOTH = [MAIN, 'node_modules'];
const TREES = [...BOTH, 'a flat 200,000', 'four of 100 MB', 'ten files'];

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

/**
 * @param {BufferEncoding | null} encoding
 * @returns {Promise<Parameters<typeof pushAll>[1]>}
 */
async function loadFastq(encoding = 'utf8') {
  /** @type {Parameters<typeof pushAll>[1]} */
  const read = (file, callback) => fs.readFile(file, { encoding }, callback);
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
  [OURS]: (root) => walking({})(root),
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

/**
 * @param {string} directory
 * @param {BufferEncoding | null} encoding
 */
function readBlocking(directory, encoding) {
  for (const entry of fs.readdirSync(directory, { withFileTypes: true })) {
    const file = `${directory}/${entry.name}`;
    if (entry.isDirectory()) readBlocking(file, encoding);
    else if (entry.isFile()) fs.readFileSync(file, encoding);
  }
}

/**
 * @param {import('../../fs').WalkOptions} options
 * @returns {Contest[string]}
 */
const walking = (options) => async (root) => {
  const { walk } = require('../../fs');
  if (!options.read) return () => walk(root, options).toArray();
  return async () => {
    for await (const _ of walk(root, options));
  };
};

/**
 * @param {'utf8' | null} encoding
 * @returns {Contest}
 */
const listAndRead = (encoding) => ({
  [OURS]: walking({ read: encoding ?? true }),
  'a blocking readFileSync loop': async (root) => () => readBlocking(root, encoding),
  async 'fdir, then fastq'(root) {
    const [list, push] = [await loadFdir(), await loadFastq(encoding)];
    return async () => pushAll(await list(root), push);
  },
});

/**
 * @param {'tinyglobby' | 'fast-glob'} name
 * @param {string[]} patterns
 * @param {object} options
 * @returns {Contest[string]}
 */
const globbing = (name, patterns, options) => async (cwd) => {
  const { glob } = await load(name);
  const common = { cwd, dot: true, followSymbolicLinks: false, expandDirectories: false };
  return () => glob(patterns, { ...common, ...options });
};

/**
 * @param {string[]} include
 * @param {string[]} exclude
 * @returns {Contest}
 */
const listMatching = (include, exclude) => ({
  [OURS]: walking({ include, exclude, relative: true }),
  tinyglobby: globbing('tinyglobby', include, { ignore: exclude }),
  'fast-glob': globbing('fast-glob', include, { ignore: exclude }),
});

/** @type {Contest} */
const STATS = {
  [OURS]: walking({ stats: true }),
  async 'fdir, then lstatSync'(root) {
    const list = await loadFdir();
    return async () => (await list(root)).map((file) => fs.lstatSync(file));
  },
  'fast-glob': globbing('fast-glob', ['**'], { stats: true }),
};

/** @type {Contest} */
const SHA256 = {
  [OURS]: walking({ hash: 'sha256' }),
  async 'fdir, fastq and node:crypto'(root) {
    /** @type {(file: string, callback: Function) => void} */
    const hash = (file, callback) =>
      fs.readFile(file, (error, data) =>
        callback(error, data && createHash('sha256').update(data).digest('hex')),
      );
    const [list, { push }] = [await loadFdir(), (await load('fastq'))(hash, LIMIT)];
    return async () => pushAll(await list(root), push);
  },
};

/** @type {Contest} */
const XXH3 = {
  [OURS]: walking({ hash: 'xxh3', relative: true }),
  async 'glob-hasher'(cwd) {
    const { hashGlobXxhash } = await load('glob-hasher');
    return () => hashGlobXxhash(['**'], { cwd, gitignore: false });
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
    isCharted: tree === MAIN && CHARTED.includes(title),
    isShort: tree === 'ten files',
    flags: tree === 'ten files' ? NO_SCAVENGE : [],
    async sample(contestant, roots) {
      return {
        ms: await millisOf(await contest[contestant](roots[tree])),
        'peak MB': peakMegabytes(),
      };
    },
  }));

const rows = [
  ...rowsOf('walk and read', listAndRead('utf8'), [...TREES, '5,000 files']),
  ...rowsOf('readFile through a pipe', READ_FILE, TREES),
  ...rowsOf('walk', LIST, TREES),
  ...rowsOf('walk and read as Buffers', listAndRead(null), BOTH),
  ...rowsOf(
    'walk with globs',
    listMatching(['**/*.{js,ts}', '**/*1.txt'], ['**/test/**', '**/dir-1?/**']),
    BOTH,
  ),
  ...rowsOf(
    'walk with a shallow glob',
    listMatching(['*/package.json', 'part-1/dir-50/*'], []),
    BOTH,
  ),
  ...rowsOf('walk with stats', STATS, BOTH),
  ...rowsOf('walk with SHA-256', SHA256, BOTH),
  ...rowsOf('walk with XXH3', XXH3, BOTH),
];

async function setUp() {
  const base = fs.mkdtempSync(path.join(os.tmpdir(), 'bagpipe-bench-'));
  const context = makeTrees(base);
  // So that no sample shares the machine with the writing of the trees.
  require('node:child_process').spawnSync('sync');
  return { context, tearDown: () => fs.rmSync(base, { recursive: true }) };
}

module.exports = { rows, setUp };
