'use strict';

const { start } = require('../support/helpers');
const { useTrees } = require('../support/trees');

const makeTree = useTrees();

test("the lint finds a cycle through a type import, and each way to write another module's field", async () => {
  const project = makeTree({
    'index.js': `
      const { Counter } = require('./lib/counter');
      const counter = new Counter();
      counter.count = 1;
      counter.count++;
      [counter.count] = [counter.count + 1];
      counter.add();`,
    'lib/counter.js': `
      /** @typedef {import('../index.js')} Index */
      class Counter {
        count = 0;
        add() { this.count++; }
      }
      module.exports = { Counter };`,
  });
  const script = require.resolve('../../scripts/check-modules');
  const { code, stderr } = await start(process.execPath, [script, project]).result;
  expect([code, ...stderr.replaceAll('\\', '/').trim().split('\n')]).toEqual([
    1,
    expect.stringMatching(/^Import cycle: .*counter.js -> index.js/),
    ...[4, 5, 6].map(
      (line) => `index.js:${line} writes \`counter.count\`, a field of lib/counter.js`,
    ),
  ]);
});
