'use strict';

const { loadAddon } = require('../backend/binary.js');

module.exports = loadAddon('`bagpipe/fs`', require('../backend/visible-loader.js'));
