"""The base of the simulated agents. They validate the instrument, and are never a model's result."""

from abc import ABC, abstractmethod

from harness.backends.base import Capability, Reply, Request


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
