"""What the unrecorded part of a study would cost, found by holding its conversations with a stand-in."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import exp
from statistics import fmean

from harness.backends import EMBEDDED
from harness.backends.base import REQUESTABLE, Capability, Message, ModelSpec, Price, Reply, Request
from harness.errors import InputError
from harness.protocols.dialogue import Dialogue, Turn, own_calls, round_name, rounds_in
from harness.store.identity import CLOSER_LOOK, FIRST_LOOK
from harness.store.models import Model
from harness.store.recording import relatives
from harness.store.scheduler import Job, Unit
from harness.store.schema import Entry
from harness.store.spending import (
    UNSEEN_PREAMBLE,
    Amount,
    dearer,
    most_completion_tokens,
    most_prompt_tokens,
    price_of,
    total,
)
from harness.study.cells import LiveCell
from harness.study.evaluate import Evaluator
from harness.types import Kind, digest

# Guesses for a model with no rows yet: the tokens of a reply, and how often a review keeps its answer.
_ANSWER: dict[Kind, int] = {"numeric": 160, "math": 400, "code": 220}
_SHORT_ANSWER = 80
_THOUGHT = 800
_SETTLES = 0.7
_DOUBTFUL = 0.1  # the share of responses that go to a judge
_JUDGES_BRIEF = 200
_JUDGE = "/judge"  # no model of a study can have this name
_PROBE_BUDGET = 16
# About one token each: a word or a long word's part, a digit, a mark.
_TOKEN = re.compile(r"[A-Za-z]{1,9}|#{1,4}|\S|\n")
_TOKENS_A_TURN = 5
_FILLER = " a"  # one token by that count, and two bytes: room for another tokenizer to split it further
_LIKELY_HANDSHAKE = (7, 35, 12)  # calls, and the prompt and reply of each
_MOST_HANDSHAKE = (16, UNSEEN_PREAMBLE + 128, 2056)
_ENOUGH_ROWS = 5


@dataclass(frozen=True)
class Plan:
    cell: str
    items: int
    likely: Amount
    most: Amount | None  # None where the conversation could not be held to its end
    most_as_asked: Amount  # if no model thinks unasked
    unpriced: frozenset[str]
    is_guessed: bool  # no rows showed how long the model's replies are
    is_pipeline: bool  # which may take a longer path on real replies
    obstacle: str | None = None


@dataclass(frozen=True)
class _Habits:
    """What recorded rows show of a model."""

    lengths: dict[str, float]  # the mean completion, by turn
    settles: float
    capabilities: frozenset[Capability] | None

    @staticmethod
    def of(rows: Sequence[Entry], capabilities: Iterable[str]) -> _Habits:
        known = frozenset(map(Capability, capabilities)) if rows else None
        if len(rows) < _ENOUGH_ROWS:
            return _Habits({}, _SETTLES, known)
        counts = defaultdict(list)
        for row in rows:
            for name, turn in row.turns.items():
                if turn.completion_tokens is not None:
                    counts[name].append(turn.completion_tokens)
        settles = fmean(len(rounds_in(row.turns)) <= 2 for row in rows)
        return _Habits({name: fmean(each) for name, each in counts.items()}, settles, known)


class _StandIn:
    """One model, which answers at once and notes what each call would cost."""

    slots = 1

    def __init__(self, rehearsal: _Rehearsal, spec: ModelSpec, capabilities: frozenset[Capability]) -> None:
        self._rehearsal, self._spec, self.capabilities = rehearsal, spec, capabilities
        self.provenance: dict[str, str | int] = {}
        self.price: Price | None = price_of(spec)

    def complete(self, request: Request, slot: int) -> Reply:
        rehearsal = self._rehearsal
        thinks = request.thinking or Capability.THINKS in self.capabilities
        if rehearsal.at_most:
            prompt, completion = most_prompt_tokens(request), most_completion_tokens(request, self._spec)
            said = request.max_tokens
        else:
            texts = [*(message.content for message in request.messages), request.prefill]
            prompt = sum(len(_TOKEN.findall(text)) + _TOKENS_A_TURN for text in texts)
            said, completion = rehearsal.likely_lengths(request, thinks)
        rehearsal.calls.append(Amount.of_call(prompt, completion, self.price))
        return Reply(text=_FILLER * said + rehearsal.ending(), finish="stop")

    def close(self) -> None: ...


@dataclass
class _Rehearsal:
    """A job's conversations, with replies of their likely length, or `at_most` as long and many as may be."""

    job: Job
    kind: Kind
    habits: _Habits
    judge: ModelSpec | None
    at_most: bool
    assumed: frozenset[Capability] | None = None  # of a model that no rows show; else what its kind offers
    known: dict[str, Turn] = field(default_factory=dict)
    said: dict[str, Turn] = field(default_factory=dict)  # which later cells may share
    calls: list[Amount] = field(default_factory=list)
    models: dict[str, Model] = field(default_factory=dict)
    unpriced: set[str] = field(default_factory=set)
    turn: str = ""
    obstacle: str | None = None

    def cost(self, unit: Unit) -> list[Amount]:
        self.calls = []
        dialogue = _Rehearsed(self.model(""), known=self.known, others=self.model)
        dialogue.rehearsal, dialogue.key = self, unit.key
        try:
            unit.converse(dialogue)
        except InputError as error:  # a user's function that needs real replies
            self.obstacle = str(error)
        except UnicodeEncodeError:  # the run sets it aside
            pass
        if self.judge:
            self._judge(unit, dialogue)
        if not self.at_most:
            self.said.update(own_calls(dialogue.turns))
        return self.calls

    def _judge(self, unit: Unit, dialogue: Dialogue) -> None:
        self.turn = "judge"
        for index, turn in enumerate(rounds_in(dialogue.turns)):
            if self.at_most or _chance(unit.key, index) < _DOUBTFUL:
                # It reads its rules, the question and gold, the response and any answer before it.
                size = 2 * unit.context if self.at_most else _JUDGES_BRIEF
                shown = Message("user", _FILLER * size + turn.text)
                asked = Request(
                    messages=(shown,), max_tokens=_PROBE_BUDGET, thinking=self.specs[_JUDGE].thinking
                )
                self.model(_JUDGE).complete(asked, 0)

    @cached_property
    def specs(self) -> dict[str, ModelSpec]:
        return {"": self.job.model, **self.job.others, **({_JUDGE: self.judge} if self.judge else {})}

    def model(self, name: str) -> Model:
        if name not in self.models:
            spec = self.specs[name]
            seen = None if name else self.habits.capabilities
            stand_in = _StandIn(self, spec, (self.assumed or _offered(spec)) if seen is None else seen)
            self.unpriced.update([] if stand_in.price else [spec.source])
            self.models[name] = Model(stand_in, spec.backend, spec.context)
        return self.models[name]

    def handshakes(self) -> Amount:
        calls, prompt, completion = _MOST_HANDSHAKE if self.at_most else _LIKELY_HANDSHAKE
        specs = [self.specs[name] for name in self.models]
        return total(
            Amount.of_call(prompt, completion, price_of(spec)).times(calls * max(1, len(spec.base_urls)))
            for spec in specs
            if spec.backend not in EMBEDDED
        )

    def likely_lengths(self, request: Request, thinks: bool) -> tuple[int, int]:
        """The tokens that later turns see, and all that are generated."""
        mean = _ANSWER.get(self.kind, _SHORT_ANSWER)
        if examples := [each.content for each in request.messages[:-1] if each.role == "assistant"]:
            # A model writes much as the assistant has written so far, in worked examples or its own answer.
            mean = round((mean * fmean(len(_TOKEN.findall(text)) + 1 for text in examples)) ** 0.5)
        if request.prefill or request.max_tokens <= _PROBE_BUDGET:
            mean = 4
        said = round(mean * (1 - exp(-((request.max_tokens / mean) ** 2))) ** 0.5)
        generated = min(
            request.max_tokens, round(self.habits.lengths.get(self.turn, said + _THOUGHT * thinks))
        )
        return (min(said, generated) if thinks else generated), generated

    def ending(self) -> str:
        """A new answer each time, for a user's function that looks for one."""
        answer = "AB"[len(self.calls) % 2] if self.kind == "choice" else len(self.calls)
        return f"\n#### {answer}" if self.turn.startswith(("initial", "review", "side")) else ""


