'use strict';

const { start } = require('./support/helpers');
const { useTrees } = require('./support/trees');

const makeTree = useTrees();

test('every native export answers wrong and stale values with an error, never an abort', async () => {
  const args = ['--expose-gc', require.resolve('./support/misuse')];
  const { stdout, ...ending } = await start(process.execPath, args, {
    cwd: makeTree({ name: 'text' }),
  }).result;
  expect(ending).toEqual({ code: 0, signal: null, stderr: '' });
  const { returned, threw, panicked } = JSON.parse(stdout);
  expect([returned > 20_000, threw > 20_000, panicked]).toEqual([true, true, 0]);
});

test('memory that JavaScript could detach is not used for the registers', async () => {
  const script = `globalThis.SharedArrayBuffer = ArrayBuffer; require(${JSON.stringify(require.resolve('..'))})`;
  const { stderr } = await start(process.execPath, ['-e', script]).result;
  expect(stderr).toMatch('The global SharedArrayBuffer has been replaced');
});

test('with no binary, the error names the platform and says how to build one', async () => {
  const script = `Object.defineProperty(process, 'arch', { value: 'vax' }); require(${JSON.stringify(require.resolve('..'))})`;
  const { stderr } = await start(process.execPath, ['-e', script]).result;
  expect(stderr).toMatch(
    new RegExp(`no working binary for ${process.platform}-vax\\. To build one, install Rust`),
  );
});
