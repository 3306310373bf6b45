"""`harness.audit` and `harness.compare`. The `calfloor` command is a thin layer over them."""

from __future__ import annotations  # so that inspect.signature needs neither pandas nor matplotlib

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import msgspec

from harness.analysis.regression import CONDITIONS, conditions_met
from harness.errors import InputError
from harness.grading import collector_paused
from harness.importers.experiment import read_experiment
from harness.importers.spec import LogSpec
from harness.notes import Topic, mentions
from harness.report import audit as words
from harness.report import groups as by_group
from harness.report.folder import check_folder, check_page
from harness.results import CellResult, build_result
from harness.results.scoring import Judge
from harness.rules import Condition, Rules
from harness.types import Json, Kind, Log

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    Rows = str | os.PathLike[str] | pd.DataFrame | Sequence[Mapping[str, Any]]


class Flags(TypedDict, total=False):
    """The command's flags, with `_` for `-`."""

    initial: str
    final: str
    response: str
    gold: str
    confidence: str
    id: str
    choices: str
    initial_correct: str
    final_correct: str
    rows: str
    round: str
    sample: str
    by: str | Sequence[str]
    where: Mapping[str, object]
    join: Rows | Sequence[Rows]
    kind: Kind
    extract: str
    first_option: Literal[0, 1]
    judge: str
    base_url: str | Sequence[str]
    fail_on: str | Sequence[Condition]
    html: str | os.PathLike[str]
    results: str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Audit:
    """The result of an audit or a comparison. With groups, `verdict` and `causes` are dicts by label."""

    _parts: Mapping[str, tuple[CellResult, Log]]  # by label, which is empty where there are no groups
    _failures: Mapping[str, Sequence[Condition]] | None  # None where `fail_on` was not given

    @property
    def groups(self) -> dict[str, Audit]:
        """Empty without `by` or folders."""
        failures = self._failures
        return {
            label: Audit({"": part}, failures and {"": failures[label]})
            for label, part in self._parts.items()
            if label
        }

    @property
    def verdict(self) -> Any:
        return self._each(lambda result: result.analysis.verdict.label)

    @property
    def causes(self) -> Any:
        """`answers`, `unfinished` and `scoring`, each with its `value` and `interval`."""
        return self._each(lambda result: words.cell_json(result.analysis)["causes"])

    @property
    def failed(self) -> bool:
        """Whether a condition of `fail_on` holds."""
        return any((self._failures or {}).values())

    def to_dict(self) -> Json:
        """What `--json` prints."""
        return words.experiment_json(self._parts, self._failures)

    @property
    def rows(self) -> pd.DataFrame:
        """A row for each response: its text, the scorer's verdict, the reading, and its steps by cause."""
        import pandas as pd

        return pd.DataFrame(by_group.response_records(self._results))

    def table(self) -> pd.DataFrame:
        """A row for each group and round: the score, and each cause against round 0 with its interval."""
        import pandas as pd

        return pd.DataFrame(by_group.round_records(self._results))

    def plot(self) -> Figure:
        """The score and its causes, for each group by round."""
        from harness.report.figures.groups import by_round_chart

        return by_round_chart(self._results).figure()

    def show(self, *, everything: bool = False) -> None:
        """Prints what the command does; with `everything`, as under `--all`."""
        from rich.console import Console

        words.print_experiment(Console(), self._parts, self._failures, everything=everything)

    def __repr__(self) -> str:
        return "\n".join(words.headlines(self._parts))

    def _repr_html_(self) -> str:
        return words.notebook_html(self._parts)

    @property
    def _results(self) -> list[CellResult]:
        return [result for result, _ in self._parts.values()]

    def _each(self, value: Any) -> Any:
        values = {label: value(result) for label, (result, _) in self._parts.items()}
        return values.get("", values)


def audit(log: Rows, revised: Rows | None = None, **flags: Unpack[Flags]) -> Audit:
    """Why the score moved in a self-correction log: a path, a DataFrame or a list of dicts.

    `revised` is a second run that holds the revisions. Bad input raises `InputError`, a `ValueError`.
    """
    return _run([log] if revised is None else [log, revised], dict(flags), independent=False)


