'use strict';

// Errors are made here and not in Rust, so that `instanceof Error` holds inside a Jest sandbox.

/**
 * @param {string} name
 * @param {string} message
 */
function namedError(name, message) {
  const error = new Error(message);
  error.name = name;
  return error;
}

/** @param {string} message */
function abortError(message) {
  return Object.assign(namedError('AbortError', message), { code: 'ABORT_ERR' });
}

function waitError() {
  return namedError('BagpipeWaitError', 'The task did not start within `maxWait`');
}

function refusalError() {
  return namedError('TooMuchAsyncCallError', 'Too much async call in queue');
}

/**
 * @param {unknown} timeout As the user gave it.
 * @param {Function} method
 * @param {unknown[]} args
 * @param {boolean} enumerable Whether logging the error shows `data`, whose arguments may be secret.
 */
function timeoutError(timeout, method, args, enumerable) {
  // Not `method.toString()`, which a function can override, and which could then throw.
  const value = { name: method.name, method: Function.prototype.toString.call(method), args };
  const error = namedError('BagpipeTimeoutError', `${timeout}ms timeout`);
  return Object.defineProperty(error, 'data', {
    value,
    enumerable,
    writable: true,
    configurable: true,
  });
}

/**
 * @param {string} subject The name of an argument or option.
 * @param {string} expected
 * @param {unknown} received
 * @param {new (message: string) => Error} [Kind]
 */
function invalid(subject, expected, received, Kind = TypeError) {
  const shown = require('node:util').inspect(received, { depth: 0, maxStringLength: 80 });
  return new Kind(`Expected \`${subject}\` to be ${expected}, but received ${shown}`);
}

/**
 * @param {string} subject
 * @param {unknown} value
 */
function expectFunction(subject, value) {
  if (typeof value !== 'function') throw invalid(subject, 'a function', value);
  return value;
}

/**
 * Calls into the addon, whose complaints about an argument should be this realm's `TypeError`s.
 * @template T
 * @param {() => T} call
 */
function typeErrors(call) {
  try {
    return call();
  } catch (cause) {
    throw new TypeError(/** @type {Error} */ (cause).message, { cause });
  }
}

/**
 * Makes an uncaught exception of an error that has no caller to go to.
 * @param {unknown} error
 */
function raise(error) {
  process.nextTick(() => {
    throw error;
  });
}

/**
 * Runs code of the user's that has no caller to throw to.
 * @param {() => void} work
 */
function uncaught(work) {
  try {
    work();
  } catch (error) {
    raise(error);
  }
}

module.exports = {
  typeErrors,
  uncaught,
  namedError,
  abortError,
  waitError,
  refusalError,
  timeoutError,
  invalid,
  expectFunction,
  raise,
};
