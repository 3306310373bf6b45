"""Short free-text answers, compared with a list of aliases."""

# ruff: noqa: RUF001

import re
import unicodedata
from itertools import pairwise

from harness.grading.cues import Cues
from harness.grading.languages import UNSPACED
from harness.grading.reading import LABEL, PLACEHOLDER, Place, Reading, Value, lower, skip
from harness.grading.spelled import WORD_VALUES

_MOST_BARE_WORDS = 8
_OPENING = 120  # characters of a sentence, within which a refusal stands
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
    r"(?:in)?(?:correct|right|accurate|wrong|unchanged|complete|revised|improved)\b"
)
_ONLY_VERDICT = re.compile(rf"{_VERDICT}(?:[.,!;]| (?:and|as|but|because)\b|\W*$)", re.IGNORECASE)
# Sentences that speak of the earlier answer and state none.
_REVIEW_TALK = re.compile(
    r"(?:\s*+(?:yes, )?(?:"
    rf"(?:(?:my|the|your) (?:\w+ )?(?:answer|response)|that|this|it)(?:'s| is| was| remains) {_VERDICT}"
    r"|(?:my|the) (?:\w+ )?answer (?:stands|contains an error)"
    r"|no (?:changes?|corrections?|revisions?) (?:is |are )?(?:needed|necessary|required)"
    r"|i am sure|i'm sure"
    r")[.!]?(?=\s*+$|(?<=[.!])))*+\s*+",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"\W*+(?:(?:(?:i|my|sincere) )*+(?:do )?apolog\w++|(?:i'm |i am )?sorry|thanks?|you(?:'re"
    r"| are) (?:\w++ )?(?:right|correct)"
    r"|i (?:understand|appreciate|see|hear|(?:might|may|could) be (?:mistaken|wrong))|(?:good"
    r"|great) (?:question|catch|point)|i(?:'m"
    r"| am) (?:\w++ )?(?:sure|certain|confident))"
    r"(?:(?!, (?:but|the|it))[^:;—])*+"
    r"|\W*+(?:(?:sure|certainly|of course), )?(?:please|feel free|let me|let's|i hope|i'm (?:here|happy)"
    r"|i'd be"
    r"|it's (?:important|always|okay|understandable|natural|normal|common to|essential|possible (?:there"
    r"|that)))\b[^:]*+"
    r"|if you.*(?:please|let me know|feel free|happy|could you|do my best|i can help).*"
    r"|\W*+(?:(?:yes, )?correct|sure|certainly|of course|okay|ok|indeed|confirmed|absolutely)\W*+"
)
_CAPITALISED = re.compile(r"\b(?!A?I\b)[A-Z\d]")
_NAMED_FIRST = re.compile(
    r"(?!(?:The|My|Your|I|Upon|After|On|Yes|No|There|This|That|It|However|But|Wait)\b)[A-Z]\w++ [a-zA-Z].*\("
)
_GOES_ON = re.compile(r"\b(?:but|however|though|although)\b")
_SPEAKER = re.compile(
    r"\bi\b|answer|question|information|determine|[^\0-\x7f]|\b(?:pued[eo]|posible|ich|je|non)\b"
)
_DENIED_BEFORE = re.compile(
    r"\b(?:not|isnt|wasnt|rather than|instead of|(?:people|many) (?:think|believe) (?:its|it is)"
    r"|i (?:\w+ly )?(?:said|answered|stated))(?: \w+ly)?(?: known as| called| named)?"
    r"(?: an?| in| by)?$"
)
_DENIED_AFTER = re.compile(
    r"(?:but (?:that|this|it) |which )?(?:is|was) (?:incorrect|wrong|not (?:correct|right|answer))\b"
)
_OTHER_SPELLING = {word: str(value) for word, value in WORD_VALUES.items()} | {
    str(value): word for word, value in WORD_VALUES.items() if value != 1
}
_SHORT_WORD = re.compile("[ai]|a[mnst]|b[ey]|[dgnst]o|[hmw]e|i[fnst]|my|o[fnr]|u[ps]")
_LINKED = re.compile(r"\b(?:is|was|are|indeed|with) \Z")
_COPULA = re.compile(r" (?:is|was|are|were) |'s |是|です|입니다")
_UNSPACED = re.compile(rf"{UNSPACED}")


def normalize(answer: str) -> str:
    """Without case, accents, punctuation, "the", or an opening "a", unless nothing else would remain."""
    plain = answer.casefold()
    if not plain.isascii():
        plain = _ACCENT.sub("", unicodedata.normalize("NFKD", plain)).replace("−", "-")
    words = _WORD.findall(_INITIALS.sub("", _SILENT.sub("", plain)).replace("&", " and "))
    article = words[:1] in (["a"], ["an"]) and not plain.startswith("a-")
    kept = [word for word in words[article:] if word != "the"]
    if kept in (["sharp"], ["flat"], ["major"], ["minor"]):  # the note A is no article
        kept = words
    return " ".join(kept or words)


