'use strict';

// Errors are made here and not in Rust, so that `instanceof Error` holds inside a Jest sandbox.

const { builtin } = require('../backend/builtin.js');
const { Reason } = require('../scheduler/codes.js');

const INVALID = 'ERR_BAGPIPE_INVALID';
const REFUSED = 'ERR_BAGPIPE_REFUSED';

/**
 * @param {string} name
 * @param {string} code
 * @param {string} message
 */
function namedError(name, code, message) {
  return Object.assign(new Error(message), { name, code });
}

/** @param {string} message */
const abortError = (message) => namedError('AbortError', 'ABORT_ERR', message);

const closedError = (message = 'The pipe has been shut down') =>
  namedError('BagpipeClosedError', 'ERR_BAGPIPE_CLOSED', message);

/**
 * Returns a function that makes errors like this one. They share its stack, which is slow to capture.
 * @param {Error & { code: string }} original
 */
function copierOf({ name, code, message, stack }) {
  return () => {
    const { stackTraceLimit } = Error;
    Reflect.set(Error, 'stackTraceLimit', undefined);
    const copy = namedError(name, code, message);
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    copy.stack = stack;
    return copy;
  };
}

/**
 * The error of a task that the scheduler will never start, and how that task has ended.
 * @param {number} reason
 * @param {{ weight: number, cost: number }} task
 * @param {unknown} [limit]
 * @param {number} [quota]
 * @returns {[Error, 'refused' | 'expired' | 'failed']}
 */
function rejection(reason, { weight, cost }, limit, quota) {
  switch (reason) {
    case Reason.QueueFull:
      return [
        namedError('TooMuchAsyncCallError', REFUSED, 'Too much async call in queue'),
        'refused',
      ];
    case Reason.Closed:
      return [closedError(), 'refused'];
    case Reason.Expired:
      return [
        namedError(
          'BagpipeWaitError',
          'ERR_BAGPIPE_MAX_WAIT',
          'The task did not start within `maxWait`',
        ),
        'expired',
      ];
    case Reason.TooHeavy:
      return [invalid('weight', `at most the limit, ${limit}`, weight, RangeError), 'failed'];
    case Reason.TooCostly:
      return [
        invalid('cost', `at most the limit of its rate, ${quota}`, cost, RangeError),
        'failed',
      ];
    default:
      return [invalid('limit', 'a number', limit), 'failed'];
  }
}

/**
 * @template {object} T
 * @param {T} error
 * @param {string} name
 * @param {unknown} value
 * @param {boolean} enumerable Whether logging the error shows it.
 */
const withProperty = (error, name, value, enumerable) =>
  Object.defineProperty(error, name, { value, enumerable, writable: true, configurable: true });

/**
 * Says which task one of our errors is about.
 * @param {Error & { code?: string }} error
 * @param {{ label?: string, key?: string }} task
 * @param {boolean} isPushed If so, the error keeps the original's enumerable keys.
 */
function tagged(error, { label, key }, isPushed) {
  if (isPushed) withProperty(error, 'code', error.code, false);
  withProperty(error, 'label', label, !isPushed && Boolean(label));
  return withProperty(error, 'key', key, key !== undefined);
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
  const error = namedError('BagpipeTimeoutError', 'ERR_BAGPIPE_TIMEOUT', `${timeout}ms timeout`);
  return withProperty(error, 'data', value, enumerable);
}

/**
 * A mistake in an argument or an option.
 * @param {string} message
 * @param {new (message: string) => Error} [Kind]
 */
const usageError = (message, Kind = TypeError) =>
  Object.assign(new Kind(message), { code: INVALID });

/**
 * @param {string} subject The name of an argument or option.
 * @param {string} expected
 * @param {unknown} received
 * @param {new (message: string) => Error} [Kind]
 */
function invalid(subject, expected, received, Kind) {
  const shown = builtin('node:util').inspect(received, { depth: 0, maxStringLength: 80 });
  return usageError(`Expected \`${subject}\` to be ${expected}, but received ${shown}`, Kind);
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
    throw withProperty(usageError(/** @type {Error} */ (cause).message), 'cause', cause, false);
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

/**
 * For a function of the user's whose failure should not be that of any task.
 * @param {string} subject
 * @param {unknown} thrown
 */
function warnOfThrow(subject, thrown) {
  const detail = builtin('node:util').inspect(thrown);
  process.emitWarning(`${subject} has thrown.`, { type: 'BagpipeWarning', detail });
}

module.exports = {
  INVALID,
  REFUSED,
  warnOfThrow,
  usageError,
  withProperty,
  tagged,
  typeErrors,
  uncaught,
  namedError,
  abortError,
  closedError,
  copierOf,
  rejection,
  timeoutError,
  invalid,
  expectFunction,
  raise,
};
