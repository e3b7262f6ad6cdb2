'use strict';

const { start } = require('../support/helpers');
const { useTrees } = require('../support/trees');

const makeTree = useTrees();

test('every native export answers wrong and stale values with an error, never an abort', async () => {
  const args = ['--expose-gc', require.resolve('../support/misuse')];
  const { stdout, ...ending } = await start(process.execPath, args, {
    cwd: makeTree({ name: 'text' }),
  }).result;
  expect(ending).toEqual({ code: 0, signal: null, stderr: '' });
  const { returned, threw, panicked, missedOps } = JSON.parse(stdout);
  expect([returned > 20_000, threw > 20_000, panicked, missedOps]).toEqual([true, true, 0, []]);
});
