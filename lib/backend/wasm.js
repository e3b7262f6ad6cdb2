'use strict';

// Gives the module of `crates/wasm` the shape of the addon, as far as the limiter needs it.

const { postponed } = require('./postponed.js');
const { isTooDeep, probe } = require('./stack-probe.js');
const { Alarm, EventLoop, realTime, soon } = require('./wasm-clock.js');
const BASE64 = require('./wasm-module.js');

// Node's types do not declare it.
const { Instance, Module } = /** @type {any} */ (globalThis).WebAssembly;

/** @type {Map<number, Alarm>} By pipe. */
const alarms = new Map();

let nesting = { depth: 0 };
/** @type {import('node:async_hooks').AsyncResource} */
let rootScope;

/**
 * @param {{ depth: number }} counter How many tasks that have waited are on the stack.
 * @param {typeof rootScope} scope The async context for timers, which would otherwise keep that of a caller alive.
 */
function connect(counter, scope) {
  [nesting, rootScope] = [counter, scope];
}

const host = {
  real_time: realTime,
  set_clock_timer: () => soon(wasm.expire_coarse_time),
  is_too_deep: isTooDeep,
  probe,
  set_alarm: (/** @type {number} */ id, /** @type {number} */ delay) =>
    postponed.push(() => alarms.get(id)?.set(delay)),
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

const { Integers, Numbers } = constants.Layout;
/** Up to and including the time. An answer has no text. */
const registers = new Int32Array(memory, offset, Integers + 2 * (Numbers + 1));
const { Complete } = constants.Op;

/** Frames of the probe that surely leave room. With fewer, the module asks for an exact test. */
const FRAMES_TO_ARRIVE = 2;
const FRAMES_TO_START_NEXT = 4;

/** A hook may call in meanwhile, so the answer is put back afterwards. */
function doPostponed() {
  const answer = registers.slice();
  for (const work of postponed.splice(0)) rootScope.runInAsyncScope(work);
  registers.set(answer);
}

function call() {
  const isNested = nesting.depth > 0 ? 1 : 0;
  let isValid;
  try {
    const frames = registers[0] < Complete ? FRAMES_TO_ARRIVE : FRAMES_TO_START_NEXT;
    isValid = callIfRoom(frames - 1, isNested);
  } catch (/** @type {any} */ error) {
    if (error.name !== 'RangeError') throw error;
    isValid = invoke('call', false, isNested);
  }
  if (postponed.length > 0) doPostponed();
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
  connect,
};
