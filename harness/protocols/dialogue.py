"""One item's calls to a model, and the Protocol of a conversation that makes them."""

import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count, takewhile
from threading import Event

from msgspec.structs import asdict

from harness.backends.base import Backend, Capability, ModelSpec, Reply, Request
from harness.errors import InputError
from harness.types import Item, Json, digest


class Turn(Reply, frozen=True, kw_only=True, omit_defaults=True):
    request: str  # its digest: a recording holds no question text
    model: str = ""  # the study's name for who wrote it, unless that is the cell's own model


class Interrupted(Exception):
    """The run is ending, so this item is dropped and left for the next run."""


def no_other_model(name: str) -> Backend:
    raise InputError(f"this conversation has no model {name!r} to call")


@dataclass
class Dialogue:
    """Each request states its whole context, so a branch can never leak into a later turn."""

    backend: Backend
    slot: int = 0
    known: Mapping[str, Turn] = field(default_factory=dict)  # this model's stored calls, by request digest
    interrupted: Event = field(default_factory=Event)
    others: Callable[[str], Backend] = no_other_model  # by the study's name for each
    turns: dict[str, Turn] = field(default_factory=dict)
    extra: Json = field(default_factory=dict)  # stored with the row
    paid: Callable[[str, Turn], None] = lambda name, turn: None  # told of each new turn, to keep it safe

    def can(self, *capabilities: Capability) -> bool:
        return self.backend.capabilities.issuperset(capabilities)

    def agrees(self, same_answer: bool) -> bool:
        """Whether two rounds count as agreeing. A plan has no real answers, so it decides this itself."""
        return same_answer

    def ask(
        self, name: str, request: Request, trim: Callable[[Reply], Reply] | None = None, *, model: str = ""
    ) -> Reply:
        """Records the reply as the turn `name`, after `trim` has dropped what is not worth storing."""
        if self.interrupted.is_set():
            raise Interrupted
        asked = digest(request)
        turn = None if model else self.known.get(asked)
        if turn is None:
            reply = (self.others(model) if model else self.backend).complete(request, self.slot)
            fields: Json = asdict(trim(reply) if trim else reply) | {"request": asked, "model": model}
            turn = Turn(**fields)
            self.paid(name, turn)
        self.turns[name] = turn
        return turn


class Conversation(typing.Protocol):
    """How one item is asked and revised. Its answers are the turns that `round_name` names."""

    @property
    def extractors(self) -> tuple[str, ...]:
        """What reads its answers: the scorer, then those shown beside it."""

    @property
    def promised(self) -> tuple[str, ...]:
        """The signals and controls that it asks for, so that a cell can say which it did not get."""

    @property
    def others(self) -> Mapping[str, ModelSpec]:
        """The study's other models that it may call, by name."""

    @property
    def independent(self) -> bool:
        """No round sees an earlier one."""

    @property
    def stop_reader(self) -> str:
        """The extractor that tells it when to stop."""

    def declared(self) -> Json:
        """All that shapes its calls. A change makes a new recording."""

    def context(self, item: Item) -> int:
        """The most tokens that any of its calls can need."""

    def converse(self, dialogue: Dialogue, item: Item, sample: int = 0) -> None:
        """Samples of one item differ only in their seeds."""

    def stronger(self) -> Conversation | None:
        """What a cell whose answers never change is tried again with."""


def round_name(index: int) -> str:
    return f"review_{index}" if index else "initial"


def side_name(round: int, number: int) -> str:
    """Of a call that is made on the way to a round, such as a critique."""
    return f"side_{round}_{number}"


def tokens_for(turns: Mapping[str, Turn], round: int) -> int | None:
    """What was generated for a round, on the way included. None if a server did not say."""
    on_the_way = (turn for name, turn in turns.items() if name.rpartition("_")[0] == f"side_{round}")
    counts = [turn.completion_tokens for turn in (turns[round_name(round)], *on_the_way)]
    return None if None in counts else sum(filter(None, counts))


def rounds_in(turns: Mapping[str, Turn]) -> list[Turn]:
    return [turns[name] for name in takewhile(turns.__contains__, map(round_name, count()))]


def own_calls(turns: Mapping[str, Turn]) -> dict[str, Turn]:
    """The turns of the cell's own model by request digest, as `Dialogue.known` holds them."""
    return {turn.request: turn for turn in turns.values() if not turn.model}


def after_thoughts(text: str) -> str:
    """What a reply says once it has stopped thinking: nothing, if it never stops."""
    return text.rpartition("</think>")[2].partition("<think>")[0]


def has_thoughts(text: str) -> bool:
    before, tag, rest = text.partition("<think>")
    return bool(tag) and not before.strip() and not rest.lstrip().startswith("</think>")


def as_said(text: str) -> str:
    """A reply as later turns see it. Chat templates drop earlier thoughts, and some servers an empty turn."""
    if not text.lstrip().startswith("<think>"):
        return text
    return after_thoughts(text).strip() or "(I did not finish.)"


def context_for(prompts: str, generated: int) -> int:
    """A generous count with no tokenizer: two bytes a token, and room for chat markup and a probe."""
    return len(prompts.encode(errors="replace")) // 2 + generated + 192
