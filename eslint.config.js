'use strict';

const js = require('@eslint/js');
const globals = require('globals');

/** What `programOf` puts in scope for a function that a test runs in another process. */
const inChildProcess = Object.fromEntries(
  [
    'ROOT',
    'Bagpipe',
    'sleep',
    'settle',
    'never',
    'block',
    'until',
    'programOf',
    'say',
    'now',
    'gc',
  ].map((name) => [name, 'readonly']),
);

module.exports = [
  { ignores: ['target/', 'npm/', 'dist/', 'lib/backend/wasm-module.js'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: 'error',
      'no-var': 'error',
      'no-unused-vars': ['error', { argsIgnorePattern: '^_', varsIgnorePattern: '^_' }],
      'prefer-const': 'error',
      'no-redeclare': ['error', { builtinGlobals: false }],
    },
  },
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs' } },
  {
    files: ['index.js', 'lib/**'],
    // These need the addon, and so a real `require`, in any case.
    ignores: ['lib/backend/builtin.js', 'lib/fs/**', 'lib/shared/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: "CallExpression[callee.name='require'] > Literal[value=/^node:/]",
          message: 'Use `builtin`, which also works in an ES module bundle.',
        },
      ],
    },
  },
  { files: ['__test__/**'], languageOptions: { globals: { ...globals.jest, ...inChildProcess } } },
];
