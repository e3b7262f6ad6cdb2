'use strict';

// Tells the WebAssembly back end whether the stack is deep, which the addon reads from an address.
//
// On entry to a function, an engine checks that its whole frame fits. So a function with a huge frame, which it
// never fills, tests for that much room in a few nanoseconds. No compiler would keep such a frame, so the
// module is written out here:
//
//   (func $probe (param $more i32)
//     <padding>
//     (if (i32.lt_s (local.get $more) (i32.const 0)) (then <get 1,000 vectors from a call, and pass them to another>))
//     (if (local.get $more) (then (call $probe (i32.sub (local.get $more) (i32.const 1))))))

const { nesting } = require('../core/stack.js');

// Node's types do not declare it.
const { Instance, Module } = /** @type {any} */ (globalThis).WebAssembly;

/** @type {(number: number) => number[]} */
const leb128 = (number) =>
  number < 128 ? [number] : [(number & 127) | 128, ...leb128(number >> 7)];
/** @type {(items: (number | number[])[]) => number[]} */
const vector = (items) => [...leb128(items.length), ...items.flat()];
/** @type {(id: number, items: number[][]) => number[]} */
const section = (id, items) => [id, ...vector(vector(items))];

const [TYPES, FUNCTIONS, TABLES, EXPORTS, CODE] = [1, 3, 4, 7, 10];
const [FUNC, FUNCREF, I32, V128, EMPTY] = [0x60, 0x70, 0x7f, 0x7b, 0x40];
const [NOP, IF, END, CALL, CALL_INDIRECT, GET, CONST, LESS, SUB] = [
  1, 4, 11, 16, 17, 32, 65, 72, 107,
];

const VECTORS = vector(Array(1000).fill(V128));

/** Through an empty table, so that it cannot be inlined. @param {number} type */
const callOfType = (type) => [CONST, 0, CALL_INDIRECT, type, 0];

/** V8 inlines a function of up to 500 bytes, even into itself. Several calls would then share one frame. */
const PADDING = Array(2000).fill(NOP);

const BODY = [
  PADDING,
  [GET, 0, CONST, 0, LESS, IF, EMPTY, ...callOfType(1), ...callOfType(2), END],
  [GET, 0, IF, EMPTY, GET, 0, CONST, 1, SUB, CALL, 0, END, END],
];

const MODULE = [
  [0, ...Buffer.from('asm'), 1, 0, 0, 0],
  section(TYPES, [
    [FUNC, 1, I32, 0],
    [FUNC, 0, ...VECTORS],
    [FUNC, ...VECTORS, 0],
  ]),
  section(FUNCTIONS, [[0]]),
  section(TABLES, [[FUNCREF, 0, 0]]),
  section(EXPORTS, [[...vector([...Buffer.from('probe')]), 0, 0]]),
  section(CODE, [vector([0, ...BODY.flat()])]),
];

/** @type {(more: number) => void} Throws a `RangeError` unless one frame fits, and this many more. In V8 each is 32 kB. */
const probe = new Instance(new Module(Uint8Array.from(MODULE.flat()))).exports.probe;

/** @param {number} frames */
function fits(frames) {
  try {
    probe(frames - 1);
    return true;
  } catch {
    return false;
  }
}

/** An engine with a larger stack is not probed further, since each frame takes time. */
const MAX_FRAMES = 32;
/** `SHALLOW` and `ROOM_TO_END` of `lib/core/stack.js`, in frames. */
const [SHALLOW_FRAMES, ROOM_FRAMES] = [3, 4];
/** Bun gives the probe its frame only once it has optimized the module, so tasks are counted too. */
const MAX_NESTED_TASKS = 64;

let framesWhenShallow = 0;
let isMeasuring = false;

function measure() {
  let frames = MAX_FRAMES;
  while (frames > 0 && !fits(frames)) frames--;
  framesWhenShallow = Math.max(frames - SHALLOW_FRAMES, ROOM_FRAMES);
  isMeasuring = false;
}

// The module may have been loaded from deep in the stack.
measure();
measureLater();

function measureLater() {
  if (!isMeasuring) Promise.resolve().then(measure);
  isMeasuring = true;
}

/** It throws if even the module's own frames might not fit, since an overflow there would stop an op halfway. */
function isDeep() {
  // Probing the whole stack is slow, and only tasks that start inside one another use it up bit by bit.
  if (nesting.depth < MAX_NESTED_TASKS && fits(nesting.depth > 0 ? framesWhenShallow : ROOM_FRAMES))
    return false;
  probe(0);
  // The engine may have recompiled the probe with a larger frame.
  measureLater();
  return true;
}

module.exports = { isDeep };
