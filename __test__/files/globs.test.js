'use strict';

// Globs against picomatch: each pattern gives the same matches, or a TypeError.

const fc = require('fast-check');
const picomatch = require('picomatch');
const { walk } = require('../../fs');
const { onLinux } = require('../support/helpers');
const { useTrees } = require('../support/trees');

const makeTree = useTrees();
const test = onLinux();

const NAMES =
  `a b ab aa abab ba 1 3 10 A .a .a.b a.b a. a.. a..b a.js b.js a.d.ts a.ts a.test.js ab.tsx v2.md a+ a-b a,b [a] (a) {a,b} !a @a $a ^ * é é.js 😀`
    .split(' ')
    .concat('a b');
const DIRECTORIES = ['', 'd/', '.d/', 'da/', 'd/e/', 'e/d/', 'd/d.js/', 'd/e/d/'];

let tree;
function sample() {
  const files = DIRECTORIES.flatMap((prefix) => NAMES.map((name) => prefix + name));
  const directories = [...DIRECTORIES.slice(1).map((prefix) => prefix.slice(0, -1)), 'e'];
  return (tree ??= {
    root: makeTree(Object.fromEntries(files.map((file) => [file, '']))),
    paths: [...files, ...directories].sort(),
  });
}

const listed = async (options) => {
  const entries = walk(sample().root, { ...options, relative: true, types: ['file', 'directory'] });
  return (await entries.toArray()).map(({ path }) => path).sort();
};

/** Returns how many paths match, or throws the `TypeError`. */
async function compare(glob) {
  const isMatch = picomatch(glob, { dot: true });
  const matches = sample().paths.filter((path) => isMatch(path));
  expect({ glob, found: await listed({ include: glob }) }).toEqual({ glob, found: matches });
  if (glob.startsWith('!') && !glob.startsWith('!(')) return matches.length;
  const isInside = (path) =>
    matches.some((match) => path === match || path.startsWith(`${match}/`));
  const rest = sample().paths.filter((path) => !isInside(path));
  expect({ glob, left: await listed({ exclude: glob }) }).toEqual({ glob, left: rest });
  return matches.length;
}

test.each(
  String.raw`**/*.@(ts|tsx) v{1..3}.md {a..b}.js **/!(*.test).js **/!(*.d).ts *.!(js) d/!(e)/** +(a|b) *(ab) a?(b) {d,e}/** **/*.{js,ts} {d/**,e/*/a} d{,/**} d/**/a **/e/** [[:digit:]]* [^a] [a-b]? \[a\] [a] a+ \(a\) !**/*.js ./d/* *.* **/.* @(a|b).!(js) **/*.+(js|ts)`.split(
    ' ',
  ),
)('%s matches, and is not refused', async (glob) => {
  expect(await compare(glob)).toBeGreaterThan(0);
});

test('random patterns give the same matches or a TypeError', async () => {
  const text = fc.constantFrom(
    ...'a a b d d e ab 1 A é 😀 . . .js .ts .d .test * * * ? ?'.split(' '),
  );
  const odd = fc.constantFrom(
    ...String.raw`+ - , ! @ $ ^ ( ) [ ] { } | " \ \* \[ \( \. \a .. ** *** :`.split(' '),
    ' ',
  );
  const set = fc.constantFrom(
    ...String.raw`[a] [ab] [a-c] [^a] [!a] [^a-b] [[:digit:]] [[:alpha:]] [^[:upper:]] [[:punct:]] []] [a-] [.] [é] [\]] [*+] [+-9] {1..3} {b..a} {1..10} {a..3} {1..5..2}`.split(
      ' ',
    ),
  );
  const { sequence } = fc.letrec((tie) => {
    const inner = fc.oneof({ maxDepth: 2 }, text, text, fc.constant(''), tie('sequence'));
    const choices = (separator) =>
      fc.array(inner, { minLength: 1, maxLength: 3 }).map((list) => list.join(separator));
    const piece = fc.oneof(
      { weight: 10, arbitrary: text },
      { weight: 5, arbitrary: fc.constantFrom('/', '/', '/', '**/', '/**', '/**/') },
      { weight: 2, arbitrary: set },
      { weight: 1, arbitrary: odd },
      { weight: 2, arbitrary: choices(',').map((list) => `{${list}}`) },
      {
        weight: 3,
        arbitrary: fc
          .tuple(fc.constantFrom(...'@?*+!!'), choices('|'))
          .map(([kind, list]) => `${kind}(${list})`),
      },
    );
    return {
      sequence: fc.array(piece, { minLength: 1, maxLength: 4 }).map((pieces) => pieces.join('')),
    };
  });
  // A trailing `/` is ours, and means a directory.
  const globs = fc
    .tuple(fc.constantFrom('', '', '', '**/', 'd/', '!', './'), sequence)
    .map((parts) => parts.join(''))
    .filter((glob) => !glob.endsWith('/'));
  let matched = 0;
  const property = fc.asyncProperty(globs, async (glob) => {
    const isRefusal = (error) =>
      error instanceof TypeError && error.message.includes('to be a glob');
    matched += Number(
      (await compare(glob).catch((error) => (isRefusal(error) ? 0 : Promise.reject(error)))) > 0,
    );
  });
  const numRuns = Number(process.env.RUNS ?? 5000);
  await fc.assert(property, {
    seed: Number(process.env.SEED ?? 20_270_102),
    numRuns,
    includeErrorInReport: true,
  });
  expect(matched).toBeGreaterThan(numRuns / 8);
}, 300_000);
