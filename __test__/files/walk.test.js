'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const fc = require('fast-check');
const Bagpipe = require('../..');
const { readFile, walk } = require('../../fs');
const { notOnWine, reportOf } = require('../support/helpers');
const { manyFiles, relativePaths, useTrees } = require('../support/trees');

const makeTree = useTrees();
const ALL = ['file', 'directory', 'symlink', 'other'];

const list = async (root, options) => relativePaths(root, await walk(root, options).toArray());

async function typesOf(root, options) {
  const entries = await walk(root, { types: ALL, ...options }).toArray();
  return Object.fromEntries(entries.map((entry) => [relativePaths(root, [entry]), entry.type]));
}

describe('on a small tree', () => {
  const root = makeTree({
    'a.js': 'é',
    '.hidden.js': '',
    'src/b.js': 'b',
    'src/deep/c.ts': 'c',
    empty: null,
    link: { link: 'a.js' },
  });

  test.each([
    [undefined, ['.hidden.js', 'a.js', 'src/b.js', 'src/deep/c.ts']],
    [{ types: ['directory'] }, ['empty', 'src', 'src/deep']],
    [{ types: [] }, []],
    [{ maxDepth: 1 }, ['.hidden.js', 'a.js']],
    [{ maxDepth: 2, limit: 1 }, ['.hidden.js', 'a.js', 'src/b.js']],
    [{ include: '*.js' }, ['.hidden.js', 'a.js']],
    [{ include: '**/*.js' }, ['.hidden.js', 'a.js', 'src/b.js']],
    [{ include: ['./src/**/*.{ts,tsx}', 'a.?s'] }, ['a.js', 'src/deep/c.ts']],
    [{ include: 'src/deep/', types: ALL }, ['src/deep']],
    [{ include: ['**/*.js', '!src/**', '!.*'] }, ['a.js']],
    [{ include: '!**/*.js' }, ['src/deep/c.ts']],
    [{ exclude: ['src', '!**/c.ts', '*.js'] }, ['src/deep/c.ts']],
    [{ exclude: '!src/**/*.ts' }, ['src/deep/c.ts']],
    [{ exclude: ['**/deep/', '**/b.js/', '.*'] }, ['a.js', 'src/b.js']],
    [{ include: '*/', types: ALL }, ['empty', 'src']],
    [{ exclude: ['src/*', '[.ael]*'], types: ALL }, ['src']],
    [{ exclude: 'src' }, ['.hidden.js', 'a.js']],
    [{ include: 'src/**', exclude: ['**/deep'] }, ['src/b.js']],
  ])('the options %j give %j', async (options, expected) => {
    expect(await list(root, options)).toEqual(expected);
  });

  notOnWine()('links are listed if they are asked for', async () => {
    expect(await list(root, { types: ['symlink'] })).toEqual(['link']);
  });

  notOnWine().each([
    [true, Buffer.from('é')],
    ['utf8', 'é'],
    ['hex', 'c3a9'],
  ])('read: %p gives regular files, and only those, their data', async (read, data) => {
    const entries = await walk(root, { read, types: ALL, include: ['a.js', 'link'] }).toArray();
    expect(entries.sort((a, b) => a.type.localeCompare(b.type))).toEqual([
      { path: path.join(root, 'a.js'), type: 'file', data },
      { path: path.join(root, 'link'), type: 'symlink' },
    ]);
  });

  test('paths are the root joined with the entry, however the root is written', async () => {
    // From another drive there is no relative path, and this is an absolute one.
    const relative = path.relative('.', root);
    const dotted = path.isAbsolute(relative) ? `${relative}/.` : `./${relative}/.`;
    const first = async (given) => (await walk(given, { include: 'a.js' }).next()).value.path;
    for (const given of [`${root}/`, `${root}//src/..`, relative, dotted]) {
      expect(await first(given)).toBe(path.join(given, 'a.js'));
    }
    for (const given of [Buffer.from(root), pathToFileURL(root)]) {
      expect(await first(given)).toBe(path.join(root, 'a.js'));
    }
  });

  test("the root '.' adds nothing to paths, and a later chdir changes nothing", async () => {
    const main = async () => {
      const entries = require(`${ROOT}/fs`).walk('.', { include: 'a.js', read: 'utf8' });
      process.chdir('src');
      console.log(JSON.stringify(await entries.toArray()));
    };
    expect(await reportOf(main, { cwd: root })).toEqual([
      { path: 'a.js', type: 'file', data: 'é' },
    ]);
  });

  test.each([
    ['missing', 'ENOENT'],
    ['a.js', 'ENOTDIR'],
  ])('the root %p throws %s, even with onError', async (name, code) => {
    const given = path.join(root, name);
    const expected = await fs.promises
      .readdir(given)
      .catch((error) => ({ ...error, message: error.message }));
    for (const gitignore of [false, true]) {
      const error = await walk(given, { onError() {}, gitignore })
        .toArray()
        .catch((error) => error);
      expect({ ...error, message: error.message }).toEqual({ ...expected, code });
    }
  });

  test('feeds a map', async () => {
    const sizes = await new Bagpipe(2).map(walk(root, { read: true }), ({ data }) => data.length);
    expect(sizes.sort()).toEqual([0, 1, 1, 2]);
  });
});

