#!/usr/bin/env python3
"""Time `spawnwise usage` on a large Codex home, beside ccusage and ripgrep.

    benches/ledger.py HOME [--runs N] [--alone]

The programs take turns, so that a busy moment costs them alike. If HOME has a truth.json, the
totals are checked against it. Needs a release build, and unless --alone is given, rg and npm.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

TARGET = Path(__file__).resolve().parent.parent / "target"
CCUSAGE = "20.0.24"


@dataclass
class Contender:
    name: str
    command: list[str]
    seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)
    megabytes: float = 0.0

    def run(self, environment: dict[str, str]) -> None:
        started = time.perf_counter()
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            self.command, env=environment, stdout=subprocess.PIPE, stderr=quiet
        ) as child:
            # ripgrep would stop at its first match if its output were thrown away.
            assert child.stdout is not None
            child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise SystemExit(f"{self.name} failed with wait status {status}")
        self.seconds.append(time.perf_counter() - started)
        self.cpu_seconds.append(usage.ru_utime + usage.ru_stime)
        self.megabytes = max(self.megabytes, usage.ru_maxrss * 1024 / 1e6)


def native_ccusage() -> Path:
    """Its own binary, so that the start of Node does not count against it."""
    folder = TARGET / f"ccusage-{CCUSAGE}"
    if not folder.exists():
        subprocess.run(
            ["npm", "install", "--silent", "--prefix", folder, f"ccusage@{CCUSAGE}"],
            check=True,
        )
    program = next(folder.glob("node_modules/@ccusage/*/bin/ccusage"))
    program.chmod(0o755)
    return program


def check_totals(command: list[str], environment: dict[str, str], home: Path) -> None:
    answer = subprocess.run(
        [*command, "--json"], env=environment, capture_output=True, check=True
    )
    totals = json.loads(answer.stdout)["totals"]
    counted = [totals[f"{kind}_tokens"] for kind in ("input", "cached_input", "output")]
    if (home / "truth.json").exists():
        truth = json.loads((home / "truth.json").read_text())["totals"]
        if counted != [truth["input"], truth["cached"], truth["output"]]:
            raise SystemExit(f"counted {counted}, but the truth is {truth}")
    print(
        f"{' '.join(command[1:])}: {totals['requests']:,} requests, {totals['total_tokens']:,} tokens"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("home", type=Path)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument(
        "--alone", action="store_true", help="leave out the other programs"
    )
    parser.add_argument("--binary", default=str(TARGET / "release/spawnwise"))
    args = parser.parse_args()

    uncached = Contender(
        "spawnwise usage --no-cache", [args.binary, "usage", "--no-cache"]
    )
    cached = Contender("spawnwise usage", [args.binary, "usage"])
    contenders = [
        uncached,
        cached,
        Contender("spawnwise audit", [args.binary, "audit"]),
    ]
    if not args.alone:
        contenders += [
            Contender(
                f"ccusage {CCUSAGE}",
                [str(native_ccusage()), "codex", "daily", "--offline"],
            ),
            Contender("rg -c", ["rg", "-c", "-F", "token_count", str(args.home)]),
        ]

    with tempfile.TemporaryDirectory() as scratch:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": scratch,
            "CODEX_HOME": str(args.home.resolve()),
        }
        # These also fill the system's file cache and our own.
        for contender in (uncached, cached, cached):
            check_totals(contender.command, environment, args.home)
        for _ in range(args.runs):
            for contender in contenders:
                contender.run(environment)

    print(f"\n{'':28}{'median':>9}{'fastest':>9}{'slowest':>9}{'CPU':>9}{'memory':>9}")
    for contender in contenders:
        times = [
            summary(contender.seconds) for summary in (statistics.median, min, max)
        ]
        times.append(statistics.median(contender.cpu_seconds))
        print(
            f"{contender.name:28}{''.join(f'{time:8.3f}s' for time in times)}{contender.megabytes:6.0f} MB"
        )


if __name__ == "__main__":
    main()
