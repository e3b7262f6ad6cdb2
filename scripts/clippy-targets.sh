#!/usr/bin/env bash
# Runs clippy for Windows and macOS from Linux, with conda-forge's Rust. It needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

targets=(x86_64-pc-windows-msvc aarch64-apple-darwin)
prefix=${TOOLS:-${TMPDIR:-/tmp}/bagpipe-tools}/rust
[ -d "$prefix" ] || micromamba create -y -q -p "$prefix" -c conda-forge rust=1.96 "${targets[@]/#/rust-std-}"
export PATH=$prefix/bin:$PATH CARGO_TARGET_DIR=target/cross

# ring's build script compiles C for the target, which a check does not need. Giving cargo the
# script's output, under the name that ring links as, keeps it from being run.
links=$(cargo metadata --format-version 1 | grep -o 'ring_core_[0-9_]*' | sed -n 1p)
for target in "${targets[@]}"; do
  cargo clippy --config "target.$target.$links.rustc-link-lib=[]" --target "$target" --all-targets -- -D warnings
done
