'use strict';

// Files against the system's limits: odd names, permissions, FIFOs, descriptors, threads and memory.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { readFile, walk } = require('../fs');
const { onLinux, reportOf } = require('./support/helpers');
const { manyFiles, relativePaths, useTrees } = require('./support/trees');

const makeTree = useTrees();
const test = onLinux();

let large;
const largeTree = () => (large ??= makeTree(manyFiles(20_000)));

test('names that are not UTF-8 are all there, and pathBuffer opens each', async () => {
  const root = makeTree({ plain: 'plain', 'line\nbreak': 'line\nbreak', '\ufffd': '\ufffd' });
  const under = (name) => Buffer.from(`${root}/${name}`, 'latin1');
  fs.mkdirSync(under('\xfe'));
  for (const name of ['\xff', '\xfe/child']) fs.writeFileSync(under(name), name);
  const entries = await walk(root, { read: 'utf8' }).toArray();
  expect(entries).toHaveLength(5);
  expect(entries.filter((entry) => entry.pathBuffer)).toHaveLength(2);
  for (const { path, pathBuffer, data } of entries) {
    expect(await readFile(pathBuffer ?? path, 'utf8')).toBe(data);
  }
});

test('what cannot be opened is an error, and with onError the rest still comes', async () => {
  const root = makeTree({ 'open/a': 'a', 'shut/b': 'b', secret: '' });
  for (const name of ['shut', 'secret']) fs.chmodSync(path.join(root, name), 0);
  const main = async (root) => {
    const { readFile, walk } = require(`${ROOT}/fs`);
    if (process.getuid() === 0) process.setuid(65534);
    const errors = [];
    const entries = await walk(root, {
      read: 'utf8',
      onError: (error) => errors.push(error.message),
    }).toArray();
    const thrown = await walk(root)
      .toArray()
      .catch((error) => error);
    const unentered = await walk(root, { exclude: 'shut' }).toArray();
    const read = await readFile(`${root}/secret`).catch((error) => error.message);
    console.log(
      JSON.stringify({ entries, errors: errors.sort(), thrown, unentered: unentered.length, read }),
    );
  };
  const report = await reportOf(main, { context: root }).finally(() =>
    fs.chmodSync(`${root}/shut`, 0o755),
  );
  const denied = (syscall, name) => `EACCES: permission denied, ${syscall} '${root}/${name}'`;
  expect(report).toEqual({
    entries: [{ path: `${root}/open/a`, type: 'file', data: 'a' }],
    errors: [denied('open', 'secret'), denied('scandir', 'shut')],
    thrown: { errno: -13, code: 'EACCES', syscall: 'scandir', path: `${root}/shut` },
    unentered: 2,
    read: denied('open', 'secret'),
  });
});

test('FIFOs with no writer stop neither a walk nor other reads', async () => {
  const root = makeTree({ a: 'a', b: 'b' });
  const fifos = Array.from({ length: 16 }, (_, n) =>
    path.join(root, n ? `fifo${n}` : '.gitignore'),
  );
  execFileSync('mkfifo', fifos);
  const entries = await walk(root, {
    read: true,
    gitignore: true,
    types: ['file', 'other'],
  }).toArray();
  expect(entries).toHaveLength(18);
  expect(
    relativePaths(
      root,
      entries.filter((entry) => entry.data),
    ),
  ).toEqual(['a', 'b']);

  const stuck = Promise.all(fifos.map((fifo) => readFile(fifo, 'utf8')));
  expect(await readFile(path.join(root, 'a'), 'utf8')).toBe('a');
  const script = 'for fifo; do printf x > "$fifo" & done; wait';
  await require('./support/helpers').start('sh', ['-c', script, 'sh', ...fifos]).result;
  expect(await stuck).toEqual(Array(16).fill('x'));
});

test('a walk reads files that report no size, and names one that is too large', async () => {
  const [{ data }] = await walk('/proc', {
    maxDepth: 1,
    include: 'version',
    read: 'utf8',
  }).toArray();
  expect(data).toBe(fs.readFileSync('/proc/version', 'utf8'));

  const root = makeTree({ sparse: '' });
  fs.truncateSync(`${root}/sparse`, 2 ** 31);
  await expect(walk(root, { read: true }).toArray()).rejects.toMatchObject({
    code: 'EFBIG',
    path: `${root}/sparse`,
  });
});

describe('under ulimit -n 64', () => {
  const main = async ({ root, takenFor }) => {
    const fs = require('node:fs');
    const { readFile, walk } = require(`${ROOT}/fs`);
    const { stdout } = process;
    const files = await walk(root).toArray();
    const taken = [];
    try {
      while (takenFor !== 0) taken.push(fs.openSync('/dev/null'));
    } catch {
      if (takenFor)
        setTimeout(() => taken.forEach((descriptor) => fs.closeSync(descriptor)), takenFor);
    }
    const reads = Promise.allSettled(files.map(({ path }) => readFile(path)));
    const walked = await walk(root, { read: true })
      .toArray()
      .then(
        (all) => all.length,
        (error) => error.code,
      );
    const outcomes = new Set((await reads).map(({ status, reason }) => reason?.code ?? status));
    stdout.write(JSON.stringify([walked, ...outcomes]));
  };

  test.each([
    ['20,000 files are read', 0, [20_000, 'fulfilled']],
    ['they are read after every descriptor was taken for 200 ms', 200, [20_000, 'fulfilled']],
    ['all fail after one bounded wait if those never come back', null, ['EMFILE', 'EMFILE']],
  ])('%s', async (_, takenFor, expected) => {
    const context = { root: largeTree(), takenFor };
    expect(await reportOf(main, { context, descriptors: 64 })).toEqual(expected);
  });
});

test.each(['left', 'aborted', 'abandoned'])(
  'a walk that is %s keeps no descriptor, thread or process',
  async (how) => {
    const main = async ({ root, how }) => {
      const count = (name) => require('node:fs').readdirSync(`/proc/self/${name}`).length;
      const { walk } = require(`${ROOT}/fs`);
      const { stdout } = process;
      const [descriptors, threads] = [count('fd'), count('task')];
      const controller = new AbortController();
      globalThis.kept = walk(root, { read: true, signal: controller.signal });
      await globalThis.kept.next();
      if (how === 'left') await globalThis.kept.return();
      if (how === 'aborted') controller.abort();
      await until(() => count('task') === threads);
      stdout.write(`${count('fd') - descriptors}`);
    };
    expect(await reportOf(main, { context: { root: largeTree(), how } })).toBe(0);
  },
);

onLinux()('a slow consumer holds the walk back', async () => {
  const root = makeTree(manyFiles(300, () => ''));
  for (const { path } of await walk(root).toArray()) fs.truncateSync(path, 1e6);
  const main = async (root) => {
    const bytesRead = () =>
      Number(/rchar: (\d+)/.exec(require('node:fs').readFileSync('/proc/self/io'))[1]);
    await require(`${ROOT}/fs`).walk(root, { read: true, limit: 2 }).next();
    // Its workers leave once they have nothing that they may do.
    const names = () =>
      require('node:child_process').execSync(`cat /proc/${process.pid}/task/*/comm 2>&1 || true`);
    await until(() => !names().includes('bagpipe-files'));
    console.log(bytesRead() / 1e6);
  };
  expect(await reportOf(main, { context: root })).toBeLessThan(15);
});