test.each([
  [[5], '`root` to be a string, Buffer or file URL'],
  [['a\0'], '`root`'],
  [['.', { types: ['files'] }], '`types` to be an array of'],
  [['.', { read: 'utf-9' }], '`read` to be a boolean or an encoding'],
  [['.', { include: /js/ }], '`include` to be a glob'],
  [['.', { include: 'packages/*/' }], 'end it with `/**`'],
  [['.', { hash: 'crc32' }], "`hash` to be one of 'sha256'"],
  [['.', { maxSize: -1 }], '`maxSize` to be a number, 0 or more'],
  [['.', { exclude: '/a' }], "`exclude` to be a glob, but received '/a': it is an absolute path"],
  [['.', { exclude: Array(2 ** 32 - 1) }], '`exclude.length` to be 10000 or less'],
  [['.', { maxDepth: 0 }], '`maxDepth` to be a whole number above 0'],
  [['.', { limit: 0 }], '`limit`'],
  [['.', { ignore: 'a' }], "received 'ignore'"],
])('bad arguments %# throw', (args, message) => {
  expect(() => walk(...args)).toThrow(message);
});

test.each([
  ['?.txt', ['a.txt', 'é.txt', '日.txt']],
  ['[é日].txt', ['é.txt', '日.txt']],
  ['[^é].txt', ['a.txt', '日.txt']],
  ['{é,ab}.*', ['ab.txt', 'é.txt']],
])('the glob %p matches whole characters', async (include, expected) => {
  const root = makeTree({ 'a.txt': '', 'ab.txt': '', 'é.txt': '', '日.txt': '' });
  expect(await list(root, { include })).toEqual(expected);
});

notOnWine()('follows more links in a row than the system would in one path', async () => {
  const links = Array.from({ length: 50 }, (_, n) => [`${n}/next`, { link: `../${n + 1}` }]);
  const root = path.join(makeTree({ ...Object.fromEntries(links), '50/last': 'found' }), '0');
  expect(await walk(root, { followSymlinks: true, read: 'utf8' }).toArray()).toMatchObject([
    { data: 'found' },
  ]);
});

test('return drops a batch that has been taken and not yet yielded', async () => {
  const root = makeTree({ '.gitignore': '\0', a: '' });
  const entries = walk(root, { gitignore: true, onError: () => entries.return() });
  expect(await entries.next()).toEqual({ done: true });
});

notOnWine(describe)('links', () => {
  const root = makeTree({
    'a/file': '',
    'a/parent': { link: '..' },
    'a/to-b': { link: '../b' },
    'b/to-a': { link: '../a' },
    above: { link: '..' },
    self: { link: 'self' },
    broken: { link: 'nothing' },
    ping: { link: 'pong' },
    pong: { link: 'ping' },
    alias: { link: 'a/file' },
  });
  const as = (type, names) => Object.fromEntries(names.split(' ').map((name) => [name, type]));
  const unfollowed = {
    ...as('directory', 'a b'),
    ...as('file', 'a/file'),
    ...as('symlink', 'a/parent a/to-b b/to-a above self broken ping pong alias'),
  };

  test('are not followed by default', async () => {
    expect(await typesOf(root)).toEqual(unfollowed);
  });

  test('are followed unless they are broken or lead back', async () => {
    expect(await typesOf(root, { followSymlinks: true, read: true })).toEqual({
      ...unfollowed,
      ...as('directory', 'a/to-b b/to-a'),
      ...as('file', 'alias b/to-a/file'),
      ...as('symlink', 'a/to-b/to-a b/to-a/to-b b/to-a/parent'),
    });
  });
});

notOnWine(describe)('a link whose path a glob spells out', () => {
  const store = makeTree({ 'a.js': 'a', 'b.txt': '', 'lib/c.js': 'c', self: { link: '.' } });
  const root = makeTree({
    'own.js': '',
    'modules/pkg': { link: store },
    'modules/other': { link: store },
    'modules/broken': { link: 'nothing' },
    'alias.js': { link: path.join(store, 'a.js') },
  });

  test.each([
    [{ include: 'modules/pkg/*.js' }, ['modules/pkg/a.js']],
    [{ include: 'modules/{pkg,broken}/**/*.js' }, ['modules/pkg/a.js', 'modules/pkg/lib/c.js']],
    [{ include: 'modules/pkg/self/self/a.js' }, ['modules/pkg/self/self/a.js']],
    [{ include: 'modules/pkg/self/a.js', followSymlinks: true }, ['modules/pkg/self/a.js']],
    [{ include: ['modules/pkg/**', '!**/lib'], exclude: '*/*/*.txt' }, ['modules/pkg/a.js']],
    [{ include: ['**/*.js', 'modules/pkg/*.txt'] }, ['modules/pkg/b.txt', 'own.js']],
    [{ include: ['modules/*/*.js', '**/pkg/*.js', 'a*.js'] }, []],
    [{ include: 'modules/pkg/*.js', exclude: 'modules/pkg' }, []],
    [{ include: 'modules/pkg/', types: ['directory'] }, ['modules/pkg']],
  ])('is followed for that glob alone: %j', async (options, expected) => {
    expect(await list(root, options)).toEqual(expected);
  });

  test('is read as its target, unless links are asked for', async () => {
    const options = { include: 'alias.js', read: 'utf8', stats: true };
    expect(await walk(root, options).toArray()).toMatchObject([
      { type: 'file', data: 'a', stats: { size: 1 } },
    ]);
    expect(await typesOf(root, { include: ['alias.js', 'modules/pkg/**'] })).toMatchObject({
      'alias.js': 'symlink',
      'modules/pkg': 'symlink',
      'modules/pkg/a.js': 'file',
    });
  });
});

