'use strict';

/** What only the addon has, and what does not depend on the back end. */
const NOT_ON_WASM = [
  '/__test__/(shared|files|project)/',
  '/__test__/runtime/(native|backend)\\.test',
];

module.exports = {
  testMatch: ['<rootDir>/__test__/**/*.test.js'],
  modulePathIgnorePatterns: ['<rootDir>/target'],
  transform: {},
  testTimeout: 60_000,
  testPathIgnorePatterns: [
    '/__test__/packaging/',
    ...(process.env.BAGPIPE_BACKEND === 'wasm' ? NOT_ON_WASM : []),
  ],
};
