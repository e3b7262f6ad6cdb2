'use strict';

// Gives the module of `crates/wasm` the shape of the addon, as far as the limiter needs it.

const { builtin } = require('./builtin.js');
const { isDeep } = require('./stack-probe.js');
const BASE64 = require('./wasm-module.js');

if (BASE64 === '') throw new Error('it was left out of this package, for want of the Rust target');

// Node's types do not declare it.
const { Instance, Module } = /** @type {any} */ (globalThis).WebAssembly;

// Fakes and stubs replace `performance.now` on the object, and leave its prototype alone. Bun has it only on the object.
const { performance } = builtin('node:perf_hooks');
const { now = performance.now } = Object.getPrototypeOf(performance);

const host = { real_time: () => now.call(performance), random: Math.random };

/** @type {Record<string, any>} */
const wasm = new Instance(new Module(Buffer.from(BASE64, 'base64')), { host }).exports;

const collected = new FinalizationRegistry(wasm.remove_pipe);

/** @param {object} owner */
function open(owner) {
  isDeep();
  const id = wasm.open_pipe();
  collected.register(owner, id, owner);
  return id;
}

const callWasm = wasm.call;

function call() {
  if (callWasm(isDeep() ? 1 : 0) === 0) throw new TypeError('An operand is wrong or stale');
}

module.exports = {
  memory: wasm.memory.buffer,
  offset: wasm.registers_address(),
  call,
  open,
  onDropped: (/** @type {object} */ owner) => collected.unregister(owner),
};
