'use strict';

const { AsyncResource, executionAsyncId } = require('node:async_hooks');

/**
 * The second argument for `AsyncResource`, which is slow to work out its own. `Math.trunc` changes
 * nothing but lets V8 store the id in the record itself.
 */
const triggerId = () => Math.trunc(executionAsyncId());

/** The async context in which it was made. */
class Scope extends AsyncResource {
  constructor() {
    super('Bagpipe', triggerId());
  }

  /** Jest's `--detectOpenHandles` reports any resource that cannot say that it holds nothing open. */
  hasRef() {
    return false;
  }
}

module.exports = { Scope, triggerId };
