'use strict';

// Builds crates/wasm into lib/backend/wasm-module.js, as text, so that any bundler takes it in.
//
// Without the Rust target it says so and leaves the module empty, unless it is given `--required`. WASM_RUST
// names the directory of another `cargo` and `rustc` that have the target.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const TARGET = 'wasm32-unknown-unknown';
const ROOT = path.join(__dirname, '..');

/** @param {string} name */
const tool = (name) => (process.env.WASM_RUST ? path.join(process.env.WASM_RUST, name) : name);

/** @type {(name: string, args: string[], env?: object) => string} */
const run = (name, args, env) =>
  execFileSync(tool(name), args, {
    cwd: ROOT,
    env: { ...process.env, ...env },
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });

function build() {
  const directory = path.resolve(ROOT, process.env.CARGO_TARGET_DIR ?? 'target', 'wasm');
  const args = [
    'build',
    '--release',
    '--package',
    'bagpipe-wasm',
    '--target',
    TARGET,
    '--target-dir',
    directory,
  ];
  // Flags that are meant for the addon, such as a linker's, would not apply.
  run('cargo', args, { RUSTC: tool('rustc'), RUSTFLAGS: '' });
  return fs.readFileSync(path.join(directory, TARGET, 'release/bagpipe_wasm.wasm'), 'base64');
}

const hasTarget = fs.existsSync(
  run('rustc', ['--print', 'target-libdir', '--target', TARGET]).trim(),
);
if (!hasTarget) {
  console.error(
    'The WebAssembly back end is left out, so this build runs only on this platform, and in a bundle only with ' +
      `\`bagpipe/native\`. To include it: rustup target add ${TARGET}`,
  );
  if (process.argv.includes('--required')) process.exit(1);
}
fs.writeFileSync(
  path.join(ROOT, 'lib/backend/wasm-module.js'),
  `module.exports = /** @type {string} */ ('${hasTarget ? build() : ''}');\n`,
);
