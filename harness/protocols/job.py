"""What to record: a model, what the study declares, and one conversation for each item."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from harness.backends.base import ModelSpec
from harness.digest import digest
from harness.protocols.dialogue import Dialogue
from harness.store.schema import Json, Manifest, item_key
from harness.types import Split


@dataclass(frozen=True, kw_only=True)
class Unit:
    """One conversation, run on one slot and stored as one row."""

    id: str
    digest: str
    split: Split
    labels: Json  # what grading needs; encrypted for a holdout unit
    converse: Callable[[Dialogue], object]
    context: int  # the most tokens that any of its calls can need

    @property
    def key(self) -> str:
        return item_key(self.id, self.digest)


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str
    model: ModelSpec
    task: Json  # jobs of one model and task share identical calls
    declared: Json  # prompts, budgets, stop rule: any change makes a new recording
    units: Callable[[], Sequence[Unit]]  # in sample order; called only when needed
    count: int | None = None  # how many units were asked for; the task may have fewer
    remote: str | None = None  # what `units` downloads; such a job replays without calling it
    dev_only: bool = False
    prepare: Callable[[], object] = lambda: None  # may refuse before any generation is spent

    def manifest(self) -> Manifest:
        fields = ("backend", "source", "revision", "quantization", "extra_body")
        model = {name: value for name in fields if (value := getattr(self.model, name))}
        declared = msgspec.json.decode(msgspec.json.encode({"task": self.task, **self.declared}))
        return Manifest(
            name=self.name,
            key=digest((model, declared), 10),
            lineage=digest((model, self.task), 10),
            model=model,
            declared=declared,
        )
