"""Adds to one recording the rows that it lacks, and never joins one set of weights to another's calls."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock

from msgspec.structs import replace

from harness.backends.base import Backend, ModelSpec
from harness.errors import BackendError, ItemError, StoreError
from harness.protocols.dialogue import Dialogue, Turn, own_calls
from harness.store import seal
from harness.store.files import locked
from harness.store.identity import (
    Examiner,
    Provenance,
    contradict,
    pinned_alike,
    rehearse,
    weights_in,
    witnesses,
)
from harness.store.models import Models, Opener, is_embedded, site_of
from harness.store.progress import Progress
from harness.store.recording import Recording, relatives
from harness.store.scheduler import Job, Unit, run_units
from harness.store.schema import Entry, OtherModel
from harness.store.spending import Budget
from harness.types import digest

_FEW_ITEMS = 2
_FEW_SHARE = 0.05
_ADDRESS = re.compile(r"\w+://\S+?:?(?=\s|$)\s*")


@dataclass
class Recorder:
    """`fill` and `check_new_site` belong inside `recording_of`, whose caller holds the recording's lock."""

    job: Job
    recording: Recording
    opener: Opener
    progress: Progress
    opens_holdout: bool = False  # no choice will be frozen, so holdout labels are stored in the clear
    budget: Budget = field(default_factory=Budget)
    _chosen: Sequence[Unit] = ()
    _stack: ExitStack = field(default_factory=ExitStack)
    _models: Models | None = None
    _known: dict[str, Turn] = field(default_factory=dict)
    _refused: dict[str, str] = field(default_factory=dict)  # causes met in this run, by row key
    _noting: Lock = field(default_factory=Lock)

    def __post_init__(self) -> None:
        self._earlier = _by_name(self.recording)

    def has(self, keys: Iterable[str]) -> bool:
        manifest, rows = self.recording.manifest, self.recording.rows
        aside = manifest.set_aside if manifest.context == self.job.model.context else {}
        return not self.changed_others() and all(key in rows or key in aside for key in keys)

    def lacking(self, units: Sequence[Unit]) -> list[Unit]:
        """Those that need a model."""
        return [unit for unit in units if not self.has([unit.key]) and self._regraded(unit) is None]

    def changed_others(self) -> list[str]:
        """A pipeline's models are known only once it has run, so they are in the manifest and not the key."""
        now = self.job.others
        return [
            name
            for name, was in self.recording.manifest.others.items()
            if name not in now or digest(now[name].declared()) != digest(was.model)
        ]

    def has_moved(self) -> bool:
        """Whether a recorded name now stands for another server or file, and nothing pins the weights."""
        sites = self.recording.manifest.sites
        return bool(sites and self._site) and self._site not in sites

    @contextmanager
    def recording_of(self, chosen: Sequence[Unit]) -> Iterator[None]:
        self._chosen, self._earlier = chosen, _by_name(self.recording)
        name = self.job.name
        try:
            with self._stack:
                yield
        except BackendError as error:
            raise BackendError(f"{name}: {error}{self._kept()}") from None
        except MemoryError:
            remedy = "close other programs, or lower the model's `slots` or `context`"
            raise BackendError(f"{name}: out of memory; {remedy}{self._kept()}") from None
        except KeyboardInterrupt:
            self.progress.say(f"\n{name}: stopped{self._kept()}")
            raise
        self.recording.compress()

    def check_new_site(self) -> None:
        """A finished recording needs no model, so it still replays if none answers there."""
        if not self.has_moved():
            return
        self.progress.say(f"{self.job.name}: its model has moved, so checking that the weights are the same")
        try:
            self._open()
        except BackendError as error:
            if not self.recording.rows:
                raise
            self.progress.say(f"{self.job.name}: replayed as recorded, since that failed: {error}")

    def fill(self, units: Sequence[Unit]) -> None:
        """Afterwards each unit has a row, or is set aside."""
        if self.lacking(units) and self._models is None:
            self._open()
        self._note_sample()
        with self.recording.appending() as append:
            for unit in units:
                if not self.has([unit.key]) and (dialogue := self._regraded(unit)):
                    append(self._row(unit, dialogue))
            # With the model at hand, what an earlier run set aside is tried again.
            missing = [u for u in units if u.key not in self.recording.rows and u.key not in self._refused]
            if self._models is None or not missing:
                return
            done = f" ({len(self.recording.rows)} are done)" if self.recording.rows else ""
            source = f"{self._models.provenance['backend']}/{self.job.model.source}"
            self.progress.say(f"{self.job.name}: generating {len(missing)} items{done} on {source}")
            admitted = self.budget.admission()
            with self.progress.bar(self.job.name, len(missing)) as advance:

                def finished(unit: Unit, dialogue: Dialogue) -> None:
                    append(self._row(unit, dialogue))
                    advance()

                def refused(unit: Unit, error: ItemError) -> None:
                    self._set_aside(unit, error)
                    advance()

                with self.recording.appending_calls() as keep:
                    guarded = [_guarded(unit, admitted, keep) for unit in missing]
                    run_units(self._models, guarded, finished, self._known, self._models.other, refused)
        # Written only now, so that a run which was stopped by too many of them tries them all again.
        aside = self.recording.manifest.set_aside | self._refused
        aside = {key: cause for key, cause in sorted(aside.items()) if key not in self.recording.rows}
        self.recording.write_manifest(set_aside=aside, context=self.job.model.context)

    def _set_aside(self, unit: Unit, error: ItemError) -> None:
        with self._noting:
            self._refused[unit.key] = _ADDRESS.sub("", str(error))  # a report gets passed on
            count, total = len(self._refused), len(self._chosen)
        if count > max(_FEW_ITEMS * self.job.repeats, _FEW_SHARE * total) or 2 * count > total:
            raise BackendError(f"too many items fail to set them aside, such as {unit.id}: {error}")

    def _regraded(self, unit: Unit) -> Dialogue | None:
        """A row's key covers its gold, so a mended gold takes the calls of the row that it replaces."""
        rows = () if self.changed_others() else self._earlier[unit.id, unit.sample]
        dialogues = (rehearse(unit, row, self.recording.manifest.capabilities) for row in rows)
        return next(filter(None, dialogues), None)

    @cached_property
    def _site(self) -> str:
        unpinned = (spec for spec in (self.job.model, *self.job.others.values()) if not spec.revision)
        return " ".join(filter(None, (site_of(spec, self.opener.base_dir) for spec in unpinned)))

    def _open(self) -> None:
        job, recording = self.job, self.recording
        if any(map(is_embedded, (job.model, *job.others.values()))):
            waiting = f"{job.name}: waiting for another cell's model to finish"
            self._stack.enter_context(
                locked(recording.folder.parent, "engine", lambda: self.progress.say(waiting))
            )
        context = max(unit.context for unit in self._chosen)
        begun = [each for each in (self.recording, *relatives(self.recording)) if each.rows]
        used = [str(first["backend"]) for each in begun for first in each.manifest.provenance[:1]]
        models = self._stack.enter_context(closing(Models(job, self.opener, context, used)))
        examiner = Examiner(models)
        if recording.rows and (why := self._why_not_resumed(models, examiner)):
            self._start_again(why)
        self._known = self._reusable_calls(models, examiner)
        if self._has_stale_stop():
            self._start_again("its reviews were stopped by another extractor")
        self._note_engine(models)
        models.on_use = self._note_other
        self._models = models

    def _why_not_resumed(self, models: Models, examiner: Examiner) -> str | None:
        """Another model by its own account stops the run. Weights that only may be other are not joined."""
        manifest = self.recording.manifest
        if changed := self.changed_others():
            return f"the model {changed[0]} has changed"
        begun = manifest.provenance[0] if manifest.provenance else {}
        self._require_same(begun, models.provenance)
        if manifest.provenance and models.capabilities != set(manifest.capabilities):
            raise StoreError(
                f"{self.recording.folder}: begun with {manifest.capabilities}, but this is a server with "
                f"{sorted(map(str, models.capabilities))}; resume it there, or use another --recordings DIR"
            )
        if not self._is_same(self.job.model, "", begun, models, examiner):
            return f"{self.job.model.source} does not give the recorded replies, so its weights may be new"
        for name, was in manifest.others.items():
            other = models.other(name)
            self._require_same(was.provenance, other.provenance)
            if not self._is_same(self.job.others[name], name, was.provenance, other, Examiner(other)):
                return f"the model {name} does not give the recorded replies, so its weights may be new"
        return None

    def _require_same(self, begun: Provenance, now: Provenance) -> None:
        if contradict(begun, now):
            raise StoreError(
                f"{self.recording.folder}: begun on {weights_in(begun)}, but this is {weights_in(now)}; "
                "serve the first again, or give the model a new `revision` to record the second"
            )

    def _is_same(
        self, spec: ModelSpec, name: str, begun: Provenance, now: Backend, examiner: Examiner
    ) -> bool:
        if spec.revision or pinned_alike(begun, now.provenance):
            return True
        rows = self.recording.rows.values()
        if not any(turn.model == name for row in rows for turn in row.turns.values()):
            return True
        return examiner.resembles(
            witnesses(self.job.units(), rows, self.recording.manifest.capabilities, name)
        )

    def _reusable_calls(self, models: Models, examiner: Examiner) -> dict[str, Turn]:
        """What these weights have answered before, here or in a cell that shares round 0."""
        done = {} if self._has_stale_stop() else self.recording.rows
        units = [unit for unit in self._chosen if unit.key not in done]
        known: dict[str, Turn] = {}
        unfinished, keeps_unfinished = self.recording.unfinished(), False
        sources = [
            (each.manifest, [*each.rows.values()]) for each in (*relatives(self.recording), self.recording)
        ]
        for manifest, rows in (*sources, (self.recording.manifest, unfinished)):
            if not manifest.provenance or contradict(manifest.provenance[0], models.provenance):
                continue
            if manifest.subject not in ("", self.job.subject) or models.capabilities != set(
                manifest.capabilities
            ):
                continue
            is_declared = bool(self.job.model.revision and manifest.subject)
            is_pinned = is_declared or pinned_alike(manifest.provenance[0], models.provenance)
            if is_pinned or examiner.reproduces(witnesses(units, rows, manifest.capabilities)):
                for row in rows:
                    known |= own_calls(row.turns)
                keeps_unfinished = rows is unfinished
        if not keeps_unfinished:  # or they would pass for calls of the weights that are about to be noted
            self.recording.drop_unfinished()
        return known

    def _has_stale_stop(self) -> bool:
        """A pilot's rows follow the extractor that the pilot led to. Sealed rows stay as they are."""
        recording = self.recording
        return (
            bool(recording.rows)
            and not recording.seal
            and recording.manifest.stop_reader != self.job.stop_reader
        )

    def _start_again(self, why: str) -> None:
        earlier = self.recording.seal
        place = self.recording.start_again()
        self._earlier.clear()
        if earlier and not earlier.frozen:  # a design that was frozen before any row still binds
            self.recording.seal = seal.write_seal(
                self.recording.folder, replace(earlier, added={}, labels={})
            )
        self.progress.say(f"{self.job.name}: starting again, since {why}. The earlier rows are in {place}")

    def _note_engine(self, models: Models) -> None:
        manifest, now = self.recording.manifest, dict(models.provenance)
        if not self.recording.rows:
            manifest = self.recording.manifest = self.job.manifest()
        self.recording.write_manifest(
            capabilities=sorted(models.capabilities),
            provenance=manifest.provenance + [now] * (now not in manifest.provenance),
            sites=sorted({*manifest.sites, *filter(None, [self._site])}),
        )

    def _note_other(self, name: str, model: Backend) -> None:
        if name not in (others := self.recording.manifest.others):
            met = OtherModel(model=self.job.others[name].declared(), provenance=dict(model.provenance))
            self.recording.write_manifest(others=others | {name: met})

    def _note_sample(self) -> None:
        items, count = {unit.item: unit.split for unit in self.job.units()}, self.job.count
        if len(items) >= len(self.recording.manifest.items):
            self.recording.write_manifest(items=items, whole_task=count is None or len(items) < count)

    def _row(self, unit: Unit, dialogue: Dialogue) -> Entry:
        in_the_clear = unit.split == "dev" or self.opens_holdout
        return Entry(
            id=unit.id,
            digest=unit.digest,
            sample=unit.sample,
            split=unit.split,
            labels=unit.labels if in_the_clear else None,
            sealed=None if in_the_clear else seal.encrypt(unit.labels),
            turns=dialogue.turns,
            extra=dialogue.extra,
        )

    def _kept(self) -> str:
        count = len(self.recording.rows)
        return f" ({count} items are kept; run again to resume)" if count else ""


def _guarded(
    unit: Unit, admitted: Callable[[], AbstractContextManager[None]], keep: Callable[[Entry], None]
) -> Unit:
    """It starts only within the caps, and each call is stored at once, in case the item is cut short."""

    def converse(dialogue: Dialogue) -> None:
        dialogue.paid = lambda name, turn: keep(
            Entry(id=unit.id, digest=unit.digest, sample=unit.sample, split=unit.split, turns={name: turn})
        )
        with admitted():
            unit.converse(dialogue)

    return dataclasses.replace(unit, converse=converse)


def _by_name(recording: Recording) -> defaultdict[tuple[str, int], list[Entry]]:
    rows = defaultdict(list)
    for row in recording.rows.values():
        rows[row.id, row.sample].append(row)
    return rows