class _Rehearsed(Dialogue):
    rehearsal: _Rehearsal
    key: str

    def ask(
        self, name: str, request: Request, trim: Callable[[Reply], Reply] | None = None, *, model: str = ""
    ) -> Reply:
        self.rehearsal.turn = name
        return super().ask(name, request, model=model)

    def agrees(self, same_answer: bool) -> bool:
        chance = _chance(self.key, len(self.turns))
        return not self.rehearsal.at_most and chance < self.rehearsal.habits.settles


def _chance(*seed: object) -> float:
    return int(digest(seed, 4), 16) / 16**4


def _offered(spec: ModelSpec) -> frozenset[Capability]:
    """Hosted services, which are those with a price, seldom offer more than logprobs."""
    is_hosted = spec.backend == "openai" and not spec.price and price_of(spec) is not None
    return frozenset({Capability.LOGPROBS}) if is_hosted else REQUESTABLE


class Planner:
    """Cells that share first answers pay for them once, in the order in which they are planned."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._workspace = evaluator, evaluator.workspace
        self._shared: defaultdict[tuple[str, str], dict[str, Turn]] = defaultdict(dict)

    def plan(self, cell: LiveCell) -> Plan:
        cell = self._evaluator.as_run(cell)
        job = cell.job()
        units = self._workspace.lacking(job)
        is_pipeline = bool(cell.settings.protocol)
        habits, due = self._habits(job), [(cell, units)]
        # A cell whose answers hardly change is tried again, which only its grades can tell.
        retry = cell.under_stronger_template()
        if retry and (units or self._workspace.folder_of(retry.job()).is_dir()):
            due.append((retry, self._workspace.lacking(retry.job())))
        # A model that no rows show may turn out to take every probe, or to think on every call.
        as_asked, thinking = (
            total(self._most(*each, habits, assumed) for each in due)
            for assumed in (REQUESTABLE, frozenset(Capability))
        )
        most = dearer(as_asked, thinking)
        if not units:
            return Plan(cell.id, 0, Amount(), most, as_asked, frozenset(), False, is_pipeline)

        recording = self._workspace.find(job)
        known = self._shared[recording.manifest.lineage, job.subject]
        for source in relatives(recording):
            for row in source.rows.values():
                known.update(own_calls(row.turns))
        rehearsal = _Rehearsal(job, cell.source.kind, habits, self._judge(cell), at_most=False, known=known)
        costs = [rehearsal.cost(unit) for unit in units]
        known.update(rehearsal.said)
        likely = total(call for calls in costs for call in calls) + rehearsal.handshakes()
        if recording.rows and costs[0] and not _is_pinned(job.model):
            likely += costs[0][0].times(min(FIRST_LOOK, len(recording.rows)))
        return Plan(
            cell.id,
            len({unit.id for unit in units}),
            likely,
            None if rehearsal.obstacle else most,
            as_asked,
            frozenset(rehearsal.unpriced),
            round_name(0) not in habits.lengths,
            is_pipeline,
            rehearsal.obstacle,
        )

    def _judge(self, cell: LiveCell) -> ModelSpec | None:
        return self._evaluator.study.models[cell.settings.judge] if cell.settings.judge else None

    def _habits(self, job: Job) -> _Habits:
        recording = self._workspace.find(job)
        return _Habits.of(list(recording.rows.values()), recording.manifest.capabilities)

    def _most(
        self, cell: LiveCell, units: Sequence[Unit], habits: _Habits, assumed: frozenset[Capability]
    ) -> Amount:
        if not units:
            return Amount()
        job = cell.job()
        # Stored calls are asked again to see that the weights are the same: twice for this recording, once
        # for its unfinished items, and once for each cell that might share first answers with it.
        stored = len([*relatives(self._workspace.find(job))])
        siblings = sum((c.model, c.task) == (cell.model, cell.task) for c in self._evaluator.study.cells)
        looks = 0 if job.model.revision else (3 + stored + siblings) * min(CLOSER_LOOK, len(job.units()))
        rehearsal = _Rehearsal(
            job, cell.source.kind, habits, self._judge(cell), at_most=True, assumed=assumed
        )
        costs = [rehearsal.cost(unit) for unit in units]
        firsts = [calls[0] for calls in costs if calls] or [Amount()]
        checks = max(firsts, key=lambda call: call.tokens).times(looks * len(rehearsal.models))
        return total(call for calls in costs for call in calls) + checks + rehearsal.handshakes()


def _is_pinned(spec: ModelSpec) -> bool:
    return bool(spec.revision) or spec.backend in (*EMBEDDED, "ollama")
