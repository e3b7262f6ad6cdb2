'use strict';

// Which back end is chosen, and what is said when the addon cannot be used.

const { ROOT, reportOf, start } = require('../support/helpers');
const { describeWasm } = require('../support/requires');

const REPORT = `
  const messageOf = (use) => { try { use(); return 'works' } catch (error) { return error.message } };
  const Bagpipe = require(${JSON.stringify(ROOT)});
  const fs = messageOf(() => require(${JSON.stringify(`${ROOT}/fs`)}));
  const shared = messageOf(() => new Bagpipe(1, { shared: { name: 'a' } }));
  new Bagpipe(1, { timeout: 1 }).push(() => {}, ({ name }) => console.log(JSON.stringify([Bagpipe.backend, name, fs, shared])));`;

function run({ flags = [], before = '', backend = '' }) {
  const env = { ...process.env, BAGPIPE_BACKEND: backend };
  return start(process.execPath, [...flags, '-e', `${before};${REPORT}`], { env }).result;
}

const ON_VAX = "Object.defineProperty(process, 'arch', { value: 'vax' })";
const OLD_GLIBC = "process.dlopen = () => { throw new Error(`version 'GLIBC_2.34' not found`) }";

test.each(['', 'native'])('with BAGPIPE_BACKEND=%s it is the addon', async (backend) => {
  expect(JSON.parse((await run({ backend })).stdout)).toEqual([
    'native',
    'BagpipeTimeoutError',
    'works',
    'works',
  ]);
});

test.each([
  [
    { backend: 'native', before: ON_VAX },
    /BAGPIPE_BACKEND=native needs .*-vax: the package has no binary/,
  ],
  [{ backend: 'wasi' }, /to be 'native' or 'wasm', but received 'wasi'/],
  [
    { before: `${ON_VAX}; delete globalThis.WebAssembly` },
    /-vax: .*needs Rust.\s+WebAssembly is not available either: it is disabled/,
  ],
])('with %j it does not load', async (how, message) => {
  expect(await run(how)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});

describeWasm('the limiter works on WebAssembly, and the rest names the cause', () => {
  test.each([
    [{ backend: 'wasm' }, 'BAGPIPE_BACKEND is `wasm`'],
    [{ flags: ['--no-addons'] }, 'addons is disabled'],
    [{ before: ON_VAX }, '-vax: the package has no binary for this platform'],
    [{ before: OLD_GLIBC }, "version 'GLIBC_2.34' not found"],
    [
      { before: 'globalThis.SharedArrayBuffer = ArrayBuffer' },
      'SharedArrayBuffer has been replaced',
    ],
  ])('with %j', async (how, cause) => {
    const [backend, name, ...messages] = JSON.parse((await run(how)).stdout);
    expect([backend, name]).toEqual(['wasm', 'BagpipeTimeoutError']);
    for (const message of messages) expect(message).toMatch(new RegExp(`on ${process.platform}-`));
    expect(messages).toEqual([expect.stringContaining(cause), expect.stringContaining(cause)]);
  });

  test('when its memory is nearly full, tasks are refused, and nothing else is harmed', async () => {
    const main = async () => {
      const pipe = new Bagpipe(1);
      const add = (n) =>
        pipe.add(() => 'ran', { key: `${n}`.padEnd(2 ** 20) }).catch(({ code }) => code);
      pipe.pause();
      const outcomes = Array.from({ length: 150 }, (_, n) => add(n));
      pipe.resume();
      console.log(JSON.stringify([...new Set(await Promise.all(outcomes)), await add(0)]));
    };
    const env = { ...process.env, BAGPIPE_BACKEND: 'wasm' };
    const report = await reportOf(main, { env, flags: ['--wasm-max-mem-pages=1600'] });
    expect(report).toEqual(['ran', 'ERR_BAGPIPE_REFUSED', 'ran']);
  });

  test('a list that outgrows the memory of the module comes back whole', async () => {
    const script = `
      const pipe = new (require(${JSON.stringify(ROOT)}))(1);
      for (let n = 0; n < 3e5; n++) pipe.push(Number, n);
      console.log(pipe.queue.at(-1).args[0], pipe.clear());`;
    const env = { ...process.env, BAGPIPE_BACKEND: 'wasm' };
    expect((await start(process.execPath, ['-e', script], { env }).result).stdout).toBe(
      '299999 299999\n',
    );
  });
});
