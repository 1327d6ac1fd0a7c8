#!/usr/bin/env python3
"""Measure `spawnwise probe` and `spawnwise explain` with the default policy in force.

Each release that scripts/install-agents has installed runs in a scratch home. Exits with 1 if the
slowest probe misses its target.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = Path(__file__).resolve().parent.parent / "target"
PROBE_TARGET_SECONDS = 10


def measure(binary: Path, codex: Path, runs: int) -> dict[str, list[float]]:
    """The seconds that each run of each command took. A run that fails ends the benchmark."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        home, project = root / ".codex", root / "project"
        home.mkdir()
        project.mkdir()
        (home / "config.toml").write_text(
            f'[projects.{json.dumps(str(project))}]\ntrust_level = "trusted"\n'
        )
        path = os.pathsep.join([str(binary.parent), str(codex.parent), os.defpath])

        def run(*args: str) -> float:
            start = time.perf_counter()
            subprocess.run(
                [binary, *args],
                cwd=project,
                env={"HOME": str(root), "PATH": path},
                stdout=subprocess.DEVNULL,
                check=True,
            )
            return time.perf_counter() - start

        run("setup", "--yes")
        return {name: [run(name) for _ in range(runs)] for name in ("probe", "explain")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=TARGET / "release/spawnwise")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()

    releases = sorted(TARGET.glob("agents/codex-*/bin/codex"))
    if not releases:
        sys.exit("no Codex is installed: run scripts/install-agents")
    slowest = 0.0
    for codex in releases:
        timings = measure(args.binary.resolve(), codex, args.runs)
        slowest = max(slowest, *timings["probe"])
        for name, seconds in timings.items():
            median, most = statistics.median(seconds), max(seconds)
            release = codex.parent.parent.name
            print(f"{release}  {name:8} median {median:.2f} s, slowest {most:.2f} s")
    return int(slowest >= PROBE_TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
