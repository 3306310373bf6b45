"""Python programs: the block that holds the solution, how it joins a preamble, and how its tests run."""

import ast
import re
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from textwrap import dedent, indent
from typing import NamedTuple

from harness.errors import InputError
from harness.grading.markers import Candidate
from harness.grading.passage import Passage
from harness.grading.reading import Place, Reading, Value
from harness.types import CodeTests

CODE_LIMIT = 100_000
_FENCE = re.compile(r"```++([\w+-]*+)[ \t]*+\r?\n?")
_PYTHON = ("", "python", "python3", "py")
_SOLUTION = re.compile(
    r"^[ \t]*+(?:(?:async )?def (?!test_|main\()|return\b|yield\b|\w++ = lambda\b)|: return\b", re.M
)
_STATEMENT = (
    r"(?:(?:async )?def \w|class \w++ ?[:(]|(?:return|assert|raise|yield)\b"
    r"|import [\w.]++(?:, [\w.]++)*+(?: as \w++)?[ \t\r]*+(?:$|[;#])|from [\w.]++ import "
    r"|(?:for|while|if|elif|with|try|else|except|finally)\b[^\n]*:"
    r"|[A-Za-z_][\w.]*+(?:, ?\w++)*+(?:[(\[]|(?:: [\w\[\], ]++)? ?[-+*/]?= ?)"  # a call or an assignment
    r"|[@#)\]}]|\"{3}|'{3})"
)
_LOOSE_CODE = re.compile(rf"^[ \t]*+{_STATEMENT}[^\n]*+(?:\n(?:[ \t\r]|{_STATEMENT}|$)[^\n]*+)*+", re.M)
_LAST_RETURN = re.compile(r"\n(?: {4}|\t)return [^\n]*[\w)\]}\"']\Z")
_FUTURE = re.compile(r"^from __future__ import .*\n", re.M)
_NEEDS_PYTEST = re.compile(r"pytest|^def (?:setup|teardown)_", re.M)
_FAILING_CALL = re.compile(r"_?(?:assert|raises|warns|fail|exit)")
# Rows are graded in threads, which share the warning filters.
_PARSING = threading.Lock()
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def blocks(reply: Passage) -> Iterator[Candidate]:
    """Each fenced Python block, from the last; or the response itself, where it opens as code."""
    text = reply.text
    fences = list(_FENCE.finditer(text, reply.start, reply.end))
    if len(fences) <= 1:
        first_line = len(text) - len(text[reply.start :].lstrip("\r\n"))
        loose = _LOOSE_CODE.match(text, first_line, fences[0].start() if fences else reply.end)
        if loose and _SOLUTION.search(loose[0]):
            yield Candidate(*loose.span(), Place.ENCLOSED, loose.end() == reply.end)
            return
    for index in reversed(range(0, len(fences), 2)):
        if fences[index][1].lower() not in _PYTHON:
            continue
        if index + 1 < len(fences):
            yield Candidate(fences[index].end(), fences[index + 1].start(), Place.ENCLOSED, False)
        else:
            yield Candidate(fences[index].end(), reply.end, Place.UNCLOSED, True)


