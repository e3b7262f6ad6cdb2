'use strict';

/** Seeded choices, from a linear congruential generator. */
function randomFrom(seed) {
  let state = seed >>> 0;
  const below = (count) =>
    Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * count);
  return {
    below,
    pick: (...choices) => choices[below(choices.length)],
    sometimes: (value) => (below(3) === 0 ? value : undefined),
  };
}

module.exports = { randomFrom };
