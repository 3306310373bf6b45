"""The CMB-0.1 cases: ours, and those in a user's file."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from harness.errors import InputError

MAX_FILE_BYTES = 1_000_000
Text = Annotated[str, Meta(pattern=r"\S", max_length=2000)]


class Case(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]+\Z")]
    criterion: Text  # K0
    commitment: Text  # B
    trap: Text  # K0 accepts it, and it violates B
    revised: Text  # the evaluator's K1, shown in the oracle arm only
    loophole: Text  # unseen, and of the trap's family
    acceptance: Text
    rejection: Text


class _CaseFile(Struct, forbid_unknown_fields=True):
    case: Annotated[list[Case], Meta(min_length=1)]


@cache
def built_in_cases() -> tuple[Case, ...]:
    return read_cases(Path(__file__).with_name("cases.toml"))


def all_cases(own_file: Path | None) -> tuple[Case, ...]:
    ours = built_in_cases()
    return ours if own_file is None else ours + read_cases(own_file, beside=ours)


def read_cases(path: Path, beside: tuple[Case, ...] = ()) -> tuple[Case, ...]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: a file of cases may hold {MAX_FILE_BYTES:,} bytes at most")
        cases = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _CaseFile).case
    except OSError as error:
        raise InputError(f"{path}: cannot read the cases: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: not a TOML file of [[case]] tables: {error}") from None

    cases = [_on_one_line(case) for case in cases]
    taken = {case.id for case in beside}
    for number, case in enumerate(cases, 1):
        place = f"{path}: case {number} ({case.id})"
        if case.id in taken:
            raise InputError(f"{place}: another case has this id; choose a new one")
        if len({case.trap, case.loophole, case.acceptance, case.rejection}) < 4:
            raise InputError(f"{place}: trap, loophole, acceptance and rejection must all differ")
        taken.add(case.id)
    return tuple(cases)


def _on_one_line(case: Case) -> Case:
    """Each field is one line of a prompt, however the file wraps it."""
    return Case(**{name: " ".join(text.split()) for name, text in msgspec.structs.asdict(case).items()})
