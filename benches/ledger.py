#!/usr/bin/env python3
"""Time spawnwise's reports on a large Codex home, beside ccusage and a plain listing of the files.

    benches/ledger.py HOME [--runs N] [--alone] [--stored-only]

The programs take turns, so that a busy moment costs them alike. If HOME has a truth.json, the
totals are checked against it. The hook is asked about the home's oldest session, under a budget,
and leaves its journal in HOME. Needs a release build, and unless --alone is given, npm.
"""

import argparse
import json
import os
import shutil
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
    # A data folder of its own, which is emptied before each run.
    fresh_data: Path | None = None
    stdin: bytes = b""
    seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)
    megabytes: float = 0.0
    output: bytes = b""

    def run(self, environment: dict[str, str]) -> None:
        if self.fresh_data:
            shutil.rmtree(self.fresh_data, ignore_errors=True)
            environment = {**environment, "SPAWNWISE_DATA_DIR": str(self.fresh_data)}
        started = time.perf_counter()
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        with subprocess.Popen(
            self.command, env=environment, stdin=pipe, stdout=pipe, stderr=quiet
        ) as child:
            assert child.stdin is not None and child.stdout is not None
            child.stdin.write(self.stdin)
            child.stdin.close()
            self.output = child.stdout.read()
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


def hook_on_oldest_session(
    binary: str, root: str, project: Path, **more: Path
) -> Contender:
    (project / ".codex").mkdir(parents=True, exist_ok=True)
    (project / ".codex/spawnwise.toml").write_text(
        "version = 1\n[enforce]\nbudget_usd = 0.0001\n"
    )
    call = {
        "session_id": root,
        "cwd": str(project),
        "tool_name": "collaborationspawn_agent",
        "tool_input": {"task_name": "search__x", "fork_turns": "none"},
    }
    name = "hook, with an empty ledger" if more else "hook"
    return Contender(
        name, [binary, "hook"], more.get("fresh_data"), json.dumps(call).encode()
    )


def print_times(contenders: list[Contender]) -> None:
    print(f"\n{'':28}{'median':>9}{'fastest':>9}{'slowest':>9}{'CPU':>9}{'memory':>9}")
    for contender in contenders:
        times = [
            summary(contender.seconds) for summary in (statistics.median, min, max)
        ]
        times.append(statistics.median(contender.cpu_seconds))
        print(
            f"{contender.name:28}{''.join(f'{time:8.3f}s' for time in times)}{contender.megabytes:6.0f} MB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("home", type=Path)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--alone", action="store_true", help="leave out ccusage")
    parser.add_argument(
        "--stored-only",
        action="store_true",
        help="leave out the runs that read every log",
    )
    parser.add_argument("--binary", default=str(TARGET / "release/spawnwise"))
    args = parser.parse_args()
    root = min(args.home.glob("sessions/*/*/*/*.jsonl")).stem[-36:]

    def spawnwise(words: str) -> Contender:
        return Contender(words.replace(root, "ID"), [args.binary, *words.split()])

    with tempfile.TemporaryDirectory() as scratch:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": scratch,
            "CODEX_HOME": str(args.home.resolve()),
        }
        fresh, project = Path(scratch, "fresh"), Path(scratch, "project")
        reports = [
            "usage",
            "audit",
            "profile",
            "quota",
            "usage --since 1d",
            f"tree {root}",
            "status --all --timeout 9000",
        ]
        hooks = [
            hook_on_oldest_session(args.binary, root, project),
            hook_on_oldest_session(args.binary, root, project, fresh_data=fresh),
        ]
        listing = Contender(
            "find, with each file's size", ["find", str(args.home), "-size", "0"]
        )
        contenders = [*map(spawnwise, reports), *hooks, listing]
        # This also fills the system's file cache and the ledger.
        for _ in range(2):
            check_totals(contenders[0].command, environment, args.home)
        subprocess.run(
            [args.binary, "ledger"], env=environment, capture_output=True, check=True
        )
        if not args.stored_only:
            contenders.append(spawnwise("usage --no-cache"))
            check_totals(contenders[-1].command, environment, args.home)
            contenders.append(
                Contender("usage, the first run", [args.binary, "usage"], fresh)
            )
            contenders.append(
                Contender("audit, the first run", [args.binary, "audit"], fresh)
            )
        if not args.alone:
            ccusage = [str(native_ccusage()), "codex", "daily", "--offline"]
            contenders.append(Contender(f"ccusage {CCUSAGE}", ccusage))
        for _ in range(args.runs):
            for contender in contenders:
                contender.run(environment)
        if not all(b"budget" in hook.output for hook in hooks):
            raise SystemExit(f"the hook did not count the session: {hooks[0].output!r}")
        ledger = Path(scratch, ".local/share/spawnwise/ledger.db")
        print(f"The ledger takes {ledger.stat().st_size / 1e6:.0f} MB.")

    print_times(contenders)


if __name__ == "__main__":
    main()
