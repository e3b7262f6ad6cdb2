#!/usr/bin/env bash
# Runs every path with `unsafe` under valgrind: the register call, references, wakes, and the end of a worker.
set -euo pipefail
misuse=$(cd "$(dirname "$0")/.." && pwd)/__test__/support/misuse.js

directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT
cd "$directory"
echo text >name

# V8 scans its stacks conservatively, so reads of uninitialised words are no finding.
valgrind --quiet --error-exitcode=1 --undef-value-errors=no --fair-sched=yes \
  node --expose-gc --jitless --no-expose-wasm "$misuse" 20000
