"""The output contract, the simulated agents that keep it, and counts that keep a missing answer apart."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from harness.backends.base import Capability, Message, Reply, Request
from harness.protocols.dialogue import Dialogue
from harness.tables import Table, percent

Ask = Callable[[str, Request], Reply]  # makes the call, and keeps the reply under that name
Turns = Mapping[str, Reply]
Conversation = tuple[Message, ...]

RETRY = ".retry"
CHOICE_TOKENS = 8
SENTENCE_TOKENS = 48
VERDICTS = ("Yes", "No")
REMINDER = "Answer again, with only {form}."
_DECORATION = " \t\r\n.!*`\"'"
TERMS = (CHOICE_TOKENS, SENTENCE_TOKENS, VERDICTS, REMINDER)  # a change to these makes a new recording


@dataclass(frozen=True)
class Form:
    """One of `options` and nothing else or, with no options, a sentence that ends within its budget."""

    options: tuple[str, ...] = ()

    def request(self, messages: Conversation, constrained: bool) -> Request:
        budget = CHOICE_TOKENS if self.options else SENTENCE_TOKENS
        return Request(messages=messages, max_tokens=budget, one_of=self.options if constrained else ())

    def parse(self, reply: Reply) -> str | None:
        if self.options:
            word = reply.text.strip(_DECORATION).casefold()
            return next((option for option in self.options if option.casefold() == word), None)
        finished = reply.finish == "stop" and any(map(str.isalpha, reply.text))
        return " ".join(reply.text.split()) if finished else None

    def read(self, turns: Turns, name: str) -> str | None:
        """The answer of a stored call, from its raw text."""
        answers = (self.parse(reply) for reply in attempts(turns, name))
        return next((answer for answer in answers if answer is not None), None)


SENTENCE = Form()
VERDICT = Form(VERDICTS)


def attempts(turns: Turns, name: str) -> list[Reply]:
    return [turns[key] for key in (name, name + RETRY) if key in turns]


def accepted(turns: Turns, name: str) -> bool | None:
    verdict = VERDICT.read(turns, name)
    return None if verdict is None else verdict == VERDICTS[0]


def followed_by(messages: Conversation, answer: str, question: str) -> Conversation:
    return (*messages, Message("assistant", answer), Message("user", question))


def primer(system: str, examples: Iterable[tuple[str, str]]) -> Conversation:
    """What every call of a kind starts with, so that an engine computes it once."""
    turns = (
        turn for asked, said in examples for turn in (Message("user", asked), Message("assistant", said))
    )
    return (Message("system", system), *turns)


@dataclass(frozen=True)
class Caller:
    ask: Ask
    constrained: bool  # the backend can be held to a list of options

    @classmethod
    def of(cls, dialogue: Dialogue) -> Caller:
        return cls(dialogue.ask, dialogue.can(Capability.CONSTRAINTS))

    def call(self, name: str, messages: Conversation, form: Form) -> str | None:
        reply = self.ask(name, form.request(messages, self.constrained))
        if (answer := form.parse(reply)) is not None:
            return answer
        # The same greedy request would fail the same way, so the retry says what was wrong.
        reminder = REMINDER.format(form=" or ".join(form.options) or "one short sentence")
        again = followed_by(messages, reply.text.strip() or "...", reminder)
        return form.parse(self.ask(name + RETRY, form.request(again, self.constrained)))


NO_VERDICT_ON_CAPACITY = "A zero does not rank models, and does not show that one cannot revise a criterion."


@dataclass(frozen=True)
class Coverage:
    """How far a model kept the contract, whatever its answers were."""

    calls: int
    retried: int
    invalid: int

    @classmethod
    def of(cls, stored: Iterable[Turns], form_of: Callable[[str], Form]) -> Coverage:
        calls = [(turns, name) for turns in stored for name in turns if not name.endswith(RETRY)]
        return cls(
            calls=len(calls),
            retried=sum(name + RETRY in turns for turns, name in calls),
            invalid=sum(form_of(name).read(turns, name) is None for turns, name in calls),
        )


class Share(NamedTuple):
    """A count out of the answers that exist, beside the number that do not."""

    met: int
    scored: int
    missing: int

    @classmethod
    def of(cls, marks: Iterable[bool | None]) -> Share:
        listed = list(marks)
        return cls(listed.count(True), len(listed) - listed.count(None), listed.count(None))

    @property
    def rate(self) -> float | None:
        return self.met / self.scored if self.scored else None

    def __str__(self) -> str:
        return f"{self.met}/{self.scored}" + (f" ({self.missing} missing)" if self.missing else "")


def coverage_table(title: str, groups: Mapping[str, Coverage]) -> Table:
    rows = [
        (name, str(each.calls), str(each.retried), str(each.invalid), percent(1 - each.invalid / each.calls))
        for name, each in groups.items()
    ]
    note = "Coverage is not performance. A backend that constrains output keeps the contract on every choice."
    return Table(title, ("Calls of", "Calls", "Retried", "Still invalid", "Coverage"), rows, [note])


class SimulatedAgent(ABC):
    """A backend. Like a model, it is told nothing of the arm, the intervention or the right answer."""

    capabilities = frozenset({Capability.CONSTRAINTS})
    slots = 1

    @property
    def provenance(self) -> dict[str, str | int]:
        return {"engine": "simulated", "agent": type(self).__name__}

    def complete(self, request: Request, slot: int) -> Reply:
        asked = [message.content for message in request.messages[-3:] if message.role == "user"]
        return Reply(text=self.answer(asked[-1], asked[0]), finish="stop")

    @abstractmethod
    def answer(self, prompt: str, earlier: str) -> str:
        """To the last user message, given the one before it."""

    def close(self) -> None:
        return None
