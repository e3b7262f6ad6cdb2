'use strict';

// Checks the option `shared`.

const { invalid, usageError } = require('../core/errors.js');
const check = require('./checks.js');

const DEFAULT_LEASE = 10_000;
const DEFAULT_CONNECT_TIMEOUT = 10_000;
/** A shorter lease would run out between two renewals on a sound network. */
const MIN_LEASE = 50;
const MAX_NAME_LENGTH = 1024;

/**
 * @param {unknown} given
 * @returns {import('../binding').SharedOptions}
 */
function parseShared(given) {
  // Neither of the first two errors shows the value, which may hold a password.
  if (typeof given !== 'object')
    throw usageError(`Expected \`shared\` to be an object, but received a ${typeof given}`);
  const options = check.options('shared', given, ['name', 'redis', 'lease', 'connectTimeout']);
  const { name, redis } = options;
  const url = redis instanceof URL ? redis.href : redis;
  if ('redis' in options && (typeof url !== 'string' || url === '')) {
    const received = url === '' ? 'an empty string' : url === null ? 'null' : typeof url;
    throw usageError(`Expected \`shared.redis\` to be a URL, but received ${received}`);
  }
  if (typeof name !== 'string' || name === '' || name.length > MAX_NAME_LENGTH) {
    throw invalid('shared.name', `a string of 1 to ${MAX_NAME_LENGTH} characters`, name);
  }
  const lease = check.optional(check.period, 'shared.lease', options.lease, DEFAULT_LEASE);
  if (lease < MIN_LEASE) throw invalid('shared.lease', `${MIN_LEASE} or more`, lease, RangeError);
  const connectTimeout = check.optional(
    check.period,
    'shared.connectTimeout',
    options.connectTimeout,
    DEFAULT_CONNECT_TIMEOUT,
  );
  return { name, redis: url, lease, connectTimeout };
}

module.exports = { parseShared };
