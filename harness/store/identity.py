"""Whether a stored call came from the weights that answer now, so that it may be joined to new calls."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, takewhile
from math import comb, exp, inf
from operator import eq
from statistics import fmean

from harness.backends.base import Backend, Capability, Reply, Request, Token, same_model
from harness.errors import ItemError
from harness.protocols.dialogue import Dialogue, Interrupted
from harness.store.scheduler import Unit, run_units
from harness.store.schema import Entry
from harness.types import digest

Provenance = Mapping[str, object]

_NAMES = ("backend", "model", "listed", "provider")
_PINS = ("revision", "digest")

FIRST_LOOK = 8  # stored calls that are asked again
CLOSER_LOOK = 24
_ROUNDING = 0.05  # how far batching alone moves a token's probability, on average
_NEAR_TIE = 0.15
_FALSE_ALARMS = 0.01


def weights_in(provenance: Provenance) -> str:
    return ", ".join(f"{name} {provenance[name]}" for name in (*_NAMES, *_PINS) if provenance.get(name))


def contradict(one: Provenance, other: Provenance) -> bool:
    """A field that only one of them has, such as one that a later release added, says nothing."""
    shared = [name for name in (*_NAMES, *_PINS) if one.get(name) and other.get(name)]
    differing = [name for name in shared if one[name] != other[name]]
    return any(name != "model" or not same_model(str(one[name]), str(other[name])) for name in differing)


def pinned_alike(one: Provenance, other: Provenance) -> bool:
    return not contradict(one, other) and any(one.get(name) and other.get(name) for name in _PINS)


@dataclass(frozen=True)
class Witness:
    """A stored call, with the request that made it."""

    unit: Unit
    request: Request
    stored: Reply


@dataclass
class _Stored:
    """Stands in for one model, and answers only what a row holds."""

    row: Entry
    model: str
    capabilities: frozenset[Capability]
    asked: list[tuple[Request, Reply]] | None  # where given, it gets the first call, which ends the talk
    slots = 1

    @property
    def provenance(self) -> dict[str, str | int]:
        return {}

    def complete(self, request: Request, slot: int) -> Reply:
        wanted = (self.model, digest(request))
        turn = next((turn for turn in self.row.turns.values() if (turn.model, turn.request) == wanted), None)
        if turn is None:
            raise Interrupted
        if self.asked is None:
            return turn
        self.asked.append((request, turn))
        raise Interrupted

    def close(self) -> None: ...


def rehearse(
    unit: Unit,
    row: Entry,
    capabilities: Iterable[str],
    overheard: Mapping[str, list[tuple[Request, Reply]]] | None = None,
) -> Dialogue | None:
    """The unit's conversation from that row's turns alone. None if it makes a call that the row lacks."""

    def stand_in(model: str) -> Backend:
        return _Stored(row, model, frozenset(map(Capability, capabilities)), (overheard or {}).get(model))

    dialogue = Dialogue(stand_in(""), others=stand_in)
    with suppress(Interrupted, UnicodeEncodeError):
        unit.converse(dialogue)
        return dialogue
    return None


def witnesses(
    units: Iterable[Unit], rows: Iterable[Entry], capabilities: Iterable[str], model: str = ""
) -> list[Witness]:
    """Each row's first call to `model`. A row holds only its digest, so the conversation is held again."""
    by_name = {(row.id, row.sample): row for row in rows}

    def found() -> Iterator[Witness]:
        for unit in units:
            row = by_name.get((unit.id, unit.sample))
            if row and any(turn.model == model for turn in row.turns.values()):
                asked: list[tuple[Request, Reply]] = []
                rehearse(unit, row, capabilities, {model: asked})
                yield from (Witness(unit, *call) for call in asked[:1])

    return list(islice(found(), CLOSER_LOOK))


