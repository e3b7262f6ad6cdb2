'use strict';

// Writes the operands that are more than one register. `crates/core/src/protocol/operands.rs` reads them.

const { backend } = require('../backend/index.js');
const { Int } = require('./codes.js');

/** @typedef {import('../options/limit-options.js').LimitOptions} LimitOptions */
/** @typedef {import('../options/pipe-options.js').Settings} Settings */

/**
 * Returns the index after them.
 * @param {number} index
 * @param {LimitOptions} limits
 */
function writeLimits(index, { limit, maxQueue, numbers }) {
  const { list } = backend;
  list[index++] = limit;
  list[index++] = maxQueue;
  for (let each = 0; each < numbers.length; each++) list[index++] = numbers[each];
  return index;
}

/**
 * @param {Settings} settings
 * @param {boolean} hasNewPerKey If not, the scheduler need not look at each of its keys.
 */
function writeSettings({ isDisabled, timeout, maxWait, limits, perKey }, hasNewPerKey) {
  const { list } = backend;
  list[0] = Number(isDisabled);
  list[1] = Number(perKey.isFair);
  list[2] = Number(perKey.limitsFor !== undefined);
  list[3] = timeout;
  list[4] = maxWait;
  const next = writeLimits(5, limits);
  list[next] = Number(hasNewPerKey);
  writeLimits(next + 1, perKey.limits);
}

/** @param {LimitOptions | undefined} limits */
function writeKeyLimits(limits) {
  backend.ints[Int.HasKeyLimits] = Number(limits !== undefined);
  if (limits !== undefined) writeLimits(0, limits);
}

module.exports = { writeSettings, writeKeyLimits };
