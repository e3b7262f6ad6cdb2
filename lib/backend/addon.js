'use strict';

// Loads the addon in a way that a bundler follows. Only `bagpipe/fs` and `bagpipe/native` lead here.

const { findAddon, unavailable } = require('./binary.js');

/** @param {string} subject What needs it. */
function loadAddon(subject) {
  const addon = findAddon((target) => require(`../../bagpipe.${target}.node`));
  if (addon === undefined) throw unavailable(subject);
  return addon;
}

module.exports = { loadAddon };
