'use strict';

// Trees that change while they are walked. Each is large enough to hold the walk back inside it.

const fs = require('node:fs');
const path = require('node:path');
const { walk } = require('../../fs');
const { manyFiles, relativePaths, useTrees } = require('../support/trees');

const makeTree = useTrees();

/** Forty files of 1 MB under `a`, each in a directory of its own, and one file beside `a`. */
function heavyTree(text = 'old') {
  const names = Array.from({ length: 40 }, (_, n) => `a/${n}/file`);
  const root = makeTree(Object.fromEntries([...names, 'top'].map((name) => [name, text])));
  for (const name of names) fs.truncateSync(path.join(root, name), 1e6);
  return root;
}

/** Walks `root`, and calls `change` when the first file under `a` comes. */
async function walkWhile(root, change, options) {
  const [texts, errors] = [[], []];
  const entries = walk(root, { read: true, onError: (error) => errors.push(error), ...options });
  for await (const { data } of entries) {
    if (data.length === 1e6 && texts.push(data.toString('utf8', 0, 3)) === 1) change();
  }
  return { texts: [...new Set(texts)], count: texts.length, errors };
}

const displaced = (where) => ({
  code: 'ENOENT',
  path: where,
  message: expect.stringContaining('moved or replaced during the walk'),
});

function relink(link, target) {
  fs.unlinkSync(link);
  fs.symlinkSync(target, link);
}

// Windows refuses to rename a directory at a moment when the walk has a file open in it.
const onUnix = (base) => (process.platform === 'win32' ? base.skip : base);

onUnix(describe).each([{}, { followSymlinks: true, gitignore: true }])('with %j', (options) => {
  test.each([
    ['renamed', (root) => fs.renameSync(root, `${root}.old`)],
    ['deleted', (root) => fs.rmSync(root, { recursive: true })],
  ])('a root that is %s throws, even with onError', async (_, change) => {
    const root = heavyTree();
    await expect(walkWhile(root, () => change(root), options)).rejects.toMatchObject(
      displaced(root),
    );
  });

  test('a root that is a link, and is pointed at another tree, throws', async () => {
    const root = path.join(makeTree({ current: { link: heavyTree() } }), 'current');
    const deploy = () => relink(root, heavyTree('new'));
    await expect(walkWhile(root, deploy, options)).rejects.toMatchObject(displaced(root));
  });

  test.each([
    ['renamed', (a) => fs.renameSync(a, `${a}.old`)],
    [
      'replaced',
      (a) => {
        fs.renameSync(a, `${a}.old`);
        fs.renameSync(path.join(heavyTree('new'), 'a'), a);
      },
    ],
  ])('a directory that is %s while the walk is inside it is one error', async (_, change) => {
    const root = heavyTree();
    const a = path.join(root, 'a');
    const { texts, errors } = await walkWhile(root, () => change(a), options);
    expect(texts).toEqual(['old']);
    expect(errors).toMatchObject([displaced(a)]);
  });

  test('a directory that is deleted while the walk is inside it is no error', async () => {
    const root = heavyTree();
    const remove = () => fs.rmSync(path.join(root, 'a'), { recursive: true });
    const { count, errors } = await walkWhile(root, remove, options);
    expect([count < 40, errors]).toEqual([true, []]);
  });
});

onUnix(test).each([
  ['a directory', Array.from({ length: 40 }, (_, n) => `a/${n}`)],
  ['the directory above it', ['a']],
])('no link is followed that replaces %s', async (_, places) => {
  const [root, outside] = [heavyTree(), heavyTree('out')];
  const { texts, count } = await walkWhile(root, () => {
    for (const place of places) {
      fs.renameSync(path.join(root, place), path.join(makeTree(), 'moved'));
      fs.symlinkSync(path.join(outside, place), path.join(root, place));
    }
  });
  expect([texts, count < 40]).toEqual([['old'], true]);
});

test('stable entries come once while others are deleted or swapped', async () => {
  const files = manyFiles(12_000, () => '');
  const root = makeTree(files);
  const isStable = (name) => parseInt(name) % 3 === 0;
  const found = [];
  for await (const entry of walk(root, { read: true })) {
    if (found.push(entry) > 1) continue;
    for (const name of fs.readdirSync(root).filter((name) => !isStable(name))) {
      fs.rmSync(path.join(root, name), { recursive: true });
      if (name % 3 === 1) fs.writeFileSync(path.join(root, name), '');
    }
  }
  expect(relativePaths(root, found).filter(isStable)).toEqual(
    Object.keys(files).filter(isStable).sort(),
  );
  expect(found.length).toBeLessThan(12_000);
});

test('each file of a huge directory comes once, though each is renamed as it comes', async () => {
  const names = Array.from({ length: 20_000 }, (_, n) => `${n}`);
  const root = makeTree(Object.fromEntries(names.map((name) => [name, ''])));
  const found = [];
  for await (const entry of walk(root)) {
    fs.renameSync(entry.path, `${entry.path}.done`);
    found.push(entry);
  }
  expect(relativePaths(root, found)).toEqual(names.sort());
});
