"""The rows of a log, read once. Their texts go to a temporary file, and memory keeps only what pairs them."""

import re
import weakref
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple
from unicodedata import normalize

import msgspec

from harness.errors import InputError
from harness.files.values import (
    confidence_of,
    flag_of,
    id_of,
    is_blank,
    is_failure,
    is_set,
    options_of,
    response_of,
    samples_of,
    text_of,
)
from harness.grading import is_failed_call
from harness.grading.gold import Options, Written, written_gold
from harness.importers.columns import Layout
from harness.importers.source import Column, Fields, Slot

# What a row has for one round. Its shape has one of these letters for each.
MARKED, UNMARKED, MISSING, FAILED = "mu-x"

Said = tuple[str, str, bool | None, bool | None]  # one of the letters, the text, `cut_off` and `marked`
Attempt = tuple[str, list[Said], dict[str, float]]  # the question, its rounds and its signals
_NOTHING: Said = (MISSING, "", None, None)
_FAILURE: Said = (FAILED, "", None, None)
_letter_of = itemgetter(0)
_IN_MEMORY = 32 * 2**20  # bytes
_BESIDE_THE_GOLD = ("aliases", "choices", "entry_point", "preamble")
_SHORT_ANSWER = 60
_LEAST_QUESTIONS = 5
_SCORING_ERROR = re.compile(r"pars|extract|answer|assert|format", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\W*\w{0,20}(?:error|failed)\w{0,30}\W*", re.IGNORECASE)


class Key(NamedTuple):
    """What judges an answer, as its file wrote it. The rows of a question share one."""

    gold: Written | None
    options: Options
    entry_point: str
    preamble: str
    place: str  # of the first row that has it


@dataclass
class Run:
    """One file's attempts, as numbers in their `Attempts`, by group and by question."""

    layout: Layout
    groups: dict[str, dict[str, list[int]]] = field(default_factory=lambda: defaultdict(dict))
    rounds: dict[int, str] = field(default_factory=dict)  # where a column names each row's round
    round_places: dict[str, str] = field(default_factory=dict)  # of the first answer in each round
    samples: dict[int, str] = field(default_factory=dict)
    has_samples: bool = False  # the log says that it drew several
    votes: Counter[tuple[str, bool | None]] = field(default_factory=Counter)  # by group and verdict


class Attempts:
    """An attempt is one sample of one row. Those of two runs are numbered through."""

    def __init__(self) -> None:
        self.shapes: list[str] = []
        self.keys: list[Key] = []
        self.key_numbers = array("i")
        self.fingerprints = array("q")  # of the question; 0 where it is not known
        self._ends = array("q", [0])
        self._file = SpooledTemporaryFile(_IN_MEMORY, buffering=2**15)  # noqa: SIM115 (it lives as long as the trajectories)
        weakref.finalize(self, self._file.close)
        self._decode = msgspec.msgpack.Decoder(Attempt).decode

    def __getitem__(self, number: int) -> Attempt:
        start = self._ends[number]
        self._file.seek(start)
        return self._decode(self._file.read(self._ends[number + 1] - start))

    def key(self, number: int) -> Key:
        return self.keys[self.key_numbers[number]]

    def read(self, layout: Layout) -> Run:
        run, reader = Run(layout), _RowReader(layout, self.keys)
        source, columns = layout.source, layout.columns
        by = [column.get for role, column in columns.items() if role.startswith("by ")]
        labels = [
            (getattr(run, f"{role}s"), columns[role].get) for role in ("round", "sample") if role in columns
        ]
        vote, encode, shapes = columns.get("vote"), msgspec.msgpack.Encoder().encode, {"": ""}
        self._file.seek(end := self._ends[-1])
        for count, (place, fields) in enumerate(source, 1):
            try:
                id, question, fingerprint, key, signals, samples = reader.read(count, place, fields)
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                if isinstance(error, InputError):
                    raise
                raise InputError(
                    f"{source.name}, {place}: not as in {source.format.name or 'the rows above'} ({error!r})"
                ) from None
            group = ", ".join(id_of(get(fields)) or "(blank)" for get in by) if by else ""
            numbers = run.groups[group].setdefault(id, [])
            for rounds in samples:
                numbers.append(number := len(self.shapes))
                shape = "".join(map(_letter_of, rounds))
                self.shapes.append(shapes.setdefault(shape, shape))
                self.key_numbers.append(key)
                self.fingerprints.append(fingerprint)
                try:
                    end += self._file.write(encode((question, rounds, signals)))
                except OSError as error:
                    raise InputError(
                        f"{source.name}: its texts do not fit in the temporary folder ({error.strerror})"
                    ) from None
                self._ends.append(end)
                for known, get in labels:
                    label = normalize("NFKC", id_of(get(fields)) or "")
                    known[number] = shapes.setdefault(label, label)
                if run.rounds and shape != MISSING:
                    run.round_places.setdefault(run.rounds[number], place)
            if len(samples) > 1:
                run.has_samples = True
            if vote:
                run.votes[group, flag_of(vote.get(fields))] += 1
        run.has_samples |= "sample" in columns
        return run


class _RowReader:
    def __init__(self, layout: Layout, keys: list[Key]) -> None:
        self._layout, self._keys, columns = layout, keys, layout.columns
        self._key_numbers: dict[Any, int] = {}
        self._gold, *others = (
            columns[role].get if role in columns else _nothing for role in ("gold", *_BESIDE_THE_GOLD)
        )
        self._other_cells = others if columns.keys() & _BESIDE_THE_GOLD else []
        self._id, self._question = columns.get("id"), layout.question
        self._first_rows: dict[tuple[int, int], str] = {}
        questions = (
            {text_of(each) for each in layout.source.values(self._question)} if self._question else set()
        )
        # With no ids, rows that ask the same are samples; unless the column is one instruction for all.
        self._ids_by_question = not self._id and len(questions) >= min(
            _LEAST_QUESTIONS, len(layout.source.sample) // 3 + 1
        )
        names = {"confidence": layout.spec.signal or "confidence", "sequence": "sequence"}
        self._signals = [(role, name, columns[role].get) for role, name in names.items() if role in columns]
        self._slots = [self._slot_reader(slot, index) for index, slot in enumerate(layout.slots)]

    def read(
        self, count: int, place: str, fields: Fields
    ) -> tuple[str, str, int, int, dict[str, float], Sequence[Sequence[Said]]]:
        layout = self._layout
        question = text_of(self._question.get(fields) or "") if self._question else ""
        key, fingerprint = self._key(place, fields), 0
        if question and (layout.side or self._ids_by_question):
            fingerprint = hash((*question.split(), *sorted(self._keys[key].options.values())))
        id = id_of(self._id.get(fields)) if self._id else str(count)
        if self._ids_by_question and question:
            id = self._first_rows.setdefault((fingerprint, key), str(count))
        signals = {}
        for role, name, get in self._signals:
            try:
                if (value := confidence_of(get(fields))) is not None:
                    signals[name] = value
            except InputError as error:
                raise InputError(f"{layout.place_of(role, place)}: {error}") from None
        rounds: list[list[Said]] = []
        for slot in self._slots:
            rounds += slot(place, fields)
        if layout.errors and self._has_failed(fields, rounds):
            rounds = [[_FAILURE]]
        width = max(map(len, rounds))
        if width > 1:  # one first answer may have several revisions
            rounds = [
                each * width if len(each) == 1 else each + [_NOTHING] * (width - len(each)) for each in rounds
            ]
        samples: Sequence[Sequence[Said]] = list(zip(*rounds, strict=False))
        if layout.side or "round" in layout.columns:
            samples = [
                [next((said for said in reversed(each) if said is not _NOTHING), _NOTHING)]
                for each in samples
            ]
        return id or f"row {count}", question, fingerprint, key, signals, samples

    def _key(self, place: str, fields: Fields) -> int:
        gold = self._gold(fields)
        others: list[Any] = [get(fields) for get in self._other_cells] if self._other_cells else []
        spelled = hash(gold if type(gold) is str and not others else repr((gold, others)))
        if (number := self._key_numbers.get(spelled)) is None:
            aliases, choices, entry_point, preamble = others or [None] * len(_BESIDE_THE_GOLD)
            try:
                gold = written_gold(gold, aliases)
            except InputError as error:
                raise InputError(f"{self._layout.place_of('gold', place)}: {error}") from None
            options = _NO_OPTIONS if choices is None else options_of(choices)
            number = self._key_numbers[spelled] = len(self._keys)
            self._keys.append(Key(gold, options, text_of(entry_point or ""), text_of(preamble or ""), place))
        return number

    def _has_failed(self, fields: Fields, rounds: list[list[Said]]) -> bool:
        """An `error` may also describe a wrong answer or a program's run, so the texts must bear it out."""
        errors = [text_of(value) for column in self._layout.errors if is_set(value := column.get(fields))]
        if not errors or any(map(is_failed_call, errors)):
            return bool(errors)
        texts = [said[1] for samples in rounds for said in samples]
        is_blank_by_failure = (
            not all(texts)
            and all(slot.text for slot in self._layout.slots)
            and not any(map(_SCORING_ERROR.search, errors))
        )
        return (
            is_blank_by_failure
            or any(map(_PLACEHOLDER.fullmatch, texts))
            or not set(errors).isdisjoint(texts)
        )

    def _slot_reader(self, slot: Slot, index: int) -> Callable[[str, Fields], list[list[Said]]]:
        """Gives the slot's rounds in a row, each with its samples."""
        text_in, verdict_in, finish_in = (
            each.get if each else _nothing for each in (slot.text, slot.verdict, slot.finish)
        )
        is_an_answer = self._blank_rule(slot, index)

        def said(text: Any, verdict: Any, finish: Any) -> Said:
            marked = None if verdict is None else flag_of(verdict)
            letter = UNMARKED if marked is None else MARKED
            if finish is None and type(text) is str and text and not text.isspace():
                return letter, text_of(text), None, marked
            if is_failure(text, finish):
                return _FAILURE
            if response := response_of(text, finish):
                return letter, response.text, response.cut_off, marked
            return (letter, "", None, marked) if is_an_answer(text, marked) else _NOTHING

        def read(place: str, fields: Fields) -> list[list[Said]]:
            text, verdict, finish = text_in(fields), verdict_in(fields), finish_in(fields)
            try:
                if type(text) is str and type(verdict) is not list and type(finish) is not list:
                    return [[said(text, verdict, finish)]]
                texts = samples_of(text) if slot.text else [None] * len(samples_of(verdict))
                each = list(
                    map(said, texts, _beside(verdict, len(texts)), _beside(finish, len(texts)), strict=False)
                )
            except InputError as error:
                column: Column | None = slot.verdict if "true nor false" in str(error) else slot.text
                raise InputError(
                    f"{self._layout.source.name}, {place}, {column and column.label}: {error}"
                ) from None
            return [[one] for one in each] if slot.rounds else [each]

        return read

    def _blank_rule(self, slot: Slot, index: int) -> Callable[[Any, bool | None], bool]:
        """Whether a blank is an empty answer, or says that there was none."""
        if slot.text is None:
            return lambda _, marked: marked is not None
        cells = [
            (slot.text.get(row.fields), slot.verdict and slot.verdict.get(row.fields))
            for row in self._layout.source.sample
        ]
        # Where a blank is marked right, the verdict was copied from an earlier round.
        copied = index > 1 or any(
            is_blank(text) and str(verdict).lower() in ("true", "1", "1.0") for text, verdict in cells
        )
        extracted = all(len(text_of(text)) <= _SHORT_ANSWER for text, _ in cells)

        def is_an_answer(text: Any, marked: bool | None) -> bool:
            if marked is None or copied:
                return self._layout.independent and text is not None and text == text and text != []
            return text is not None or extracted

        return is_an_answer


_NO_OPTIONS: Options = {}


def _nothing(_: Fields) -> None:
    return None


def _beside(value: Any, count: int) -> list[Any]:
    """A verdict or a finish reason for each of `count` texts."""
    if isinstance(value, list):
        return [*value, *[None] * (count - len(value))]
    return [value] if count == 1 else [None] * count
