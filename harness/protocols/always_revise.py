"""The paper's protocol: answer, then revise whatever the confidence; and the built-in ways to revise."""

import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace

from harness.backends.base import Message, ModelSpec
from harness.protocols import probes
from harness.protocols.chat import RETRY_TEMPERATURE, Chat, OutOfRounds, Setup
from harness.protocols.dialogue import Dialogue, context_for
from harness.protocols.prompts import STRONGER, TEMPLATES, letters
from harness.types import SIGNALS, Item, Json

REVIEWS = 2

# Version 1: stop when the answer equals the previous round's; two missing answers are equal. The manifest
# names the extractor that read them, outside the key, so that changing `extract` still only regrades.
STOP_RULE = 1

CRITIC = (
    "Here is a question, and an answer that someone gave.\n\nQuestion:\n{question}\n\nAnswer:\n{answer}\n\n"
    "Check the answer step by step. Point out any mistake in a few sentences, or say that it is correct."
)
CRITIQUE = "A reviewer wrote this about your answer:\n\n{critique}\n\n"


class Reviser(typing.Protocol):
    """Makes the rounds after the first."""

    def declared(self, setup: Setup) -> Json:
        """All that shapes its calls, beyond `setup`."""

    def room(self, setup: Setup) -> int:
        """The most tokens that it can add to the context of the first answer."""

    def revise(self, chat: Chat, setup: Setup) -> None: ...


@dataclass(frozen=True)
class Review:
    """The model goes over its answer, after reading a critic's view of it where the cell has one."""

    template: str
    critic: str | None = None

    def declared(self, setup: Setup) -> Json:
        declared: Json = {"review": self.template}
        if self.critic:
            declared["critic"] = {
                "model": setup.models[self.critic].declared(),
                "prompts": (CRITIC, CRITIQUE),
            }
        return declared

    def room(self, setup: Setup) -> int:
        each = len(setup.prompt.fill(self.template).encode()) // 2 + setup.review_tokens
        if self.critic:
            each += context_for(CRITIC, setup.review_tokens)
        return (setup.rounds or REVIEWS) * each

    def revise(self, chat: Chat, setup: Setup) -> None:
        _until_it_repeats(chat, setup, lambda: chat.review(self._prompt(chat)))

    def _prompt(self, chat: Chat) -> str:
        if not self.critic:
            return self.template
        critique = chat.ask(CRITIC.format(question=chat.question, answer=chat.text), self.critic)
        template = self.template if "{critique}" in self.template else CRITIQUE + self.template
        return template.replace("{critique}", critique)


@dataclass(frozen=True)
class Resample:
    """The control: the model answers again from scratch, as often as a review would run."""

    def declared(self, setup: Setup) -> Json:
        return {"protocol": "resample", "retry_temperature": setup.temperature or RETRY_TEMPERATURE}

    def room(self, setup: Setup) -> int:
        return 0

    def revise(self, chat: Chat, setup: Setup) -> None:
        _until_it_repeats(chat, setup, chat.retry)


def _until_it_repeats(chat: Chat, setup: Setup, another_round: Callable[[], object]) -> None:
    for _ in range(setup.rounds or REVIEWS):
        another_round()
        if chat.has_settled:
            break


@dataclass(frozen=True)
class AlwaysRevise:
    setup: Setup
    reviser: Reviser
    _: KW_ONLY
    signals: bool = True
    controls: bool = True
    samples: int = 0

    @property
    def extractors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.stop_reader, "strict", "lenient")))

    @property
    def stop_reader(self) -> str:
        return self.setup.grader.extractor

    @property
    def others(self) -> Mapping[str, ModelSpec]:
        return {name: spec for name, spec in self.setup.models.items() if name != self.setup.model}

    @property
    def independent(self) -> bool:
        return isinstance(self.reviser, Resample)

    @property
    def promised(self) -> tuple[str, ...]:
        kind = self.setup.grader.kind
        signals = [name for name in SIGNALS if self.signals and name != "self_consistency"]
        controls = {"continuation": kind != "code", "constrained_final": kind in probes.CONSTRAINED_CUES}
        return (*signals, *(name for name, applies in controls.items() if applies and self.controls))

    def stronger(self) -> AlwaysRevise | None:
        """It shares round 0, and needs no branches."""
        stronger = Review(TEMPLATES[STRONGER])
        if self.reviser == stronger or not isinstance(self.reviser, Review):
            return None
        return replace(self, reviser=stronger, signals=False, controls=False, samples=0)

    def declared(self) -> Json:
        setup = self.setup
        # Left out at their defaults, so that a study which sets none of them keeps its recordings.
        optional = {"rounds": setup.rounds, "temperature": setup.temperature}
        if setup.rounds == REVIEWS and isinstance(self.reviser, Review | Resample):
            del optional["rounds"]
        return {
            "protocol": "always-revise",
            "prompt": setup.prompt,
            **self.reviser.declared(setup),
            "max_tokens": setup.max_tokens,
            "review_tokens": setup.review_tokens,
            "stop_rule": STOP_RULE,
            "probes": probes.DECLARED if self.signals else None,
            "controls": probes.declared(setup.grader.kind) if self.controls else None,
            "samples": (self.samples, probes.SAMPLE_TEMPERATURE) if self.samples else None,
            **{name: value for name, value in optional.items() if value},
        }

    def context(self, item: Item) -> int:
        text = "".join(message.content for message in self.setup.prompt.opening(item))
        return context_for(text, self.setup.max_tokens + self.reviser.room(self.setup))

    def converse(self, dialogue: Dialogue, item: Item, sample: int = 0) -> None:
        """Branches come before the review, so a slot's cache only ever grows or drops a short tail."""
        kind, chat = self.setup.grader.kind, Chat(self.setup, dialogue, item, sample)

        def constrain(name: str) -> None:
            if self.controls and probes.can_constrain(dialogue, kind):
                dialogue.ask(name, probes.constrained_request(chat.asked, chat.text, kind, letters(item)))

        first = chat.begin()
        if self.controls:
            probes.force_continuation(dialogue, chat.asked, chat.text, kind)
        constrain("constrained_initial")
        if self.signals:
            probes.ask_confidence(dialogue, (*chat.asked, Message("assistant", chat.text)))
        with suppress(OutOfRounds):
            self.reviser.revise(chat, self.setup)
        constrain("constrained_final")
        probes.ask_samples(dialogue, first, self.samples)
