'use strict';

// Runs a client against a service, on a simulated clock or the real one.

const { scoresOf } = require('./scores');
const { BUSY, endsOf, serve } = require('./service');

/** @typedef {import('./service').Service} Service */
/** @typedef {import('./service').Timeline} Timeline */
/** @typedef {(now: () => number) => any} Client Makes a pipe. */

const CEILING = 500;

/**
 * Every sample loads this file, and one of them times the first `require` of the package.
 * @param {number} limit
 * @param {object} [options]
 * @returns {any}
 */
const pipeOf = (limit, options) => new (require('../..'))(limit, options);

/**
 * Plain AIMD: the limit rises by one in each round trip, and falls by a tenth on a rejection or on
 * twice the least latency that it has seen.
 * @type {Client}
 */
function aimd(now) {
  const pipe = pipeOf(8);
  let [limit, least, fellAt] = [8, Infinity, -1];
  /** @type {(began: number, error: unknown) => void} */
  function adjust(began, error) {
    const latency = now() - began;
    if (!error) least = Math.min(least, latency);
    if (!error && latency <= 2 * least) limit = Math.min(limit + 1 / limit, CEILING);
    else if (began > fellAt) [limit, fellAt] = [Math.max(0.9 * limit, 1), now()];
    if (pipe.limit !== Math.floor(limit)) pipe.limit = Math.floor(limit);
  }
  /** @type {(method: Function, done: Function) => void} */
  function timed(method, done) {
    const began = now();
    method((/** @type {unknown} */ error) => done(error, adjust(began, error)));
  }
  /** @type {(method: Function, callback: Function) => unknown} */
  const push = (method, callback) => pipe.push(timed, method, callback);
  return { push, stats: () => pipe.stats(), clear: () => pipe.clear() };
}

/** @type {Record<string, Client>} */
const CLIENTS = {
  adaptive: () =>
    pipeOf(CEILING, { adaptive: { overloaded: (/** @type {unknown} */ error) => error === BUSY } }),
  AIMD: aimd,
  'fixed at 10': () => pipeOf(10),
  'fixed at 100': () => pipeOf(100),
};

/**
 * @param {Service} service
 * @param {string} client
 * @param {Timeline} timeline
 * @param {number} count Of clients, each with a pipe of its own.
 */
function begin(service, client, timeline, count) {
  const pipes = Array.from({ length: count }, () => CLIENTS[client](timeline.now));
  return { pipes, calls: serve(service, pipes, CEILING + 10, timeline) };
}

/**
 * Returns the scores of each phase, and the first pipe's limit after each change.
 * @param {Service} service
 * @param {string} client
 */
function simulate(service, client, count = 1) {
  const clock = require('@sinonjs/fake-timers').install({ toFake: ['setTimeout', 'clearTimeout'] });
  try {
    /** @type {{ at: number, callback: () => void }[]} The next is last. The fake timers have a grain of 1 ms. */
    const events = [];
    let time = 0;
    /** @type {Timeline['after']} */
    function after(ms, callback) {
      const at = time + ms;
      events.splice(events.findLastIndex((event) => event.at > at) + 1, 0, { at, callback });
    }
    const { pipes, calls } = begin(service, client, { now: () => time, after }, count);
    const [end, limits] = [Math.max(...endsOf(service)), [[0, pipes[0].stats().limit]]];
    for (let event; (event = events.pop()) && event.at <= end;) {
      if (event.at > time) clock.tick(event.at - time);
      time = event.at;
      event.callback();
      const { limit } = pipes[0].stats();
      if (limit !== limits[limits.length - 1][1]) limits.push([time, limit]);
    }
    time = end;
    for (const pipe of pipes) pipe.clear();
    return { scores: scoresOf(service, calls), limits };
  } finally {
    clock.uninstall();
  }
}

/**
 * The scores of each phase.
 * @param {Service} service
 * @param {string} client
 */
async function runInRealTime(service, client) {
  const began = performance.now();
  /** @type {Timeline} */
  const timeline = {
    now: () => performance.now() - began,
    after: (ms, callback) => setTimeout(callback, ms),
  };
  const { calls } = begin(service, client, timeline, 1);
  await new Promise((resolve) => setTimeout(resolve, Math.max(...endsOf(service))));
  return scoresOf(service, calls);
}

module.exports = { CLIENTS, runInRealTime, simulate };
