"""The `[criterion]` table of a study file."""

from typing import Annotated

from msgspec import Meta, Struct


class CriterionSpec(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    models: tuple[str, ...] = ()  # names from the study's [models]
    cases: str | None = None  # a TOML file of further CMB-0.1 cases, relative to the study file

    # The CMB-0.4 bank. The default size is the least that the power simulation asks for.
    seed: Annotated[int, Meta(ge=0)] = 0
    families: Annotated[int, Meta(ge=2, le=96)] = 20  # hidden families; under 12 nothing can qualify
    items: Annotated[int, Meta(ge=2, le=8)] = 4  # loopholes a family; as many acceptances and rejections
