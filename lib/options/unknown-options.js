'use strict';

// What is said of a key in a pipe's options that is neither the original's nor ours.

const { invalid } = require('../core/errors.js');

const RATE = '`rate: { limit, interval }`';
const LIMIT = 'the first argument, `limit`';

/** @type {Record<string, string>} The options of other limiters, and what does their job here. */
const COUNTERPARTS = {
  concurrency: LIMIT,
  maxConcurrent: LIMIT,
  maxConcurrency: LIMIT,
  intervalCap: RATE,
  minTime: RATE,
  reservoir: RATE,
  rateLimit: RATE,
  retries: '`retry`',
  maxRetries: '`retry`',
  highWater: '`refuse`',
  maxQueue: '`refuse`',
  expiration: '`timeout`',
};

/** A program may make a pipe for each request. @type {Set<string>} */
const warned = new Set();

/**
 * A misspelt limit would be no limit. But programs for the original pass whole objects of settings, so an
 * unknown key is an error only beside one of our options, or if it is one of those in the wrong case.
 * @param {Record<string, unknown>} given
 * @param {unknown} limit
 * @param {string[]} originalKeys
 * @param {string[]} ourKeys
 */
function reportUnknown(given, limit, originalKeys, ourKeys) {
  const known = [...originalKeys, ...ourKeys];
  const hints = [];
  const isForUs = ourKeys.some((key) => key in Object(given));
  for (const key in given) {
    if (known.includes(key) || key in Object.prototype) continue;
    if (isForUs || ourKeys.some((ours) => ours.toLowerCase() === key.toLowerCase()))
      throw invalid('options', `an object with only ${known.join(', ')}`, key);
    const counterpart = COUNTERPARTS[key];
    const isObeyed = counterpart === LIMIT && given[key] === limit;
    if (counterpart && !isObeyed && (given[key] ?? null) !== null && !warned.has(key)) {
      warned.add(key);
      hints.push(`A pipe ignores the option \`${key}\`. Use ${counterpart}.`);
    }
  }
  if (hints.length > 0) process.emitWarning(hints.join(' '), 'BagpipeWarning');
}

module.exports = { reportUnknown };
