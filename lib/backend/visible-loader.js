'use strict';

// Loads the addon in a way that a bundler follows. Only `bagpipe/fs` and `bagpipe/native` lead here.

/** @param {string} target */
module.exports = (target) => require(`../../bagpipe.${target}.node`);
