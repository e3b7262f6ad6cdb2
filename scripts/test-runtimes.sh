#!/usr/bin/env bash
# Runs a smoke test on Bun and Deno, from conda-forge, on both back ends. It needs micromamba and a build.
set -euo pipefail
cd "$(dirname "$0")/.."

prefix=${TOOLS:-${TMPDIR:-/tmp}/bagpipe-tools}/runtimes
[ -d "$prefix" ] || micromamba create -y -q -p "$prefix" -c conda-forge bun deno
export PATH=$prefix/bin:$PATH DENO_NO_UPDATE_CHECK=1
smoke=__test__/packaging/smoke.js
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

echo "Bun $(bun --version)"
bun $smoke native
BAGPIPE_BACKEND=wasm bun $smoke wasm
# The program is built from a copy that is then removed, so that it cannot find the binary.
mkdir -p "$out/copy/__test__" && cp -r dist lib package.json "$out/copy" && cp -r __test__/packaging "$out/copy/__test__"
(cd "$out" && bun build --compile --external '*/fs.js' copy/$smoke --outfile smoke && rm -r copy && LD_LIBRARY_PATH=$prefix/lib ./smoke wasm)

deno --version | sed -n 1p
deno run --no-lock --allow-read --allow-env --allow-ffi $smoke native
deno run --no-lock --no-prompt --allow-read $smoke wasm
