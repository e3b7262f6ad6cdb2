'use strict';

/** @typedef {Record<string, number>} Sample Figures by their unit. The first is the one compared. */

/**
 * @typedef {object} Row
 * @property {string} name
 * @property {string} [group] Rows of one group are printed as one table, with their first figures only.
 * @property {string[]} contestants Ours first.
 * @property {(contestant: string, context: any) => Promise<Sample>} sample
 * @property {string[]} [flags] For Node.
 * @property {boolean} [isShort] It takes milliseconds, and so gets more samples.
 * @property {boolean} [isSampledOnce] It is simulated, and so always the same, or takes long.
 * @property {boolean} [isMoreBetter] For its first figure.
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
  require('./start-up'),
  require('./promises'),
  require('./monitoring'),
  require('./members'),
  require('./backends'),
  require('./policies'),
  require('./tenants'),
  require('./adaptive'),
  require('./files'),
  require('./shared'),
];

/** @param {Row} row */
const titleOf = ({ group, name }) => (group ? `${group}: ${name}` : name);

module.exports = { suites, titleOf };