def compare(before: Rows, after: Rows | None = None, **flags: Unpack[Flags]) -> Audit:
    """Why the score differs between two separate runs: files, folders, recordings or DataFrames.

    Leave out `after` where one log holds both runs.
    """
    return _run([before] if after is None else [before, after], dict(flags), independent=True)


def _run(runs: Sequence[Any], flags: dict[str, Any], *, independent: bool) -> Audit:
    flags = {name: value for name, value in flags.items() if value is not None}
    if unknown := flags.keys() - Flags.__annotations__.keys():
        raise InputError(f"{min(unknown)} is no flag; they are {', '.join(Flags.__annotations__)}")
    by, fail_on = _names(flags.pop("by", ())), _names(flags.pop("fail_on", ()))
    if wrong := [name for name in fail_on if name not in CONDITIONS]:
        raise InputError(f"--fail-on {wrong[0]}: choose among {', '.join(CONDITIONS)}")
    joined = flags.pop("join", [])
    if not isinstance(joined, list | tuple) or any(isinstance(each, Mapping) for each in joined[:1]):
        joined = [joined]
    html, results = (Path(flags.pop(name)) if name in flags else None for name in ("html", "results"))
    if html:
        check_page(html)
    if results:
        check_folder(results)
    judge_of = _judge(flags.pop("judge", None), flags.pop("base_url", ()))
    spec = _spec(flags)
    with collector_paused():  # it would sweep every row again and again
        logs = read_experiment(spec, runs, joined, by, independent=independent)
        parts = {
            label: (build_result(log, Rules(), spec.extract, judge_of(log.kind)), log)
            for label, log in logs.items()
        }
    found = Audit(parts, _failures(parts, fail_on) if fail_on else None)
    if html or results:
        _write(
            found._results, "Comparison" if independent else "Audit", html, results, grouped="" not in parts
        )
    return found


def _judge(written: str | None, base_url: str | Sequence[str]) -> Callable[[Kind], Judge | None]:
    if written is None:
        if base_url:
            raise InputError("--base-url says where the judge is; add --judge openai/NAME")
        return lambda kind: None
    from harness.results.judge import named_judge

    return partial(named_judge, str(written), [base_url] if isinstance(base_url, str) else base_url)


def _names(given: str | Iterable[str]) -> list[str]:
    return [
        name.strip() for each in ([given] if isinstance(given, str) else given) for name in each.split(",")
    ]


def _spec(flags: Mapping[str, Any]) -> LogSpec:
    where = flags.get("where", {})
    if not isinstance(where, Mapping):
        raise InputError("where must be a dict of columns and their values")
    try:
        return msgspec.convert(
            {**flags, "path": "", "where": {name: str(where[name]) for name in where}}, LogSpec
        )
    except msgspec.ValidationError as error:
        raise InputError(f"a flag is wrong: {error}") from None


def _failures(
    parts: Mapping[str, tuple[CellResult, Log]], fail_on: Sequence[str]
) -> dict[str, list[Condition]]:
    results = [result for result, _ in parts.values()]
    met = conditions_met([each.analysis for each in results], fail_on)
    for result, conditions in zip(results, met, strict=True):
        if mentions(result.notes, Topic.GROUPS_LEFT_OUT) and "unsettled" in set(fail_on).difference(
            conditions
        ):
            conditions.append("unsettled")
    return dict(zip(parts, met, strict=True))


def _write(
    cells: Sequence[CellResult], what: str, html: Path | None, results: Path | None, *, grouped: bool
) -> None:
    from harness.report.contents import Material
    from harness.report.write import write_page, write_results

    title = f"{what} of {cells[0].analysis.id if len(cells) == 1 else f'{len(cells)} groups'}"
    material = Material(title, cells, grouped=grouped)
    if html:
        write_page(html, material)
    if results:
        write_results(results, material)
