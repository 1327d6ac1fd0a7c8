#!/usr/bin/env python3
"""Packs what a release offers. Needs Python 3.11, and npm for the installers.

`archive` packs one platform's binary, on that platform. `installers` then makes the
npm packages, the shell installer, the Homebrew formula and the checksums from
whichever archives are in the folder.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import textwrap
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]
VERSION: str = CRATE["version"]


@dataclass(frozen=True)
class Platform:
    """A Rust target, with the names that npm gives to its system and processor."""

    target: str
    os: str
    cpu: str

    @property
    def program(self) -> str:
        return "spawnwise.exe" if self.os == "win32" else "spawnwise"

    @property
    def folder(self) -> str:
        return f"spawnwise-v{VERSION}-{self.target}"

    @property
    def archive(self) -> str:
        return self.folder + (".zip" if self.os == "win32" else ".tar.gz")

    @property
    def npm_package(self) -> str:
        return f"spawnwise-{self.os}-{self.cpu}"


PLATFORMS = {
    platform.target: platform
    for platform in [
        Platform("aarch64-apple-darwin", "darwin", "arm64"),
        Platform("x86_64-apple-darwin", "darwin", "x64"),
        Platform("aarch64-unknown-linux-musl", "linux", "arm64"),
        Platform("x86_64-unknown-linux-musl", "linux", "x64"),
        Platform("x86_64-pc-windows-msvc", "win32", "x64"),
    ]
}


def output_of(*command: str | Path) -> bytes:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def write_archive(platform: Platform, binary: Path, out: Path, scratch: Path) -> None:
    folder = scratch / platform.folder
    shutil.copytree(ROOT / "schemas", folder / "schemas")
    shutil.copy(binary, folder / platform.program)
    for name in ["README.md", "LICENSE"]:
        shutil.copy(ROOT / name, folder)
    output_of(binary, "man", "--out", folder / "man")
    (folder / "completions").mkdir()
    for shell in ["bash", "zsh", "fish", "powershell"]:
        script = output_of(binary, "completions", shell)
        (folder / "completions" / f"spawnwise.{shell}").write_bytes(script)

    out.mkdir(parents=True, exist_ok=True)
    if platform.os == "win32":
        shutil.make_archive(str(out / platform.folder), "zip", scratch, folder.name)
    else:
        # The default level, 9, takes several times as long for about the same size.
        with tarfile.open(out / platform.archive, "w:gz", compresslevel=6) as archive:
            archive.add(folder, folder.name)


def pack_for_npm(
    folder: Path, fields: dict[str, object], repository: str, out: Path
) -> None:
    manifest = fields | {
        key: CRATE[key] for key in ["version", "description", "license", "keywords"]
    }
    manifest["repository"] = {"type": "git", "url": f"git+{repository}.git"}
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
    shutil.copy(ROOT / "LICENSE", folder)
    output_of("npm", "pack", folder, "--loglevel=error", "--pack-destination", out)


def write_npm_packages(
    platforms: list[Platform], repository: str, out: Path, scratch: Path
) -> None:
    """One package for each binary, and a launcher that lets npm choose among them."""
    (out / "npm").mkdir(exist_ok=True)
    for platform in platforms:
        shutil.unpack_archive(out / platform.archive, scratch)
        folder = scratch / platform.npm_package
        (folder / "bin").mkdir(parents=True)
        shutil.move(scratch / platform.folder / platform.program, folder / "bin")
        fields: dict[str, object] = {
            "name": platform.npm_package,
            "os": [platform.os],
            "cpu": [platform.cpu],
            # Yarn would otherwise keep the binary in a zip file.
            "preferUnplugged": True,
        }
        pack_for_npm(folder, fields, repository, out / "npm")

    source, folder = ROOT / "packaging/npm", scratch / "spawnwise"
    shutil.copytree(source / "bin", folder / "bin")
    shutil.copy(ROOT / "README.md", folder)
    fields = json.loads((source / "package.json").read_text())
    fields["optionalDependencies"] = {p.npm_package: VERSION for p in platforms}
    pack_for_npm(folder, fields, repository, out / "npm")


def homebrew_downloads(checksums: dict[Platform, str], url: str) -> str:
    def block(name: str, body: str) -> str:
        return f"on_{name} do\n{textwrap.indent(body, '  ')}end\n" if body else ""

    def downloads(os: str) -> str:
        return "".join(
            block(
                "arm" if platform.cpu == "arm64" else "intel",
                f'url "{url}/{platform.archive}"\nsha256 "{checksum}"\n',
            )
            for platform, checksum in checksums.items()
            if platform.os == os
        )

    blocks = block("macos", downloads("darwin")) + block("linux", downloads("linux"))
    return textwrap.indent(blocks, "  ").rstrip()


def write_installers(repository: str, out: Path, scratch: Path) -> None:
    checksums = {
        platform: hashlib.sha256((out / platform.archive).read_bytes()).hexdigest()
        for platform in PLATFORMS.values()
        if (out / platform.archive).exists()
    }
    if not checksums:
        sys.exit(f"error: {out} has no archive of {VERSION}; run `archive` first")
    listing = "\n".join(f"{digest}  {p.archive}" for p, digest in checksums.items())
    (out / "SHA256SUMS").write_text(listing + "\n")

    url = f"{repository}/releases/download/v{VERSION}"
    values = {
        "VERSION": VERSION,
        "DESCRIPTION": CRATE["description"],
        "REPOSITORY": repository,
        "URL": url,
        "CHECKSUMS": listing,
        "DOWNLOADS": homebrew_downloads(checksums, url),
    }
    for name in ["install.sh", "spawnwise.rb"]:
        text = (ROOT / "packaging" / name).read_text()
        for key, value in values.items():
            text = text.replace(f"@{key}@", value)
        (out / name).write_text(text)
    write_npm_packages(list(checksums), repository, out, scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    commands = parser.add_subparsers(dest="command", required=True)
    archive = commands.add_parser("archive")
    archive.add_argument("target", choices=PLATFORMS)
    archive.add_argument("binary", type=Path)
    installers = commands.add_parser("installers")
    installers.add_argument("repository", help="the repository's web address")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        out, scratch = args.out.resolve(), Path(folder)
        if args.command == "archive":
            write_archive(PLATFORMS[args.target], args.binary.resolve(), out, scratch)
        else:
            write_installers(args.repository.rstrip("/"), out, scratch)


if __name__ == "__main__":
    main()
