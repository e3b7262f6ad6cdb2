'use strict';

// The policy `adaptive`.

const { expectFunction, invalid, warnOfThrow } = require('../core/errors.js');
const { PolicyKind } = require('../scheduler/codes.js');
const check = require('./checks.js');

/**
 * @param {string} name
 * @param {unknown} given
 */
function parse(name, given) {
  if (typeof given === 'boolean') return given;
  if (typeof given !== 'object') throw invalid(name, 'a boolean or an object', given);
  const { min, overloaded } = check.options(name, given, ['min', 'overloaded']);
  return check.frozen({
    min: check.optional(check.weight, `${name}.min`, min, undefined),
    overloaded: check.optional(expectFunction, `${name}.overloaded`, overloaded, undefined),
  });
}

/** @param {{ min?: number, overloaded?: Function }} parsed Or `true`. */
function encode({ min = 1, overloaded }) {
  /** The task keeps its own error, whatever is wrong with the function. @param {unknown} error */
  function isOverload(error) {
    try {
      return Boolean(check.atOnce('adaptive.overloaded', overloaded?.(error)));
    } catch (thrown) {
      warnOfThrow('`adaptive.overloaded`', thrown);
      return false;
    }
  }
  return { numbers: [PolicyKind.Adaptive, min], isOverload };
}

module.exports = { parse, encode };
