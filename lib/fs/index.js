'use strict';

const { hashFile, readFile } = require('./read-file.js');
const { walk } = require('./walk.js');

module.exports = { readFile, hashFile, walk };