// Win32 would take those off.
test('a name may end in a dot or a space', async () => {
  const root = makeTree({ 'a.': 'a', 'b /c.': 'c', a: 'other' });
  const entries = await walk(root, { read: 'utf8', relative: true }).toArray();
  const texts = Object.fromEntries(entries.map((entry) => [entry.path, entry.data]));
  expect(texts).toEqual({ 'a.': 'a', 'b /c.': 'c', a: 'other' });
  expect(await readFile(path.join(root, 'a.'), 'utf8')).toBe('a');
});

describe('on a large tree', () => {
  const files = manyFiles(6000);
  const root = makeTree(files);

  test('each file comes once, with its own data, to calls of next that overlap', async () => {
    const entries = walk(root, { read: 'utf8' });
    const steps = await Promise.all(Array.from({ length: 6001 }, () => entries.next()));
    const found = steps.filter(({ done }) => !done).map(({ value }) => value);
    expect(relativePaths(root, found)).toEqual(Object.keys(files).sort());
    expect(found.every((entry) => path.basename(entry.path) === entry.data)).toBe(true);
  });

  test('a directory comes before anything in it, in a loop and in toArray', async () => {
    const deep = makeTree(
      Object.fromEntries(Array.from({ length: 3000 }, (_, n) => [[...`${n}`, 'f'].join('/'), ''])),
    );
    for (const options of [{}, { read: true }, { stats: true, limit: 8 }]) {
      const start = () => walk(deep, { ...options, types: ALL, relative: true });
      const looped = [];
      for await (const entry of start()) looped.push(entry);
      for (const entries of [looped, await start().toArray()]) {
        const seen = new Set(['.']);
        const early = entries.filter(
          ({ path: name }) => !seen.add(name).has(path.posix.dirname(name)),
        );
        expect([entries.length, early]).toEqual([6000, []]);
      }
    }
  });

  test('a signal ends the walk with its reason', async () => {
    const controller = new AbortController();
    const [pending, paused] = [1, 2].map(() => walk(root, { signal: controller.signal }));
    await paused.next();
    const all = pending.toArray();
    controller.abort('stop');
    await expect(all).rejects.toBe('stop');
    await expect(paused.next()).rejects.toBe('stop');
    await expect(paused.next()).resolves.toEqual({ done: true });
  });

  test('return ends a next that is pending', async () => {
    const entries = walk(root);
    const steps = await Promise.all([entries.next(), entries.return()]);
    expect(steps).toEqual([{ done: true }, { done: true }]);
  });

  test('the event loop has turns while a busy consumer is fed', async () => {
    let [turns, isDone] = [0, false];
    const turn = () => isDone || setImmediate(turn, turns++);
    turn();
    for await (const _ of walk(root))
      for (const end = performance.now() + 0.01; performance.now() < end;);
    isDone = true;
    expect(turns).toBeGreaterThan(3);
  });

  test('works under fake timers', async () => {
    jest.useFakeTimers();
    expect(await list(root).finally(jest.useRealTimers)).toHaveLength(6000);
  });
});

test('any bytes are decoded as Node decodes them, in a file of any size', async () => {
  const piece = fc.oneof(
    fc.string({ unit: 'binary', maxLength: 4 }).map((text) => [...Buffer.from(text)]),
    fc.array(fc.constantFrom(0, 0x80, 0xa0, 0xbb, 0xbf, 0xc0, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4)),
  );
  const small = fc.sample(fc.array(piece), { seed: 1, numRuns: 1000 }).map((list) => list.flat());
  const contents = [
    ...small.map((bytes) => Buffer.from(bytes)),
    Buffer.from('\ufeffwith a mark'),
    // Conversion takes the first over the size of a small file, and the second under it.
    Buffer.alloc(200_000, 'abcdé'),
    Buffer.alloc(300_000, '語'),
    Buffer.alloc(3e6 + 1, '😀'),
  ];
  const entries = await walk(makeTree({ ...contents }), {
    read: 'UTF-8',
    relative: true,
  }).toArray();
  const texts = Object.fromEntries(entries.map((entry) => [entry.path, entry.data]));
  expect(texts).toEqual({ ...contents.map(String) });
});
