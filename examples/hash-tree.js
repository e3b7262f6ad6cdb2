'use strict';

// Hashes every file under a directory. It prints the lines that sha256sum would, unless its output is a
// terminal, and then a summary.
//
//   node examples/hash-tree.js [directory] > sums.txt

const { once } = require('node:events');
const { resolve } = require('node:path');
const { walk } = require('../fs');

/** npm runs a script in the package's directory, and says where it was called from. */
const root = process.argv[2]
  ? resolve(process.env.INIT_CWD ?? '.', process.argv[2])
  : resolve(__dirname, '../node_modules');

const totals = { files: 0, bytes: 0, errors: 0 };
const summary = () => `${totals.files} files, ${(totals.bytes / 1e6).toFixed(1)} MB`;
const clearLine = process.stderr.isTTY ? '\r\x1b[K' : '';

/** @param {Error} error */
function report(error) {
  totals.errors++;
  process.stderr.write(`${clearLine}${error.message}\n`);
}

/**
 * A line of sha256sum's, one character for each byte, since a name need not be UTF-8.
 * @param {{ path: string, pathBuffer?: Buffer, hash: string }} entry
 */
function lineOf({ path, pathBuffer, hash }) {
  const name = (pathBuffer ?? Buffer.from(path)).toString('latin1');
  const escaped = name.replace(/[\\\n\r]/g, (special) => JSON.stringify(special).slice(1, -1));
  return `${escaped === name ? '' : '\\'}${hash}  ${escaped}\n`;
}

async function main() {
  const began = performance.now();
  const progress = setInterval(() => clearLine && process.stderr.write(clearLine + summary()), 100);
  let lines = '';
  try {
    for await (const entry of walk(root, { hash: 'sha256', stats: true, onError: report })) {
      totals.files++;
      totals.bytes += entry.stats.size;
      if (process.stdout.isTTY || (lines += lineOf(entry)).length < 65_536) continue;
      if (!process.stdout.write(lines, 'latin1')) await once(process.stdout, 'drain');
      lines = '';
    }
  } catch (badRoot) {
    report(/** @type {Error} */ (badRoot));
  }
  clearInterval(progress);
  process.stdout.write(lines, 'latin1');
  const seconds = ((performance.now() - began) / 1000).toFixed(2);
  console.error(
    `${clearLine}Hashed ${summary()} in ${seconds} s, with ${totals.errors} errors, under ${root}`,
  );
  if (process.stdout.isTTY) console.error('Send the output to a file or a pipe to get the hashes.');
  process.exitCode = totals.errors > 0 ? 1 : 0;
}

// As when piped into `head`.
process.stdout.on('error', () => process.exit(1));
main();
