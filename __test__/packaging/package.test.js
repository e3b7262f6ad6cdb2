'use strict';

// The package as users get it. `npm run test:package` runs these; they build, so they are slow.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { ROOT } = require('../support/helpers');
const { describeWasm } = require('../support/requires');
const { useTrees } = require('../support/trees');

const makeTree = useTrees();

/** Without what `npm run` adds, and with the checkout's compiled dependencies to save time. */
const ENV = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_local)/.test(name),
    ),
  ),
  CARGO_TARGET_DIR: path.join(ROOT, 'target'),
};
const hasNoRust = (directory) => !fs.existsSync(path.join(directory, 'cargo'));
const NO_RUST = {
  ...ENV,
  PATH: ENV.PATH.split(path.delimiter).filter(hasNoRust).join(path.delimiter),
};

const run = (cwd, [command, ...args], env = ENV) =>
  execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
const tool = (name) => path.join(ROOT, 'node_modules/.bin', name);

const APP = `
  const Bagpipe = require('bagpipe');
  const { readFile } = require('bagpipe/fs');
  const pipe = new Bagpipe(1, { timeout: 5000, rate: { limit: 1, interval: 5 }, shared: { name: 'a' } });
  pipe.push(readFile, process.argv[1], (error) => console.log(error));
  pipe.map([1, 2], (n) => n * 2).then(console.log);`;
const APP_OUTPUT = 'null\n[ 2, 4 ]\n';

let tarball, files, project;
beforeAll(() => {
  const destination = makeTree();
  const report = run(ROOT, [
    'npm',
    'pack',
    '--json',
    '--foreground-scripts=false',
    '--pack-destination',
    destination,
  ]);
  const [packed] = Object.values(JSON.parse(report));
  tarball = path.join(destination, packed.filename);
  files = packed.files.map((file) => file.path);
  project = makeTree({ 'package.json': '{}', 'app.js': APP });
  run(project, ['npm', 'install', `bagpipe@file:${tarball}`], NO_RUST);
});

test('holds only what users need, with a binary under 6 MB', () => {
  const needed =
    /^(dist\/node\/[\w-]+\.js(\.map)?|lib\/.*\.js|(index|fs|native)\.(m?js|d\.m?ts)|bagpipe\..*\.node|package\.json|(README|CHANGELOG)\.md|LICENSE|(docs|examples)\/.*)$/;
  expect(files.filter((file) => !needed.test(file))).toEqual([]);
  const [binary, ...others] = files.filter((file) => file.endsWith('.node'));
  expect([fs.statSync(path.join(ROOT, binary)).size < 6e6, others]).toEqual([true, []]);
});

