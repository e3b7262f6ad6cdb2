'use strict';

// Draws the README's chart: a group of bars for each row, scaled to that row's slowest.

const fs = require('node:fs');

const [WIDTH, LABELS, BARS, LINE] = [640, 200, 360, 22];

/**
 * @param {string} file
 * @param {{ title: string, results: { name: string, figures: Record<string, number> }[] }[]} groups
 */
function writeChart(file, groups) {
  const shapes = [];
  let y = 0;
  for (const { title, results } of groups) {
    shapes.push(`<text x="10" y="${(y += LINE + 6)}" font-weight="bold">${title}</text>`);
    const slowest = Math.max(...results.map(({ figures }) => figures.ms));
    for (const [index, { name, figures }] of results.entries()) {
      const length = Math.round((BARS * figures.ms) / slowest);
      shapes.push(
        `<text x="${LABELS - 8}" y="${(y += LINE)}" text-anchor="end">${name}</text>`,
        `<rect x="${LABELS}" y="${y - 13}" width="${length}" height="16" fill="${index ? '#afb8c1' : '#ce422b'}"/>`,
        `<text x="${LABELS + length + 6}" y="${y}">${Math.round(figures.ms)} ms</text>`,
      );
    }
  }
  writeSvg(file, y + 14, shapes);
}

/**
 * @param {string} file
 * @param {number} height
 * @param {string[]} shapes
 */
function writeSvg(file, height, shapes) {
  const frame = `xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" font-family="sans-serif" font-size="13"`;
  const background = '<rect width="100%" height="100%" fill="#fff"/>';
  fs.writeFileSync(file, `<svg ${frame}>\n${[background, ...shapes].join('\n')}\n</svg>\n`);
}

module.exports = { WIDTH, writeChart, writeSvg };
