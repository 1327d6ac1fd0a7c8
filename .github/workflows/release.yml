name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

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
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install a C compiler for musl
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET"
          cargo +stable build --release --locked --target "$TARGET"
      - name: Try the binary, and pack it
        run: |
          name="spawnwise-$GITHUB_REF_NAME-$TARGET"
          binary="target/$TARGET/release/spawnwise"
          if [[ $RUNNER_OS == Windows ]]; then binary+=.exe; fi
          [[ $("$binary" --version) == "spawnwise ${GITHUB_REF_NAME#v}" ]]
          "$binary" audit --codex-home examples/sample-home

          mkdir -p "$name/completions" dist
          cp "$binary" README.md LICENSE "$name"
          cp -R schemas "$name"
          "$binary" man --out "$name/man"
          for shell in bash zsh fish powershell; do
            "$binary" completions "$shell" > "$name/completions/spawnwise.$shell"
          done
          if [[ $RUNNER_OS == Windows ]]; then
            7z a "dist/$name.zip" "$name"
          else
            tar -czf "dist/$name.tar.gz" "$name"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Publish the archives with their checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum spawnwise-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes spawnwise-* SHA256SUMS
