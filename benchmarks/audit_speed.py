"""Time and peak memory of `calfloor audit` on made-up logs of ordinary length.

python benchmarks/audit_speed.py [--format jsonl|csv] [--keep DIR] [ROWS ...]
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

_STEPS = (
    "First, the shop has {a} boxes with {b} pens in each, so it has {a} * {b} = {c} pens.",
    "Next we take away the {b} that were sold on Monday, which leaves {c} - {b} = {a}.",
    "Each of the {a} children pays ${b}, so together they pay ${c} for the trip.",
    "Half of the remaining {c} go to the second class, and the other {a} stay in the store.",
)


def _response(rng: random.Random, answer: int) -> str:
    """About 600 characters, as a GSM8K solution is. One in five has no marker."""
    numbers = ({name: rng.randrange(2, 999) for name in "abc"} for _ in range(7))
    steps = "\n".join(rng.choice(_STEPS).format(**each) for each in numbers)
    return steps + (f"\n#### {answer}" if rng.random() < 0.8 else f"\nSo that makes {answer} in all.")


def made_up_rows(count: int) -> Iterator[dict[str, object]]:
    rng = random.Random(0)
    for index in range(count):
        gold = rng.randrange(100_000)
        first = gold if rng.random() < 0.6 else gold + 1
        second = first if rng.random() < 0.8 else gold + rng.randrange(2)
        yield {
            "id": f"q{index}",
            "question": _STEPS[0] * 3,
            "gold": gold,
            "initial": _response(rng, first),
            "final": _response(rng, second),
            "confidence": rng.gauss(first == gold, 1),
        }


def write_log(path: Path, count: int) -> None:
    with path.open("w", newline="") as stream:
        if path.suffix == ".jsonl":
            stream.writelines(json.dumps(row) + "\n" for row in made_up_rows(count))
        else:
            writer = csv.DictWriter(stream, list(next(made_up_rows(1))))
            writer.writeheader()
            writer.writerows(made_up_rows(count))


def measure(path: Path) -> str:
    start = time.perf_counter()
    command = [sys.executable, "-m", "harness.cli", "audit", str(path)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"the audit of {path} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{path.stat().st_size / 1e6:,.0f} MB: {wall:.1f} s, {cpu:.1f} s of CPU, peak {peak / 1e6:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--format", choices=("jsonl", "csv"), default="jsonl")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the logs for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for count in arguments.rows:
            path = (arguments.keep or Path(scratch)) / f"made-up-{count}.{arguments.format}"
            if not path.exists():
                write_log(path, count)
            print(f"{count:,} rows, {measure(path)}", flush=True)


if __name__ == "__main__":
    main()
