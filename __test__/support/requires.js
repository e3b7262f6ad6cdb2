'use strict';

const { isInstalled } = require('./redis');

/**
 * `describe`, for tests that need a program. Without the program they are skipped, and say so. With
 * REQUIRE_PROGRAMS set, as in CI, they fail.
 */
function describeWith(programs, title, body) {
  const missing = programs.filter((program) => !isInstalled(program));
  if (missing.length === 0) return describe(title, body);
  if (process.env.REQUIRE_PROGRAMS) throw new Error(`${missing} is needed for "${title}"`);
  process.stderr.write(`Skipped, because ${missing} is not installed: ${title}\n`);
  describe.skip(title, body);
}

/** The same for tests that need the WebAssembly back end to have been built. */
function describeWasm(title, body) {
  if (require('../../lib/backend/wasm-module.js') !== '' || process.env.REQUIRE_PROGRAMS)
    return describe(title, body);
  process.stderr.write(
    `Skipped, because the Rust target for WebAssembly is not installed: ${title}\n`,
  );
  describe.skip(title, body);
}

module.exports = { describeWith, describeWasm };
