#!/usr/bin/env python3
"""Measure what `bench run` itself costs for each trial, on a repository of many files.

The agent is a shell script that edits one file and answers at once, and the checks are one `grep`
each, so the whole run is counted as overhead: the snapshot, the validation, three uses of the copy
for each trial, the diff, the records and the clean-up.
Exits with 1 if a trial takes a second or more.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_SECONDS = 1.0
FILES_IN_A_FOLDER = 20

AGENT = """\
#!/bin/sh
case "$1" in
--version) echo "codex-cli 0.177.3" ;;
exec)
    cat >/dev/null
    echo 42 >src/value
    echo '{"type":"thread.started","thread_id":"01900000-0000-7000-8000-000000000000"}'
    echo '{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}'
    echo '{"type":"turn.completed"}'
    ;;
*) exit 1 ;;
esac
"""

EXPERIMENT = """\
version = 1
settings = ["gpt-6-luna:high"]
repeats = {trials}

[[tasks]]
name = "answer"
repo = "repository"
prompt = "Give the answer."
hidden = "hidden"
scope = ["src/**"]
contracts = [{{ name = "value", run = "grep -qxf expected src/value" }}]
regressions = [{{ name = "still there", run = "grep -q . src/value" }}]
"""


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def make_repository(folder: Path, files: int, env: dict[str, str]) -> int:
    """Commit `files` files of about 4 kB, and return their size."""
    rng = random.Random(6)
    write(folder / "src/value", "0\n")
    size = 0
    for number in range(files - 1):
        lines = range(rng.randrange(20, 220))
        text = "".join(
            f"const name{rng.getrandbits(24)} = call({line});\n" for line in lines
        )
        write(folder / f"src/part{number // FILES_IN_A_FOLDER}/file{number}.js", text)
        size += len(text)
    identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    for command in (
        ["init", "-q"],
        ["add", "--all"],
        [*identity, "commit", "-qm", "Begin"],
    ):
        subprocess.run(["git", *command], cwd=folder, env=env, check=True)
    return size


def cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/spawnwise"))
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--trials", type=int, default=20)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        env = {"PATH": os.environ["PATH"], "HOME": scratch, "TMPDIR": scratch}
        size = make_repository(root / "repository", args.files, env)
        write(root / "hidden/expected", "42\n")
        write(root / "bench.toml", EXPERIMENT.format(trials=args.trials))
        write(root / "agent", AGENT)
        (root / "agent").chmod(0o755)

        def bench(*words: str) -> str:
            command = [
                str(args.binary.resolve()),
                "--codex",
                str(root / "agent"),
                "bench",
                *words,
            ]
            done = subprocess.run(
                command, cwd=root, env=env, capture_output=True, text=True, check=False
            )
            if done.returncode != 0:
                sys.exit(done.stderr)
            return done.stdout

        began, cpu_before = time.perf_counter(), cpu_seconds()
        bench("run", "--out", "results")
        each = (time.perf_counter() - began) / args.trials
        cpu = (cpu_seconds() - cpu_before) / args.trials
        setting = json.loads(bench("report", "results", "--json"))["settings"][0]

    if setting["complete"] != args.trials:
        sys.exit(f"only {setting['complete']} of {args.trials} trials were complete")
    print(f"{args.files} files, {size / 1e6:.0f} MB, {args.trials} trials")
    print(
        f"{each:.2f} s a trial, the one snapshot included (target: under {TARGET_SECONDS:.0f} s)"
    )
    print(f"{setting['whole_seconds']['median']:.2f} s for the median trial by itself")
    print(f"{cpu:.2f} s of processor time a trial")
    return int(each >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
