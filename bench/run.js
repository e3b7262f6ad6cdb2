'use strict';

// npm run bench [-- <text that a row's name holds>...] [--samples=5] [--chart]
//
// Each sample is a fresh process, contestants take turns, and the median is reported.

const { execFile } = require('node:child_process');
const os = require('node:os');
const path = require('node:path');
const { parseArgs, promisify } = require('node:util');
const { writeChart } = require('./chart');
const { suites } = require('./suites');

/** @typedef {import('./suites').Row} Row */
/** @typedef {import('./suites').Sample} Sample */

const { values: flags, positionals: filters } = parseArgs({
  options: { samples: { type: 'string', default: '5' }, chart: { type: 'boolean' } },
  allowPositionals: true,
});

/** @param {number[]} values */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** @param {number} value */
const rounded = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

/**
 * @param {Row} row
 * @param {unknown} context
 */
async function measure(row, context) {
  /** @type {Record<string, Sample[]>} */
  const samples = Object.fromEntries(row.contestants.map((name) => [name, []]));
  for (let round = 0; round < Number(flags.samples); round++) {
    for (const name of row.contestants) {
      const args = [
        ...(row.flags ?? []),
        path.join(__dirname, 'sample.js'),
        row.name,
        name,
        JSON.stringify(context),
      ];
      const { stdout } = await promisify(execFile)(process.execPath, args);
      samples[name].push(JSON.parse(stdout));
    }
  }
  return row.contestants.map((name) => {
    const medians = Object.keys(samples[name][0]).map((key) => [
      key,
      median(samples[name].map((sample) => sample[key])),
    ]);
    return { name, figures: /** @type {Sample} */ (Object.fromEntries(medians)) };
  });
}

/**
 * Prints a Markdown table. The ratio is of the first figure, to that of the first contestant.
 * @param {Row} row
 * @param {Awaited<ReturnType<typeof measure>>} results
 */
function print(row, results) {
  const columns = Object.keys(results[0].figures);
  const ours = results[0].figures[columns[0]];
  const line = (/** @type {string[]} */ cells) => console.log(`| ${cells.join(' | ')} |`);
  line([row.name, ...columns, 'ratio']);
  line(['---', ...columns.map(() => '--:'), '--:']);
  for (const { name, figures } of results) {
    line([
      name,
      ...columns.map((column) => rounded(figures[column])),
      rounded(figures[columns[0]] / ours),
    ]);
  }
  console.log();
}

async function main() {
  const cpus = os.cpus();
  console.log(`Node ${process.version}, ${os.type()}, ${cpus.length} cores of ${cpus[0].model}\n`);
  const isWanted = (/** @type {Row} */ row) =>
    filters.length === 0 || filters.some((text) => row.name.includes(text));
  const charted = [];
  for (const suite of suites) {
    const rows = suite.rows.filter(isWanted);
    if (rows.length === 0) continue;
    const fixture = await suite.setUp?.();
    try {
      for (const row of rows) {
        const results = await measure(row, fixture?.context ?? null);
        print(row, results);
        if (row.isCharted) charted.push({ title: row.name, results });
      }
    } finally {
      await fixture?.tearDown();
    }
  }
  if (flags.chart) writeChart(path.join(__dirname, '../docs/files.svg'), charted);
}

main();
