'use strict';

// Loads the addon in a way that a bundler follows. Only `bagpipe/fs` and `bagpipe/native` lead here.

const { requireAddon } = require('./index.js');

/** @param {string} subject What needs it. */
const loadAddon = (subject) =>
  requireAddon(subject, (target) => require(`../../bagpipe.${target}.node`));

module.exports = { loadAddon };
