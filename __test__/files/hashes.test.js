'use strict';

// What a walk can give beyond paths: hashes and stats, within `maxSize`. And `hashFile`.

const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const Bagpipe = require('../..');
const { hashFile, walk } = require('../../fs');
const { notOnWine, onLinux, reportOf } = require('../support/helpers');
const { useTrees } = require('../support/trees');

const makeTree = useTrees();

/** The bytes that xxHash's own sanity tests are computed over. */
function sanityBuffer(length) {
  let state = 2654435761n;
  return Buffer.alloc(length).map(() => {
    const byte = Number(state >> 56n);
    state = BigInt.asUintN(64, state * 11400714785074694797n);
    return byte;
  });
}

/** On each side of a block, the buffer, the bound on a small file, and a long hash. */
const SIZES = [0, 1, 64, 4095, 131_071, 131_072, 131_073, 262_144, 262_145, 5_000_000];
const pattern = sanityBuffer(1021);
const files = Object.fromEntries(SIZES.map((size) => [size, Buffer.alloc(size, pattern)]));
const root = makeTree(files);

const byPath = async (directory, options, pick) =>
  Object.fromEntries(
    (await walk(directory, { ...options, relative: true }).toArray()).map((entry) => [
      entry.path,
      pick(entry),
    ]),
  );

/** The hashes of a tree's files, which must be the same in each way of asking for them. */
async function hashesOf(directory, hash) {
  const streamed = await byPath(directory, { hash }, (entry) => entry.hash);
  expect(await byPath(directory, { hash, read: true, stats: true }, (entry) => entry.hash)).toEqual(
    streamed,
  );
  for (const name in streamed)
    expect(await hashFile(path.join(directory, name), hash)).toBe(streamed[name]);
  return streamed;
}

test.each(['sha256', 'sha1', 'md5'])('%s agrees with node:crypto', async (algorithm) => {
  const expected = SIZES.map((size) => [
    size,
    createHash(algorithm).update(files[size]).digest('hex'),
  ]);
  expect(await hashesOf(root, algorithm)).toEqual(Object.fromEntries(expected));
});

test("xxh3 agrees with xxHash's published vectors", async () => {
  const vectors = {
    0: '2d06800538d394c2',
    1: 'c44bdff4074eecdb',
    6: '27b56a84cd2d7325',
    12: 'a713daf0dfbb77e7',
    24: 'a3fe70bf9d3510eb',
    48: '397da259ecba1f11',
    80: 'bcdefbbb2c47c90a',
    195: 'cd94217ee362ec3a',
    403: 'cdeb804d65c6dea4',
    512: '617e49599013cb6b',
    2048: 'dd59e2c3a5f038e0',
    2240: '6e73a90539cf2948',
    2367: 'cb37aeb9e5d361ed',
  };
  const tree = makeTree(
    Object.fromEntries(Object.keys(vectors).map((size) => [size, sanityBuffer(Number(size))])),
  );
  expect(await hashesOf(tree, 'xxh3')).toEqual(vectors);
  expect(Object.keys(await hashesOf(root, 'xxh3'))).toHaveLength(SIZES.length);
});

onLinux()('a file that reports no size is hashed to its end', async () => {
  const expected = createHash('md5').update(fs.readFileSync('/proc/version')).digest('hex');
  expect(await hashFile('/proc/version', 'md5')).toBe(expected);
});

onLinux()('long hashes hold up no other walk, and follow a file that is replaced', async () => {
  const tree = makeTree({ 'huge/a': '', 'huge/b': '', 'small/a': 'a', 'small/b': 'b' });
  // Each would take many minutes.
  for (const name of 'ab') fs.truncateSync(`${tree}/huge/${name}`, 2 ** 40);
  const main = async (tree) => {
    const fs = require('node:fs');
    const { hashFile, walk } = require(`${ROOT}/fs`);
    const hashesIn = async (name) =>
      (await walk(`${tree}/${name}`, { hash: 'md5' }).toArray()).map(({ hash }) => hash).sort();
    const long = Promise.all(Array.from({ length: 10 }, () => hashesIn('huge')));
    for (const name of 'ab') hashFile(`${tree}/huge/${name}`, 'md5');
    await until(() => /rchar: (\d+)/.exec(fs.readFileSync('/proc/self/io'))[1] > 200e6);
    const small = await hashesIn('small');
    for (const name of 'ab') fs.renameSync(`${tree}/small/${name}`, `${tree}/huge/${name}`);
    process.stdout.write(JSON.stringify([small, ...(await long)]), () => process.exit());
  };
  const expected = [...'ab'].map((text) => createHash('md5').update(text).digest('hex'));
  expect(await reportOf(main, { context: tree })).toEqual(Array(11).fill(expected));
});

test('each file has its own contents, in every encoding', async () => {
  for (const read of ['utf8', 'hex']) {
    const expected = Object.fromEntries(SIZES.map((size) => [size, true]));
    expect(
      await byPath(root, { read }, (entry) => entry.data === files[entry.path].toString(read)),
    ).toEqual(expected);
  }
});

test('a file above maxSize has stats, and no data or hash', async () => {
  const options = { read: true, hash: 'md5', stats: true, maxSize: 64, include: ['64', '4095'] };
  expect(
    await byPath(root, options, (entry) => [entry.stats.size, ...Object.keys(entry).sort()]),
  ).toEqual({
    64: [64, 'data', 'hash', 'path', 'stats', 'type'],
    4095: [4095, 'path', 'stats', 'type'],
  });
});

notOnWine().each([{}, { read: true }, { hash: 'xxh3' }, { followSymlinks: true }])(
  'with %j, stats are those of fs.lstat, or of fs.stat for a link that is followed',
  async (options) => {
    const tree = makeTree({
      'a/file': 'text',
      link: { link: 'a/file' },
      folder: { link: 'a' },
      broken: { link: 'nothing' },
    });
    fs.linkSync(path.join(tree, 'a/file'), path.join(tree, 'hard'));
    fs.utimesSync(path.join(tree, 'hard'), 0, 1234567.891);
    const types = ['file', 'directory', 'symlink'];
    const entries = await walk(tree, { ...options, types, stats: true }).toArray();
    expect(entries).toHaveLength(options.followSymlinks ? 7 : 6);
    for (const { path, type, stats } of entries) {
      const { size, blocks, mtimeMs, ctimeMs, mode, dev, ino, nlink } =
        type === 'symlink' ? fs.lstatSync(path) : fs.statSync(path);
      expect(stats).toEqual({ size, blocks, mtimeMs, ctimeMs, mode, dev, ino, nlink });
    }
  },
);

describe('hashFile', () => {
  test('can be pushed', async () => {
    const hash = await new Promise((resolve) =>
      new Bagpipe(1).push(hashFile, path.join(root, '0'), 'md5', (...args) => resolve(args)),
    );
    expect(hash).toEqual([null, 'd41d8cd98f00b204e9800998ecf8427e']);
  });

  test.each([
    [[path.join(root, 'missing'), 'md5'], /^ENOENT.*missing/],
    [[root, 'md5'], /^EISDIR/],
    [[5, 'md5'], '`path` to be a string'],
    [[root, 'constructor'], "`algorithm` to be one of 'sha256'"],
  ])('rejects the arguments %#', async (args, message) => {
    await expect(hashFile(...args)).rejects.toThrow(message);
  });

  onLinux()('does not read a device', async () => {
    await expect(hashFile('/dev/zero', 'md5')).rejects.toThrow('only a regular file');
  });
});
