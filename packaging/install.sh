#!/bin/sh
# Installs spawnwise @VERSION@ on Linux or macOS, in $SPAWNWISE_INSTALL_DIR or else ~/.local/bin.
# It changes no other file. To uninstall, delete the binary.
set -eu

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 1
}

sha256() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

download() {
    if command -v curl >/dev/null; then curl -fsSL "$1"; else wget -qO- "$1"; fi
}

main() {
    system="$(uname -s) $(uname -m)"
    case $system in
    "Linux x86_64") target=x86_64-unknown-linux-musl ;;
    "Linux aarch64" | "Linux arm64") target=aarch64-unknown-linux-musl ;;
    "Darwin x86_64") target=x86_64-apple-darwin ;;
    "Darwin arm64") target=aarch64-apple-darwin ;;
    *) target=none ;;
    esac
    name="spawnwise-v@VERSION@-$target"
    expected=$(echo "@CHECKSUMS@" | grep -F "$name.tar.gz" | cut -d ' ' -f 1)
    [ -n "$expected" ] || fail "this installer has no binary for $system" "install spawnwise with npm or cargo"

    folder=${SPAWNWISE_INSTALL_DIR:-$HOME/.local/bin}
    # The scratch folder is on the same file system, so that the binary is replaced in one step.
    scratch=$(mkdir -p "$folder" && mktemp -d "$folder/.spawnwise-XXXXXX") ||
        fail "cannot write to $folder" "set SPAWNWISE_INSTALL_DIR to another folder"
    trap 'rm -rf "$scratch"' EXIT
    trap 'exit 1' HUP INT TERM

    url="@URL@/$name.tar.gz"
    download "$url" >"$scratch/archive" || fail "cannot download $url" "check your connection, and that you have curl or wget"
    [ "$(sha256 <"$scratch/archive")" = "$expected" ] || fail "$url has the wrong checksum" "run the installer again"
    tar -xzof "$scratch/archive" -C "$scratch" "$name/spawnwise"
    mv -f "$scratch/$name/spawnwise" "$folder/spawnwise"

    echo "Installed spawnwise @VERSION@ in $folder."
    found=$(command -v spawnwise || true)
    if [ -z "$found" ]; then
        echo "Add that folder to your PATH, so that you and Codex can run it."
    elif ! cmp -s "$found" "$folder/spawnwise"; then
        echo "Your PATH finds $found first. Remove that one, or put $folder before it."
    fi
}

# Nothing runs before this line, so a script that was cut off while downloading does nothing.
main
