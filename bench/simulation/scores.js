'use strict';

// How well a client used a service, and the random services that it is judged on.

const { endsOf, randomFrom } = require('./service');

/** @typedef {import('./service').Service} Service */
/** @typedef {import('./service').Call} Call */

/** A phase is scored from this many round trips on. */
const TIME_TO_SETTLE = 100;
/** It has settled when a stretch of this many round trips meets the goal. */
const STRETCH = 20;

/**
 * @param {Call[]} all
 * @param {Service['phases'][number]} phase
 * @param {number} sigma
 * @param {number} from
 * @param {number} to
 */
function scoreOf(all, { capacity, latency }, sigma, from, to) {
  const calls = all.filter(({ at }) => at > from && at <= to);
  const served = calls.filter(({ work }) => work > 0);
  const latencies = Float64Array.from(served, (call) => call.latency).sort();
  return {
    /** As a share of the service's most. */
    throughput: served.reduce((sum, { work }) => sum + work, 0) / (capacity * (to - from)),
    /** The median, as a multiple of that without load. */
    latency: latencies[latencies.length >> 1] / (latency * Math.exp(-(sigma ** 2) / 2)),
    rejected: 1 - served.length / calls.length,
  };
}

/**
 * A score for each phase.
 * @param {Service} service
 * @param {Call[]} calls
 */
function scoresOf(service, calls) {
  return endsOf(service).map((end, index) => {
    const phase = service.phases[index];
    const at = (/** @type {number} */ trips) => end - (service.roundTrips - trips) * phase.latency;
    const between = (/** @type {number} */ from, /** @type {number} */ to) =>
      scoreOf(calls, phase, service.sigma, at(from), at(to));
    let settledAfter = 0;
    for (; settledAfter < service.roundTrips; settledAfter += 5) {
      const { throughput, latency } = between(settledAfter, settledAfter + STRETCH);
      if (throughput >= 0.9 && latency <= 2) break;
    }
    return { ...between(TIME_TO_SETTLE, service.roundTrips), settledAfter };
  });
}

/**
 * It has three phases, each with a new capacity from 2 to 200, a new latency, or both.
 * @param {number} seed
 * @returns {Service}
 */
function randomService(seed) {
  const random = randomFrom(seed);
  const between = (/** @type {number} */ low, /** @type {number} */ high) =>
    low * (high / low) ** random();
  const phases = [{ capacity: Math.round(between(2, 200)), latency: between(5, 1000) }];
  while (phases.length < 3) {
    const [last, change] = [phases[phases.length - 1], random()];
    phases.push({
      capacity: change < 0.7 ? Math.round(between(2, 200)) : last.capacity,
      latency: change > 0.5 ? last.latency * between(1 / 3, 3) : last.latency,
    });
  }
  const sigma = [0, 0.25, 0.5, 1][Math.floor(4 * random())];
  return { phases, roundTrips: 400, sigma, rejects: random() < 0.3, seed };
}

/** @param {ReturnType<typeof scoresOf>[number]} score */
const meetsGoal = ({ throughput, latency, rejected }) =>
  throughput >= 0.85 && latency <= 2 && rejected < 0.05;

const CHANGING = {
  phases: [20, 5, 40].map((capacity) => ({ capacity, latency: 50 })),
  roundTrips: 400,
  sigma: 0,
  rejects: false,
  seed: 1,
};

/** @type {Record<string, Service>} */
const SERVICES = {
  'a queue': CHANGING,
  'log-normal service times': { ...CHANGING, sigma: 1 },
  'a service that rejects': { ...CHANGING, rejects: true },
  'a latency that doubles': {
    ...CHANGING,
    phases: [50, 100].map((latency) => ({ capacity: 20, latency })),
  },
};

module.exports = { SERVICES, meetsGoal, randomService, scoresOf };
