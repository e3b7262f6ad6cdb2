'use strict';

// Files against the system's limits: odd names, permissions, FIFOs, descriptors, threads and memory.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { hashFile, readFile, walk } = require('../../fs');
const { onLinux, programOf, reportOf, sleep, start, until } = require('../support/helpers');
const { describeWith } = require('../support/requires');
const { manyFiles, relativePaths, useTrees } = require('../support/trees');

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
  await start('sh', ['-c', script, 'sh', ...fifos]).result;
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

  const hashWithFew = async ({ root, free, limit, walks }) => {
    const fs = require('node:fs');
    const { walk } = require(`${ROOT}/fs`);
    const [{ stdout }, taken, codes] = [process, [], new Set()];
    try {
      for (;;) taken.push(fs.openSync('/dev/null'));
    } catch {
      taken.slice(0, free).forEach((descriptor) => fs.closeSync(descriptor));
    }
    const options = { hash: 'md5', gitignore: true, limit, onError: ({ code }) => codes.add(code) };
    const all = await Promise.all(
      Array.from({ length: walks }, () => walk(root, options).toArray()),
    );
    stdout.write(JSON.stringify([all.flat().length, ...codes]));
  };

  // A wait for each of the 200 directories would outlast the test.
  test('with one left, a walk that goes on past errors waits once', async () => {
    const context = { root: largeTree(), free: 1, limit: 2, walks: 1 };
    expect(await reportOf(hashWithFew, { context, descriptors: 64 })).toEqual([0, 'EMFILE']);
  });

  test('work waits for the descriptor of a hash that takes seconds', async () => {
    const root = makeTree({ huge: '', small: '' });
    fs.truncateSync(`${root}/huge`, 1.5e9);
    const main = async (root) => {
      const fs = require('node:fs');
      const { hashFile, readFile } = require(`${ROOT}/fs`);
      const { stdout } = process;
      let last;
      try {
        for (;;) last = fs.openSync('/dev/null');
      } catch {
        fs.closeSync(last);
      }
      const hash = hashFile(`${root}/huge`, 'md5');
      await sleep(50);
      const [text] = await Promise.all([readFile(`${root}/small`, 'utf8'), hash]);
      stdout.write(JSON.stringify(text));
    };
    expect(await reportOf(main, { context: root, descriptors: 64 })).toBe('');
  });

  test.each([
    [4, 8, 1],
    [2, 8, 1],
    [3, 2, 10],
  ])('%i are enough for a deep tree, with limit %i, in %i walks', async (free, limit, walks) => {
    const names = Array.from({ length: 256 }, (_, n) =>
      [...n.toString(4).padStart(4, 0)].join('/'),
    );
    const root = makeTree({
      ...Object.fromEntries(
        names.flatMap((name) => ['a', 'b'].map((file) => [`${name}/${file}`, ''])),
      ),
      '.git/HEAD': '',
      '.git/config': '[include]\npath = more',
      '.git/more': '[core]\nexcludesFile = .git/patterns',
      '.git/patterns': 'b',
    });
    const context = { root, free, limit, walks };
    expect(await reportOf(hashWithFew, { context, descriptors: 64 })).toEqual([256 * walks]);
  });
});

