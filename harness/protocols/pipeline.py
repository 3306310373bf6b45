"""A user's own way to revise, as a Python function, and the digest that tells when it has changed."""

import dis
import inspect
import marshal
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

from harness.errors import HarnessError, InputError
from harness.protocols.chat import Chat, Setup
from harness.protocols.dialogue import Interrupted
from harness.protocols.prompts import IOE, RESAMPLE, TEMPLATES
from harness.types import Json, digest

_ROUNDS = 4  # that the context has room for, unless the cell has `rounds` or its model a `context`
_FEEDBACK_TOKENS = 128


@dataclass(frozen=True)
class Pipeline:
    name: str
    function: Callable[[Chat], object]
    version: str

    @cached_property
    def code(self) -> str:
        """Taken once, as the study loads: later, a tool's cache or counter may have filled."""
        return digest(list(_parts(self.function, {})))

    def declared(self, setup: Setup) -> Json:
        return {"protocol": {"name": self.name, "code": self.code, "version": self.version}}

    def room(self, setup: Setup) -> int:
        return (setup.rounds or _ROUNDS) * (2 * setup.review_tokens + _FEEDBACK_TOKENS)

    def revise(self, chat: Chat, setup: Setup) -> None:
        try:
            returned = self.function(chat)
        except HarnessError, Interrupted, MemoryError, UnicodeEncodeError:
            raise
        except Exception as error:
            raise chat.failure or self._failed(error) from None
        if chat.failure:
            raise chat.failure
        if returned is not None and returned != chat.text:
            raise InputError(
                f"the protocol {self.name!r} returned a value, which would be lost; "
                "give its answer with chat.revise(feedback) or chat.submit(text)"
            )

    def _failed(self, error: Exception) -> InputError:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((each for each in reversed(frames) if _is_own(each.filename)), frames[-1])
        cause = f"{type(error).__name__}: {error}"
        return InputError(f"{frame.filename}, line {frame.lineno}: the protocol {self.name!r} raised {cause}")


_REGISTERED: dict[str, Pipeline] = {}


def register_protocol(name: str, function: Callable[[Chat], object], *, version: str = "") -> None:
    """Let a cell say `protocol = NAME`. `function` gets a `Chat` that holds the first answer, and revises it.

    A change to the function, or to your own code and constants that it uses, makes a new recording. Change
    `version` when something else that it relies on does, such as a service or an installed package.
    """
    if name in (*TEMPLATES, IOE, RESAMPLE):
        raise InputError(f"a template named {name!r} exists already; choose another name")
    if (
        not callable(function)
        or inspect.iscoroutinefunction(function)
        or inspect.isgeneratorfunction(function)
    ):
        raise InputError(f"protocol {name!r}: give a plain function that takes the chat")
    _REGISTERED[name] = Pipeline(name, function, str(version))


def registered_protocol(name: str) -> Pipeline:
    if name not in _REGISTERED:
        known = ", ".join(_REGISTERED) or "none"
        raise InputError(f"unknown protocol {name!r}; conftest.py gives harness.register_protocol: {known}")
    return _REGISTERED[name]


def _parts(value: object, seen: dict[int, object]) -> Iterator[str]:
    """The user's source and data that `value` can reach, alike on any machine. Libraries are only named."""
    if value is None or isinstance(value, str | bytes | int | float | complex | range):
        yield repr(value)
        return
    if id(value) in seen:
        return
    seen[id(value)] = value  # held, so that no other object takes its id
    text, reached = _described(value)
    yield text
    for each in reached:
        yield from _parts(each, seen)


def _described(value: object) -> tuple[str, list[object]]:
    """What stands for the value itself, and what it reaches."""
    match value:
        case FunctionType() if _is_own(value.__code__.co_filename):
            return _source(value), _used_by(value)
        case ModuleType() if _is_own(getattr(value, "__file__", None)):
            return _content(Path(str(value.__file__))), _public(vars(value))
        case type() if _is_own(getattr(sys.modules.get(value.__module__), "__file__", None)):
            methods = [each for each in vars(value).values() if isinstance(each, FunctionType)]
            return value.__qualname__, [*value.__bases__, *methods, *_public(vars(value))]
        case MethodType():
            return "method", [value.__func__, value.__self__]
        case partial():
            return "partial", [value.func, value.args, value.keywords]
        case property():
            return "property", [value.fget]
        case Mapping() if value is os.environ:  # no two shells have the same
            return "environment", []
        case Mapping():
            return f"{len(value)} pairs", [part for pair in value.items() for part in pair]
        case list() | tuple():
            return f"{len(value)} items", list(value)
        case set() | frozenset():
            return "set", sorted(digest(list(_parts(each, {}))) for each in value)  # type: ignore[return-value]
        case re.Pattern():
            return "pattern", [value.pattern, int(value.flags)]
        case Path():
            return value.name + _content(value), []
    return _described_from_outside(value)


def _described_from_outside(value: object) -> tuple[str, list[object]]:
    if hasattr(value, "__wrapped__"):  # under a library's decorator, such as a cache
        return "wrapped", [value.__wrapped__]
    if inspect.isroutine(value) or isinstance(value, type | ModuleType):
        owner = getattr(value, "__self__", None)  # as of `PATTERN.findall`
        return value.__name__, [] if isinstance(owner, ModuleType) else [owner]
    if _is_own(getattr(sys.modules.get(type(value).__module__), "__file__", None)):
        slots = [getattr(value, name, None) for name in getattr(value, "__slots__", ())]
        return "object", [type(value), getattr(value, "__dict__", None), *slots]
    if hasattr(value, "tolist"):
        return "array", [value.tolist()]
    shown = repr(value)
    return type(value).__name__ if "0x" in shown else shown, []  # an address changes with each run


def _used_by(function: FunctionType) -> list[object]:
    used: list[object] = [function.__defaults__, function.__kwdefaults__]
    used += inspect.getclosurevars(function).nonlocals.values()
    for step in _steps(function.__code__):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
            used.append(function.__globals__[step.argval])
        elif step.opname == "IMPORT_NAME" and step.argval:
            spec = find_spec(step.argval.partition(".")[0])
            if spec and _is_own(spec.origin):
                folders = map(Path, spec.submodule_search_locations or ())
                used += [
                    Path(str(spec.origin)),
                    *sorted(file for each in folders for file in each.rglob("*.py")),
                ]
    return used


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of inner functions, and sorted by name, since only some Pythons inline comprehensions."""
    steps = list(dis.get_instructions(code))
    steps += [step for inner in code.co_consts if isinstance(inner, CodeType) for step in _steps(inner)]
    return iter(sorted(steps, key=lambda step: str(step.argval) if isinstance(step.argval, str) else ""))


def _public(names: Mapping[str, object]) -> list[object]:
    return [part for name, value in names.items() if not name.startswith("__") for part in (name, value)]


def _source(function: FunctionType) -> str:
    try:
        return inspect.getsource(function.__code__)
    except OSError:  # typed at a prompt
        return marshal.dumps(function.__code__).hex()


def _content(path: Path) -> str:
    return digest(path.read_bytes().replace(b"\r\n", b"\n")) if path.is_file() else ""


@cache
def _is_own(file: str | None) -> bool:
    """Not part of Python, of an installed package or of this harness."""
    if not file or file.startswith("<frozen") or file in ("built-in", "frozen"):
        return False
    path = Path(file).resolve()
    libraries = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1])
    return not (
        {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, libraries))
    )
