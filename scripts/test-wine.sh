#!/usr/bin/env bash
# Builds the addon for Windows, and runs the JavaScript tests on Windows' Node under Wine. It needs micromamba, and
# Debian's wine, wine64 and gcc-mingw-w64-x86-64. Arguments go to Jest.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tools=${TOOLS:-${TMPDIR:-/tmp}/bagpipe-tools}
rust=$tools/rust-wasm node=$tools/node-windows work=$tools/windows
target=x86_64-pc-windows-gnu

[ -d "$rust" ] || micromamba create -y -q -p "$rust" -c conda-forge --no-deps \
  rust=1.96 rust-src rust-std-x86_64-unknown-linux-gnu rust-std-wasm32-unknown-unknown
[ -d "$node" ] || micromamba create -y -q -p "$node" -c conda-forge --platform win-64 nodejs=22

# A copy, since its dependencies are those for Windows.
mkdir -p "$work/package"
cd "$root"
node scripts/build-js.js
git ls-files -z --cached --others --exclude-standard | tar --null -T - -c | tar -x -C "$work/package"
cp lib/backend/wasm-module.js "$work/package/lib/backend"
rm -rf "$work/package/dist" && cp -r dist "$work/package"
cd "$work/package"
[ -d node_modules ] || npm ci --os=win32 --cpu=x64 --ignore-scripts

# napi's build script wants a libnode.dll, but links to nothing in it.
x86_64-w64-mingw32-gcc -shared -x c /dev/null -o "$work/libnode.dll"
PATH=$rust/bin:$PATH RUSTC_BOOTSTRAP=1 LIBNODE_PATH=$work cargo build -Zbuild-std --package bagpipe --target $target \
  --config profile.dev.opt-level=1 --config profile.dev.debug=false
cp target/$target/debug/bagpipe.dll bagpipe.win32-x64-gnu.node

export WINEPREFIX=$work/wine WINEDEBUG=-all
[ -d "$WINEPREFIX" ] || wine winecfg -v win10

# Wine 8 lacks the library that Rust takes random numbers from.
x86_64-w64-mingw32-gcc -shared -x c - -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" -ladvapi32 <<'C'
unsigned char SystemFunction036(void *buffer, unsigned long length);
int ProcessPrng(void *buffer, unsigned long long length) { return SystemFunction036(buffer, length); }
C

# Node cannot use a Unix pipe or terminal as its output. The tests of large trees take minutes.
status=0
UNDER_WINE=1 wine "$node/node.exe" node_modules/jest/bin/jest.js --testTimeout=600000 "$@" </dev/null >"$work/log" 2>&1 || status=$?
cat "$work/log"
exit $status
