'use strict';

/** What only the addon has, and what does not depend on the back end. */
const NOT_ON_WASM = /\/(shared\/|files\/|(examples|native|backend|types|check-modules)\.test)/;

module.exports = {
  testMatch: ['<rootDir>/__test__/**/*.test.js'],
  modulePathIgnorePatterns: ['<rootDir>/target'],
  transform: {},
  testTimeout: 60_000,
  testPathIgnorePatterns: [
    '/packaging/',
    ...(process.env.BAGPIPE_BACKEND === 'wasm' ? [NOT_ON_WASM.source] : []),
  ],
};
