'use strict';

// `gitignore: true`, against git itself.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const fc = require('fast-check');
const { walk } = require('../../fs');
const { ROOT, onLinux } = require('../support/helpers');
const { describeWith } = require('../support/requires');
const { relativePaths, useTrees } = require('../support/trees');

const makeTree = useTrees();

// Git and the walk both get a user of their own, who has no settings.
beforeEach(() => {
  const home = makeTree();
  const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_SYSTEM: path.join(home, 'system') };
  jest.replaceProperty(process, 'env', env);
});

const git = (cwd, ...args) =>
  execFileSync('git', args, { cwd, env: process.env, encoding: 'utf8', stdio: 'pipe' });

function repository(entries) {
  const root = makeTree(entries);
  git(root, 'init');
  git(root, 'config', 'core.ignoreCase', 'false');
  return root;
}

async function expectAgreement(directory) {
  const listed = git(directory, 'ls-files', '-z', '--others', '--exclude-standard');
  const entries = await walk(directory, { gitignore: true, types: ['file', 'symlink'] }).toArray();
  const found = relativePaths(directory, entries);
  expect(found).toEqual(listed.split('\0').slice(0, -1).sort());
  return found;
}

const emptyFiles = (names) => Object.fromEntries(names.map((name) => [name, '']));

