#!/usr/bin/env python3
"""Time `spawnwise check` on a large setup. The target is 100 ms, apart from asking Codex.

The setup has an applied policy, presets, and instructions in English and Korean that fill
Codex's budget. No Codex is on the PATH, so the built-in catalog is used; pass --codex to see
what asking a real one adds. Exits 1 if the median without Codex misses the target.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_MS = 100
BUDGET_BYTES = 32 * 1024

SECTION = """\
## Package {number}

Run the unit tests of this package before you commit, and keep its public interface documented.
Do not spawn subagents for one-line fixes. For a search across packages, use the `role-{number}`
agent and wait for its summary.

- 변경 사항은 작게 나누어 커밋한다.
- 긴 로그 분석은 서브에이전트에 위임한다.

| Work | Model | Effort |
|---|---|---|
| Review | gpt-6.1-sol | high |

"""

PRESET = """\
name = "role-{number}"
description = "Works on package {number}"
developer_instructions = "Stay inside your package."
model = "gpt-6-luna"
sandbox_mode = "read-only"
"""


def write_setup(home: Path, project: Path, presets: int) -> None:
    for folder in (home, project / ".git", project / ".codex/agents"):
        folder.mkdir(parents=True)
    trust = f'[projects.{json.dumps(str(project))}]\ntrust_level = "trusted"\n'
    (home / "config.toml").write_text(trust, encoding="utf-8")
    for number in range(presets):
        preset = project / f".codex/agents/role-{number}.toml"
        preset.write_text(PRESET.format(number=number), encoding="utf-8")
    sections = BUDGET_BYTES // len(SECTION.encode())
    text = "".join(SECTION.format(number=number) for number in range(sections))
    (project / "AGENTS.md").write_text(text, encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/spawnwise"))
    parser.add_argument(
        "--codex", type=Path, help="also time a run that asks this Codex"
    )
    parser.add_argument("--presets", type=int, default=30)
    parser.add_argument("--runs", type=int, default=30)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        home, project = root / ".codex", root / "project"
        write_setup(home, project, options.presets)

        def run(*args: str) -> bytes:
            return subprocess.run(
                [options.binary.resolve(), *args],
                cwd=project,
                env={"HOME": str(root), "CODEX_HOME": str(home), "PATH": str(root)},
                capture_output=True,
                check=True,
            ).stdout

        def median_ms(label: str, *args: str) -> float:
            times = []
            for _ in range(options.runs):
                start = time.perf_counter()
                run(*args)
                times.append((time.perf_counter() - start) * 1000)
            median = statistics.median(times)
            print(f"{label}: median {median:.1f} ms, slowest {max(times):.1f} ms")
            return median

        # The hook's program has to be on the PATH, or `check` fails.
        (root / "spawnwise").symlink_to(options.binary.resolve())
        run("init")
        run("apply")
        diagnostics = json.loads(run("check", "--json"))["diagnostics"]
        print(
            f"{options.presets} presets, {len(diagnostics)} diagnostics, {options.runs} runs"
        )
        median = median_ms("check", "check")
        if options.codex:
            median_ms(
                "check, asking Codex", "check", "--codex", str(options.codex.resolve())
            )
    return int(median > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
