'use strict';

const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { ROOT, onLinux, reportOf, sleep, start, startChild } = require('./support/helpers');
const { manyFiles, useTrees } = require('./support/trees');

const makeTree = useTrees();
const example = (name) => path.join(ROOT, 'examples', name);

onLinux()(
  'hash-tree agrees with sha256sum under ulimit -n 64, where no limit is EMFILE',
  async () => {
    const root = makeTree({
      ...manyFiles(2000),
      'back\\slash': 'a',
      'line\nbreak': 'b',
      'é 😀': 'c',
      empty: '',
    });
    const args = [
      '-c',
      'ulimit -n 64 && exec "$@"',
      'sh',
      process.execPath,
      example('hash-tree.js'),
      root,
    ];
    const { stdout, stderr, code } = await start('sh', args).result;
    const expected = execFileSync('find', [root, '-type', 'f', '-exec', 'sha256sum', '{}', '+'], {
      encoding: 'utf8',
    });
    expect([code, stderr]).toEqual([0, expect.stringMatching(/^Hashed 2004 files/)]);
    expect(stdout.split('\n').sort()).toEqual(expected.split('\n').sort());

    const unlimited = async (root) => {
      const reads = Array.from({ length: 100 }, (_, n) =>
        require('node:fs/promises').readFile(`${root}/0/${n}`),
      );
      const outcomes = await Promise.allSettled(reads);
      console.log(outcomes.some(({ reason }) => reason?.code === 'EMFILE'));
    };
    expect(await reportOf(unlimited, { context: root, descriptors: 64 })).toBe(true);
  },
);

onLinux()(
  'hash-tree needs little memory for a 5 GB file, and prints no hashes to a terminal',
  async () => {
    const root = makeTree({ sparse: '' });
    fs.truncateSync(path.join(root, 'sparse'), 5e9);
    const main = ({ program, root }) => {
      process.stdout.isTTY = true;
      process.argv[2] = root;
      const status = () => require('node:fs').readFileSync('/proc/self/status');
      process.on('exit', () => console.log(`${/VmHWM:\s*(\d+)/.exec(status())[1] / 1024}`));
      require(program);
    };
    const { stdout, stderr } = await startChild(main, {
      context: { program: example('hash-tree.js'), root },
    }).result;
    expect(stderr).toMatch(/^Hashed 1 files, 5000.0 MB/);
    expect(Number(stdout)).toBeLessThan(150);
  },
  120_000,
);

test('duplicates finds equal files, but not hard links or empty ones', async () => {
  const root = makeTree({ a: 'same', 'b/c': 'same', d: 'diff', e: 'linked', f: '', g: '' });
  fs.linkSync(path.join(root, 'e'), path.join(root, 'link'));
  const { stdout } = await start(process.execPath, [example('duplicates.js')], { cwd: root })
    .result;
  expect(stdout).toBe(
    `a\n${path.join('b', 'c')}\n\n1 groups of equal files, with 4 bytes to spare\n`,
  );
});

test('hash-tree says what is wrong with a directory that is not there', async () => {
  const { code, stderr } = await start(process.execPath, [example('hash-tree.js'), 'nowhere'])
    .result;
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^ENOENT.*nowhere/)]);
});

/** Runs in the crawler's process, since a request reaches its server only some time after it starts. */
function timeFetches() {
  const [{ fetch }, log] = [globalThis, { starts: [], askedToWait: null }];
  globalThis.fetch = async (...args) => {
    log.starts.push(performance.now());
    const response = await fetch(...args);
    if (response.status === 503) log.askedToWait = performance.now();
    return response;
  };
  process.on('exit', () => console.error(JSON.stringify(log)));
}

test('the crawler keeps to its limits', async () => {
  let [mostAtOnce, hasAskedToWait] = [0, false];
  const servers = [1, 2].map(() => {
    let open = 0;
    return http.createServer(async ({ url }, response) => {
      mostAtOnce = Math.max(mostAtOnce, ++open);
      await sleep(30);
      open--;
      if (url === '/7' && !hasAskedToWait) {
        hasAskedToWait = true;
        return response.writeHead(503, { 'retry-after': '2' }).end();
      }
      const links = Array.from({ length: 11 }, (_, page) => `<a href="/${page}">`);
      response.writeHead(url === '/3' ? 404 : 200).end(links.join(''));
    });
  });
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  const urls = servers.map((server) => `http://127.0.0.1:${server.address().port}/`);
  const preload = path.join(makeTree({ 'preload.js': `(${timeFetches})()` }), 'preload.js');
  const args = ['--require', preload, example('crawler.js'), ...urls];
  const { stdout, stderr } = await start(process.execPath, args).result;
  await Promise.all(servers.map((server) => once(server.close(), 'close')));

  expect(stdout).toMatch(/24 pages in 25 requests\n$/);
  expect(mostAtOnce).toBe(2);
  const { starts, askedToWait } = JSON.parse(stderr);
  const spans = starts.slice(10).map((at, index) => at - starts[index]);
  expect(Math.min(...spans)).toBeGreaterThanOrEqual(1000);
  expect(starts.find((at) => at > askedToWait)).toBeGreaterThanOrEqual(askedToWait + 2000);
});

describe('the examples in the manual', () => {
  const pages = [
    'README.md',
    ...fs.readdirSync(path.join(ROOT, 'docs')).map((name) => `docs/${name}`),
  ];
  const blocks = pages.flatMap((page) => {
    const text = fs.readFileSync(path.join(ROOT, page), 'utf8');
    return Array.from(text.matchAll(/^```js\r?\n([^]*?)^```/gm), ([, code], index) => [
      page,
      index + 1,
      code,
    ]);
  });

  // Each is a whole program. A comment that begins with `=>` is a line that it prints.
  test.each(blocks)('%s, number %i, prints what it says', async (_, __, code) => {
    const file = /^import /m.test(code) ? 'example.mjs' : 'example.cjs';
    const project = makeTree({
      [file]: code,
      'src/a.js': 'a',
      'src/b.txt': 'b',
      'package.json': '{}',
      node_modules: null,
    });
    fs.symlinkSync(ROOT, path.join(project, 'node_modules/bagpipe'), 'junction');
    const printed = Array.from(code.matchAll(/\/\/ => (.*)/g), ([, line]) => `${line}\n`).join('');
    const { stdout, ...ending } = await start(process.execPath, [file], { cwd: project }).result;
    expect({ stdout: stdout.replaceAll('\\', '/'), ...ending }).toEqual({
      stdout: printed,
      stderr: '',
      code: 0,
      signal: null,
    });
  });
});