test('each link in the installed pages leads somewhere', () => {
  const root = path.join(project, 'node_modules/bagpipe');
  const targets = files
    .filter((file) => file.endsWith('.md'))
    .flatMap((page) => {
      const links = fs
        .readFileSync(path.join(root, page), 'utf8')
        .matchAll(/\]\((?!https:)([^)#]+)/g);
      return Array.from(links, ([, link]) => path.join(root, page, '..', link));
    });
  expect([targets.length > 20, targets.filter((target) => !fs.existsSync(target))]).toEqual([
    true,
    [],
  ]);
});

test('passes publint and attw', () => {
  expect(run(ROOT, [tool('publint'), 'run', '--strict', tarball])).toMatch('All good');
  expect(run(ROOT, [tool('attw'), tarball])).toMatch('No problems found');
});

test('installs from the tarball with no Rust, and loads in every way that the original does', () => {
  expect(run(project, ['node', 'app.js'])).toBe(APP_OUTPUT);
  const script = `
    import Bagpipe from 'bagpipe';
    import { readFile, walk } from 'bagpipe/fs';
    const require = (await import('node:module')).createRequire(process.cwd() + '/');
    console.log(Bagpipe === require('bagpipe/lib/bagpipe'), require('bagpipe/package.json').name, readFile.name, walk.name);`;
  expect(run(project, ['node', '--input-type=module', '-e', script])).toBe(
    'true bagpipe-rs readFile walk\n',
  );
  expect(
    fs.readdirSync(path.join(project, 'node_modules')).filter((name) => name[0] !== '.'),
  ).toEqual(['bagpipe']);
});

test('replaces the bagpipe of a dependency, through overrides', () => {
  const dependency = makeTree({
    'package.json': JSON.stringify({
      name: 'dependency',
      version: '1.0.0',
      dependencies: { bagpipe: '^0.3.5' },
    }),
    'index.js':
      "module.exports = require('bagpipe/package.json').name + ' ' + new (require('bagpipe'))(1).size;",
  });
  const packed = path.join(dependency, run(dependency, ['npm', 'pack', '--silent']).trim());
  const app = makeTree({ 'package.json': '{}' });
  run(app, ['npm', 'install', packed]);
  const settings = [`dependencies.bagpipe=file:${tarball}`, 'overrides.bagpipe=$bagpipe'];
  run(app, ['npm', 'pkg', 'set', ...settings]);
  run(app, ['npm', 'install'], NO_RUST);
  expect(run(app, ['node', '-p', "require('dependency')"])).toBe('bagpipe-rs 0\n');
});

test('installs from a git URL', () => {
  const app = makeTree({ 'package.json': '{}', 'app.js': APP });
  run(app, ['npm', 'install', `bagpipe@git+${pathToFileURL(ROOT)}`]);
  expect(run(app, ['node', 'app.js'])).toBe(APP_OUTPUT);
});

const BUNDLERS = {
  esbuild(entry, out, hasLoader) {
    const loader = hasLoader ? ['--loader:.node=copy'] : [];
    run(project, [
      tool('esbuild'),
      entry,
      '--bundle',
      '--platform=node',
      '--log-level=warning',
      ...loader,
      `--outfile=${out}/main.js`,
    ]);
  },
  webpack(entry, out, hasLoader) {
    const config = {
      mode: 'production',
      target: 'node',
      context: project,
      entry: `./${entry}`,
      output: { path: out },
    };
    if (hasLoader)
      config.module = { rules: [{ test: /\.node$/, loader: require.resolve('node-loader') }] };
    const script = `require('webpack')(${require('node:util').inspect(config, { depth: 9 })}, (error, stats) => console.log(error ?? stats.toString('errors-warnings')))`;
    expect(run(ROOT, ['node', '-e', script])).toBe('webpack compiled successfully\n');
  },
};

describeWasm('an ES module bundle by esbuild, which has no `require`', () => {
  test('runs the limiter', () => {
    const out = makeTree();
    const source = `import Bagpipe from 'bagpipe';
      console.log(await new Bagpipe(1, { timeout: 5000 }).map(new Set([1, 2]), (n) => n * 2));`;
    fs.writeFileSync(path.join(project, 'entry.mjs'), source);
    const flags = ['--bundle', '--platform=node', '--format=esm', `--outfile=${out}/main.mjs`];
    run(project, [tool('esbuild'), 'entry.mjs', ...flags]);
    expect(run(out, ['node', 'main.mjs'])).toBe('[ 2, 4 ]\n');
  });
});

describe.each(Object.entries(BUNDLERS))(
  'a bundle by %s runs far from node_modules',
  (_, bundle) => {
    function build(source, hasLoader) {
      const out = makeTree();
      fs.writeFileSync(path.join(project, 'entry.js'), source);
      bundle('entry.js', out, hasLoader);
      return out;
    }

    function runBundle(source, hasLoader) {
      const out = build(source, hasLoader);
      return [fs.readdirSync(out).length, run(out, ['node', 'main.js'])];
    }

    const FORCED = { ...ENV, BAGPIPE_BACKEND: 'native' };

    describeWasm('with no configuration', () => {
      test('as one file, on WebAssembly', () => {
        const source = `const Bagpipe = require('bagpipe');
        new Bagpipe(1, { rate: { limit: 1, interval: 5 } }).map([1, 2], (n) => n * 2).then((all) => console.log(Bagpipe.backend, all));`;
        expect(runBundle(source, false)).toEqual([1, 'wasm [ 2, 4 ]\n']);
      });

      test('but not if the addon is forced', () => {
        const out = build("new (require('bagpipe'))(1).push(Number);", false);
        expect(() => run(out, ['node', 'main.js'], FORCED)).toThrow('the bundle has no binary');
      });

      test('and with a loader, on the addon, though that is imported second', () => {
        const out = build(`${APP} console.log(Bagpipe.backend);`, true);
        expect(fs.readdirSync(out)).toHaveLength(2);
        for (const env of [ENV, FORCED])
          expect(run(out, ['node', 'main.js'], env)).toBe(`native\n${APP_OUTPUT}`);
      });
    });

    test('with a loader and `bagpipe/native`, on the addon, with no need of WebAssembly', () => {
      const source = `delete globalThis.WebAssembly;
      require('bagpipe/native');
      new (require('bagpipe'))(1, { shared: { name: 'a' } }).add(() => console.log('ran'));`;
      expect(runBundle(source, true)).toEqual([2, 'ran\n']);
    });
  },
);
