name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  REPOSITORY: ${{ github.server_url }}/${{ github.repository }}

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      # Without this, the binary needs the Visual C++ runtime to be installed.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install a C compiler for musl
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET"
          cargo +stable build --release --locked --target "$TARGET"
      - name: Try the binary, and pack it
        run: |
          binary="target/$TARGET/release/spawnwise"
          if [[ $RUNNER_OS == Windows ]]; then binary+=.exe; fi
          test "$("$binary" --version)" = "spawnwise ${GITHUB_REF_NAME#v}"
          "$binary" audit --codex-home examples/sample-home
          python scripts/package.py archive "$TARGET" "$binary"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      # A registry is skipped until the repository has its secret.
      TO_NPM: ${{ secrets.NPM_TOKEN != '' }}
      TO_CRATES_IO: ${{ secrets.CARGO_REGISTRY_TOKEN != '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
          path: dist
      - name: Make the npm packages, the shell installer and the Homebrew formula
        run: scripts/package.py installers "$REPOSITORY"
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/spawnwise* dist/install.sh dist/SHA256SUMS
      - name: Publish to npm, the binaries before the launcher that depends on them
        if: env.TO_NPM == 'true'
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          for package in ./dist/npm/spawnwise-[a-z]*.tgz ./dist/npm/spawnwise-[0-9]*.tgz; do
            npm publish "$package"
          done
      - name: Publish to crates.io, with the address from which cargo binstall downloads
        if: env.TO_CRATES_IO == 'true'
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
        run: |
          grep -q '^repository' Cargo.toml || sed -i "/^license/a repository = \"$REPOSITORY\"" Cargo.toml
          rustup toolchain install stable --profile minimal
          cargo +stable publish --locked --allow-dirty
