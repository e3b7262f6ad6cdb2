'use strict';

const { readFile, hashFile, walk } = require('./dist/node/fs.js');

// In this form, Node finds the names for `import { readFile, walk }`.
module.exports = { readFile, hashFile, walk };
