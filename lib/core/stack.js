'use strict';

// Runs a task that has waited in the async context of its caller, without overflowing the stack.
//
// A task that calls back at once starts the next inside its own call, so a backlog of them nests. Past
// MAX_DEPTH tasks, or when the scheduler says `TooDeep`, the work is deferred until the stack unwinds.

const { builtin } = require('../backend/builtin.js');
const { Op, Verdict, Flag, Layout, backend, connectWasm } = require('../backend/index.js');
const { raise, uncaught } = require('./errors.js');

const { AsyncResource, executionAsyncId } = builtin('node:async_hooks');

const MAX_DEPTH = 64;
const MIN_STACK_KB = 120;

/** All pipes share the one stack. */
const nesting = { depth: 0, deferred: /** @type {(() => void)[]} */ ([]), isDraining: false };

/**
 * The second argument for `AsyncResource`, which is slow to work out its own. `Math.trunc` changes
 * nothing, but lets V8 store the id as a small integer.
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

connectWasm?.(nesting, new Scope());

/**
 * Throws a `RangeError` unless the stack has this much room, which a call with that many arguments tests.
 * @param {number} bytes
 */
function testStack(bytes) {
  Reflect.apply(Function.prototype, null, new Array(bytes / 8));
}

/** @param {number} op It was answered with `TestStack`, which says how much room it needs. */
function repeatIfStackAllows(op) {
  testStack(backend.integers[0] >>> Layout.TicketShift);
  backend.integers[0] = op | Flag.StackTested;
  backend.call();
  return backend.integers[0];
}

/** Call it before a change of several steps, so that a stack overflow cannot stop that halfway. */
function checkStack() {
  backend.integers[0] = Op.CheckStack;
  backend.call();
  if ((backend.integers[0] & Layout.VerdictMask) === Verdict.TestStack)
    repeatIfStackAllows(Op.CheckStack);
}

function hasStackRoom() {
  try {
    checkStack();
    return true;
  } catch {
    return false;
  }
}

const isNestedTooDeep = () => nesting.depth >= MAX_DEPTH;

/**
 * Calls `work` in the present async context, when the outermost task that has waited returns. If there
 * is none on the stack, it does so in a microtask.
 * @param {() => void} work
 */
function defer(work) {
  const scope = new Scope();
  const run = () => scope.runInAsyncScope(uncaught, null, work);
  if (nesting.depth > 0) nesting.deferred.push(run);
  else Promise.resolve().then(() => isStackLargeEnough() && run());
}

let isStackTested = false;

/** Call it on an empty stack. If that is too small for a task to end, deferring would go on for ever. */
function isStackLargeEnough() {
  try {
    if (!isStackTested) testStack(MIN_STACK_KB << 10);
    return (isStackTested = true);
  } catch {
    raise(new RangeError(`bagpipe-rs needs a stack of more than ${MIN_STACK_KB} kB`));
    return false;
  }
}

/**
 * @template Pipe
 * @param {{ scope: Scope, start(pipe: Pipe, permit: number, hasWaited: boolean): void }} task
 * @param {Pipe} pipe
 * @param {number} permit
 */
function startNested(task, pipe, permit) {
  nesting.depth++;
  try {
    task.scope.runInAsyncScope(task.start, task, pipe, permit, true);
  } finally {
    nesting.depth--;
  }
  if (nesting.deferred.length > 0 && nesting.depth === 0 && !nesting.isDraining) drain();
}

function drain() {
  nesting.isDraining = true;
  try {
    while (nesting.deferred.length > 0) for (const work of nesting.deferred.splice(0)) work();
  } finally {
    nesting.isDraining = false;
  }
}

module.exports = {
  Scope,
  triggerId,
  testStack,
  repeatIfStackAllows,
  checkStack,
  hasStackRoom,
  isNestedTooDeep,
  defer,
  startNested,
};
