'use strict';

/** @typedef {Record<string, number>} Sample Figures by their unit. The first is the one compared. */

/**
 * @typedef {object} Row
 * @property {string} name
 * @property {string[]} contestants Ours first.
 * @property {(contestant: string, context: any) => Promise<Sample>} sample
 * @property {string[]} [flags] For Node.
 * @property {boolean} [isCharted]
 */

/**
 * @typedef {object} Suite
 * @property {Row[]} rows
 * @property {() => Promise<{ context: unknown, tearDown: () => unknown }>} [setUp]
 */

/** @type {Suite[]} */
const suites = [
  require('./push'),
  require('./promises'),
  require('./policies'),
  require('./files'),
  require('./shared'),
];

module.exports = { suites };
