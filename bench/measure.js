'use strict';

const OURS = 'bagpipe-rs';
const ORIGINAL = 'bagpipe 0.3.5';
const LIMIT = 10;

/** For a sample of about 1 ms, which V8's first scavenge would otherwise hit or miss by chance. */
const NO_SCAVENGE = ['--min-semi-space-size=16'];

/**
 * Loads a peer, or us. They are not typed: each is only called as its own README shows.
 * @param {string} name
 * @returns {Promise<any>}
 */
async function load(name) {
  if (name === OURS) return require('..');
  const loaded = await import(name === ORIGINAL ? 'bagpipe-original' : name);
  return loaded.default ?? loaded;
}

/** @param {() => unknown} work */
async function millisOf(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** On Linux `maxRSS` begins at the size of the parent, and this does not. */
function peakMegabytes() {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS / 1024;
  const status = require('node:fs').readFileSync('/proc/self/status', 'utf8');
  return Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) / 1024;
}

/**
 * @param {number} count
 * @param {() => unknown} work
 */
async function perTask(count, work) {
  return { 'ns a task': ((await millisOf(work)) * 1e6) / count, 'peak MB': peakMegabytes() };
}

/**
 * Adds `count` tasks, with `width` of them outstanding at any time.
 * @param {number} count
 * @param {number} width
 * @param {(index: number) => unknown} add
 */
function keepAdding(count, width, add) {
  if (width >= count) return Promise.all(Array.from({ length: count }, (_, index) => add(index)));
  let added = 0;
  const loop = async () => {
    while (added < count) await add(added++);
  };
  return Promise.all(Array.from({ length: width }, loop));
}

module.exports = {
  OURS,
  ORIGINAL,
  LIMIT,
  NO_SCAVENGE,
  load,
  millisOf,
  peakMegabytes,
  perTask,
  keepAdding,
};
