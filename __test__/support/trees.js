'use strict';

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

/** Returns a function that makes trees, which are removed after the file's tests. */
function useTrees() {
  const base = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'bagpipe-')));
  fs.chmodSync(base, 0o755);
  afterAll(() => fs.rmSync(base, { recursive: true }));
  let count = 0;

  /** Each value is a file's contents, `null` for a directory, or `{ link }`. */
  return function makeTree(entries = {}) {
    const root = path.join(base, `${count++}`);
    fs.mkdirSync(root);
    for (const [name, value] of Object.entries(entries)) {
      const file = path.join(root, name);
      fs.mkdirSync(value === null ? file : path.dirname(file), { recursive: true });
      if (typeof value?.link === 'string') fs.symlinkSync(value.link, file);
      else if (value !== null) fs.writeFileSync(file, value);
    }
    return root;
  };
}

/** `count` files, a hundred to a directory. */
const manyFiles = (count, contents = (n) => `${n}`) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, n) => [`${Math.floor(n / 100)}/${n}`, contents(n)]),
  );

/** The sorted paths of these entries from `root`, with `/` between their parts. */
const relativePaths = (root, entries) =>
  entries
    .map((entry) =>
      entry.path
        .slice(root.length + 1)
        .split(path.sep)
        .join('/'),
    )
    .sort();

module.exports = { useTrees, manyFiles, relativePaths };
