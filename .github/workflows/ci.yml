name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

env:
  MACOSX_DEPLOYMENT_TARGET: '11.0'

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 20 }
      - uses: dtolnay/rust-toolchain@stable
        with: { components: 'clippy, rustfmt' }
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { host: ubuntu-latest, target: x86_64-unknown-linux-gnu, flags: --use-napi-cross }
          - { host: ubuntu-latest, target: aarch64-unknown-linux-gnu, flags: --use-napi-cross }
          - { host: ubuntu-latest, target: x86_64-unknown-linux-musl, flags: --cross-compile }
          - { host: ubuntu-latest, target: aarch64-unknown-linux-musl, flags: --cross-compile }
          - { host: macos-latest, target: x86_64-apple-darwin }
          - { host: macos-latest, target: aarch64-apple-darwin }
          - { host: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.host }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - uses: dtolnay/rust-toolchain@stable
        with: { targets: '${{ matrix.target }}' }
      - if: contains(matrix.target, 'musl')
        uses: mlugg/setup-zig@v2
        with: { version: 0.14.1 }
      - if: contains(matrix.target, 'musl')
        uses: taiki-e/install-action@v2
        with: { tool: cargo-zigbuild }
      - run: npm ci --ignore-scripts
      - run: npm run build:native -- --target ${{ matrix.target }} ${{ matrix.flags }}
        shell: bash
        env:
          # ring's assembly for arm64 needs this from the old GCC that links against an old glibc.
          CFLAGS_aarch64_unknown_linux_gnu: -D__ARM_ARCH=8
      - uses: actions/upload-artifact@v4
        with:
          name: bindings-${{ matrix.target }}
          path: bagpipe.*.node
          if-no-files-found: error

  wasm:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
        with: { targets: wasm32-unknown-unknown }
      - run: node scripts/build-wasm.js --required
      - uses: actions/upload-artifact@v4
        with: { name: wasm, path: lib/backend/wasm-module.js, if-no-files-found: error }

  test:
    needs: [build, wasm]
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
        platform:
          - { host: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { host: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { host: ubuntu-latest, target: x86_64-unknown-linux-musl }
          - { host: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { host: macos-15-intel, target: x86_64-apple-darwin }
          - { host: macos-latest, target: aarch64-apple-darwin }
          - { host: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.platform.host }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: '${{ matrix.node }}' }
      - uses: actions/download-artifact@v4
        with: { name: 'bindings-${{ matrix.platform.target }}' }
      - uses: actions/download-artifact@v4
        with: { name: wasm, path: lib/backend }
      - if: ${{ !contains(matrix.platform.target, 'musl') }}
        run: npm ci --ignore-scripts && npm run build:js && npx jest
      - if: contains(matrix.platform.target, 'musl')
        run: >-
          docker run --rm -v "$PWD:/package" -w /package node:${{ matrix.node }}-alpine
          sh -c 'apk add coreutils git redis && npm ci --ignore-scripts && npm run build:js && npx jest'

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [check, test]
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - run: npm ci --ignore-scripts
      - uses: actions/download-artifact@v4
        with: { pattern: 'bindings-*', path: artifacts }
      - uses: actions/download-artifact@v4
        with: { name: wasm, path: lib/backend }
      - run: npm run build:js
      - name: Publish a package for each platform, and then the one that depends on them
        run: |
          test "v$(node -p "require('./package.json').version")" = "$GITHUB_REF_NAME"
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NODE_AUTH_TOKEN"
          npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          npx napi create-npm-dirs
          npx napi artifacts
          rm -f bagpipe.*.node
          npx napi pre-publish --tag-style npm --no-gh-release
          npm pkg delete scripts.prepare
          npm publish --access public
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
          NPM_CONFIG_PROVENANCE: 'true'
