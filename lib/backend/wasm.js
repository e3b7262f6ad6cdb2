'use strict';

// Gives the module of `crates/wasm` the shape of the addon, as far as the limiter needs it.

const { isTooDeep, probe } = require('./stack-probe.js');
const { Alarm, EventLoop, realTime, coarseTime } = require('./wasm-clock.js');
const BASE64 = require('./wasm-module.js');

// Node's types do not declare it.
const { Instance, Module } = /** @type {any} */ (globalThis).WebAssembly;

/** @type {Map<number, Alarm>} By pipe. */
const alarms = new Map();

let nesting = { depth: 0 };

/** @param {{ depth: number }} counter How many tasks that have waited are on the stack. */
const watchNesting = (counter) => void (nesting = counter);

const host = {
  real_time: realTime,
  coarse_time: coarseTime,
  is_too_deep: isTooDeep,
  probe,
  set_alarm: (/** @type {number} */ id, /** @type {number} */ delay) => alarms.get(id)?.set(delay),
  keep_alive: (/** @type {number} */ id, /** @type {number} */ isAwaited) =>
    alarms.get(id)?.keepAlive(isAwaited === 1),
};

if (BASE64 === '') throw new Error('it was left out of this package, for want of the Rust target');

/** @type {Record<string, any>} */
const wasm = new Instance(new Module(Buffer.from(BASE64, 'base64')), {
  host,
}).exports;
const callIfRoom = wasm.call_if_room;

/**
 * A stack overflow inside the module would leave it halfway through a change, so it is made to come before.
 * @param {string} name
 * @param {(number | boolean)[]} args
 */
function invoke(name, ...args) {
  probe(0);
  return wasm[name](...args);
}

/** @param {number} length */
const listOf = (length) =>
  length < 0
    ? null
    : Array.from(new Float64Array(wasm.memory.buffer, wasm.list_address() >>> 0, length));

/** @param {number} length */
const textOf = (length) =>
  listOf(length)
    ?.map((unit) => String.fromCharCode(unit))
    .join('') ?? null;

const collected = new FinalizationRegistry((/** @type {number} */ id) => {
  alarms.get(id)?.clear();
  alarms.delete(id);
  wasm.remove_pipe(id);
});

class Pipe {
  /** @param {{ wake(): void }} owner */
  constructor(owner) {
    this.id = invoke('create_pipe', Math.random());
    alarms.set(this.id, new Alarm(owner));
    collected.register(this, this.id);
  }

  /** @type {(start: number, end: number) => number[] | null} */
  queuedTickets(start, end) {
    return listOf(invoke('queued_tickets', this.id, start, end));
  }

  waitingTickets() {
    return listOf(invoke('waiting_tickets', this.id));
  }

  /** @param {number} ticket */
  keyOf(ticket) {
    return textOf(invoke('key_of', this.id, ticket));
  }

  compact() {
    return listOf(invoke('compact', this.id));
  }

  /** @param {boolean} isHost */
  useHostTimers(isHost) {
    alarms.get(this.id)?.clear();
    invoke('use_host_timers', this.id, isHost);
  }

  takeTimerChanges() {
    return listOf(invoke('take_timer_changes', this.id));
  }

  /** @param {boolean} isFrozen */
  freezeClock(isFrozen) {
    invoke('freeze_clock', this.id, isFrozen);
  }

  /** @type {(millis: number, atLeast: number) => void} */
  advanceClock(millis, atLeast) {
    invoke('advance_clock', this.id, millis, atLeast);
  }
}

function countStuck() {
  const [waiting, running] = listOf(invoke('count_stuck')) ?? [];
  return { waiting, running };
}

/** @type {Record<string, Record<string, number>>} */
const constants = {};
for (const line of textOf(wasm.constants_text())?.split('\n') ?? []) {
  const [group, name, value] = line.split(' ');
  constants[group] = { ...constants[group], [name]: parseInt(value) };
}

const [memory, offset] = [wasm.memory.buffer, wasm.registers_address()];

const op = new Int32Array(memory, offset, 1);
const { Complete } = constants.Op;

/** An arrival needs two frames of the probe, and the end of a task, which starts the next, four. With less, the module asks for an exact test. */
function call() {
  const isNested = nesting.depth > 0 ? 1 : 0;
  let isValid;
  try {
    isValid = callIfRoom(op[0] < Complete ? 1 : 3, isNested);
  } catch (/** @type {any} */ error) {
    if (error.name !== 'RangeError') throw error;
    isValid = invoke('call', false, isNested);
  }
  if (isValid === 0) throw new TypeError('An operand is wrong or stale');
}

module.exports = {
  ...constants,
  memory,
  offset,
  call,
  Pipe,
  EventLoop,
  realTime,
  countStuck,
  watchNesting,
};
