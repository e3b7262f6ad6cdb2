'use strict';

const check = require('../options/checks.js');
const { expectFunction, invalid } = require('../core/errors.js');
const { TYPES } = require('./entries');
const { gitPaths } = require('./git-paths');

const MAX_GLOBS = 10_000;

const KEYS = [
  'types',
  'read',
  'hash',
  'stats',
  'maxSize',
  'relative',
  'include',
  'exclude',
  'gitignore',
  'maxDepth',
  'followSymlinks',
  'limit',
  'onError',
  'signal',
];

/**
 * @param {string} name
 * @param {unknown} given
 */
function types(name, given) {
  if (Array.isArray(given) && given.every((type) => TYPES.includes(type))) return given;
  throw invalid(name, `an array of '${TYPES.join("', '")}'`, given);
}

/**
 * @param {string} name
 * @param {unknown} given
 */
function globs(name, given) {
  const list = Array.isArray(given) ? check.atMost(name, given, MAX_GLOBS) : [given];
  if (list.every((glob) => typeof glob === 'string')) return list;
  throw invalid(name, 'a glob or an array of globs', given);
}

/**
 * @param {string} name
 * @param {unknown} given
 */
function read(name, given) {
  if (typeof given === 'boolean' || (typeof given === 'string' && Buffer.isEncoding(given)))
    return given;
  throw invalid(name, 'a boolean or an encoding', given);
}

/**
 * In a walk that yields no directory, `src/` would find nothing, and say nothing.
 * @param {string[]} include
 */
function refuseDirectoryGlobs(include) {
  const glob = include.find((glob) => glob.endsWith('/') && !/^!(?!\()/.test(glob));
  if (glob === undefined) return;
  const advice = 'for what is in a directory, end it with `/**`';
  throw invalid('include', `a glob that can match one of \`types\` (${advice})`, glob);
}

const algorithm = check.oneOf('sha256', 'sha1', 'md5', 'xxh3');

/** @param {unknown} given */
function parseWalkOptions(given) {
  const options = check.options('options', given ?? {}, KEYS);
  /**
   * @template T, D
   * @param {string} name
   * @param {(name: string, value: unknown) => T} checkValue
   * @param {D} fallback
   */
  const get = (name, checkValue, fallback) =>
    check.optional(checkValue, name, options[name], fallback);
  const reading = get('read', read, false);
  const [yielded, include] = [get('types', types, ['file']), get('include', globs, undefined)];
  if (include && !yielded.includes('directory')) refuseDirectoryGlobs(include);
  return {
    encoding: typeof reading === 'string' ? reading : undefined,
    onError: get('onError', expectFunction, undefined),
    signal: get('signal', check.signal, undefined),
    /** @type {import('../binding').WalkOptions} */
    native: {
      kinds: yielded.map((type) => type[0]).join(''),
      read: reading !== false,
      decodeUtf8: /^utf-?8$/i.test(`${reading}`),
      hash: get('hash', algorithm, undefined),
      stats: get('stats', check.boolean, false),
      maxSize: get('maxSize', check.notNegative, Infinity),
      relative: get('relative', check.boolean, false),
      include,
      exclude: get('exclude', globs, []),
      gitignore: get('gitignore', check.boolean, false) ? gitPaths(process.env) : undefined,
      maxDepth: get('maxDepth', check.positiveCount, Infinity),
      followSymlinks: get('followSymlinks', check.boolean, false),
      limit: get('limit', check.positiveCount, undefined),
    },
  };
}

module.exports = { algorithm, parseWalkOptions };
