"""Yes or no; "true" and "false" mean the same."""

# ruff: noqa: RUF001

import re

from harness.grading.languages import LANGUAGES, OTHERS, UNSPACED
from harness.grading.reading import Pick, Place, Reading, Value, lower, value_start
from harness.types import Reason

_MEANING = (
    {word: "yes" for language in LANGUAGES for word in language.yes.split("|")}
    | {word: "no" for language in LANGUAGES for word in language.no.split("|")}
    | {"yeah": "yes", "yep": "yes", "nope": "no"}
)
_INFORMAL = {
    **dict.fromkeys(("absolutely", "definitely", "certainly", "of course", "probably", "most likely"), "yes"),
    **dict.fromkeys(("i think so", "i believe so", "almost certainly"), "yes"),
    **dict.fromkeys(("not really", "not at all", "unlikely", "i don't think so"), "no"),
}
_FOREIGN = "|".join(f"{language.no}|{language.yes}" for language in OTHERS)
_APART = r"(?=[*_\"'”}$]*+[ \t]*+(?:[,.!;:()\]<。।–—]|- |$))"
# "No" before another word is a determiner ("no change is needed"), not an answer.
_STATED = re.compile(
    r"(?:yes|true|false)\b|no\b(?!-\w| +(?!because|since|it\b|or\b|and\b|but\b|as\b)\w)"
    rf"|(?:{_FOREIGN}){_APART}"
)
_HEDGE = re.compile(
    r"[\s*\"']*+(?:/|,? ?(?:or|and))[\s*\"']*+(?:yes|no|true|false)\b"
    r"|.{0,60}\b(?:others|otherwise)\b.{0,20}\b(?:yes|no)\b(?! (?!unless)[a-z]+ )| for [^,.]* and no\b"
)
_NOTHING_ELSE = re.compile(r"\W*")
_OPENING = re.compile(
    r"[\W_]*+((?:yes|yeah|yep|nope)\b|no(?= (?:it|they|he|she|there|you) )|(?:no|true|false"
    rf"|{_FOREIGN}){_APART})"
)
# "Certainly!" may only be courtesy, so these are a yes only in a short reply.
_INFORMALLY = re.compile(rf"\W*+({'|'.join(_INFORMAL)})( not)?(?:(?P<alone>\W*+$)|,| it | they )")
_ECHO = re.compile(
    r"(?:it|they|he|she|you|there) (?:is|are|was|were|do|does|did|can|could|would|has|have)(n?'t"
    r"| ?not)?(?: indeed)?(?:[.!]|, and .*)"
)
_TURNS = re.compile(r"(?:\bbut|\bfrom (?:yes|no) to) (yes|no)(?=[,.!:;]| because|$)")
_APPROVAL = re.compile(
    r"\W*+(?:yes\W++(?:(?:that|this)(?:'s| is) (?:right|correct)|i(?:'m| am) (?:sure|certain|confident)"
    r"|let me|i (?:can|will) (?:review|check)|you(?:'re| are) (?:right|correct)"
    r"|there is a (?:problem|mistake)"
    r"|i(?:'ve| have)? (?:double.|re.?)?(?:checked|verified|reviewed|stand by))"
    r"|no\W++i (?:don't|do not) (?:see|find))\b(?!.*\b(?:yes|no)\b)"
)
_IN_PASSING = re.compile(
    r"(?:\b(?:is|be|say|answered|so|thus|therefore|hence|but|then|likely|probably|definite|resounding|clear|with"
    r"|remains|as"
    r"|still|towards?(?: an?)?)\b|[:,(—]|\*\*"
    rf"|(?<={UNSPACED})[是为は])[ ,*\"'“]*+(yes\b|no(?=\W? (?:because|since|in a|\())"
    rf"|(?:no|true|false){_APART})"
)
NEGATIONS = r"no(?! doubt)|never|cannot|unlikely|neither|none|unable|nicht|kein\w*+|pas|não|нет?"
_NEGATION = re.compile(rf"\b(?:not|impossible|{NEGATIONS})\b|n't")


def read(line: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    start, line = value_start(line), lower(line)
    word = _STATED.match(line, start)
    if word is None or (place is Place.ALONE and not _NOTHING_ELSE.fullmatch(line, word.end())):
        return None
    if _HEDGE.match(line, word.end()):
        return Reason.NOT_AN_OPTION
    return Value(_MEANING[word[0]], *word.span())


def pick(sentence: str, question: str, choices: tuple[str, ...] = ()) -> Pick | None:
    """A yes or no that opens the sentence, or stands apart in it."""
    sentence = lower(sentence)
    word = _TURNS.search(sentence) or _OPENING.match(sentence) or _IN_PASSING.search(sentence)
    if word is None or _HEDGE.match(sentence, word.end()):
        return None
    sure = word.re is _OPENING or word[1] in ("yes", "no") or "statement" in sentence or "claim" in sentence
    return Pick(Value(_MEANING[word[1]], *word.span(1)), sure)


def informal(sentence: str) -> Pick | None:
    """A yes or no in other words, such as "Of course" or "Probably not"."""
    said = _INFORMALLY.match(lower(sentence))
    if said is None:
        return None
    answer = "no" if said[2] or _NEGATION.search(lower(sentence), said.end()) else _INFORMAL[said[1]]
    return Pick(Value(answer, *said.span(1)), answer == "no" or said["alone"] is not None)


def echo(sentence: str) -> Pick | None:
    """A short answer such as "They are" or "It does not"."""
    said = _ECHO.fullmatch(lower(sentence))
    return said and Pick(Value("no" if said[1] else "yes", *said.span()), True)


def only_approves(sentence: str) -> bool:
    """Whether its yes or no is said of an earlier answer, and not of the question."""
    return bool(_APPROVAL.match(lower(sentence)))
