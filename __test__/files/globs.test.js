'use strict';

// Globs against bash, picomatch, tinyglobby and fast-glob, each on the forms that we take from it.

const { execFileSync } = require('node:child_process');
const { posix } = require('node:path');
const fc = require('fast-check');
const fastGlob = require('fast-glob');
const picomatch = require('picomatch');
const tinyglobby = require('tinyglobby');
const { walk } = require('../../fs');
const { onLinux } = require('../support/helpers');
const { useTrees } = require('../support/trees');

const makeTree = useTrees();
const test = onLinux();

const words = (text) => text.trim().split(/\s+/);
const oneOf = (text) => fc.constantFrom(...words(text));
const joined = (arbitrary, separator, maxLength) =>
  fc.array(arbitrary, { minLength: 1, maxLength }).map((list) => list.join(separator));
const sample = (arbitrary, count) =>
  fc.sample(arbitrary, {
    seed: Number(process.env.SEED ?? 20_270_102),
    numRuns: count * Number(process.env.SCALE ?? 1),
  });

function treeOf(directories, names) {
  let root;
  const files = ['', ...words(directories)].flatMap((prefix) => names.map((name) => prefix + name));
  const parents = (path) => (path === '.' ? [] : [path, ...parents(posix.dirname(path))]);
  return {
    paths: [...new Set(files.flatMap(parents))].sort(),
    root: () => (root ??= makeTree(Object.fromEntries(files.map((file) => [file, ''])))),
  };
}

async function listed(root, options) {
  const entries = await walk(root, { relative: true, ...options }).toArray();
  return entries.map(({ path }) => path).sort();
}

/** A failure shows the globs, and only the paths that differ. */
function expectSame(globs, found, expected) {
  if (found.join('\n') === expected.join('\n')) return;
  const only = (paths, others) => paths.filter((path) => !others.includes(path));
  const difference = { globs, extra: only(found, expected), missing: only(expected, found) };
  throw new Error(JSON.stringify(difference));
}

const WITH_DIRECTORIES = { types: ['file', 'directory'] };

/** The words that bash makes of each glob, sorted. */
function bash(globs, cwd) {
  const lines = globs.map((glob) => `printf '%s ' ${glob}; echo`);
  const input = ['shopt -s globstar extglob dotglob nullglob', ...lines].join('\n');
  const env = { PATH: process.env.PATH, LC_ALL: 'C' };
  const output = execFileSync('bash', { input, cwd, env, encoding: 'utf8', maxBuffer: 1e9 });
  return output.split('\n').map((line) => [...new Set(words(line))].filter(Boolean).sort());
}

describe('as in bash', () => {
  const tree = treeOf(
    'a/ b/ .c/ spec/ spec/a/ test/ src/ lib/ node_modules/a/ node_modules_old/',
    words('1 2 02 10 11 c ab aa .x .x.js a.js b.js a.ts'),
  );

  /** Returns how many of the globs match something. */
  async function compare(globs) {
    const [expansions, exists] = [bash(globs, tree.root()), new Set(tree.paths)];
    let matched = 0;
    for (const [index, include] of globs.entries()) {
      // A word with no wildcard comes through even if there is no such file.
      const paths = expansions[index].map((path) => posix.normalize(path).replace(/\/$/, ''));
      const expected = [...new Set(paths)].filter((path) => exists.has(path)).sort();
      const found = await listed(tree.root(), { include, ...WITH_DIRECTORIES });
      expectSame(include, found, expected);
      matched += Number(found.length > 0);
    }
    return matched;
  }

  test.each(
    words(`{./src,./lib}/*.js [!a] {1..10} {01..03} spec/{**/,}*.js {**/*,*}.js {a/,b/} **.js
      **/[.]** test//*.js {,!(node_modules)/**/}*.js src/../lib/./*.ts spec/**/ */**/ +(a|aa)
      @(c|!(*.*)) +(!(*a*)) !(!(a*)) {10..1..4}`),
  )('%s', async (glob) => {
    expect(await compare([glob])).toBe(1);
  });

  test('random globs', async () => {
    const plain = oneOf('a b c 1 2 0 .js .x spec * * ? [!a] [a-c] [[:digit:]] [^[:alpha:]]');
    const choices = joined(joined(plain, '', 2), '|', 3);
    const group = (kinds) =>
      fc.tuple(oneOf(kinds), choices).map(([kind, all]) => `${kind}(${all})`);
    const name = fc.oneof(joined(plain, '', 2), plain, fc.constant('**'), group('@ + !'));
    const braces = joined(joined(name, '/', 2), ',', 3).map((list) => `{${list},a}`);
    const glob = fc.tuple(
      joined(fc.oneof(name, name, braces), '/', 2),
      oneOf('/*.js /?* /1 /!(*a)'),
    );
    // In picomatch, a last `/**` also matches a file, and `**` in a group crosses directories.
    const globs = sample(glob, 500)
      .map((parts) => parts.join(''))
      .filter((text) => !/[(|]\*\*[|)]/.test(text));
    expect(await compare(globs)).toBeGreaterThan(globs.length / 3);
  });

  test('random braces', async () => {
    const ends = oneOf('0 1 3 10 01 003 -2 -02 a c e');
    const range = fc
      .tuple(ends, ends, fc.constantFrom('', '', '..2', '..-3', '..0', '..'))
      .map(([first, last, step]) => `{${first}..${last}${step}}`);
    const { text } = fc.letrec((tie) => {
      const inner = fc.oneof({ maxDepth: 2 }, fc.constant(''), oneOf('a b'), tie('text'));
      const list = fc.tuple(inner, joined(inner, ',', 2)).map((parts) => `{${parts}}`);
      const plain = oneOf(String.raw`a b a b {a} \, \{ \} "{a,b}"`);
      return { text: joined(fc.oneof(plain, plain, range, list), '', 2) };
    });
    const globs = sample(fc.tuple(oneOf('x x x{ x, x}'), text), 150).map((parts) => parts.join(''));
    const expansions = bash(globs);
    const root = makeTree(Object.fromEntries(expansions.flat().map((name) => [name, ''])));
    for (const [index, include] of globs.entries()) {
      const found = await listed(root, { include });
      expectSame(include, found, expansions[index]);
    }
  });
});

