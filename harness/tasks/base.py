"""What a task is, and how a study file describes one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta, Struct

from harness.types import Item, Kind


class TaskSpec(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A `[tasks.NAME]` table of a study file."""

    source: str | None = None  # a built-in or registered task; NAME when unset
    path: str | None = None  # or the user's own file, relative to the study file
    kind: Kind | None = None
    columns: dict[str, str] = {}  # the file's names for id, question, gold and choices
    difficulty: Annotated[int, Meta(ge=1)] | None = None


@dataclass(frozen=True)
class Task:
    kind: Kind
    load: Callable[[], Sequence[Item]]  # every item, in any order, with ids that never change
    # What would be downloaded. Such a task is pinned, so a recording replays without loading it.
    remote: str | None = None
    # What tells it from another task of the same name; part of the recording's key. No local path.
    identity: Mapping[str, str | int] = field(default_factory=dict)
