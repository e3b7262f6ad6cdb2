'use strict';

// Checks the option `shared`. No error shows a value that may hold a password or a key.

const { builtin } = require('../backend/builtin.js');
const { invalid, usageError } = require('../core/errors.js');
const check = require('./checks.js');

const { isUint8Array } = builtin('node:util/types');

const DEFAULT_LEASE = 10_000;
const DEFAULT_CONNECT_TIMEOUT = 10_000;
/** A shorter lease would run out between two renewals on a sound network. */
const MIN_LEASE = 50;
const MAX_NAME_LENGTH = 1024;
const MAX_URLS = 1000;

/**
 * @param {string} name
 * @param {string} expected
 * @param {unknown} value
 */
function invalidSecret(name, expected, value) {
  const kind = value === '' ? 'an empty string' : value === null ? 'null' : typeof value;
  const received = Array.isArray(value) ? `an array of ${value.length}` : kind;
  return usageError(`Expected \`${name}\` to be ${expected}, but received ${received}`);
}

/**
 * @param {string} name
 * @param {unknown} value
 * @param {string[]} known
 */
function secretOptions(name, value, known) {
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    throw invalidSecret(name, 'an object', value);
  return check.options(name, value, known);
}

/** @type {(name: string, value: unknown) => string} */
function text(name, value) {
  if (typeof value !== 'string' || value === '') throw invalidSecret(name, 'a string', value);
  return value;
}

/** @type {(name: string, value: unknown) => string} */
function url(name, value) {
  if (value instanceof URL) return value.href;
  if (typeof value !== 'string' || value === '') throw invalidSecret(name, 'a URL', value);
  return value;
}

/** @type {(name: string, value: unknown) => string[]} */
function urls(name, value) {
  if (!Array.isArray(value) || value.length === 0)
    throw invalidSecret(name, 'an array of URLs', value);
  return check.atMost(name, value, MAX_URLS).map((each, index) => url(`${name}[${index}]`, each));
}

/**
 * Decoding drops a byte-order mark, which would hide the first certificate.
 * @type {(name: string, value: any) => string}
 */
function pem(name, value) {
  if (Array.isArray(value)) return value.map((each) => pem(name, each)).join('\n');
  return new TextDecoder().decode(isUint8Array(value) ? value : Buffer.from(text(name, value)));
}

/** @param {unknown} given */
function parseTls(given) {
  const options = secretOptions('shared.tls', given, ['ca', 'cert', 'key']);
  const [ca, cert, key] = ['ca', 'cert', 'key'].map((name) =>
    check.optional(pem, `shared.tls.${name}`, options[name], undefined),
  );
  if ((cert === undefined) !== (key === undefined))
    throw usageError('Expected `shared.tls` to have both `cert` and `key`, or neither');
  return { ca, cert, key };
}

/**
 * @param {any} given
 * @returns {import('../binding').RedisAddress}
 */
function parseRedis(given) {
  const name = 'shared.redis';
  if (typeof given !== 'object' || given === null || given instanceof URL)
    return { urls: [url(name, given)], isCluster: false };
  if ('cluster' in given)
    return {
      urls: urls(`${name}.cluster`, secretOptions(name, given, ['cluster']).cluster),
      isCluster: true,
    };
  if (!('sentinels' in given))
    throw invalidSecret(name, 'a URL, `{ cluster }` or `{ sentinels, primary }`', given);
  const { sentinels, primary, username, password } = secretOptions(name, given, [
    'sentinels',
    'primary',
    'username',
    'password',
  ]);
  return {
    urls: urls(`${name}.sentinels`, sentinels),
    isCluster: false,
    primary: text(`${name}.primary`, primary),
    username: check.optional(text, `${name}.username`, username, undefined),
    password: check.optional(text, `${name}.password`, password, undefined),
  };
}

/**
 * @param {unknown} given
 * @returns {import('../binding').SharedOptions}
 */
function parseShared(given) {
  const options = secretOptions('shared', given, [
    'name',
    'redis',
    'tls',
    'lease',
    'connectTimeout',
  ]);
  const { name } = options;
  const address = 'redis' in options ? parseRedis(options.redis) : undefined;
  const tls = check.isAbsent(options.tls) ? undefined : parseTls(options.tls);
  if (tls && !address)
    throw usageError('Expected `shared.redis` to be given, since `shared.tls` is');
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
  return { name, redis: address && { ...address, tls }, lease, connectTimeout };
}

module.exports = { parseShared };
