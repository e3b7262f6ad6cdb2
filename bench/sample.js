'use strict';

// Takes one sample, in a process of its own: node sample.js <row> <contestant> <context>

const { suites, titleOf } = require('./suites');

const [name, contestant, context] = process.argv.slice(2);
const row = suites.flatMap((suite) => suite.rows).find((row) => titleOf(row) === name);

row?.sample(contestant, JSON.parse(context)).then((sample) => {
  process.stdout.write(JSON.stringify(sample), () => process.exit());
});
