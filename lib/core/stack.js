'use strict';

// Sees that neither a backlog nor a caught stack overflow ends the process, or strands a task.
//
// With each op, the back end knows cheaply whether the stack is *deep*: more than `SHALLOW` bytes below its top.
// If it is not, there is room for anything. If it is, the op is turned back, and two rules hold:
//
// - A change begins only if a slow, exact test finds room to finish it. Otherwise it throws, with nothing done.
// - No waiting task starts. Tasks that call back at once would nest without end, so the end of one is deferred
//   until the stack has unwound.

const { uncaught } = require('./errors.js');
const { Scope } = require('./scope.js');

const SHALLOW = 96 << 10;
/** The 40 kB that V8 needs to compile a function, and our own frames. */
const ROOM_TO_CHANGE = 64 << 10;
/** With more, a chain of callbacks that each push the next task unwinds before any push fails. */
const ROOM_TO_END = 96 << 10;

/** All pipes share the one stack. `depth` counts the tasks on it that have waited. */
const nesting = { depth: 0, deferred: /** @type {(() => void)[]} */ ([]), isDraining: false };

/**
 * Throws a `RangeError` unless the stack has this much room, which a call with that many arguments tests.
 * @param {number} bytes
 */
function needRoom(bytes) {
  Reflect.apply(Function.prototype, null, new Array(bytes / 8));
}

/** @param {number} bytes */
function hasRoom(bytes) {
  try {
    needRoom(bytes);
    return true;
  } catch {
    return false;
  }
}

/** The first op sets the top of the stack, so every shallow call after it must have room. */
function needRoomForFirstOp() {
  const bytes = SHALLOW + ROOM_TO_END;
  if (!hasRoom(bytes)) throw new RangeError(`bagpipe-rs needs ${bytes >> 10} kB of free stack`);
}

/**
 * Calls `work` in the present async context, when the outermost task that has waited returns. If there
 * is none on the stack, it does so in a microtask.
 * @param {() => void} work
 */
function defer(work) {
  const scope = new Scope();
  const run = () => scope.runInAsyncScope(uncaught, null, work);
  if (nesting.depth > 0) nesting.deferred.push(run);
  else Promise.resolve().then(run);
}

/** @param {{ scope: Scope | null, start(hasWaited: boolean): void }} task One that has waited, and so has a scope. */
function startNested(task) {
  nesting.depth++;
  try {
    /** @type {Scope} */ (task.scope).runInAsyncScope(task.start, task, true);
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
  ROOM_TO_CHANGE,
  ROOM_TO_END,
  nesting,
  needRoom,
  hasRoom,
  needRoomForFirstOp,
  defer,
  startNested,
};
