'use strict';

const fs = require('node:fs');
const { ROOT, start } = require('../support/helpers');

test('the declarations infer what the files in __test__/types expect', async () => {
  const flags =
    '--noEmit --strict --exactOptionalPropertyTypes --module node16 --target es2022 --types node'.split(
      ' ',
    );
  const files = ['__test__/types/usage.mts', '__test__/types/usage.cts'];
  const args = [require.resolve('typescript/bin/tsc'), ...flags, ...files];
  expect(await start(process.execPath, args, { cwd: ROOT }).result).toMatchObject({
    stdout: '',
    code: 0,
  });
});

test('an ES module can import each public type by name', () => {
  const read = (name) => fs.readFileSync(`${ROOT}/${name}`, 'utf8');
  const [declared] = read('index.d.ts').split('type Subscribe');
  const names = Array.from(
    declared.matchAll(/^ {2}(?:interface|type) (\w+)/gm),
    ([, name]) => name,
  );
  expect(/export type {([^}]*)}/.exec(read('index.d.mts'))[1].match(/\w+/g)).toEqual(names.sort());
});
