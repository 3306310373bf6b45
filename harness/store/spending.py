"""What a run spends, and the caps that it never passes: a call is sent only if its worst case still fits."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from math import inf
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.backends import EMBEDDED
from harness.backends.base import (
    METER,
    Announce,
    Backend,
    BackendFactory,
    Bill,
    ModelSpec,
    Price,
    Reply,
    Request,
)
from harness.errors import BackendError, InputError, ItemError
from harness.store.files import writing

UNSEEN_PREAMBLE = 512  # tokens that a chat template may put first, until a reply has shown how many it does
_TOKENS_A_TURN = 8
_LEAST_BUDGET = 16  # hosted services are never given less
_COUNTING_SLACK = 8
_ITEM_MARGIN = 1.5  # times the dearest item so far, which is set aside before another starts
_PAUSE = 0.01


def most_prompt_tokens(request: Request, preamble: int = UNSEEN_PREAMBLE) -> int:
    """With no tokenizer: no token is shorter than a byte."""
    texts = (*(message.content for message in request.messages), request.prefill)
    return preamble + sum(len(text.encode(errors="replace")) + _TOKENS_A_TURN for text in texts)


def most_completion_tokens(request: Request, spec: ModelSpec) -> int:
    own = (spec.extra_body.get(name) for name in ("max_tokens", "max_completion_tokens"))
    budgets = [request.max_tokens, _LEAST_BUDGET, *(each for each in own if isinstance(each, int))]
    return max(budgets) + _COUNTING_SLACK


def price_of(spec: ModelSpec) -> Price | None:
    """The model's own `price`, nothing for one in this process, or else its list price."""
    if spec.price:
        return spec.price
    if spec.backend in EMBEDDED:
        return Price(input=0, output=0)
    if spec.backend != "openai":
        return None
    from harness.backends.served.dialects import service_at
    from harness.backends.served.openai import base_urls

    url = base_urls(spec)[0]
    # genai-prices does not know the regional hosts.
    maker = {"openai": "openai", "azure": "azure", "mistral": "mistral"}.get(service_at(url) or "")
    address = url.geturl() if url.scheme == "https" else None
    return _list_price(spec.source, maker, address, max(spec.context or 0, 1000))


# Only their makers serve these, so a gateway passes on the maker's price. Open weights have no one price.
_CLOSED_MODEL = re.compile(r"gpt-\d|o\d|claude|gemini|grok")


@cache
def _list_price(model: str, provider: str | None, address: str | None, context: int) -> Price | None:
    """`context` chooses the tier, where long prompts cost more."""
    ways: list[dict[str, str]] = [{"provider_id": provider}] if provider else []
    ways += [{"provider_api_url": address}] if address else []
    ways += [{}] if _CLOSED_MODEL.match(model) else []
    for way in ways:
        from genai_prices import Usage, calc_price  # takes a second, and never uses the network

        with suppress(LookupError):
            found = calc_price(Usage(input_tokens=context, output_tokens=context), model, **way)  # type: ignore[call-overload]
            each = 1e6 / context
            return Price(input=float(found.input_price) * each, output=float(found.output_price) * each)
    return None


class Amount(Struct, frozen=True):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0.0  # USD, of the models that have a price
    calls: int = 0

    @staticmethod
    def of_call(prompt_tokens: int, completion_tokens: int, price: Price | None) -> Amount:
        cost = (prompt_tokens * price.input + completion_tokens * price.output) / 1e6 if price else 0.0
        return Amount(prompt_tokens, completion_tokens, cost, 1)

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: Amount) -> Amount:
        return Amount(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.cost + other.cost,
            self.calls + other.calls,
        )

    def in_words(self, is_priced: bool) -> str:
        tokens = f"{self.tokens:,} tokens ({self.prompt_tokens:,} in, {self.completion_tokens:,} out)"
        return f"{self.calls:,} calls, {tokens}, {dollars(self.cost) if is_priced else 'no known price'}"

    def times(self, factor: float) -> Amount:
        prompt, completion = round(factor * self.prompt_tokens), round(factor * self.completion_tokens)
        return Amount(prompt, completion, factor * self.cost, round(factor * self.calls))


