'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { promisify } = require('node:util');
const fc = require('fast-check');
const Bagpipe = require('../..');
const { readFile } = require('../../fs');
const { onLinux, reportOf, sleep } = require('../support/helpers');
const { useTrees } = require('../support/trees');

const makeTree = useTrees();

/** What a caller can tell of a read: a throw, or the arguments of the callback. */
function observe(read, ...args) {
  const describe = (value) =>
    value?.message ? { ...value, name: value.name, message: value.message } : value;
  return new Promise((resolve) =>
    read(...args, (...results) => resolve(results.map(describe))),
  ).catch((thrown) => ({ thrown: describe(thrown) }));
}

test('gives what fs.readFile gives, over paths, encodings, sizes and errors', async () => {
  const root = makeTree({
    directory: null,
    link: { link: 'file' },
    broken: { link: 'x' },
    loop: { link: 'loop' },
  });
  const name = fc.oneof(
    { weight: 3, arbitrary: fc.constantFrom('file', 'link', 'é 😀.txt') },
    fc.constantFrom(
      'missing',
      'directory',
      'broken',
      'loop',
      'file/child',
      'x'.repeat(300),
      'nul\0',
    ),
  );
  const form = fc.constantFrom(
    String,
    Buffer.from,
    pathToFileURL,
    (file) => path.relative('.', file),
    () => '',
    () => null,
  );
  const encoding = fc.constantFrom(
    undefined,
    null,
    '',
    'utf8',
    'UTF-8',
    'utf16le',
    'latin1',
    'ascii',
    'hex',
    'base64url',
    'buffer',
    'nonsense',
    5,
  );
  const options = fc.oneof(
    encoding,
    fc.record({ encoding, flag: fc.constantFrom('r', 'r+', 'nonsense') }, { requiredKeys: [] }),
  );
  const size = fc.oneof(
    { weight: 9, arbitrary: fc.nat(9000) },
    fc.constantFrom(0, 2 ** 18, 2 ** 18 + 1, 2 ** 20, 2 ** 20 + 1),
  );
  const filling = fc.oneof(fc.uint8Array({ minLength: 1 }), fc.constant('\ufeffé\r\n'));

  const property = fc.asyncProperty(
    name,
    form,
    options,
    size,
    filling,
    async (name, form, options, size, filling) => {
      for (const file of ['file', 'é 😀.txt'])
        fs.writeFileSync(path.join(root, file), Buffer.alloc(size, filling));
      const given = form(path.join(root, name));
      const [ours, nodes] = await Promise.all(
        [readFile, fs.readFile].map((read) => observe(read, given, options)),
      );
      if (Buffer.isBuffer(nodes[1]))
        expect([ours[0], nodes[1].equals(ours[1])]).toEqual([null, true]);
      else expect(ours).toEqual(nodes);
    },
  );
  await fc.assert(property, { seed: 20_270_102, numRuns: 1000 });
});

test('returns a promise without a callback', async () => {
  const root = makeTree({ a: 'text' });
  await expect(readFile(path.join(root, 'a'), 'utf8')).resolves.toBe('text');
  await expect(promisify(readFile)(path.join(root, 'a'))).resolves.toEqual(Buffer.from('text'));
  await expect(readFile(path.join(root, 'b'))).rejects.toMatchObject({ code: 'ENOENT' });
  await expect(readFile({})).rejects.toMatchObject({ code: 'ERR_INVALID_ARG_TYPE' });
});

test("a Buffer is the caller's own, whatever its size and batch", async () => {
  const sizes = [0, 1, 100, 700_000, 700_001, 3_000_000];
  const root = makeTree(Object.fromEntries(sizes.map((size, n) => [size, Buffer.alloc(size, n)])));
  const buffers = await Promise.all(sizes.map((size) => readFile(path.join(root, `${size}`))));
  expect(buffers.map((data) => data.buffer.byteLength)).toEqual(sizes);
  expect(buffers.every((data, n) => data.equals(Buffer.alloc(sizes[n], n)))).toBe(true);
});

test('reads a descriptor and a FileHandle, as Node does', async () => {
  const file = path.join(makeTree({ a: 'text' }), 'a');
  for (const form of [(handle) => handle, (handle) => handle.fd]) {
    const handle = await fs.promises.open(file);
    await expect(readFile(form(handle), 'utf8')).resolves.toBe('text');
    await handle.close();
  }
});

test.each([true, false])(
  "a signal gives Node's AbortError (aborted beforehand: %p)",
  async (isEarly) => {
    const controller = new AbortController();
    if (isEarly) controller.abort('why');
    const result = readFile(__filename, { signal: controller.signal });
    controller.abort('why');
    await expect(result).rejects.toMatchObject({
      name: 'AbortError',
      code: 'ABORT_ERR',
      cause: 'why',
    });
  },
);

test('each callback keeps its async context, through a pipe', async () => {
  const [storage, pipe] = [new AsyncLocalStorage(), new Bagpipe(2)];
  const read = () =>
    new Promise((resolve) => pipe.push(readFile, __filename, () => resolve(storage.getStore())));
  const ids = Array.from({ length: 100 }, (_, id) => id);
  expect(await Promise.all(ids.map((id) => storage.run(id, read)))).toEqual(ids);
});

test('a callback that throws loses nothing else of its batch', async () => {
  const main = () => {
    let uncaught = 0;
    process.on('uncaughtException', () => uncaught++).on('exit', () => console.log(uncaught));
    for (let n = 0; n < 50; n++)
      require(`${ROOT}/fs`).readFile(`${ROOT}/LICENSE`, () => JSON.parse('{'));
    block(50);
  };
  expect(await reportOf(main)).toBe(50);
});

onLinux()('a file too large for a Buffer is refused as Node refuses it', async () => {
  const file = path.join(makeTree({ sparse: '' }), 'sparse');
  fs.truncateSync(file, 2 ** 31);
  await expect(readFile(file)).rejects.toMatchObject({ code: 'ERR_FS_FILE_TOO_LARGE' });
});

onLinux()('reads files that report no size, devices, and names that are not UTF-8', async () => {
  const odd = Buffer.concat([Buffer.from(`${makeTree()}/`), Buffer.from([0xff])]);
  fs.writeFileSync(odd, 'odd');
  for (const file of ['/proc/version', '/proc/self/cmdline', '/dev/null', odd]) {
    expect(await readFile(file, 'latin1')).toBe(fs.readFileSync(file, 'latin1'));
  }
});

onLinux()('reads a FIFO that is fed slowly, while other reads go on', async () => {
  const fifo = path.join(makeTree(), 'fifo');
  execFileSync('mkfifo', [fifo]);
  const result = readFile(fifo, 'utf8');
  const writer = await fs.promises.open(fifo, 'w');
  for (const part of ['one ', 'two']) {
    await sleep(20);
    await readFile(__filename);
    await writer.write(part);
  }
  await writer.close();
  expect(await result).toBe('one two');
});
