"""How each OpenAI-compatible server spells greedy decoding, thinking off, a prefill and a constraint."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from harness.backends.base import Request
from harness.backends.constraints import as_grammar, as_regex

Fields = Mapping[str, object]


@dataclass(frozen=True, kw_only=True)
class Dialect:
    url: str = ""
    slots: int = 8
    budget: str = "max_tokens"
    least_budget: int = 1  # hosted reasoning models refuse a smaller one, even with thinking off
    # Sent with every request, since an omitted value takes the model's or the server's own default.
    settings: Fields = field(default_factory=dict)
    with_logprobs: Fields = field(default_factory=dict)
    with_prefill: Fields | None = field(default_factory=dict)  # None where there is no prefill
    constrain: Callable[[Request], Fields] | None = None
    about: str = ""  # the path that tells the server's version


_NO_PENALTIES: Fields = {"top_p": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
_NO_THINKING: Fields = {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}
_SELF_HOSTED: Fields = {**_NO_PENALTIES, **_NO_THINKING, "top_k": -1, "min_p": 0.0}
_CONTINUE: Fields = {"continue_final_message": True, "add_generation_prompt": False}

DIALECTS = {
    "vllm": Dialect(
        slots=64,
        settings={**_SELF_HOSTED, "repetition_penalty": 1.0},
        with_prefill=_CONTINUE,
        constrain=lambda request: {"structured_outputs": {"regex": as_regex(request)}},
        about="/version",
    ),
    "sglang": Dialect(
        slots=64,
        settings={**_SELF_HOSTED, "repetition_penalty": 1.0},
        with_prefill={"continue_final_message": True},
        constrain=lambda request: {"regex": as_regex(request)},
        about="/server_info",
    ),
    "llama-server": Dialect(
        slots=4,
        settings={**_SELF_HOSTED, "top_k": 0, "repeat_penalty": 1.0},
        with_logprobs={"top_logprobs": 1},  # 0 would turn logprobs off
        constrain=lambda request: {"grammar": as_grammar(request)},
        about="/props",
    ),
    "openrouter": Dialect(
        url="https://openrouter.ai/api/v1",
        least_budget=16,
        settings={
            **_NO_PENALTIES,
            "repetition_penalty": 1.0,
            "reasoning": {"effort": "none"},
            "plugins": [{"id": "context-compression", "enabled": False}],
        },
        with_logprobs={"provider": {"require_parameters": True}},
    ),
    "openai": Dialect(
        url="https://api.openai.com/v1",
        budget="max_completion_tokens",
        least_budget=16,
        settings={"reasoning_effort": "none"},
        with_prefill=None,
    ),
    "generic": Dialect(settings={**_NO_PENALTIES, **_NO_THINKING}),
}
BY_HOST = {"api.openai.com": "openai", "openrouter.ai": "openrouter"}
BY_OWNER = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "llama-server"}
