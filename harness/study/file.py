"""The schema of a study file, and its reader."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from harness.backends.base import ModelSpec
from harness.criterion.spec import CriterionSpec
from harness.errors import InputError
from harness.files.read import read_toml
from harness.importers.spec import LogSpec
from harness.protocols.prompts import DEFAULT_TEMPLATE, Prompt
from harness.rules import REMOVED_RULES, Condition, Count, Rules
from harness.tasks.base import TaskSpec
from harness.types import Arm

Names = str | Annotated[tuple[str, ...], Meta(min_length=1)]


class Settings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What `[defaults]` sets for every cell, and a cell for itself."""

    items: Count = 200
    max_tokens: Count = 512
    review_tokens: Count = 384
    prompt: str | None = None  # a `[prompts.NAME]` table
    extract: str = "strict"
    math_grader: Literal["sympy", "string"] = "sympy"
    signals: bool = True
    controls: bool = True
    samples: Annotated[int, Meta(ge=0, le=64)] = 0  # for self-consistency
    rounds: Annotated[int, Meta(ge=1, le=32)] | None = None  # reviews at most
    critic: str | None = None  # a model of the study
    protocol: str | None = None  # a name given to `register_protocol`
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.0
    repeats: Annotated[int, Meta(ge=1, le=64)] = 1
    judge: str | None = None  # a model of the study, which settles doubtful responses
    fail_on: Condition | tuple[Condition, ...] = ()
    baseline: str | None = None  # the template of the cell that this one is judged against


_OF_GENERATION = set(Settings.__struct_fields__) - {"judge", "fail_on", "baseline"}


class CellEntry(Settings, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A `[[cells]]` table. Lists stand for every combination."""

    model: Names
    task: Names
    template: Names = DEFAULT_TEMPLATE
    arm: Arm | None = None
    log: LogSpec | None = None


class StudyFile(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    exploratory: str | None = None  # why, shown with every result
    models: dict[str, ModelSpec] = {}
    tasks: dict[str, TaskSpec] = {}
    prompts: dict[str, Prompt] = {}
    templates: dict[str, str] = {}
    defaults: Settings = Settings()
    cells: tuple[CellEntry, ...] = ()
    rules: Rules = Rules()
    known: dict[str, str] = {}  # falsifications on record, by finding
    criterion: CriterionSpec | None = None


def read_study_file(path: Path) -> StudyFile:
    raw = read_toml(path)
    # Checked one by one, because msgspec does not say which key of a table it refused.
    for section, schema in (("models", ModelSpec), ("tasks", TaskSpec), ("prompts", Prompt), ("known", str)):
        for name, table in _tables(raw, section).items():
            _convert(table, schema, f"{path}: [{section}.{name}]")
    for key, why in REMOVED_RULES.items():
        if key in _tables(raw, "rules"):
            raise InputError(f"{path}: [rules]: `{key}` was removed, since {why}; delete that line")
    defaults = _tables(raw, "defaults")
    _convert(defaults, Settings, f"{path}: [defaults]")
    if isinstance(raw.get("cells"), list):
        raw["cells"] = [
            _cell_entry(cell, defaults, cell_place(path, index)) for index, cell in enumerate(raw["cells"])
        ]
        if (
            (unused := defaults.keys() & _OF_GENERATION)
            and raw["cells"]
            and all(cell.log for cell in raw["cells"])
        ):
            raise _not_for_logs(f"{path}: [defaults]", unused)
    return _convert(raw, StudyFile, str(path))


def cell_place(path: Path, index: int) -> str:
    return f"{path}: [[cells]] number {index + 1}"


def _cell_entry(table: object, defaults: dict[str, Any], place: str) -> CellEntry:
    if isinstance(table, dict):
        if "log" in table and (ignored := table.keys() & _OF_GENERATION):
            raise _not_for_logs(place, ignored)
        table = defaults | table
    return _convert(table, CellEntry, place)


def _not_for_logs(place: str, settings: Iterable[str]) -> InputError:
    listed = ", ".join(f"`{name}`" for name in sorted(settings))
    return InputError(f"{place}: a log would ignore {listed}; its own settings go in its [cells.log] table")


def _tables(raw: dict[str, Any], section: str) -> dict[str, Any]:
    tables = raw.get(section)
    return tables if isinstance(tables, dict) else {}


def _convert[Section](table: object, schema: type[Section], place: str) -> Section:
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        cause = str(error).replace("Object contains ", "").replace("Object ", "").replace("`$.", "`")
        if isinstance(table, dict) and schema is str:
            cause = 'a name with a dot needs quotes, as in "c1.dominance" = "why"'
        raise InputError(f"{place}: {cause}") from None
