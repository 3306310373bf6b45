"""Read a Chat Completions response. A 200 may still hold an error, or nothing."""

from typing import Literal

import msgspec
from msgspec import Struct

from harness.backends.served.faults import Passing, fault_for
from harness.backends.served.replies import Completion, Scored
from harness.errors import ItemError

_FINISHES: dict[str | None, Literal["stop", "length"]] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), "length"),
}


_FILTERED = ("content_filter", "refusal")  # Gemini adds its reason: "content_filter: RECITATION"


class _Part(Struct):
    """Mistral's reasoning models answer in parts, and a thought has parts of its own."""

    text: str = ""
    thinking: str | list[_Part] = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Logprobs(Struct):
    content: list[Scored] | None = None
    refusal: list[Scored] | None = None


class _Choice(Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None
    error: object = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None


class _CompletionDetails(Struct):
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    completion_tokens_details: _CompletionDetails | None = None

    @property
    def uncounted(self) -> int:
        """Gemini and xAI count thoughts only in the total."""
        if not (self.total_tokens and self.prompt_tokens):
            return 0
        return max(0, self.total_tokens - self.prompt_tokens - (self.completion_tokens or 0))

    @property
    def thought(self) -> int:
        return (self.completion_tokens_details or _CompletionDetails()).reasoning_tokens or self.uncounted

    @property
    def generated(self) -> int | None:
        return (self.completion_tokens or 0) + self.uncounted or self.completion_tokens


class Response(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: object = None
    model: str | None = None
    provider: str | None = None
    system_fingerprint: str | None = None
    is_stand_in: bool = False  # made here, from an error


decode_response = msgspec.json.Decoder(Response).decode


class _Billed(Struct):
    usage: _Usage | None = None


_decode_billed = msgspec.json.Decoder(_Billed).decode


def usage_in(data: bytes) -> tuple[int, int] | None:
    """Read apart from the reply, since one that is of no use is paid for too."""
    usage = _decode_billed(data).usage or _Usage()
    return (usage.prompt_tokens, usage.generated or 0) if usage.prompt_tokens else None


def cut_off(budget: int) -> Response:
    """What a service means when it says, as an error, that thinking spent the budget."""
    usage = _Usage(completion_tokens=budget, completion_tokens_details=_CompletionDetails(budget))
    return Response(choices=[_Choice(finish_reason="length")], usage=usage, is_stand_in=True)


def _text_of(content: str | list[_Part] | None) -> str:
    return "".join(part.text for part in content) if isinstance(content, list) else content or ""


def completion_in(response: Response) -> Completion:
    choice = response.choices[0] if response.choices else _Choice()
    if error := response.error or choice.error:
        raise fault_for(200, error)
    if (choice.finish_reason or "").partition(":")[0] in _FILTERED:
        raise ItemError(f"the service's content filter withheld the reply ({choice.finish_reason!r})")
    finish = _FINISHES.get(choice.finish_reason)
    if finish is None:
        raise Passing(f"the reply did not finish (finish_reason is {choice.finish_reason!r})")
    message, logprobs = choice.message or _Message(), choice.logprobs or _Logprobs()
    usage = response.usage or _Usage()
    content = _text_of(message.content) or message.refusal or ""
    thinking = message.reasoning or message.reasoning_content or ""
    if isinstance(message.content, list):
        thinking += "".join(_text_of(part.thinking) for part in message.content)
    if not (content or thinking or _chose_silence(message, finish, usage)):
        raise Passing("the reply is empty, and nothing shows that the model ran")
    return Completion(
        content=content,
        finish=finish,
        thinking=thinking,
        scored=logprobs.content or logprobs.refusal or (),
        prompt_tokens=usage.prompt_tokens,
        cached_tokens=(usage.prompt_tokens_details or _PromptDetails()).cached_tokens,
        completion_tokens=usage.generated,
        thought_tokens=usage.thought,
    )


def _chose_silence(message: _Message, finish: str, usage: _Usage) -> bool:
    """The model ended its turn at once, or spent its budget on hidden thinking. A cold start does neither."""
    if not usage.generated:
        return False
    return message.content == "" or finish == "length" or usage.generated == 1 or bool(usage.uncounted)