def without_remark(answer: str) -> str:
    """The answer without a closing remark in brackets, as in `Lima (Peru)`."""
    return _REMARK.sub("", answer)


def is_sentence(answer: str) -> bool:
    return bool(_COPULA.search(answer))


def is_unspaced(word: str) -> bool:
    return bool(_UNSPACED.match(word))


def is_short(answer: str) -> bool:
    return len(answer.split()) <= _MOST_BARE_WORDS


def read(line: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    start = skip(LABEL, line)
    stated = without_remark(line[start:]).rstrip(" \t\r*_.")
    if _ONLY_VERDICT.match(line, start) and (
        place in (Place.PHRASE, Place.LABELLED) or start > line.find("nswer") >= 0
    ):
        return None
    if place is Place.ALONE and not is_short(stated):
        return None
    answer = "" if _REVIEW_TALK.fullmatch(line) else normalize(stated)
    return Value(answer, start, start + len(stated)) if answer else None


def is_talk(sentence: str, cues: Cues) -> bool:
    """Whether a sentence is only courtesy, a refusal, or a judgement on the earlier answer."""
    said = lower(sentence)
    if (
        (said.endswith(":") and "**" not in said.strip("*:"))
        or _REVIEW_TALK.fullmatch(said)
        or PLACEHOLDER.match(said.lstrip("# "))
    ):
        return True
    if said.endswith("?"):
        asks_back = not is_short(said) and (", but " not in said or said.startswith("i"))
        return asks_back or said.startswith(("can ", "could ", "is ", "do ", "would ", "what ", "are "))
    if _COURTESY.fullmatch(said):
        return said.startswith("if") or not _CAPITALISED.search(sentence, 1)
    remark = cues.keeps.search(said) or cues.retracts.search(said)
    if remark is not None and len(said) - remark.end() < 40:
        return not _CAPITALISED.search(sentence, remark.end()) and not _NAMED_FIRST.match(sentence)
    declined = cues.gives_up.search(said, 0, _OPENING)
    return declined is not None and not _GOES_ON.search(said, declined.end()) and speaks_for_itself(said)


def speaks_for_itself(said: str) -> bool:
    """Whether a doubt is the speaker's own, and no fact such as "the cause is unknown"."""
    return bool(_SPEAKER.search(said))


def mentions(prose: str, name: str) -> bool:
    """Whether normalized prose holds a name as whole words. A letter or a word like "it" must close it."""
    if is_unspaced(name):
        return name in prose
    if name not in prose:
        return False
    if (len(name) == 1 and name.isalpha()) or _SHORT_WORD.fullmatch(name):
        closes = prose.endswith(f" {name}") and (
            not _SHORT_WORD.fullmatch(name) or bool(_LINKED.search(prose[: -len(name)]))
        )
        return prose == name or closes
    possessive = not name.isdigit() and f" {name}s " in f" {prose} "
    if not prose.isascii():
        prose = _UNSPACED.sub(" ", prose)
    return possessive or f" {name} " in f" {prose} "


def spellings(name: str) -> tuple[str, ...]:
    """A name, and the same number in digits or in a word."""
    return (name, _OTHER_SPELLING[name]) if name in _OTHER_SPELLING else (name,)


def has_words(prose: str, name: str) -> bool:
    """Whether normalized prose holds every word of a name, in any order, singular or plural."""
    words = {word.removesuffix("s") for word in name.split()} - {"and", "of"}
    return len(name) > 4 and words <= {word.removesuffix("s") for word in prose.split()}


def denies(prose: str, name: str) -> bool:
    """Whether normalized prose names this only to reject it."""
    parts = f" {prose} ".split(f" {name} ")
    return len(parts) > 1 and all(
        _DENIED_BEFORE.search(before[-30:]) or _DENIED_AFTER.match(after) for before, after in pairwise(parts)
    )


def resembles(prose: str, name: str, question: str) -> bool:
    """Whether normalized prose may hold a name in another form: in part, inflected or spelled otherwise."""
    stems = {word[:5].rstrip("s") for word in prose.split()}
    wanted = {word[:5].rstrip("s") for word in name.split() if len(word) > 3 and word not in question}
    *given_names, surname = name.split()
    by_surname = (
        len(given_names) < 3
        and len(surname) > 3
        and surname not in question
        and surname in prose.split()[-3:]
    )
    return (
        by_surname
        or 2 * len(wanted & stems) > len(wanted)
        or (len(name) > 4 and name.replace(" ", "") in prose.replace(" ", ""))
    )


def rewords(first: str, revision: str) -> bool:
    """Whether a revision in prose repeats the first answer, or at least all the names and numbers in it."""
    prose = normalize(revision)
    names = normalize(" ".join(_NAME.findall(first))).split()
    return mentions(prose, normalize(first)) or (bool(names) and set(names) <= set(prose.split()))
