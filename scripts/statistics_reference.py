#!/usr/bin/env python3
"""Print what SciPy and NumPy make of the sums in src/bench/stats.rs, for its tests to compare with.

Usage: scripts/statistics_reference.py > tests/data/statistics-reference.json
"""

import json
import random
from typing import Any

import numpy  # type: ignore[import-not-found, unused-ignore]
import scipy  # type: ignore[import-not-found, import-untyped, unused-ignore]

COUNTS = [(x, n) for n in (1, 2, 3, 5, 9, 30) for x in range(n + 1)]
COUNTS += [(1, 1000), (499, 1000), (999, 1000)]
RIVALS = [
    (0, 1),
    (1, 1),
    (3, 3),
    (4, 5),
    (0, 9),
    (7, 9),
    (9, 9),
    (170, 200),
    (200, 200),
]


def posterior(successes: int, trials: int) -> Any:
    return scipy.stats.beta(successes + 0.5, trials - successes + 0.5)


def interval(successes: int, trials: int) -> list[float]:
    low, high = posterior(successes, trials).ppf([0.025, 0.975])
    return [0.0 if successes == 0 else low, 1.0 if successes == trials else high]


def chance_within(own: tuple[int, int], rival: tuple[int, int], margin: float) -> float:
    mine, theirs = posterior(*own), posterior(*rival)
    kink = [theirs.cdf(margin)]
    return float(
        scipy.integrate.quad(
            lambda u: mine.sf(theirs.ppf(u) - margin), 0, 1, points=kink
        )[0]
    )


def main() -> None:
    rng = random.Random(6)
    samples = [
        [rng.randrange(1, 90_000) / 100 for _ in range(n)]
        for n in (1, 2, 3, 4, 5, 10, 31)
    ]
    splits = [(w, n - w) for n in (1, 5, 6, 9, 20) for w in range(n + 1)] + [(530, 470)]
    tables = {
        "intervals": [[x, n, interval(x, n)] for x, n in COUNTS],
        "above_half": [[x, n, posterior(x, n).sf(0.5)] for x, n in COUNTS],
        "quartiles": [[s, list(numpy.percentile(s, [25, 50, 75]))] for s in samples],
        "sign_tests": [
            [w, lost, scipy.stats.binomtest(w, w + lost).pvalue] for w, lost in splits
        ],
        "within": [
            [a, b, m, chance_within(a, b, m)]
            for a in RIVALS
            for b in RIVALS
            for m in (0.05, 0.2)
        ],
    }
    parts = [f'"source": "SciPy {scipy.__version__}, NumPy {numpy.__version__}"']
    for name, rows in tables.items():
        parts.append(
            f'"{name}": [\n' + ",\n".join(json.dumps(row) for row in rows) + "\n]"
        )
    print("{\n" + ",\n".join(parts) + "\n}")


if __name__ == "__main__":
    main()