onLinux()('random rules, in two files, over awkward names', async () => {
  const names = [
    'a',
    'b',
    'ab',
    'a.log',
    '1',
    '#a',
    '!a',
    'a ',
    'a\t',
    'a b',
    '{a,b}',
    '[a',
    ']',
    '-',
    '*',
    'a\\',
    'é',
  ];
  const directories = ['', 'd/', 'd/e/', 'e/d/', 'ad/'];
  const root = repository(
    emptyFiles(directories.flatMap((prefix) => names.map((name) => prefix + name))),
  );
  const piece = fc.constantFrom(
    ...[
      'a',
      'b',
      'd',
      'e',
      'é',
      '.log',
      '/',
      '/',
      '/',
      '*',
      '*',
      '?',
      '!',
      '#',
      ' ',
      '\\ ',
      '\t',
      '\\',
      '\\*',
      '\\!',
      '\\#',
    ],
    ...[
      '{a,b}',
      '[',
      '[a-b]',
      '[!a]',
      '[^b]',
      '[]]',
      '[\\]-]',
      '[[:digit:]]',
      '[![:alpha:]]',
      '[b-a]',
    ],
  );
  const glob = fc.array(piece, { minLength: 1, maxLength: 4 }).map((pieces) => pieces.join(''));
  const line = fc
    .tuple(
      fc.constantFrom('', '', '!'),
      fc.constantFrom('', '', '**/', 'd/**/'),
      glob,
      fc.constantFrom('', '', '', '/**'),
    )
    .map((parts) => parts.join(''))
    // Against its own manual, git may let a `**` that follows other text cross a `/`.
    .filter((text) => !/[^/*]\*\*/.test(text.replace(/^!/, '')));
  const rules = fc.array(line, { maxLength: 8 }).map((lines) => lines.join('\n'));
  const property = fc.asyncProperty(rules, rules, async (outer, inner) => {
    fs.writeFileSync(path.join(root, '.gitignore'), outer);
    fs.writeFileSync(path.join(root, 'd/.gitignore'), inner);
    await expectAgreement(root);
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: Number(process.env.RUNS ?? 400) });
});

test.each([
  ['UTF-16', Buffer.from('\ufeff*.log', 'utf16le')],
  ['CR alone', '*.log\rbuild/\r'],
])('a file with %s is an error that names the cause', async (cause, rules) => {
  const entries = walk(makeTree({ '.gitignore': rules }), { gitignore: true });
  await expect(entries.toArray()).rejects.toThrow(new RegExp(`${cause}.*\\.gitignore`));
});

describeWith(['git'], 'in a repository', () => {
  test.each([
    ['CRLF line ends', '*.log\r\nbuild/\r\n'],
    ['a byte-order mark', '\ufeff*.log\nbuild/'],
    ['a comment in Latin-1', Buffer.from('# caf\xe9\n*.log\nbuild/\n', 'latin1')],
    ['spaces and empty lines', '\n*.log  \n\n \nbuild/ \n'],
  ])('a file with %s reads as a clean one', async (_, rules) => {
    const root = repository({ '.gitignore': rules, ...emptyFiles(['a.log', 'a.js', 'build/b']) });
    expect(await expectAgreement(root)).toEqual(['.gitignore', 'a.js']);
  });

  test('a walk inside a repository obeys the files above it', async () => {
    const root = repository({
      '.gitignore': '*.log\n/a/b/anchored\n/kept',
      'a/.gitignore': '!wanted.log',
      ...emptyFiles(['x.log', 'wanted.log', 'anchored', 'kept'].map((name) => `a/b/${name}`)),
    });
    expect(await expectAgreement(path.join(root, 'a/b'))).toEqual(['kept', 'wanted.log']);
  });

  test.each(['dist', 'dist/deep'])(
    'a walk of %s, inside an ignored directory, finds nothing',
    async (name) => {
      const root = repository({
        '.gitignore': 'dist/\n!a',
        ...emptyFiles(['dist/a', 'dist/deep/a']),
      });
      expect(await expectAgreement(path.join(root, name))).toEqual([]);
    },
  );

  test.each([
    ['a directory', []],
    ['a file, as in a submodule', () => [`--separate-git-dir=${makeTree()}`]],
  ])('an inner repository whose .git is %s has only its own rules', async (_, flags) => {
    const root = repository({
      '.gitignore': '*.txt',
      'in/.gitignore': '*.log',
      ...emptyFiles(['a.txt', 'in/a.txt', 'in/a.log', 'in/b']),
    });
    const inner = path.join(root, 'in');
    git(inner, 'init', ...(Array.isArray(flags) ? flags : flags()));
    fs.appendFileSync(
      path.resolve(inner, git(inner, 'rev-parse', '--git-path', 'info/exclude').trim()),
      '/b\n',
    );
    expect(await expectAgreement(inner)).toEqual(['.gitignore', 'a.txt']);
    expect(relativePaths(root, await walk(root, { gitignore: true }).toArray())).toEqual([
      '.gitignore',
      'in/.gitignore',
      'in/a.txt',
    ]);
  });

  test('core.ignoreCase is obeyed', async () => {
    const root = repository({
      '.gitignore': '*.LOG\nBuild/',
      ...emptyFiles(['a.log', 'build/b', 'c']),
    });
    expect(await expectAgreement(root)).toHaveLength(4);
    git(root, 'config', 'core.ignoreCase', 'true');
    expect(await expectAgreement(root)).toEqual(['.gitignore', 'c']);
  });

  describe("git's config", () => {
    const LOGS = '[core]\nexcludesFile = ~/logs\n';
    const FILES = emptyFiles(['a.js', 'a.log', 'in/b.log', 'in/b.js']);

    /** A name that begins with `~/` is in the user's home. Each text is added to the end of its file. */
    function configured(files) {
      const root = repository(FILES);
      git(root, 'symbolic-ref', 'HEAD', 'refs/heads/topic/a');
      for (const [name, text] of Object.entries({ '~/logs': '*.log', ...files })) {
        const file = path.resolve(root, name.replace('~', process.env.HOME));
        fs.mkdirSync(path.dirname(file), { recursive: true });
        fs.appendFileSync(file, text);
      }
      return root;
    }

    test.each([
      ['the repository', { '.git/config': LOGS }],
      ['the user', { '~/.gitconfig': LOGS }],
      ['the XDG directory', { '~/.config/git/config': LOGS }],
      ['the system', { '~/system': LOGS }],
      ['the default file of patterns', { '~/.config/git/ignore': '*.log' }],
      ['a relative path', { '.git/config': '[core]\nexcludesfile=.git/x', '.git/x': '*.log' }],
      [
        'quotes, CRLF and a mark',
        { '~/.gitconfig': '\ufeff[Core]\r\nexcludesFile="~/lo"gs ;a\r\n' },
      ],
      [
        'an included ignoreCase',
        {
          '.git/config': '[include]\npath = missing\npath = more',
          '.git/more': '[core]\nignoreCase',
          '.git/info/exclude': '*.LOG',
        },
      ],
      [
        'conditions that hold',
        {
          '~/.gitconfig': '[includeIf "gitdir:bagpipe-*/"]\npath = one',
          '~/one': '[includeIf "onbranch:topic/"]\npath = ~/two',
          '~/two': LOGS,
        },
      ],
      [
        'a work tree',
        { '.git/config': '[extensions]\nworktreeConfig = true', '.git/config.worktree': LOGS },
      ],
    ])('is obeyed: %s', async (_, files) => {
      const root = configured(files);
      expect(await expectAgreement(root)).toEqual(['a.js', 'in/b.js']);
      expect(await expectAgreement(path.join(root, 'in'))).toEqual(['b.js']);
    });

    test.each([
      ['an empty value', { '~/.config/git/ignore': '*', '.git/config': '[core]\nexcludesFile =' }],
      ['info/exclude', { '.git/config': LOGS, '.git/info/exclude': '!*.log' }],
      ['a condition', { '~/.gitconfig': '[includeIf "onbranch:b"]\npath = one', '~/one': LOGS }],
    ])('is overridden by %s', async (_, files) => {
      expect(await expectAgreement(configured(files))).toHaveLength(4);
    });

    test.each([
      ['[core\n', 'config is not valid'],
      ['[core]\nignoreCase = perhaps', 'config is not valid'],
      ['[include]\npath = config', 'config is not valid'],
    ])('is an error, as it is to git, with %j', async (text, message) => {
      const root = configured({ '.git/config': text });
      expect(() => git(root, 'status')).toThrow('fatal');
      await expect(walk(root, { gitignore: true }).toArray()).rejects.toMatchObject({
        message: expect.stringContaining(message),
        path: path.join(root, '.git/config'),
      });
    });
  });

  test('a real tree', async () => {
    const root = repository({
      '.gitignore': '*.md\n!README.md\ndist/\n/*/package.json\n**/src/*.ts',
    });
    fs.cpSync(path.join(ROOT, 'node_modules/@sinonjs'), root, { recursive: true });
    expect((await expectAgreement(root)).length).toBeGreaterThan(20);
  });
});
