#!/usr/bin/env python3
"""Time the audit's page for a year of sessions in headless Chromium. The target is two seconds.

The sessions are synthetic. Each has a root of up to 63 requests, and up to four children, most of
which give findings.
Every run has a new browser, and is timed from the request for the file until the page has been
drawn. Exits with 1 if the median misses the target. Needs Chromium on PATH.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

TARGET_MS = 2000
BINARY = Path(__file__).resolve().parent.parent / "target/release/spawnwise"
FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
MODELS = ["gpt-6-astra", "gpt-6.1-sol", "gpt-6.1-sol", "gpt-6-luna"]
EFFORTS = ["low", "medium", "high", "xhigh"]
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1280,900",
]

# Gives the milliseconds of each step, and what the table of sessions says that it holds.
MEASURE = """(async () => {
  const drawn = async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame); };
  const find = (selector) => document.querySelector(`#sessions ${selector}`);
  const timed = async (act) => {
    const start = performance.now();
    act();
    await drawn();
    return performance.now() - start;
  };
  do await drawn(); while (document.readyState !== "complete");
  const times = { open: performance.now() };
  const count = find("output").value;
  times.sort = await timed(() => find("th.number button").click());
  find("input").value = "project-7";
  times.filter = await timed(() => find("input").dispatchEvent(new Event("input")));
  times.tree = await timed(() => find(".opener").click());
  return [times, count];
})()"""


class Log:
    """One thread, whose clock moves on with each record."""

    def __init__(self, dice: random.Random, now: datetime, **meta: object) -> None:
        self.dice, self.now = dice, now
        millis = int(now.timestamp() * 1000)
        bits = millis << 80 | 7 << 76 | 2 << 62 | dice.getrandbits(62)
        self.id = str(uuid.UUID(int=bits))
        self.name = f"{now:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"
        self.lines: list[str] = []
        self.total = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        self.add("session_meta", id=self.id, **meta)

    def add(self, kind: str, /, **payload: object) -> None:
        record = {"timestamp": self.now.isoformat(), "type": kind, "payload": payload}
        self.lines.append(json.dumps(record, separators=(",", ":")) + "\n")
        self.now += timedelta(seconds=self.dice.randint(1, 40))

    def window(self, minutes: int) -> dict[str, float]:
        period, gone = divmod(int(self.now.timestamp()), minutes * 60)
        return {
            "used_percent": (40 + period * 37 % 60) * gone // (minutes * 60),
            "window_minutes": minutes,
            "resets_at": (period + 1) * minutes * 60,
        }

    def turn(self, model: str, effort: str, requests: int = 3) -> None:
        turn = f"{self.id}-{len(self.lines)}"
        self.add("event_msg", type="task_started", turn_id=turn)
        self.add("turn_context", turn_id=turn, model=model, effort=effort)
        for _ in range(requests):
            read = self.dice.randint(10_000, 90_000)
            last = dict(zip(self.total, [read, 900, read + 900], strict=True))
            self.total = {name: self.total[name] + last[name] for name in last}
            info = {"total_token_usage": self.total, "last_token_usage": last}
            limits = {"primary": self.window(300), "secondary": self.window(10_080)}
            self.add("event_msg", type="token_count", info=info, rate_limits=limits)
        self.add("event_msg", type="task_complete", turn_id=turn)

    def spawn(self, name: str) -> "Log":
        path = f"/root/{name}"
        spawn = {"parent_thread_id": self.id, "depth": 1, "agent_path": path}
        child = Log(self.dice, self.now, source={"subagent": {"thread_spawn": spawn}})
        call = {"name": "spawn_agent", "arguments": json.dumps({"task_name": name})}
        self.add("response_item", type="function_call", call_id=name, **call)
        started = {"type": "SubAgentActivity", "id": name, "kind": "started"}
        item = {**started, "agent_thread_id": child.id}
        self.add("event_msg", type="item_completed", item=item)
        return child


def write_home(home: Path, sessions: int) -> None:
    dice = random.Random(0)
    for _ in range(sessions):
        begun = FIRST_DAY + timedelta(seconds=dice.randrange(364 * 86_400))
        root = Log(dice, begun, cwd=f"/code/project-{dice.randrange(40)}", source="cli")
        setting = dice.choice(MODELS), dice.choice(EFFORTS)
        root.turn(*setting, requests=dice.randint(3, 60))
        children = [root.spawn(f"part_{n}") for n in range(dice.randrange(5))]
        for log in [root, *children]:
            log.turn(*setting)
            file = home / "sessions" / log.name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(log.lines))


def measure(program: str, page: Path) -> Any:
    """Talks the DevTools protocol, which Chromium reads on descriptor 3 and writes on 4."""
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    launch = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program]
    profile = f"--user-data-dir={tempfile.mkdtemp(dir=page.parent)}"
    pipe = subprocess.PIPE
    command = [*launch, *FLAGS, *as_root, profile]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as browser:
        session: dict[str, str] = {}

        def call(method: str, **params: object) -> Any:
            assert browser.stdin and browser.stdout
            message = {"id": 1, "method": method, "params": params, **session}
            browser.stdin.write(json.dumps(message).encode() + b"\0")
            browser.stdin.flush()
            reply = bytearray()
            while byte := browser.stdout.read(1):
                if byte != b"\0":
                    reply += byte
                elif "id" in (answer := json.loads(reply)):
                    return answer["result"]
                else:
                    reply.clear()
            raise SystemExit(f"Chromium ended during {method}")

        target = call("Target.createTarget", url="about:blank")
        session = call("Target.attachToTarget", flatten=True, **target)
        # A browser that a user opens a file in has finished starting.
        time.sleep(3)
        call("Page.navigate", url=page.as_uri())
        outcome = call(
            "Runtime.evaluate",
            expression=MEASURE,
            awaitPromise=True,
            returnByValue=True,
        )
        call("Browser.close")
    return outcome["result"]["value"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=str(BINARY))
    parser.add_argument("--sessions", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="save a copy of the page here")
    args = parser.parse_args()
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        raise SystemExit("Chromium is not on PATH")

    with tempfile.TemporaryDirectory() as scratch:
        home, page = Path(scratch, "home"), Path(scratch, "audit.html")
        write_home(home, args.sessions)
        flags = ["--codex-home", str(home), "--no-cache", "--output", str(page)]
        started = time.perf_counter()
        subprocess.run([args.binary, "audit", *flags], check=True)
        seconds, megabytes = time.perf_counter() - started, page.stat().st_size / 1e6
        print(f"{args.sessions:,} sessions: {megabytes:.1f} MB in {seconds:.1f} s")
        if args.keep:
            shutil.copy(page, args.keep)
        runs = [measure(program, page) for _ in range(args.runs)]

    if not all(count.endswith(f" of {args.sessions:,} sessions") for _, count in runs):
        raise SystemExit(f"the page does not hold every session: {runs}")
    for step in runs[0][0]:
        times = [times[step] for times, _ in runs]
        spread = f"{min(times):.0f} to {max(times):.0f}"
        print(f"{step:<7}{statistics.median(times):6.0f} ms ({spread})")
    return int(statistics.median(times["open"] for times, _ in runs) > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
