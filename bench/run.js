'use strict';

// npm run bench [-- <text that a row's name holds>...] [--samples=5] [--chart]
//
// Each sample is a fresh process, contestants take turns, and the median is reported.

const { execFile } = require('node:child_process');
const os = require('node:os');
const path = require('node:path');
const { parseArgs, promisify } = require('node:util');
const { writeChart } = require('./chart');
const { writeLimitChart } = require('./simulation/chart');
const { suites, titleOf } = require('./suites');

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
  const rounds = row.isSampledOnce ? 1 : Number(flags.samples) * (row.isShort ? 5 : 1);
  for (let round = 0; round < rounds; round++) {
    for (const name of row.contestants) {
      const args = [
        ...(row.flags ?? []),
        path.join(__dirname, 'sample.js'),
        titleOf(row),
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

/** @typedef {{ row: Row, results: Awaited<ReturnType<typeof measure>> }} Measured */

/** @param {string[][]} lines The first is the heading. */
function printTable([heading, ...body]) {
  const rule = heading.map((_, column) => (column === 0 ? '---' : '--:'));
  for (const cells of [heading, rule, ...body]) console.log(`| ${cells.join(' | ')} |`);
  console.log();
}

/**
 * How many times better than this contestant we are, by the first figure. Below 1 is a loss.
 * @param {Measured} measured
 * @param {Sample} figures
 */
function ratioOf({ row, results }, figures) {
  const [ours, theirs] = [results[0].figures, figures].map((sample) => Object.values(sample)[0]);
  return rounded(row.isMoreBetter ? ours / theirs : theirs / ours);
}

/** @param {Measured} measured A line for each contestant, with every figure. */
function printRow(measured) {
  const { row, results } = measured;
  printTable([
    [row.name, ...Object.keys(results[0].figures), 'ratio'],
    ...results.map(({ name, figures }) => [
      name,
      ...Object.values(figures).map(rounded),
      ratioOf(measured, figures),
    ]),
  ]);
}

/** @param {Measured[]} group A line for each row, with each peer's ratio in parentheses. */
function printGroup(group) {
  const names = [...new Set(group.flatMap(({ row }) => row.contestants))];
  const [unit] = Object.keys(group[0].results[0].figures);
  const lines = group.map((measured) => {
    const cells = names.map((wanted) => {
      const index = measured.results.findIndex(({ name }) => name === wanted);
      if (index === -1) return '';
      const { figures } = measured.results[index];
      return rounded(figures[unit]) + (index === 0 ? '' : ` (${ratioOf(measured, figures)})`);
    });
    return [measured.row.name, ...cells];
  });
  printTable([[`${group[0].row.group}, ${unit}`, ...names], ...lines]);
}

async function main() {
  const cpus = os.cpus();
  console.log(`Node ${process.version}, ${os.type()}, ${cpus.length} cores of ${cpus[0].model}\n`);
  const isWanted = (/** @type {Row} */ row) =>
    filters.length === 0 || filters.some((text) => titleOf(row).includes(text));
  const charted = [];
  for (const suite of suites) {
    const rows = suite.rows.filter(isWanted);
    if (rows.length === 0) continue;
    const fixture = await suite.setUp?.();
    try {
      /** @type {Measured[]} */
      const group = [];
      for (const [index, row] of rows.entries()) {
        const results = await measure(row, fixture?.context ?? null);
        if (!row.group) printRow({ row, results });
        else group.push({ row, results });
        if (row.group && row.group !== rows[index + 1]?.group) printGroup(group.splice(0));
        if (row.isCharted) charted.push({ title: row.name, results });
      }
    } finally {
      await fixture?.tearDown();
    }
  }
  if (!flags.chart) return;
  if (charted.length > 0) writeChart(path.join(__dirname, '../docs/files.svg'), charted);
  writeLimitChart(path.join(__dirname, '../docs/adaptive.svg'));
}

main();
