'use strict';

const { hashFile, readFile } = require('./lib/fs/read-file');
const { walk } = require('./lib/fs/walk');

// In this form, Node finds the names for `import { readFile, walk }`.
module.exports = { readFile, hashFile, walk };
