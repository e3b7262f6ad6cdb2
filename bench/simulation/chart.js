'use strict';

// Draws the limit over time, for each of the named services.

const { WIDTH, writeSvg } = require('../chart');
const { simulate } = require('./run');
const { SERVICES } = require('./scores');
const { endsOf } = require('./service');

const [LEFT, RIGHT, PLOT, PANEL, TOP_LIMIT] = [36, 12, 120, 170, 90];
const COLOURS = { capacity: '#24292f', AIMD: '#54aeff', adaptive: '#ce422b' };

/** @param {string} file */
function writeLimitChart(file) {
  const shapes = Object.entries(COLOURS).map(
    ([name, colour], index) =>
      `<text x="${WIDTH - 200 + 66 * index}" y="20" fill="${colour}">${name}</text>`,
  );
  for (const [index, [title, service]] of Object.entries(SERVICES).entries()) {
    const [ends, bottom] = [endsOf(service), 30 + PLOT + index * PANEL];
    const xOf = (/** @type {number} */ ms) =>
      Math.round(LEFT + ((WIDTH - LEFT - RIGHT) * ms) / Math.max(...ends));
    const yOf = (/** @type {number} */ limit) =>
      Math.round(bottom - PLOT * Math.min(limit / TOP_LIMIT, 1));
    shapes.push(
      `<text x="${LEFT}" y="${bottom - PLOT - 10}" font-weight="bold">The limit against ${title}</text>`,
    );
    for (const limit of [0, 40, 80]) {
      shapes.push(
        `<path d="M${LEFT} ${yOf(limit)}H${WIDTH - RIGHT}" stroke="#d8dee4"/>`,
        `<text x="${LEFT - 6}" y="${yOf(limit) + 4}" text-anchor="end">${limit}</text>`,
      );
    }
    for (const end of ends)
      shapes.push(
        `<text x="${xOf(end)}" y="${bottom + 16}" text-anchor="end">${end / 1000} s</text>`,
      );
    const capacities = service.phases.map(({ capacity }, phase) => [
      ends[phase - 1] ?? 0,
      capacity,
    ]);
    for (const [name, colour] of Object.entries(COLOURS)) {
      const steps = name === 'capacity' ? capacities : simulate(service, name).limits;
      const path = steps.map(([at, limit]) => `H${xOf(at)}V${yOf(limit)}`).join('');
      shapes.push(
        `<path d="M${LEFT} ${bottom}${path}H${WIDTH - RIGHT}" fill="none" stroke="${colour}"/>`,
      );
    }
  }
  writeSvg(file, PANEL * Object.keys(SERVICES).length + 6, shapes);
}

module.exports = { writeLimitChart };
