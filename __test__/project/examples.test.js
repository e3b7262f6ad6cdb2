'use strict';

const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { json } = require('node:stream/consumers');
const {
  ROOT,
  notOnWine,
  onLinux,
  reportOf,
  sleep,
  start,
  startChild,
} = require('../support/helpers');
const { manyFiles, useTrees } = require('../support/trees');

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

/** Runs an example against servers on loopback, and returns how it ended. */
async function runAgainst(listeners, argsFor) {
  const servers = listeners.map((listener) => http.createServer(listener));
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  const urls = servers.map((server) => `http://127.0.0.1:${server.address().port}/`);
  const result = await start(process.execPath, argsFor(urls)).result;
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return result;
}

/** Adds an amount to a server's log, and returns the sum for the last second. */
function lastSecond(log, amount) {
  const now = performance.now();
  log.push({ at: now, amount });
  return log.reduce((sum, { at, amount }) => sum + (at > now - 1000 ? amount : 0), 0);
}

// A request can reach its server late, so each server allows for those that the client has under way.

notOnWine()(
  'the crawler keeps to the limits of each host, and a pause for one holds up no other',
  async () => {
    const [logs, turnedAway] = [[[], []], []];
    let askedAt;
    const duringPause = (log) => log.filter(({ at }) => at > askedAt && at < askedAt + 3000).length;
    const hosts = logs.map((log, host) => {
      let open = 0;
      return async ({ url }, response) => {
        const isTooMany = [++open > 2, lastSecond(log, 1) > 5 + 2].includes(true);
        await sleep(30);
        open--;
        if (isTooMany) return turnedAway.push(url) && response.writeHead(429).end();
        if (host === 0 && url === '/1' && askedAt === undefined) {
          askedAt = performance.now();
          return response.writeHead(503, { 'retry-after': '3' }).end();
        }
        const links = Array.from({ length: 11 }, (_, page) => `<a href="/${page}">`);
        response.writeHead(url === '/3' ? 404 : 200).end(links.join(''));
      };
    });
    const { stdout } = await runAgainst(hosts, (urls) => [example('crawler.js'), ...urls]);
    expect([stdout, turnedAway]).toEqual([expect.stringMatching(/24 pages in 25 requests\n$/), []]);
    expect(duringPause(logs[0])).toBeLessThanOrEqual(2);
    expect(duringPause(logs[1])).toBeGreaterThan(2);
  },
);

notOnWine().each([
  ['a fraction of seconds', () => '1.5', 1500, 2500],
  ['a date', () => new Date(Date.now() + 2500).toUTCString(), 1400, 3500],
  ['a date that has passed', () => new Date(0).toUTCString(), 90, 1000],
  ['nonsense', () => 'soon', 90, 1000],
  ['missing', () => undefined, 90, 1000],
])('the crawler waits the right time if Retry-After is %s', async (_, headerOf, least, most) => {
  const times = [];
  function host(_, response) {
    if (times.push(performance.now()) > 1) return response.end();
    const header = headerOf();
    response.writeHead(429, header && { 'retry-after': header }).end();
  }
  await runAgainst([host], (urls) => [example('crawler.js'), ...urls]);
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(least);
  expect(times[1] - times[0]).toBeLessThan(most);
});

notOnWine()(
  'token-quota stays within the quota, and uses what its estimates leave free',
  async () => {
    const [log, sums] = [[], []];
    async function api(request, response) {
      const { messages } = await json(request);
      sums.push(lastSecond(log, 50));
      if (sums.at(-1) > 2000 + 4 * 50 || sums.length === 60)
        return response.writeHead(429, { 'retry-after': '0.1' }).end();
      const choices = [{ message: { content: `${messages[0].content}!` } }];
      const usage = sums.length === 30 ? undefined : { total_tokens: 50 };
      response.end(JSON.stringify({ choices, usage }));
    }
    const prompts = Array.from({ length: 100 }, (_, n) => `é ${n}`);
    const file = path.join(
      makeTree({ prompts: `\ufeff${prompts.join('\r\n')}\r\n\r\n` }),
      'prompts',
    );
    const argsFor = ([url]) => [
      example('token-quota.js'),
      url,
      'model',
      file,
      '--tokens=2000',
      '--seconds=1',
    ];
    const { stdout } = await runAgainst([api], argsFor);
    expect(stdout.trim().split('\n').map(JSON.parse)).toEqual(
      prompts.map((prompt) => ({ prompt, answer: `${prompt}!` })),
    );
    // By its estimates alone, a second would hold ten calls.
    expect([sums.length, Math.max(...sums) > 20 * 50]).toEqual([101, true]);
  },
);

notOnWine(describe)('the examples in the manual', () => {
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
    const metrics = 'node_modules/prom-client';
    fs.symlinkSync(path.join(ROOT, metrics), path.join(project, metrics), 'junction');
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
