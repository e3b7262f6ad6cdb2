'use strict';

// The trees that the file benchmarks run on. Their contents are the same on every run.

const fs = require('node:fs');
const path = require('node:path');

const TEXT = Buffer.alloc(100e6 / 100, 'const text = "as in a source file";\n');

/**
 * @param {string} root
 * @param {number} count
 * @param {(index: number) => string} directoryOf
 * @param {(index: number) => Buffer} contentsOf
 */
function generate(root, count, directoryOf, contentsOf) {
  for (let index = 0, made = null; index < count; index++) {
    const directory = path.join(root, directoryOf(index));
    if (directory !== made) fs.mkdirSync((made = directory), { recursive: true });
    fs.writeFileSync(path.join(directory, `file-${index}.txt`), contentsOf(index));
  }
  return root;
}

/** Twenty files to a directory, and fifty directories to a parent. @param {number} index */
const nested = (index) => `part-${Math.floor(index / 1000)}/dir-${Math.floor(index / 20)}`;

/** From 0.1 to 16 kB, evenly. @param {number} index */
const small = (index) => TEXT.subarray(0, 100 + ((index * 7919) % 15_901));

/** @param {string} base */
function makeTrees(base) {
  const at = (/** @type {string} */ name) => path.join(base, name);
  return {
    '50,000 files': generate(at('main'), 50_000, nested, small),
    '5,000 files': generate(at('tenth'), 5000, nested, small),
    node_modules: path.join(__dirname, '../node_modules'),
    'a flat 200,000': generate(
      at('flat'),
      200_000,
      () => '',
      () => TEXT.subarray(0, 100),
    ),
    'four of 100 MB': generate(
      at('large'),
      4,
      () => '',
      () => Buffer.alloc(100e6, TEXT),
    ),
    'ten files': generate(at('ten'), 10, () => '', small),
  };
}

module.exports = { makeTrees };
