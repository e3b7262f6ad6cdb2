'use strict';

const { CLIENTS, runInRealTime, simulate } = require('../simulation/run');
const { SERVICES, meetsGoal, randomService } = require('../simulation/scores');

/** @typedef {ReturnType<typeof simulate>['scores']} Scores */

/** The constants of the controller were chosen on the seeds below 500. */
const FIRST_SEED = 1000;
const RANDOM_SERVICES = 100;

/**
 * @param {Scores} scores
 * @returns {import('.').Sample}
 */
function worstOf(scores) {
  const all = (/** @type {keyof Scores[0]} */ name) => scores.map((score) => score[name]);
  return {
    '% of throughput': 100 * Math.min(...all('throughput')),
    'times the latency': Math.max(...all('latency')),
    '% rejected': 100 * Math.max(...all('rejected')),
    'round trips to settle': Math.max(...all('settledAfter')),
  };
}

/**
 * @param {string} name
 * @param {(client: string) => import('.').Sample | Promise<import('.').Sample>} sample
 * @returns {import('.').Row}
 */
const row = (name, sample) => ({
  name: `adaptive: ${name}`,
  contestants: Object.keys(CLIENTS),
  isMoreBetter: true,
  isSampledOnce: true,
  sample: async (client) => sample(client),
});

/** @type {import('.').Row[]} */
const rows = [
  ...Object.entries(SERVICES).map(([name, service]) =>
    row(name, (client) => worstOf(simulate(service, client).scores)),
  ),
  {
    ...row('a queue, on real timers', async (client) =>
      worstOf(await runInRealTime({ ...SERVICES['a queue'], roundTrips: 200 }, client)),
    ),
    contestants: ['adaptive'],
  },
  row('a queue, shared by eight clients', (client) =>
    worstOf(simulate(SERVICES['a queue'], client, 8).scores),
  ),
  row(`${RANDOM_SERVICES} random services`, (client) => {
    const services = Array.from({ length: RANDOM_SERVICES }, (_, n) =>
      randomService(FIRST_SEED + n),
    );
    const scores = services.flatMap((service) => simulate(service, client).scores);
    const total = scores.reduce((sum, { throughput }) => sum + throughput, 0);
    return {
      '% of phases that meet the goal': (100 * scores.filter(meetsGoal).length) / scores.length,
      'mean % of throughput': (100 * total) / scores.length,
    };
  }),
];

module.exports = { rows };
