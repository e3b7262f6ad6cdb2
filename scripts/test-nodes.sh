#!/usr/bin/env bash
# Runs the JavaScript tests on both back ends and each supported Node, from conda-forge. Run as root, it
# runs them as `nobody`. It needs micromamba and a build. Arguments go to Jest.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${TOOLS:-${TMPDIR:-/tmp}/bagpipe-tools}
as_user=()
[ "$(id -u)" != 0 ] || as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups)

for version in ${VERSIONS:-20 22 24}; do
  prefix=$tools/node$version
  [ -d "$prefix" ] || micromamba create -y -q -p "$prefix" -c conda-forge "nodejs=$version"
  home=$("${as_user[@]}" mktemp -d)
  echo "Node $("$prefix/bin/node" --version), as $("${as_user[@]}" id -un)"
  for backend in "" wasm; do
    BAGPIPE_BACKEND=$backend HOME=$home PATH=$prefix/bin:$PATH "${as_user[@]}" \
      node node_modules/jest/bin/jest.js --cacheDirectory "$home" "$@"
  done
  rm -rf "$home"
done
