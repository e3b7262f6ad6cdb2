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

module.exports = { describeWith };
