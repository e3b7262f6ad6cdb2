'use strict';

const { builtin } = require('../backend/builtin.js');

const { AsyncResource, executionAsyncId } = builtin('node:async_hooks');

/** The async context in which it was made. */
class Scope extends AsyncResource {
  constructor() {
    // `AsyncResource` is slow to work out the id. `Math.trunc` lets V8 store it as a small integer.
    super('Bagpipe', Math.trunc(executionAsyncId()));
  }

  /** Jest's `--detectOpenHandles` reports any resource that cannot say that it holds nothing open. */
  hasRef() {
    return false;
  }
}

/** For work that belongs to no task. */
const rootScope = new Scope();

module.exports = { Scope, rootScope };