describe('as in picomatch', () => {
  const tree = treeOf('d/ .d/ da/ d/e/ e/d/ d/d.js/ d/e/d/', [
    ...words(`a b ab aa abab ba 1 3 10 A .a .a.b a.b a. a..b a.js b.js a.d.ts a.ts a.test.js ab.tsx
      v2.md a+ a-b a,b [a] [a [...a] (a) (a {a} !a @a $a ^ * é é.js 😀`),
    'a b',
  ]);

  /** Returns how many paths match. */
  async function compare(glob) {
    const isMatch = picomatch(glob, { dot: true, posix: true });
    const matches = tree.paths.filter((path) => isMatch(path));
    const found = await listed(tree.root(), { include: glob, ...WITH_DIRECTORIES });
    expectSame(glob, found, matches);
    const matched = new Set(matches);
    const isInside = (path) => path !== '.' && (matched.has(path) || isInside(posix.dirname(path)));
    const rest = tree.paths.filter((path) => !isInside(path));
    for (const options of [{ exclude: glob }, { include: `!./${glob}` }]) {
      const left = await listed(tree.root(), { ...options, ...WITH_DIRECTORIES });
      expectSame(options, left, rest);
    }
    return matches.length;
  }

  test.each(
    words(String.raw`**/*.@(ts|tsx) v{1..3}.md **/!(*.test).js **/!(*.d).{ts,tsx} *.!(js) d/!(e)/**
      +(a|b) *(ab) a?(b) {d,e}/** d{,/**} d/**/a **/e/** */** [[:digit:]]* [[:punct:]]a [^a] [a-b]?
      \[a\] **/[a] [...a] a+ \(a\) ./d/* *.* **/.* @(a|b).!(js) **/*.+(js|ts) *.(js|ts) (?:a|b)?b
      (?!a)* (?=a)?? [0-9]+ v\d.md d/@(e/a|b) d/!(e/*) d/"*" *.js|*.ts d/[a (a d/{a} !(a).js`),
  )('%s', async (glob) => {
    expect(await compare(glob)).toBeGreaterThan(0);
  });

  const DIFFERENT = [
    // These are as in bash: `**` within a name, `!(a)/`, and `?` at the start of a group.
    /[^/]\*\*|\*\*[^/]/,
    /!\([^/]*\)\//,
    /\(\?/,
    // In picomatch, `a/**/?(b)` matches `a`, and `+(a)?` is a lazy `+(a)`.
    /\/\*\*\/([?*!]\(|\*\*)/,
    /[?*+]\([^)]*\)\?/,
  ];

  test('random globs', async () => {
    const text = oneOf(String.raw`a a b d d e ab 1 A é 😀 .js .ts .d .test - , @a $ ] \* \[ \(`);
    const set = oneOf(String.raw`[a] [ab] [a-c] [^a] [!a] []] [a-] [.] [é] [*+] [0-9]+ \d`);
    const plain = fc.oneof(text, text, oneOf('* * a? * ?b'), set);
    const choices = joined(fc.oneof(text, set, oneOf('*.js a* *a')), '|', 3);
    const group = fc
      .tuple(fc.constantFrom('', ...'@?!'), choices)
      .map(([kind, all]) => `${kind}(${all})`);
    const piece = fc.oneof(plain, plain, plain, group, oneOf('+(a|b) *(ab) +([0-9])'));
    const name = fc.oneof(joined(piece, '', 3), piece, oneOf('** ** * d'));
    const globs = sample(joined(name, '/', 3), 1500).filter(
      (glob) => !DIFFERENT.some((form) => form.test(glob)),
    );
    let matched = 0;
    for (const glob of globs) matched += Number((await compare(glob)) > 0);
    expect(matched).toBeGreaterThan(globs.length / 5);
  });

  test('any text is a glob, unless it leads out of the root', async () => {
    const piece = oneOf(String.raw`a é 😀 / . - , ! @ + ? * ** ( ) !( [ ] [: :] { } | " \ ^`);
    const root = makeTree({ 'a/é': '' });
    for (const include of sample(joined(piece, '', 12), 2000)) {
      const outcome = await listed(root, { include, ...WITH_DIRECTORIES }).catch(String);
      if (!Array.isArray(outcome)) expect(outcome).toMatch(/absolute path|out of the root/);
    }
  });
});

describe('a list with exceptions', () => {
  const tree = treeOf(
    'src/ src/a/ src/node_modules/ node_modules/a/ lib/.cache/',
    words('a.js b.ts .c.js'),
  );
  const positive = oneOf('** **/*.js src/** {./src,./lib}/*.js */*/*.ts src//a/* *.(js|ts)');
  const negative = oneOf(`!node_modules !**/node_modules !./src/a !{lib,src}/** !**/.cache !**/*.ts
    !**/node_modules/** !src/a.js !**/a`);
  const lists = fc.tuple(
    fc.array(positive, { minLength: 1, maxLength: 2 }),
    fc.array(negative, { maxLength: 3 }),
  );

  test.each([
    ['tinyglobby', tinyglobby.globSync],
    ['fast-glob', fastGlob.sync],
  ])('gives what %s does', async (name, glob) => {
    for (const include of sample(lists, 150).map((parts) => parts.flat())) {
      // tinyglobby does not expand braces first. Neither looks above the directory that it starts in.
      if (name === 'tinyglobby' && `${include}`.includes('{./')) continue;
      const paths = glob([...include, '*.none'], { cwd: tree.root(), dot: true });
      const expected = [...new Set(paths.map(posix.normalize))].sort();
      const found = await listed(tree.root(), { include });
      expectSame(include, found, expected);
    }
  });

  test.each([
    [{ include: ['**/b.ts', '!node_modules', '!src/*', '!lib/'] }, ['b.ts']],
    [{ include: '{*.ts,*.js,!a.js}' }, ['.c.js', 'b.ts']],
    [{ include: '**/b.ts', exclude: '{./src,./lib,node_modules}' }, ['b.ts']],
    [{ include: '**/b.ts', exclude: '!lib' }, ['lib/.cache/b.ts']],
    [{ include: ['', '.'] }, []],
  ])('%j gives %j', async (options, expected) => {
    expect(await listed(tree.root(), options)).toEqual(expected);
  });
});

describe('limits', () => {
  test.each([
    ['{1..100001}', 'at most 100,000 globs'],
    ['{-9223372036854775808..9223372036854775807}', 'at most 100,000 globs'],
    ['{a,b}'.repeat(10_000), 'at most 100,000 globs'],
    [['{1..60000}', '{1..60000}'], 'at most 100,000 globs'],
    [`{1..1000}${'a'.repeat(60_000)}`, '2 MiB'],
    ['a'.repeat(70_000), 'longer than 64 KiB'],
    [`${'{a,'.repeat(1000)}${'}'.repeat(1000)}`, 'nested more than 32 deep'],
    ['!('.repeat(30_000), 'nested more than 32 deep'],
    ['{a,../b}/*', 'leads out of the root'],
    ['a/../../b', 'leads out of the root'],
    ['{,a}/b', 'absolute path'],
  ])('glob %# is refused', (include, message) => {
    expect(() => walk('.', { include })).toThrow(message);
  });

  // A matcher that backtracks, or that tries each choice in turn, would outlast the test.
  test.each([
    ['**/{1..100000}', ['d/77']],
    [`**/${'*a'.repeat(50)}*b`, []],
    [`**/${'+(!('.repeat(15)}*a${'))'.repeat(15)}b`, []],
    ['['.repeat(60_000), []],
  ])('glob %# is within them', async (include, expected) => {
    const root = makeTree({ 'd/77': '', [`d/${'a'.repeat(100)}`]: '' });
    expect(await listed(root, { include })).toEqual(expected);
  });
});
