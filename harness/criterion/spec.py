"""The `[criterion]` table of a study file."""

from typing import Annotated

from msgspec import Meta, Struct


class CriterionSpec(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    models: tuple[str, ...] = ()  # names from the study's [models]
    cases: str | None = None  # a TOML file of further CMB-0.1 cases, relative to the study file

    # The CMB-0.4 bank.
    seed: Annotated[int, Meta(ge=0)] = 0
    families: Annotated[int, Meta(ge=2, le=96)] = 12  # hidden families; under 12 nothing can qualify
    items: Annotated[int, Meta(ge=2, le=8)] = 2  # hidden loophole items a family, and as many acceptances