test('walks that are dropped after one entry are collected, with what they read ahead', async () => {
  const root = makeTree(manyFiles(60, () => Buffer.alloc(100_000)));
  const main = async (root) => {
    const { walk } = require(`${ROOT}/fs`);
    const before = process.memoryUsage.rss();
    for (let round = 0; round < 200; round++) await walk(root, { read: true }).next();
    console.log((process.memoryUsage.rss() - before) / 1e6);
  };
  // All of them together would be over 800 MB.
  expect(await reportOf(main, { context: root })).toBeLessThan(400);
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

test('a directory in which nothing can match is not opened', async () => {
  const root = makeTree({
    'a.js': '',
    'src/b.js': '',
    'packages/c/package.json': '',
    'data/d': '',
  });
  fs.chmodSync(`${root}/data`, 0);
  const main = async (root) => {
    const { walk } = require(`${ROOT}/fs`);
    if (process.getuid() === 0) process.setuid(65534);
    const includes = [
      '*.js',
      '{src,lib}/**',
      'packages/*/package.json',
      '@(src|lib)/!(a).js',
      '!(data)/**/*.js',
      ['**', '!data/**'],
      ['**', '!data'],
      ['**', '!d*/*'],
    ];
    const options = [
      ...includes.map((include) => ({ include })),
      ...['data/**', 'data/**/*', 'd*/*'].map((exclude) => ({ exclude })),
    ];
    console.log(
      JSON.stringify(
        await Promise.all(options.map(async (each) => (await walk(root, each).toArray()).length)),
      ),
    );
  };
  const counts = await reportOf(main, { context: root }).finally(() =>
    fs.chmodSync(`${root}/data`, 0o755),
  );
  expect(counts).toEqual([1, 1, 1, 1, 1, 3, 3, 3, 3, 3, 3]);
});

describeWith(['perl'], 'a file that another process holds a lease on', () => {
  test.each([
    ['readFile', (file) => readFile(file, 'utf8')],
    ['walk', async (file) => (await walk(path.dirname(file), { read: 'utf8' }).toArray())[0].data],
    [
      'hashFile',
      async (file) =>
        (await hashFile(file, 'md5')) === '1cb251ec0d568de6a929b520c4aed8d1' && 'text',
    ],
  ])('is read by %s once the lease is given up', async (_, read) => {
    const file = path.join(makeTree({ leased: 'text' }), 'leased');
    // 1024 is F_SETLEASE, and 1 a write lease. SIGIO asks for it back.
    const script =
      '$| = 1; $SIG{IO} = sub { exit }; open F, "+<", $ARGV[0]; fcntl F, 1024, 1 or die; print "held"; sleep';
    const holder = start('perl', ['-e', script, file]);
    await until(() => holder.output.stdout === 'held');
    expect([await read(file), (await holder.result).code]).toEqual(['text', 0]);
  });
});

test('a relative path means what it meant at the call', async () => {
  const root = makeTree({ file: 'outer', 'inner/file': 'inner', 'inner/fifo': 'inner' });
  execFileSync('mkfifo', [`${root}/fifo`]);
  const main = async () => {
    const { hashFile, readFile } = require(`${ROOT}/fs`);
    const expected = await hashFile('file', 'md5');
    const paths = [...Array(500).fill('file'), Buffer.from('file'), 'fifo'];
    const reads = Promise.all(paths.map((path) => readFile(path, 'utf8')));
    const [hash, missing] = [
      hashFile('file', 'md5'),
      readFile('missing').catch((error) => error.path),
    ];
    process.chdir('inner');
    await require('node:fs').promises.writeFile('../fifo', 'outer');
    console.log(
      JSON.stringify([...new Set(await reads), (await hash) === expected, await missing]),
    );
  };
  expect(await reportOf(main, { cwd: root })).toEqual(['outer', true, 'missing']);
});

test('a relative path is read from the working directory, whatever has become of its name', async () => {
  const root = makeTree({ 'old/in/file': 'real', 'other/in/file': 'other' });
  const main = async (root) => {
    const fs = require('node:fs');
    const { hashFile, readFile, walk } = require(`${ROOT}/fs`);
    const expected = await hashFile('file', 'md5');
    const renamed = Buffer.from(`${root}/\xff`, 'latin1');
    fs.renameSync(`${root}/old`, renamed);
    fs.renameSync(`${root}/other`, `${root}/old`);
    const results = [await readFile('file', 'utf8'), (await hashFile('file', 'md5')) === expected];
    fs.renameSync(renamed, `${root}/shut`);
    fs.chmodSync(`${root}/shut`, 0);
    if (process.getuid() === 0) process.setuid(65534);
    const [{ hash }] = await walk('.', { hash: 'md5' }).toArray();
    results.push(await readFile('file', 'utf8'), (await hashFile('file', 'md5')) === expected);
    console.log(JSON.stringify([...results, hash === expected]));
  };
  const report = await reportOf(main, { cwd: `${root}/old/in`, context: root }).finally(() =>
    fs.chmodSync(`${root}/shut`, 0o755),
  );
  expect(report).toEqual(['real', true, 'real', true, true]);
});

test('a file above the bound on bytes is read only when the consumer asks for it', async () => {
  const root = makeTree({ a: '', b: '', 'c/d': '' });
  for (const name of ['a', 'b', 'c/d']) fs.truncateSync(`${root}/${name}`, 50e6);
  const main = async (root) => {
    const { readFileSync } = require('node:fs');
    const names = () =>
      require('node:child_process').execSync(`cat /proc/${process.pid}/task/*/comm 2>&1 || true`);
    const filesRead = [];
    for await (const _ of require(`${ROOT}/fs`).walk(root, { read: true, limit: 4 })) {
      await until(() => !names().includes('bagpipe-files'));
      filesRead.push(Math.round(/rchar: (\d+)/.exec(readFileSync('/proc/self/io'))[1] / 50e6));
    }
    console.log(JSON.stringify(filesRead));
  };
  expect(await reportOf(main, { context: root })).toEqual([1, 2, 3]);
});

test('a path that is kept does not keep the rest of its batch', async () => {
  const main = async (root) => {
    const { walk } = require(`${ROOT}/fs`);
    const kept = [];
    const used = () => gc() ?? process.memoryUsage().heapUsed;
    const keepSome = async () =>
      kept.push(
        ...(await walk(root).toArray()).filter((_, n) => n % 500 === 0).map(({ path }) => path),
      );
    await keepSome().then(keepSome).then(keepSome);
    const before = used();
    for (let round = 0; round < 20; round++) await keepSome();
    console.log((used() - before) / 1e6);
  };
  // All the paths together would be 15 MB.
  expect(await reportOf(main, { context: largeTree(), flags: ['--expose-gc'] })).toBeLessThan(2);
});

test('many walks at once leave turns for the event loop and for a read', async () => {
  const main = async (root) => {
    const { readFile, walk } = require(`${ROOT}/fs`);
    let [entries, finished, atLastTurn, most] = [0, 0, 0, 0];
    const noteTurn = () => ([most, atLastTurn] = [Math.max(most, entries - atLastTurn), entries]);
    setInterval(noteTurn, 1).unref();
    const walks = Array.from({ length: 300 }, async () => {
      for await (const _ of walk(root, { read: true })) entries++;
      finished++;
    });
    const finishedBeforeRead = await readFile(`${root}/0/0`).then(() => finished);
    await Promise.all(walks);
    console.log(JSON.stringify([entries, finishedBeforeRead < 150, most < entries / 10]));
  };
  expect(await reportOf(main, { context: makeTree(manyFiles(2000)) })).toEqual([
    600_000,
    true,
    true,
  ]);
});

test('walks work, quietly, in little address space', async () => {
  const main = async (root) => {
    const { walk } = require(`${ROOT}/fs`);
    const walks = Array.from({ length: 20 }, () => walk(root, { read: true, limit: 16 }).toArray());
    console.log((await Promise.all(walks)).flat().length);
  };
  // Node's own need differs between versions, so the bound is set from what an idle process has.
  const idle = () =>
    console.log(/VmPeak:\s*(\d+)/.exec(require('node:fs').readFileSync('/proc/self/status'))[1]);
  const script = `ulimit -v ${(await reportOf(idle)) + 700_000} && exec "$@"`;
  const program = programOf(main, makeTree(manyFiles(1000)));
  const { result } = start('sh', ['-c', script, 'sh', process.execPath, '-e', program]);
  expect(await result).toEqual({ code: 0, signal: null, stdout: '20000\n', stderr: '' });
});

test('a path that is too long to open is an error, and not an overflow', async () => {
  const root = makeTree();
  const script = 'for (let n = 0; n < 2100; n++) { fs.mkdirSync("d"); process.chdir("d"); }';
  execFileSync(process.execPath, ['-e', script], { cwd: root });
  const error = await walk(root)
    .toArray()
    .catch((error) => error);
  execFileSync('rm', ['-r', `${root}/d`]);
  expect(error.code).toBe('ENAMETOOLONG');
});
