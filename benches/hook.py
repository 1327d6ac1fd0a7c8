#!/usr/bin/env python3
"""Measure one call of `spawnwise hook`, from the start of the process to its end.

The session is synthetic: a root and nine children, with one request for every 10 kB of log. Before
each call the root's log grows by one request, as it does between two real spawns. Exits with 1 if a
median misses its target. The first call under a budget has no cache, and is shown apart.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

THREADS = [f"01a2ae3f-2e9a-7000-8000-{index:012x}" for index in range(10)]
TURN = "01a2ae3f-2ec4-7000-8000-000000000000"
USAGE = {"input_tokens": 50_000, "output_tokens": 500, "total_tokens": 50_500}
RESPONSES = itertools.count()

SPAWN = "collaborationspawn_agent"
CEILING = 'at_limit = "stop-session"'

# The name, the [enforce] table, the tool, the target in milliseconds, and the answer that must come back.
CASES = [
    ("routing only", "", SPAWN, 10, "allow"),
    (
        "max_depth and max_children",
        "max_depth = 2\nmax_children = 10000",
        SPAWN,
        10,
        "allow",
    ),
    ("budget_usd", "budget_usd = 0.5", SPAWN, 50, "deny"),
    ("any tool, at a ceiling", f"budget_usd = 0.5\n{CEILING}", "Bash", 20, "deny"),
    (
        "any tool, at a daily ceiling",
        f"daily_budget_usd = 0.5\n{CEILING}",
        "Bash",
        20,
        "deny",
    ),
]
NOW = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())


def line(kind: str, payload: dict[str, object]) -> str:
    record = {"timestamp": NOW, "type": kind, "payload": payload}
    return json.dumps(record, separators=(",", ":")) + "\n"


def request(thread: str, count: int) -> str:
    """A tool's output, and the two records of the thread's `count`th request."""
    output = "a line of a tool's output\n" * 345
    total = {name: tokens * count for name, tokens in USAGE.items()}
    info = {"total_token_usage": total, "last_token_usage": USAGE}
    response = f"resp_{next(RESPONSES):016x}"
    return (
        line("response_item", {"type": "function_call_output", "output": output})
        + line(
            "token_usage_record",
            {"thread_id": thread, "response_id": response, "usage": USAGE},
        )
        + line("event_msg", {"type": "token_count", "info": info})
    )


def write_session(home: Path, megabytes: float) -> tuple[Path, int]:
    """Returns the root's log, and the number of requests in each log."""
    folder = home / "sessions/2026/12/25"
    folder.mkdir(parents=True)
    requests = round(megabytes * 1e6 / len(THREADS) / len(request(THREADS[0], 1)))
    logs = [folder / f"rollout-2026-12-25T12-00-00-{id}.jsonl" for id in THREADS]
    spawned = {
        "subagent": {"thread_spawn": {"parent_thread_id": THREADS[0], "depth": 1}}
    }
    for thread, log in zip(THREADS, logs, strict=True):
        source = "cli" if thread == THREADS[0] else spawned
        log.write_text(
            line(
                "session_meta",
                {"id": thread, "session_id": THREADS[0], "source": source},
            )
            + line("turn_context", {"turn_id": TURN, "model": "gpt-6.1-sol"})
            + "".join(request(thread, count + 1) for count in range(requests))
        )
    return logs[0], requests


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default="target/release/spawnwise")
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--calls", type=int, default=100)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        home, project = Path(scratch, "home"), Path(scratch, "project")
        (project / ".git").mkdir(parents=True)
        log, requests = write_session(home, args.megabytes)
        counts = itertools.count(requests + 1)

        def spawnwise(*words: str, stdin: str = "") -> str:
            done = subprocess.run(
                [args.binary.resolve(), *words],
                input=stdin,
                env={"HOME": scratch, "CODEX_HOME": str(home), "TZ": "UTC"},
                cwd=project,
                text=True,
                capture_output=True,
                check=True,
            )
            if words == ("hook",) and done.stderr:
                sys.exit(f"the hook did not do its whole job: {done.stderr}")
            return done.stdout

        def call(tool: str, expected: str) -> float:
            count = next(counts)
            with log.open("a") as growing:
                growing.write(request(THREADS[0], count))
            spawn = {
                "session_id": THREADS[0],
                "transcript_path": str(log),
                "cwd": str(project),
                "tool_name": tool,
                "tool_use_id": f"call_{count}",
                "tool_input": {"task_name": "search__x", "fork_turns": "none"},
            }
            start = time.perf_counter()
            said = spawnwise("hook", stdin=json.dumps(spawn))
            milliseconds = (time.perf_counter() - start) * 1000
            if f'"permissionDecision":"{expected}"' not in said:
                sys.exit(f"the hook did not do its whole job: {said}")
            return milliseconds

        trust = (
            f'[projects.{json.dumps(str(project.resolve()))}]\ntrust_level = "trusted"'
        )
        (home / "config.toml").write_text(trust)
        spawnwise("init")
        spawnwise("apply", "--presets")
        policy = project / ".codex/spawnwise.toml"
        starter = policy.read_text()

        print(
            f"{args.megabytes:g} MB session, {requests * len(THREADS):,} requests; ms"
        )
        print(f"{'':28}{'first':>8}{'median':>8}{'p95':>8}{'target':>8}")
        missed = False
        for name, table, tool, target, expected in CASES:
            policy.write_text(
                starter.replace("\n[enforce]\n", f"\n[enforce]\n{table}\n")
            )
            first = call(tool, expected)
            times = [call(tool, expected) for _ in range(args.calls)]
            median, p95 = (
                statistics.median(times),
                statistics.quantiles(times, n=20)[-1],
            )
            print(f"{name:28}{first:8.1f}{median:8.1f}{p95:8.1f}{target:8}")
            missed |= median >= target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
