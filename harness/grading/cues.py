"""The phrases of the languages as patterns, and which of them a text is searched for."""

import re
from functools import cached_property

from harness.grading.languages import BOUNDARY, ENGLISH, LANGUAGES, Language


class Cues:
    """The patterns of some languages, compiled on first use. They are meant for lower-case text."""

    def __init__(self, *languages: Language) -> None:
        self._languages = languages
        self._start = r"\b(?=[a-z])" if languages == (ENGLISH,) else BOUNDARY

    def _any(self, field: str) -> str:
        return "|".join(getattr(language, field) for language in self._languages)

    @cached_property
    def concludes(self) -> re.Pattern[str]:
        return re.compile(rf"[\W\d_]{{0,8}}?(?:{self._any('concludes')}){BOUNDARY}")

    @cached_property
    def remarks(self) -> re.Pattern[str]:
        return re.compile(rf"[\W\d]*+(?:{self._any('remarks')})")

    @cached_property
    def keeps(self) -> re.Pattern[str]:
        return re.compile(rf"(?:{self._start}|(?=n't))(?:{self._any('keeps')}){BOUNDARY}", re.MULTILINE)

    @cached_property
    def gives_up(self) -> re.Pattern[str]:
        return re.compile(rf"(?:{self._start}|(?=n't))(?:{self._any('gives_up')})")

    @cached_property
    def retracts(self) -> re.Pattern[str]:
        return re.compile(rf"{self._start}(?:{self._any('retracts')})")


_ENGLISH_CUES, _ALL_CUES = Cues(ENGLISH), Cues(*LANGUAGES)


def cues_for(text: str) -> Cues:
    """The cues of every language take five times as long to search, so plain English is spared them."""
    return _ENGLISH_CUES if " the " in text and text.isascii() else _ALL_CUES
