#!/usr/bin/env python3
"""Time spawnwise on a large Claude Code home, beside ccusage, and compare their totals.

    benches/claude_logs.py HOME [--gigabytes N] [--runs N]

The large home is made in a temporary folder, by repeating HOME's logs under new ids. The totals are
compared on HOME itself. Needs a release build and npm.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from ledger import CCUSAGE, TARGET, Contender, native_ccusage, print_times

# The place in each id of a message, request, session or child where the copy's number goes.
ID_START = re.compile(
    rb"(?:(?<=msg_)|(?<=req_))(?=\w{8})"
    rb"|[0-9a-f]{8}(?=-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})"
    rb"|(?<=agent-a)|(?<=gentId\":\"a)"
)
COUNTS = {
    "cacheReadTokens": "cached_input_tokens",
    "cacheCreationTokens": "cache_write_input_tokens",
    "outputTokens": "output_tokens",
    "totalTokens": "total_tokens",
    "totalCost": "cost_usd",
}


def repeat(home: Path, into: Path, gigabytes: float) -> None:
    files = [path for path in (home / "projects").rglob("*") if path.is_file()]
    pieces = [
        (
            ID_START.split(bytes(path.relative_to(home))),
            ID_START.split(path.read_bytes()),
        )
        for path in files
    ]
    written = copies = 0
    while written < gigabytes * 1e9:
        copies += 1
        number = b"%08x" % copies
        for name, text in pieces:
            path = into / os.fsdecode(number.join(name))
            path.parent.mkdir(parents=True, exist_ok=True)
            written += path.write_bytes(number.join(text))
    print(f"{copies * len(files):,} files, {written / 1e9:.2f} GB")


def compare_totals(
    ours: list[str], theirs: list[str], environment: dict[str, str]
) -> None:
    own, other = (
        json.loads(
            subprocess.run(
                [*command, "--json"], env=environment, capture_output=True, check=True
            ).stdout
        )["totals"]
        for command in (ours, theirs)
    )
    print(f"{'':28}{'spawnwise':>20}{'ccusage':>20}")
    for their_name, name in COUNTS.items():
        print(f"{name:28}{own[name]:20,.2f}{other[their_name]:20,.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("home", type=Path)
    parser.add_argument("--gigabytes", type=float, default=2, help="0 only compares")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--binary", default=str(TARGET / "release/spawnwise"))
    args = parser.parse_args()

    def spawnwise(words: str) -> list[str]:
        return [args.binary, *words.split(), "--agent", "claude"]

    ccusage = [str(native_ccusage()), "claude", "daily", "--offline"]
    with tempfile.TemporaryDirectory() as scratch:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": scratch,
            "CLAUDE_CONFIG_DIR": str(args.home.resolve()),
        }
        compare_totals(spawnwise("usage --no-cache"), ccusage, environment)
        if not args.gigabytes:
            return
        large, fresh = Path(scratch, "large"), Path(scratch, "fresh")
        repeat(args.home, large, args.gigabytes)
        environment["CLAUDE_CONFIG_DIR"] = str(large)
        compare_totals(spawnwise("usage"), ccusage, environment)
        subprocess.run(
            spawnwise("ledger"), env=environment, capture_output=True, check=True
        )
        reports = ["usage", "audit", "status --all --timeout 9000", "usage --no-cache"]
        contenders = [
            *(Contender(words, spawnwise(words)) for words in reports),
            Contender("usage, the first run", spawnwise("usage"), fresh),
            Contender("audit, the first run", spawnwise("audit"), fresh),
            Contender(f"ccusage {CCUSAGE}", ccusage),
        ]
        for _ in range(args.runs):
            for contender in contenders:
                contender.run(environment)
    print_times(contenders)


if __name__ == "__main__":
    main()
