'use strict';

// Hashes every file under a directory, and prints the lines that sha256sum would.
//
//   node examples/hash-tree.js [directory] > sums.txt

const { createHash } = require('node:crypto');
const { createReadStream } = require('node:fs');
const { resolve } = require('node:path');
const Bagpipe = require('..');
const { readFile, walk } = require('../fs');

/** npm runs a script in the package's directory, and says where it was called from. */
const root = process.argv[2]
  ? resolve(process.env.INIT_CWD ?? '.', process.argv[2])
  : resolve(__dirname, '../node_modules');

const pipe = new Bagpipe(10);
const totals = { files: 0, bytes: 0, errors: 0 };
const summary = () => `${totals.files} files, ${(totals.bytes / 1e6).toFixed(1)} MB`;
const clearLine = process.stderr.isTTY ? '\r\x1b[K' : '';

/** @param {Error} error */
function report(error) {
  totals.errors++;
  process.stderr.write(`${clearLine}${error.message}\n`);
}

/** @param {string | Buffer} file */
async function sha256(file) {
  const chunks = await readFile(file).then(
    (data) => [data],
    (error) =>
      error.code === 'ERR_FS_FILE_TOO_LARGE' ? createReadStream(file) : Promise.reject(error),
  );
  const hash = createHash('sha256');
  for await (const chunk of chunks) {
    hash.update(chunk);
    totals.bytes += chunk.length;
  }
  totals.files++;
  return hash.digest('hex');
}

/**
 * A line of sha256sum's, one character for each byte, since a name need not be UTF-8.
 * @param {import('../fs').Entry} entry
 */
async function lineOf({ path, pathBuffer }) {
  const name = (pathBuffer ?? Buffer.from(path)).toString('latin1');
  const escaped = name.replace(/[\\\n\r]/g, (special) => JSON.stringify(special).slice(1, -1));
  const digest = await sha256(pathBuffer ?? path).catch(report);
  return digest ? `${escaped === name ? '' : '\\'}${digest}  ${escaped}\n` : '';
}

async function main() {
  const began = performance.now();
  const progress = setInterval(() => clearLine && process.stderr.write(clearLine + summary()), 100);
  let lines = '';
  const flush = () => {
    process.stderr.write(clearLine);
    process.stdout.write(lines, 'latin1');
    lines = '';
  };
  try {
    for await (const line of pipe.mapIterable(walk(root, { onError: report }), lineOf, {
      ordered: false,
    })) {
      if ((lines += line).length > 65_536) flush();
    }
  } catch (badRoot) {
    report(/** @type {Error} */ (badRoot));
  }
  clearInterval(progress);
  flush();
  const seconds = ((performance.now() - began) / 1000).toFixed(2);
  console.error(`Hashed ${summary()} in ${seconds} s, with ${totals.errors} errors, under ${root}`);
  process.exitCode = totals.errors > 0 ? 1 : 0;
}

// As when piped into `head`.
process.stdout.on('error', () => process.exit(1));
main();
