'use strict';

// Node's own modules, for the limiter. In an ES module bundle from esbuild, `require` throws for them.

/**
 * Before Node 20.16 and 22.3 there is only `require`, and a bundler has to see each name.
 * @type {Record<string, () => any>}
 */
const REQUIRED = {
  'node:async_hooks': () => require('node:async_hooks'),
  'node:diagnostics_channel': () => require('node:diagnostics_channel'),
  'node:events': () => require('node:events'),
  'node:fs': () => require('node:fs'),
  'node:module': () => require('node:module'),
  'node:path': () => require('node:path'),
  'node:perf_hooks': () => require('node:perf_hooks'),
  'node:stream': () => require('node:stream'),
  'node:timers/promises': () => require('node:timers/promises'),
  'node:util': () => require('node:util'),
  'node:util/types': () => require('node:util/types'),
};

/** @type {typeof process.getBuiltinModule} */
const builtin = process.getBuiltinModule ?? ((/** @type {string} */ id) => REQUIRED[id]());

module.exports = { builtin };
