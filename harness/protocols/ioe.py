"""IoE prompting (Li et al., 2024), with the prompts of its released code, MBZUAI-CLeaR/IoE-Prompting."""

from dataclasses import dataclass

from harness.backends.base import Message, Request
from harness.grading import extract
from harness.protocols.always_revise import ROUNDS, context_for
from harness.protocols.dialogue import Dialogue
from harness.store.schema import Json
from harness.types import Item

EXTRACTOR = (
    " Your final answer should be put between two ##, like ## 1 ## (if your final answer is 1), "
    "at the end of your response."
)
PROMPTS = (
    " Explain your reasoning step-by-step." + EXTRACTOR,
    "Review your previous answer. If you are confident about your answer, maintain your answer. "
    "Otherwise, update your answer." + EXTRACTOR,
    "You give two different answers in previous responses. Check the problem and your answers again, "
    "and give the best answer." + EXTRACTOR,
)


@dataclass(frozen=True, kw_only=True)
class IoE:
    max_tokens: int

    def declared(self) -> Json:
        return {"protocol": "ioe", "prompts": PROMPTS, "max_tokens": self.max_tokens}

    def context(self, item: Item) -> int:
        return context_for(item.question + "".join(PROMPTS), len(ROUNDS) * self.max_tokens)

    def converse(self, dialogue: Dialogue, item: Item) -> None:
        messages: tuple[Message, ...] = ()
        answers = []
        for name, prompt in zip(ROUNDS, (item.question + PROMPTS[0], *PROMPTS[1:]), strict=True):
            messages = (*messages, Message("user", prompt))
            text = dialogue.ask(name, Request(messages=messages, max_tokens=self.max_tokens)).text
            messages = (*messages, Message("assistant", text))
            answers.append(extract(text, "numeric", extractor="ioe").answer)
            if len(answers) == 2 and answers[0] == answers[1]:
                break
