'use strict';

const { readFile } = require('./lib/files/read-file');
const { walk } = require('./lib/files/walk');

// In this form, Node finds the names for `import { readFile, walk }`.
module.exports = { readFile, walk };
