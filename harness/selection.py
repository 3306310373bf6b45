"""What the command line does to a study: narrow it, resize it, add a one-off cell, or swap a model."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from msgspec.structs import replace

from harness.backends import BACKENDS
from harness.backends.base import ModelSpec
from harness.errors import InputError
from harness.study import Study, build_study, names
from harness.study_file import CellEntry, Settings, StudyFile
from harness.tasks.base import TaskSpec
from harness.types import Tier

# A model that no study file describes has no `api_key_env` of its own.
_ONE_OFF_KEY = "CALFLOOR_API_KEY"
_SIZE = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([mb])(?![a-z\d])")


@dataclass(frozen=True)
class Selection:
    models: Sequence[str] = ()
    tasks: Sequence[str] = ()
    substitutes: Sequence[str] = ()  # "NEW" for every model, or "OLD=NEW"
    base_urls: Sequence[str] = ()
    items: int | None = None
    dev_only: bool = False

    @property
    def is_full_study(self) -> bool:
        return not (self.models or self.tasks or self.substitutes or self.items or self.dev_only)


def select(study: Study, selection: Selection) -> Study:
    if selection.items is not None and selection.items < 1:
        raise InputError(f"--items must be 1 or more, not {selection.items}")
    if selection == Selection():
        return study
    file = replace(study.file, models=dict(study.file.models), tasks=dict(study.file.tasks))
    cells = [
        replace(entry, model=model, task=task, template=template)
        for entry in file.cells
        for model, task, template in product(names(entry.model), names(entry.task), names(entry.template))
    ]
    try:
        models = list(dict.fromkeys(_model_name(file, model) for model in selection.models))
        tasks = list(dict.fromkeys(_task_name(file, task) for task in selection.tasks))
        cells = _narrowed(file, cells, models, tasks)
        cells = _substituted(file, cells, selection.substitutes)
    except InputError as error:
        raise InputError(f"{study.path}: {error}") from None
    if selection.items:
        cells = [replace(cell, items=selection.items) for cell in cells]
    if selection.base_urls:
        file.models.update(
            {name: _served_at(spec, selection.base_urls) for name, spec in file.models.items()}
        )
    criterion = replace(file.criterion, models=tuple(models)) if file.criterion and models else file.criterion
    selected = replace(file, cells=tuple(cells), criterion=criterion)
    return build_study(study.path, selected, place=lambda _: f"{study.path}, as selected")


def _narrowed(
    file: StudyFile, cells: list[CellEntry], models: list[str], tasks: list[str]
) -> list[CellEntry]:
    """What is asked for by name, but is in no cell of the study, runs as a one-off."""
    chosen = [c for c in cells if (not models or c.model in models) and (not tasks or c.task in tasks)]
    listed_models = list(dict.fromkeys(str(cell.model) for cell in cells))
    listed_tasks = list(dict.fromkeys(str(cell.task) for cell in cells))
    for model, task in product(models or listed_models, tasks or listed_tasks):
        unlisted = model not in listed_models or task not in listed_tasks or (models and tasks)
        if unlisted and not any((cell.model, cell.task) == (model, task) for cell in chosen):
            chosen.append(_one_off(file, cells, model, task))
    return chosen


def _one_off(file: StudyFile, cells: list[CellEntry], model: str, task: str) -> CellEntry:
    """Prompts and budgets tuned for one family of models would cut another's answers short."""
    family = file.models[model].family
    kin = (c for c in cells if family and file.models[str(c.model)].family == family and not c.log)
    like = next((c for c in kin if (c.task, c.template) == (task, "v1")), file.defaults)
    settings = {name: getattr(like, name) for name in Settings.__struct_fields__}
    return CellEntry(model=model, task=task, **settings)


def _substituted(file: StudyFile, cells: list[CellEntry], substitutes: Sequence[str]) -> list[CellEntry]:
    """Cells take the substitute's own name and tier, and those that become alike run once."""
    swaps: dict[str, str] = {}
    for substitute in substitutes:
        old, _, new = substitute.rpartition("=")
        swaps[_model_name(file, old) if old else ""] = _model_name(file, new)
    distinct: dict[tuple[object, ...], CellEntry] = {}
    for cell in cells:
        model = str(cell.model) if cell.log else swaps.get(str(cell.model), swaps.get("", str(cell.model)))
        taken = distinct.get((model, cell.task, cell.template))
        if taken and cell.arm and taken.arm != cell.arm:
            file.models[f"{model}.{cell.arm}"] = file.models[model]
            model = f"{model}.{cell.arm}"
        distinct.setdefault((model, cell.task, cell.template), replace(cell, model=model))
    return list(distinct.values())


def _model_name(file: StudyFile, written: str) -> str:
    """The study's name for a model, after adding it if it is written BACKEND/NAME."""
    if written in file.models:
        return written
    backend, _, source = written.partition("/")
    if backend not in BACKENDS or not source:
        raise InputError(
            f"unknown model {written!r}; the study has {', '.join(file.models) or 'none'}, "
            f"or write BACKEND/NAME with one of {', '.join(BACKENDS)}"
        )
    for name, spec in file.models.items():
        if (spec.backend, spec.source) == (backend, source):
            return name
    path = Path(source).expanduser()
    is_local = backend in ("llamacpp", "mlx") and path.exists()
    spec = ModelSpec(backend=backend, source=str(path.resolve()) if is_local else source, tier=_tier(source))
    if os.environ.get(_ONE_OFF_KEY):
        spec = replace(spec, api_key_env=_ONE_OFF_KEY)
    name = _slug(path.name.removesuffix(".gguf"))
    while name in file.models:
        name += f"-{_slug(backend)}"
    file.models[name] = spec
    return name


def _task_name(file: StudyFile, written: str) -> str:
    path = Path(written).expanduser()
    if written in file.tasks or not (path.suffix and path.is_file()):
        return written
    name = _slug(path.name.partition(".")[0])
    while name in file.tasks:
        name += "-file"
    file.tasks[name] = TaskSpec(path=str(path.resolve()))
    return name


def _served_at(spec: ModelSpec, base_urls: Sequence[str]) -> ModelSpec:
    return spec if spec.backend in ("auto", "llamacpp", "mlx") else replace(spec, base_urls=tuple(base_urls))


def _tier(source: str) -> Tier | None:
    """From the size in a model's name. One between the tiers, or of unknown size, has none."""
    size = _SIZE.search(Path(source).name.lower())
    if size is None:
        return None
    billions = float(size[1]) / (1000 if size[2] == "m" else 1)
    return "floor" if billions <= 2 else "capable" if billions >= 4 else None


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.") or "model"