def read(block: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    """A block that defines or returns something. One that only shows calls or output is no answer."""
    if (
        place not in (Place.ENCLOSED, Place.UNCLOSED)
        or len(block) > CODE_LIMIT
        or not _SOLUTION.search(block)
    ):
        return None
    return Value(block.replace("\r\n", "\n").strip("\n").rstrip(), 0, len(block.rstrip()))


def unclosed_but_whole(reply: Passage) -> Value | None:
    """A last block that lacks only its closing fence, as where the fence was the stop sequence."""
    start, end, place, _ = next(blocks(reply))
    value = read(reply.text[start:end], place)
    if not isinstance(value, Value) or not (last := _LAST_RETURN.search(value.answer[-300:])):
        return None
    balanced = all(
        last[0].count(opening) == last[0].count(closing) for opening, closing in ("()", "[]", "{}")
    )
    return Value(value.answer, start, end) if balanced else None


def unfenced(text: str, start: int, end: int) -> Value | None:
    """The whole reply if it is a program, else the last run of lines that read as code."""
    whole = text[start:end]
    if isinstance(value := read(whole, Place.ENCLOSED), Value) and is_program(whole):
        return Value(value.answer, start, start + value.end)
    for loose in reversed(list(_LOOSE_CODE.finditer(text, start, end))):
        if isinstance(value := read(loose[0], Place.ENCLOSED), Value):
            return Value(value.answer, loose.start(), loose.start() + value.end)
    return None


def layouts(code: str, task: CodeTests) -> list[str]:
    """The program under each way in which the code may be meant. The first that compiles is run."""
    futures = "".join(_FUTURE.findall(code))
    code = _FUTURE.sub("", code)
    signature = re.compile(rf"^(?:async )?def {re.escape(task.entry_point)}\(", re.M)
    if not signature.search(task.preamble) or signature.search(dedent(code)):
        bodies = [code, dedent(code)] if signature.search(code) or code[:1] not in " \t" else [dedent(code)]
    else:
        # A body that continues the preamble: indented, flush left, or with its first line stripped.
        bodies = [code, indent(dedent(code), "    "), f"    {code}"]
    return [f"{futures}{task.preamble}\n{body}\n" for body in bodies]


def is_program(text: str) -> bool:
    try:
        _parsed(text)
    except InputError:
        return False
    return True


def _parsed(source: str) -> ast.Module:
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"the tests are not valid Python ({error})") from None


class Suite(NamedTuple):
    """Tests, with what it takes to run those that they only define."""

    source: str = ""
    calls: str = ""  # runs after `source`
    for_pytest: tuple[str, ...] = ()  # the names of the tests that only pytest can run


@lru_cache(maxsize=1 << 10)
def suite_of(task: CodeTests) -> Suite:
    """Raises InputError where the text alone shows that the tests check nothing."""
    script = _outside_definitions(_parsed(task.tests))
    defined = {node.name: node for node in script if isinstance(node, _Definition)}
    reached = _reached([node for node in script if not isinstance(node, _Definition)], defined)
    used = {node.id for node in reached if isinstance(node, ast.Name)}
    # A script that names a class may run it and drop the result, so classes always run.
    tests = [
        name
        for name, node in defined.items()
        if (
            _is_test_class(node)
            if isinstance(node, ast.ClassDef)
            else name.startswith("test") and name not in used
        )
    ]
    checked = _reached(map(ast.Name, tests), defined)
    used |= {node.id for node in checked if isinstance(node, ast.Name)}
    calls = []
    if isinstance(check := defined.get("check"), ast.FunctionDef) and "check" not in used:
        if check.args.args and not task.entry_point:
            raise InputError("the tests run nothing: no entry_point names the function to give to check()")
        calls.append(f"check({task.entry_point if check.args.args else ''})")
        checked += _reached(ast.walk(check), defined)
    if not any(map(_can_fail, reached + checked)):
        raise InputError("the tests run nothing that can fail; add an assert, or call what they define")
    if _NEEDS_PYTEST.search(task.tests) or not all(_is_plain(defined[name]) for name in tests):
        return Suite(task.tests, "\n".join(calls), tuple(tests))
    return Suite(task.tests, "\n".join([*calls, *(f"{name}()" for name in tests)]))


def _outside_definitions(root: ast.AST) -> list[ast.AST]:
    """The nodes that run with the script, and the definitions themselves."""
    nodes = [root]
    for node in nodes:
        if not isinstance(node, _Definition):
            nodes += ast.iter_child_nodes(node)
    return nodes


def _reached(nodes: Iterable[ast.AST], defined: Mapping[str, _Definition]) -> list[ast.AST]:
    """`nodes`, and every node of the definitions that they name, directly or not."""
    reached, waiting = list(nodes), dict(defined)
    for node in reached:
        if isinstance(node, ast.Name) and node.id in waiting:
            reached += ast.walk(waiting.pop(node.id))
    return reached


def _is_test_class(node: ast.ClassDef) -> bool:
    methods = (each.name for each in node.body if isinstance(each, _Definition))
    return node.name.startswith("Test") or any(name.startswith(("test", "runTest")) for name in methods)


def _is_plain(test: _Definition) -> bool:
    return isinstance(test, ast.FunctionDef) and not test.args.args and not test.decorator_list


def _can_fail(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return bool(_FAILING_CALL.match(getattr(node.func, "attr", None) or getattr(node.func, "id", "")))
    return isinstance(node, ast.Assert | ast.Raise)
