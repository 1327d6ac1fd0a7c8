#!/usr/bin/env python3
"""Measure how much CPU `spawnwise watch` takes while idle, and how soon it shows an agent.

It runs in a pseudo-terminal, on a synthetic home of old logs and one session with twenty agents at
work. A delay is the time from the write to a log until the agent's name reaches the terminal. The
resumed sessions are the oldest of all, which is the hardest case. Needs Linux, for /proc. Exits
with 1 if a target is missed.
"""

import argparse
import json
import os
import pty
import random
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

MOST_CPU_PERCENT = 1.0
MOST_DELAY_SECONDS = 1.0
YEAR = 365 * 24 * 3600
RANDOM = random.Random(0)


def new_id(at: float) -> str:
    bits = int(at * 1000) << 80 | 7 << 76 | 2 << 62 | RANDOM.getrandbits(62)
    return str(uuid.UUID(int=bits))


class Log:
    """A thread's log. Its first line is as long as a real one, which holds the instructions."""

    def __init__(self, home: Path, at: float, **meta: object) -> None:
        self.id = new_id(at)
        name = datetime.fromtimestamp(at, UTC).strftime("%Y/%m/%d/rollout-%FT%H-%M-%S")
        self.path = home / f"sessions/{name}-{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        instructions = {"text": "An instruction.\n" * 1200}
        header = {"id": self.id, "base_instructions": instructions, **meta}
        self.append(at, "session_meta", header)
        self.begin_turn(at)

    def append(self, at: float, kind: str, payload: dict[str, object]) -> None:
        stamp = datetime.fromtimestamp(at, UTC).strftime("%FT%T.%f")[:-3] + "Z"
        record = {"timestamp": stamp, "type": kind, "payload": payload}
        with self.path.open("a") as log:
            log.write(json.dumps(record, separators=(",", ":")) + "\n")
        os.utime(self.path, (at, at))

    def begin_turn(self, at: float) -> None:
        turn = new_id(at)
        self.append(at, "event_msg", {"type": "task_started", "turn_id": turn})
        self.append(at, "turn_context", {"turn_id": turn, "model": "gpt-6.1-sol"})

    def spawn(self, home: Path, at: float, name: str) -> "Log":
        path, call = f"/root/{name}", {"call_id": name}
        arguments = json.dumps({"task_name": name, "fork_turns": "none"})
        asked = {"type": "function_call", "name": "spawn_agent", "arguments": arguments}
        told = {"type": "function_call_output", "output": f'{{"task_name":"{path}"}}'}
        self.append(at, "response_item", {**asked, **call})
        self.append(at, "response_item", {**told, **call})
        spawn = {"parent_thread_id": self.id, "depth": 1, "agent_path": path}
        return Log(home, at, source={"subagent": {"thread_spawn": spawn}})


class Screen:
    """`watch` in a pseudo-terminal."""

    def __init__(self, command: list[str], scratch: Path) -> None:
        self.terminal, inner = pty.openpty()
        termios.tcsetwinsize(inner, (50, 120))
        env = {"HOME": str(scratch), "TERM": "xterm-256color"}
        self.process = subprocess.Popen(
            command,
            stdin=inner,
            stdout=inner,
            stderr=inner,
            cwd=scratch,
            env=env,
            start_new_session=True,
        )
        os.close(inner)

    def read(self, seconds: float, until: str | None = None) -> float:
        """Empties the terminal for `seconds`, or up to a word, and returns the time taken."""
        start, seen = time.monotonic(), b""
        while (left := start + seconds - time.monotonic()) > 0:
            if select.select([self.terminal], [], [], left)[0]:
                seen += os.read(self.terminal, 1 << 16)
            if until and until.encode() in seen:
                return time.monotonic() - start
        if until:
            sys.exit(f"{until} never appeared")
        return seconds

    def cpu_percent(self, seconds: float) -> float:
        def used() -> float:
            fields = Path(f"/proc/{self.process.pid}/stat").read_text().split(")")[-1]
            return sum(map(int, fields.split()[11:13])) / os.sysconf("SC_CLK_TCK")

        before = used()
        self.read(seconds)
        return (used() - before) / seconds * 100


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default="target/release/spawnwise")
    parser.add_argument("--logs", type=int, default=5000, help="old logs to write")
    parser.add_argument("--home", type=Path, help="a further home, which is only read")
    parser.add_argument("--seconds", type=float, default=30, help="of idling")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scratch, now = Path(folder).resolve(), time.time()
        home, here = scratch / "codex", str(scratch)
        (scratch / ".git").mkdir()
        for number in range(args.logs):
            Log(home, now - 86_400 - YEAR * number / args.logs, cwd="/elsewhere")
        # A terminal is sent only the cells that change, so each name has a letter of its own.
        sleepers = {c * 8: Log(home, now - 2 * YEAR, cwd=here) for c in "VWXYZ"}
        for name, log in sleepers.items():
            log.spawn(home, now - 2 * YEAR, name)
        root = Log(home, time.time(), cwd=here)
        for number in range(19):
            root.spawn(home, time.time(), f"worker_{number}")

        homes = [home, args.home.resolve()] if args.home else [home]
        command = [str(args.binary.resolve()), "watch"]
        screen = Screen(command + [f"--codex-home={path}" for path in homes], scratch)
        try:
            first = screen.read(120, until="worker_18")
            screen.read(2)
            idle = screen.cpu_percent(args.seconds)
            delays: dict[str, list[float]] = {"new agent": [], "resumed session": []}
            for name in (letter * 8 for letter in "ABCDEFGHIJ"):
                screen.read(RANDOM.uniform(0.2, 0.6))
                root.spawn(home, time.time(), name)
                delays["new agent"].append(screen.read(60, until=name))
            for name, log in sleepers.items():
                screen.read(RANDOM.uniform(0.2, 0.6))
                log.begin_turn(time.time())
                delays["resumed session"].append(screen.read(60, until=name))
        finally:
            screen.process.kill()
            screen.process.wait()
        logs = sum(1 for path in homes for _ in path.rglob("*.jsonl*"))

    print(f"{logs:,} logs; first screen after {first:.2f} s")
    print(f"idle: {idle:.2f}% of a core (target {MOST_CPU_PERCENT:g}%)")
    for case, times in delays.items():
        print(
            f"{case}: median {statistics.median(times):.2f} s,"
            f" worst {max(times):.2f} s (target {MOST_DELAY_SECONDS:g} s)"
        )
    worst = max(max(times) for times in delays.values())
    return int(idle >= MOST_CPU_PERCENT or worst >= MOST_DELAY_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
