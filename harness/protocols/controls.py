"""Causal controls: the model's text is frozen, and only the answer is asked for again, in the same turn.

They run on every row, so a better extractor can change which rows count as unparseable with no new call.
"""

from harness.backends.base import Capability, Message, Request
from harness.protocols.dialogue import Dialogue
from harness.types import Kind

CONTINUATION_CUE = "\nTherefore, my final answer is"
CONTINUATION_TOKENS = 32
CONSTRAINED_CUES: dict[Kind, str] = {
    "choice": "\nFinal answer (a single letter):",
    "numeric": "\nTherefore, the final numerical answer (digits only) is",
}
CONSTRAINED_TOKENS = 8


def declared(kind: Kind) -> dict[str, object]:
    return {
        "continuation": (CONTINUATION_CUE, CONTINUATION_TOKENS),
        "constrained": (CONSTRAINED_CUES.get(kind), CONSTRAINED_TOKENS),
    }


def force_continuation(dialogue: Dialogue, asked: tuple[Message, ...], text: str, kind: Kind) -> None:
    if kind != "code" and dialogue.can(Capability.PREFILL):
        request = Request(messages=asked, prefill=text + CONTINUATION_CUE, max_tokens=CONTINUATION_TOKENS)
        dialogue.ask("continuation", request)


def constrained_request(
    asked: tuple[Message, ...], text: str, kind: Kind, options: tuple[str, ...]
) -> Request:
    return Request(
        messages=asked,
        prefill=text + CONSTRAINED_CUES[kind],
        max_tokens=CONSTRAINED_TOKENS,
        one_of=options,
        number=kind == "numeric",
    )


def can_constrain(dialogue: Dialogue, kind: Kind) -> bool:
    return kind in CONSTRAINED_CUES and dialogue.can(Capability.PREFILL, Capability.CONSTRAINTS)
