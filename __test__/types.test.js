'use strict';

const { ROOT, start } = require('./support/helpers');

test('the declarations infer what __test__/types/usage.mts expects', async () => {
  const flags = '--noEmit --strict --module node16 --target es2022 --types node'.split(' ');
  const args = [require.resolve('typescript/bin/tsc'), ...flags, '__test__/types/usage.mts'];
  expect(await start(process.execPath, args, { cwd: ROOT }).result).toMatchObject({
    stdout: '',
    code: 0,
  });
});
