'use strict';

const { builtin } = require('./builtin.js');

const timers = builtin('node:timers');

/** Fake timers replace the functions of `node:timers` too, but rename them or add a `clock`. */
const isNodeTimer = (/** @type {Function} */ fn) =>
  fn === timers.setTimeout && fn.name === 'setTimeout' && !('clock' in fn);

module.exports = { isNodeTimer };