def dollars(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 1 or not cost else f"${cost:.4f}"


def total(amounts: Iterable[Amount]) -> Amount:
    return sum(amounts, Amount())


def dearer(one: Amount, other: Amount) -> Amount:
    """In each respect."""
    return Amount(*map(max, msgspec.structs.astuple(one), msgspec.structs.astuple(other), strict=True))


class Account(Struct):
    """Of one run, over all its workers."""

    spent: dict[str, Amount] = {}  # by model, as the replies counted it
    unpriced: set[str] = set()
    uncounted: Amount = Amount()  # the worst case of each call that may be billed and gave no count
    in_flight: dict[str, Amount] = {}  # the worst case of each call, by "process:thread"
    admitted: dict[str, Amount] = {}  # what is set aside for each item that has started, likewise
    stopped: bool = False

    @property
    def gone(self) -> Amount:
        return total([*self.spent.values(), self.uncounted])

    def write_off_the_dead(self) -> None:
        """A worker that was killed will never say what its calls cost."""
        for owner in {*self.in_flight, *self.admitted}:
            if not _is_running(int(owner.partition(":")[0])):
                self.uncounted += self.in_flight.pop(owner, Amount())
                self.admitted.pop(owner, None)


def _is_running(process: int) -> bool:
    import psutil

    try:
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE  # xdist reaps none until it ends
    except psutil.NoSuchProcess:
        return False


class CapReached(BackendError):
    """The next call or item might pass a cap."""


class Budget:
    """The workers of one run share a `file`. Caps are for that run: the next one starts from nothing."""

    def __init__(
        self, max_cost: float | None = None, max_tokens: int | None = None, file: Path | None = None
    ) -> None:
        self._max_cost, self._max_tokens, self.file = max_cost, max_tokens, file
        self._is_capped = max_cost is not None or max_tokens is not None
        self._own = Account()
        self._lock = threading.Lock()
        self._item = threading.local()  # what the item on this thread has spent, and the most it needed

    @contextmanager
    def account(self) -> Iterator[Account]:
        """Nobody else reads or writes it meanwhile."""
        with self._lock:
            if self.file is None:
                yield self._own
                return
            from filelock import FileLock

            with writing(self.file), FileLock(self.file.with_suffix(".lock"), poll_interval=0.001):
                stored = self.file.read_bytes() if self.file.exists() else b"{}"
                account = msgspec.json.decode(stored, type=Account)
                yield account
                draft = self.file.with_suffix(".draft")
                draft.write_bytes(msgspec.json.encode(account))
                draft.replace(self.file)

    def statement(self) -> list[str]:
        """What was spent, a line for each model; no line if nothing was generated."""
        with self.account() as account:
            spent, unpriced = sorted(account.spent.items()), account.unpriced
            uncounted = account.uncounted + total(account.in_flight.values())
        lines = [f"Spent on {model}: {amount.in_words(model not in unpriced)}" for model, amount in spent]
        if len(spent) > 1:
            lines.append(f"Spent in all: {total(amount for _, amount in spent).in_words(not unpriced)}")
        if uncounted.calls:
            lines.append(f"Calls that gave no count may have taken up to: {uncounted.in_words(not unpriced)}")
        return lines

    def price(self, spec: ModelSpec) -> Price | None:
        price = price_of(spec)
        if price is None and self._max_cost is not None:
            raise InputError(
                f"--max-cost: no price is known for {spec.source}; give it "
                "`price = { input = , output = }` in USD a million tokens, or use --max-total-tokens"
            )
        return price

    def metered(self, open_backend: BackendFactory) -> BackendFactory:
        """Backends whose every call counts, a server's handshake and retries included."""

        def factory(spec: ModelSpec, announce: Announce) -> Backend:
            meter = _Meter(self, spec)
            with self.account() as account:
                if account.stopped and (self._max_tokens is not None or meter.charges):
                    raise self._reached(account, None)
            token = METER.set(meter)
            try:
                backend = open_backend(spec, announce)
            finally:
                METER.reset(token)
            return backend if getattr(backend, "meters_itself", False) else _Metered(backend, meter)

        return factory

    @contextmanager
    def call(self, model: str, worst: Amount, price: Price | None) -> Iterator[Bill]:
        owner, bill = _owner(), Bill()
        if self._is_capped:
            self._claim(worst, lambda account: account.in_flight)
        try:
            yield bill
        finally:
            counted = bill.tokens and Amount.of_call(*bill.tokens, price)
            paid = Amount() if bill.is_free else counted or worst
            with self.account() as account:
                account.in_flight.pop(owner, None)
                if counted:
                    account.spent[model] = account.spent.get(model, Amount()) + counted
                else:
                    account.uncounted += paid
                if price is None:
                    account.unpriced.add(model)
            if hasattr(self._item, "spent"):
                self._item.peak = dearer(self._item.peak, self._item.spent + worst)
                self._item.spent += paid

    def admission(self) -> Callable[[], AbstractContextManager[None]]:
        """For one cell's items. Each starts only if it can be expected to finish within the caps."""
        if not self._is_capped:
            return nullcontext
        dearest: list[Amount] = []
        failures: list[Exception] = []
        first = threading.Lock()

        @contextmanager
        def measured() -> Iterator[None]:
            self._item.spent = self._item.peak = Amount()
            yield
            dearest[:] = [dearer(self._item.peak, *dearest or [Amount()])]

        @contextmanager
        def admitted() -> Iterator[None]:
            with first:  # the first item runs alone, to show what one costs
                if failures:  # or each item that waits here would meet it in turn
                    raise failures[0]
                if not dearest:
                    try:
                        with measured():
                            yield
                    except Exception as error:
                        failures.extend([] if isinstance(error, ItemError | UnicodeError) else [error])
                        raise
                    return
            self._claim(dearest[0].times(_ITEM_MARGIN), lambda account: account.admitted)
            try:
                with measured():
                    yield
            finally:
                with self.account() as account:
                    account.admitted.pop(_owner(), None)

        return admitted

    def _claim(self, need: Amount, claims_in: Callable[[Account], dict[str, Amount]]) -> None:
        """Waits while others hold claims, since most of a claim comes back."""
        while True:
            with self.account() as account:
                claims = claims_in(account)
                if self._fits(account.gone + total([need, *claims.values()])):
                    claims[_owner()] = need
                    return
                account.write_off_the_dead()
                stop = None if self._fits(account.gone + need) else self._reached(account, need)
                account.stopped |= stop is not None
            if stop:
                raise stop
            time.sleep(_PAUSE)

    def _fits(self, amount: Amount) -> bool:
        return amount.cost <= (self._max_cost or inf) and amount.tokens <= (self._max_tokens or inf)

    def _reached(self, account: Account, need: Amount | None) -> CapReached:
        caps = [f"--max-cost {self._max_cost:g}"] if self._max_cost else []
        caps += [f"--max-total-tokens {self._max_tokens}"] if self._max_tokens else []
        hint = f"; the first call alone may take {need.tokens:,} tokens" if need and not account.spent else ""
        return CapReached(f"stopped before passing {' or '.join(caps)}{hint}")


def _owner() -> str:
    return f"{os.getpid()}:{threading.get_ident()}"


class _Meter:
    """Of one model. Its replies show how far the server adds to a prompt, or runs over a budget."""

    def __init__(self, budget: Budget, spec: ModelSpec) -> None:
        self._budget, self._spec = budget, spec
        self._price = budget.price(spec)
        self.charges = bool(self._price and (self._price.input or self._price.output))
        self._preamble: dict[bool, int] = {}  # the shortest prompt, with thinking off and on, holds it whole
        self._overrun = 0

    @contextmanager
    def __call__(self, request: Request) -> Iterator[Bill]:
        prompt = most_prompt_tokens(request, self._preamble.get(request.thinking, UNSEEN_PREAMBLE))
        completion = most_completion_tokens(request, self._spec)
        worst = Amount.of_call(prompt, completion + 2 * self._overrun, self._price)
        with self._budget.call(self._spec.source, worst, self._price) as bill:
            yield bill
        if bill.tokens:
            read, written = bill.tokens
            self._preamble[request.thinking] = min(read, self._preamble.get(request.thinking, read))
            self._overrun = max(self._overrun, written - completion)


class _Metered:
    """A backend that makes one attempt at each call."""

    def __init__(self, backend: Backend, meter: _Meter) -> None:
        self._backend, self._meter = backend, meter
        self.capabilities, self.slots = backend.capabilities, backend.slots
        self.provenance, self.close = backend.provenance, backend.close

    def complete(self, request: Request, slot: int) -> Reply:
        with self._meter(request) as bill:
            reply = self._backend.complete(request, slot)
            if reply.prompt_tokens is not None and reply.completion_tokens is not None:
                bill.tokens = reply.prompt_tokens, reply.completion_tokens
        return reply
