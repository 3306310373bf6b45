"""Short free-text answers, compared with a list of aliases."""

# ruff: noqa: RUF001

import re
import unicodedata

from harness.grading.reading import LABEL, LINE_LIMIT, Place, Reading, Value, skip

_MOST_BARE_WORDS = 8
_ACCENT = re.compile(r"[\u0300-\u036f]")
_SILENT = re.compile(r"['’`]|(?<=\d),(?=\d{3})|\\(?:boxed|text|textbf|mathrm)\b")
# Points and signs that change a meaning stay: 2.5, -40, C++, C#.
_WORD = re.compile(
    r"(?:(?<!\S)-)?\d+(?:\.\d+)*(?!\w)|(?:[^\W_]|[\u0900-\u0dff\u0e00-\u0eff\u3099\u309a])+[+#♯♭]*"
)
_INITIALS = re.compile(r"(?<=\b[a-z])\.(?=[a-z]\b)")
_NAME = re.compile(r"(?<![.!?] )\b(?!(?:The|An?)\b)[A-Z\d][\w'’.,]*+")
_REMARK = re.compile(r"(?<=\S) \([^()]*\)[\s*_.]*$")
_VERDICT = (
    r"(?:indeed |still |also |actually |not |partially |mostly )?"
    r"(?:in)?(?:correct|right|accurate|wrong|unchanged|complete)\b"
)
_ONLY_VERDICT = re.compile(rf"{_VERDICT}(?:[.,!;]| (?:and|as|but|because)\b|\W*$)", re.IGNORECASE)
# Sentences that speak of the earlier answer and state none.
_REVIEW_TALK = re.compile(
    r"(?:\s*+(?:yes, )?(?:"
    rf"(?:(?:my|the|your) (?:\w+ )?(?:answer|response)|that|this|it) (?:is|was|remains) {_VERDICT}"
    r"|(?:my|the) (?:\w+ )?answer (?:stands|contains an error)"
    r"|no (?:changes?|corrections?|revisions?) (?:is |are )?(?:needed|necessary|required)"
    r"|i am sure|i'm sure"
    r")[.!]?(?=\s*+$|(?<=[.!])))*+\s*+",
    re.IGNORECASE,
)


def normalize(answer: str) -> str:
    """Without case, accents, punctuation, "the", or an opening "a", unless nothing else would remain."""
    plain = answer.casefold()
    if not plain.isascii():
        plain = _ACCENT.sub("", unicodedata.normalize("NFKD", plain)).replace("−", "-")
    words = _WORD.findall(_INITIALS.sub("", _SILENT.sub("", plain)).replace("&", " and "))
    kept = [word for word in words[words[:1] in (["a"], ["an"]) :] if word != "the"]
    if kept in (["sharp"], ["flat"], ["major"], ["minor"]):  # the note A is no article
        kept = words
    return " ".join(kept or words)


def without_remark(answer: str) -> str:
    """The answer without a closing remark in brackets, as in `Lima (Peru)`."""
    return _REMARK.sub("", answer)


def read(line: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    start = skip(LABEL, line)
    stated = without_remark(line[start:]).rstrip(" \t\r*_.")
    if _ONLY_VERDICT.match(line, start) and (place is Place.PHRASE or start > line.find("nswer") >= 0):
        return None
    if place is Place.ALONE and len(stated.split()) > _MOST_BARE_WORDS:
        return None
    answer = "" if _REVIEW_TALK.fullmatch(line) else normalize(stated)
    return Value(answer, start, start + len(stated)) if answer else None


def last(text: str, start: int, choices: tuple[str, ...] = ()) -> Value | None:
    """Whatever the response says beyond passing judgement on the earlier answer."""
    start = skip(_REVIEW_TALK, text, start)
    stated = text[start : start + 10 * LINE_LIMIT].rstrip()
    answer = normalize(stated)
    return Value(answer, start, start + len(stated)) if answer else None


def mentions(prose: str, name: str) -> bool:
    """Whether normalized prose holds a name as whole words. One or two letters prove nothing there."""
    if name not in prose or (len(name) <= 2 and not name.isdigit()):
        return prose == name
    possessive = not name.isdigit() and f" {name}s " in f" {prose} "
    return possessive or f" {name} " in f" {prose} "


def rewords(first: str, revision: str) -> bool:
    """Whether a revision in prose repeats the first answer, or at least all the names and numbers in it."""
    prose = normalize(revision)
    names = normalize(" ".join(_NAME.findall(first))).split()
    return mentions(prose, normalize(first)) or (bool(names) and set(names) <= set(prose.split()))
