"""Figures that are the same in every report: drawn once, then kept in the cache."""

import hashlib
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from harness.paths import cache_dir
from harness.report.figures.chart import Chart


def render_once(chart: Chart, formats: Sequence[str]) -> dict[str, bytes]:
    folder = cache_dir() / "figures" / _code_digest()
    with suppress(OSError):
        return {suffix: (folder / f"{chart.name}.{suffix}").read_bytes() for suffix in formats}
    files = chart.render(formats)
    with suppress(OSError):  # with no cache to write to, they are drawn each time
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            for suffix, content in files.items():
                whole = Path(scratch) / suffix
                whole.write_bytes(content)
                whole.replace(folder / f"{chart.name}.{suffix}")
    return files


@cache
def _code_digest() -> str:
    """These figures check the analysis, so any change to it or to its libraries draws them afresh."""
    package = Path(__file__).parents[2]
    digest = hashlib.sha256(" ".join(map(version, ("matplotlib", "numpy", "scipy"))).encode())
    for pattern in ("*.py", "analysis/*.py", "report/figures/*.py"):
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