class Examiner:
    """Asks one model stored calls again, and compares."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._replies: dict[tuple[Request, int], Reply] = {}

    def reproduces(self, calls: Sequence[Witness]) -> bool:
        """Word for word. Only then may a stored first answer be reviewed by this model."""
        return self._repeats(calls[:FIRST_LOOK]) and self._repeats(calls)

    def resembles(self, calls: Sequence[Witness]) -> bool:
        """As closely as it resembles itself, since few servers repeat every word. Enough to add whole rows.

        Of a stored reply and two fresh ones from the same weights, each is as likely to be the odd one out.
        """
        if self._repeats(calls[:FIRST_LOOK]):
            return True
        once, twice = self._again(calls, 0), self._again(calls, 1)
        trios = [(c.stored, a, b) for c, a, b in zip(calls, once, twice, strict=True) if a and b]
        if not trios:
            return False
        drift = _drift((stored, fresh) for stored, fresh, _ in trios)
        if drift > max(_ROUNDING, 2 * _drift((one, other) for _, one, other in trios)):
            return False
        stored_odd = sum(_is_odd(old, a, b) and not _parted_at_a_tie(old, a) for old, a, b in trios)
        fresh_odd = sum(_is_odd(a, old, b) or _is_odd(b, old, a) for old, a, b in trios)
        if all(one.text == other.text for _, one, other in trios):
            return 10 * stored_odd <= len(trios)
        return _chance_of(stored_odd, stored_odd + fresh_odd) > _FALSE_ALARMS

    def _repeats(self, calls: Sequence[Witness]) -> bool:
        pairs = [(c.stored, fresh) for c, fresh in zip(calls, self._again(calls, 0), strict=True) if fresh]
        return bool(pairs) and all(a.text == b.text for a, b in pairs) and _drift(pairs) <= _ROUNDING

    def _again(self, calls: Sequence[Witness], attempt: int) -> list[Reply | None]:
        def ask(request: Request, dialogue: Dialogue) -> None:
            with suppress(ItemError):
                self._replies[request, attempt] = dialogue.ask("again", request)

        unasked = [call for call in calls if (call.request, attempt) not in self._replies]
        units = [replace(call.unit, converse=partial(ask, call.request)) for call in unasked]
        run_units(self._backend, units, lambda unit, dialogue: None, {})
        return [self._replies.get((call.request, attempt)) for call in calls]


def _is_odd(reply: Reply, one: Reply, other: Reply) -> bool:
    return _likeness(one, other) > max(_likeness(reply, one), _likeness(reply, other))


def _likeness(one: Reply, other: Reply) -> float:
    if one.text == other.text:
        return inf
    return _alike_for(one.text, other.text) + _alike_for(one.text[::-1], other.text[::-1])


def _alike_for(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other, strict=False)))


def _shared_tokens(one: Reply, other: Reply) -> list[tuple[Token, Token]]:
    shared = _alike_for(one.text, other.text)
    pairs = zip(one.tokens, other.tokens, strict=False)
    return list(takewhile(lambda pair: pair[0].end == pair[1].end <= shared, pairs))


def _gap(one: Token, other: Token) -> float:
    return abs(exp(one.logprob) - exp(other.logprob))


def _drift(pairs: Iterable[tuple[Reply, Reply]]) -> float:
    """The mean change in a token's probability, as far as the texts agree."""
    return fmean([_gap(*tokens) for pair in pairs for tokens in _shared_tokens(*pair)] or [0])


def _parted_at_a_tie(one: Reply, other: Reply) -> bool:
    """Another batch rounds differently, which is enough to swap two tokens that are about as likely."""
    place = len(_shared_tokens(one, other))
    if place >= min(len(one.tokens), len(other.tokens)):
        return False
    ours, theirs = one.tokens[place], other.tokens[place]
    return 0 < _gap(ours, theirs) < _NEAR_TIE and exp(ours.logprob) + exp(theirs.logprob) < 1 + _NEAR_TIE


def _chance_of(least: int, among: int) -> float:
    """That the stored reply is the odd one so often, if it is so a third of the time."""
    return sum(comb(among, k) * (1 / 3) ** k * (2 / 3) ** (among - k) for k in range(least, among + 1))
