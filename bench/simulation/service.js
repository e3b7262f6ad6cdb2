'use strict';

// A service that runs so many calls at once, and a client that always has more for it.

/**
 * @typedef {object} Service
 * @property {{ capacity: number, latency: number }[]} phases `latency` is the mean of a call that does not wait.
 * @property {number} roundTrips The length of each phase, in its latencies.
 * @property {number} sigma Of its log-normal service times. With 0 they are all the same.
 * @property {boolean} rejects Whether it turns away what it cannot run at once, and does not queue it.
 * @property {number} seed
 */

/**
 * @typedef {object} Timeline
 * @property {() => number} now
 * @property {(ms: number, callback: () => void) => void} after
 */

/** @typedef {{ at: number, latency: number, work: number }} Call `work` is 0 if it was rejected. */

/** A rejection takes this share of a call's time. */
const REJECTION_TIME = 0.1;

const BUSY = new Error('Busy');

/**
 * Numbers above 0 and below 1, from the Lehmer generator.
 * @param {number} seed
 */
function randomFrom(seed) {
  let state = (Math.imul(seed + 1, 0x9e3779b1) >>> 2) + 1;
  return () => (state = (state * 48_271) % 0x7fffffff) / 0x7fffffff;
}

/** @param {Service} service The time at which each phase ends. */
function endsOf({ phases, roundTrips }) {
  let end = 0;
  return phases.map(({ latency }) => (end += latency * roundTrips));
}

/**
 * Keeps `backlog` calls in each pipe until the last phase is over. `calls` gains each call as it ends.
 * @param {Service} service
 * @param {{ push(method: Function, callback: Function): unknown }[]} pipes
 * @param {number} backlog
 * @param {Timeline} timeline
 */
function serve(service, pipes, backlog, { now, after }) {
  const { phases, sigma, rejects } = service;
  const [random, ends] = [randomFrom(service.seed), endsOf(service)];
  const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
  /** @type {Call[]} */
  const calls = [];
  /** @type {((work: number) => void)[]} */
  const queue = [];
  let [running, phase] = [0, 0];

  function runQueued() {
    while (running < phases[phase].capacity && queue.length > 0) {
      const answer = /** @type {(work: number) => void} */ (queue.shift());
      const work = phases[phase].latency * Math.exp(sigma * normal() - sigma ** 2 / 2);
      running++;
      after(work, () => {
        running--;
        runQueued();
        answer(work);
      });
    }
  }

  /** @param {(error: Error | null) => void} done */
  function call(done) {
    const began = now();
    const answer = (/** @type {number} */ work) => {
      calls.push({ at: now(), latency: now() - began, work });
      done(work > 0 ? null : BUSY);
    };
    const { capacity, latency } = phases[phase];
    if (rejects && running >= capacity) return after(latency * REJECTION_TIME, () => answer(0));
    queue.push(answer);
    runQueued();
  }

  function beginNextPhase() {
    phase++;
    runQueued();
  }

  for (const end of ends.slice(0, -1)) after(end, beginNextPhase);
  for (const pipe of pipes) {
    const push = () => now() < ends[ends.length - 1] && pipe.push(call, push);
    for (let count = 0; count < backlog; count++) push();
  }
  return calls;
}

module.exports = { BUSY, endsOf, randomFrom, serve };
