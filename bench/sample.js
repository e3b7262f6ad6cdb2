'use strict';

// Takes one sample, in a process of its own: node sample.js <row> <contestant> <context>

const { suites } = require('./suites');

const [name, contestant, context] = process.argv.slice(2);
const row = suites.flatMap((suite) => suite.rows).find((row) => row.name === name);

row?.sample(contestant, JSON.parse(context)).then((sample) => {
  process.stdout.write(JSON.stringify(sample), () => process.exit());
});
