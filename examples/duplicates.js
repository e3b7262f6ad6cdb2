'use strict';

// Finds files with the same contents. Only files that share their size with another are read.
//
//   node examples/duplicates.js [directory]

const Bagpipe = require('..');
const { hashFile, walk } = require('../fs');

/** @typedef {{ path: string, pathBuffer?: Buffer, stats: import('../fs').Stats }} File */

/** @param {Error} error */
function report(error) {
  console.error(error.message);
  process.exitCode = 1;
}

/**
 * The groups of two or more files with the same key. A file with no key is left out.
 * @param {File[]} files
 * @param {(file: File, index: number) => unknown} keyOf
 */
function groupsOf(files, keyOf) {
  /** @type {Map<unknown, File[]>} */
  const groups = new Map();
  for (const [index, file] of files.entries()) {
    const key = keyOf(file, index);
    if (key && !groups.get(key)?.push(file)) groups.set(key, [file]);
  }
  return [...groups.values()].filter((group) => group.length > 1);
}

async function main() {
  const all = await walk(process.argv[2] ?? '.', { stats: true, onError: report }).toArray();
  // Hard links to one file take no extra space.
  const files = [
    ...new Map(all.map((file) => [`${file.stats.dev}:${file.stats.ino}`, file])).values(),
  ];
  const candidates = groupsOf(files, ({ stats }) => stats.size).flat();
  const hashes = await new Bagpipe(32).map(candidates, ({ path, pathBuffer }) =>
    hashFile(pathBuffer ?? path, 'sha256').catch(report),
  );

  /** @param {File[]} group */
  const wasted = (group) => (group.length - 1) * group[0].stats.size;
  const groups = groupsOf(candidates, (_, index) => hashes[index]).sort(
    (a, b) => wasted(b) - wasted(a),
  );
  for (const group of groups)
    console.log(
      `${group
        .map(({ path }) => path)
        .sort()
        .join('\n')}\n`,
    );
  const bytes = groups.reduce((sum, group) => sum + wasted(group), 0);
  console.log(`${groups.length} groups of equal files, with ${bytes} bytes to spare`);
}

main().catch(report);
