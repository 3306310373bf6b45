"""The reader against model-labelled responses that have no marker.

CALFLOOR_DATA=DIR python benchmarks/reader_accuracy.py [--errors]

`reader_sample.jsonl.gz` holds the labels on which two separate passes agreed. Other people's texts stand in
it only as digests, and are looked up among the strings of the files under DIR.
"""

import argparse
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness
from harness.analysis.intervals import Rate
from harness.files import data_dir
from harness.files.read import read_rows
from harness.types import Grade

SAMPLE = Path(__file__).with_name("reader_sample.jsonl.gz")
_ANY_GOLD = {"choice": "A", "boolean": "yes", "numeric": "0", "math": "0", "text": "none"}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def texts_under(folder: Path) -> dict[str, str]:
    rows = (row for path in folder.glob("*/**/*.json*") for row in read_rows(path))
    return {digest(each): each for row in rows for each in _strings(row.fields)}


def _restored(value: Any, texts: dict[str, str]) -> Any:
    if isinstance(value, list):
        return [_restored(each, texts) for each in value]
    return texts[value["sha256"]] if isinstance(value, dict) else value


def _read(row: dict[str, Any], gold: str) -> Grade:
    context = {name: row[name] for name in ("question", "previous", "cut_off")}
    choices = row["choices"] or None
    return harness.grade(row["response"], gold, row["kind"], choices, extractor="lenient", **context)


def _is_right(row: dict[str, Any], read: Grade) -> bool:
    """The reader sees the gold of a text, so it must also find an answer under another gold."""
    found = _read(row, _ANY_GOLD[row["kind"]]).parseable
    return found and read.correct if row["answer"] else not found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--errors", action="store_true", help="print the end of each misread response")
    errors = parser.parse_args().errors
    texts = texts_under(data_dir() or parser.error("set CALFLOOR_DATA to the folder of the published logs"))
    groups = defaultdict[str, Counter[str]](Counter)
    for labelled in read_rows(SAMPLE):
        row = {name: _restored(value, texts) for name, value in labelled.fields.items()}
        answer = row["answer"]
        read = _read(row, answer or _ANY_GOLD[row["kind"]])
        right = _is_right(row, read)
        for counts in (groups["all"], groups[row["group"]]):
            counts.update(all=1, right=right, none=not answer, invented=not (answer or right))
            counts.update(misread=not right, flagged=not right and read.doubtful)
        if errors and not right:
            print(f"{row['source']}: {answer!r} read as {read.answer!r:.40}\n  {row['response'][-200:]!r}")
    for group, counts in groups.items():
        for name, whole in (("right", "all"), ("invented", "none"), ("flagged", "misread")):
            low, high = Rate(counts[name], counts[whole]).interval
            share = counts[name] / counts[whole]
            print(f"{group}, {name}: {counts[name]} of {counts[whole]}, {share:.1%} [{low:.1%}, {high:.1%}]")


if __name__ == "__main__":
    main()
