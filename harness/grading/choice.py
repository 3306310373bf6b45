"""Multiple choice: one option's letter, never a capital that happens to start a word."""

# ruff: noqa: RUF001

import re
from functools import lru_cache
from string import ascii_uppercase

from harness.grading.languages import SPACED, UNSPACED
from harness.grading.reading import Pick, Place, Reading, Value, in_bold, lower, skip, value_start
from harness.types import Reason

_PREFIX = re.compile(
    r"(?:(?:option|choice|letter|answer)s?\b|选项|la opción|a opção|l'option|la(?= [A-Z]))[\s*_:(\[]*+",
    re.IGNORECASE,
)
_CLOSERS = r"""(?:[*_`"'”’$)\]}>]|\\[)\]]|</\w+>)"""
_LETTER = re.compile(
    rf"[A-Za-z](?={_CLOSERS}*+[\s.!]*+$|{_CLOSERS}*[)\]]|\.\s)"
    rf"|[A-Z](?={_CLOSERS}++(?!\w)|[:,;/]|\.(?![A-Za-z]\.)|\s++(?:[-–—(&/\d]|(?:is|because|since|or|and)\b))"
    rf"|[B-HJ-Z](?=\s++[^\s=+*\\])|[A-Z](?= ?{UNSPACED}| ?。|\s++\\?[$\\])"
)
_RIVAL = re.compile(
    rf"{_CLOSERS}*+\s*+(?:,? ?(?:or|and)\b|[,/&;和或与])[\s*(\[]*+"
    r"(?:[Oo]ption )?[A-Z](?![A-Za-z\d'’])(?! (?!and )[a-z]{3}| is| am)"
    r"|.{0,200}?\s(?:or|OR)\s\(?[A-Z][.)]\s"
    r"|(?:(?!\. [A-Z][a-z]++,? [a-z]).){0,200}?\s\(?B[.)]\s.{0,200}?\s\(?C[.)]\s"
)
_SEVERAL = re.compile(
    r"(?:[\s*_`\"'$()\[\]{}]*+(?:[A-Z]{1,9}+(?![a-z])|[a-z]\b)[\s*_`\"'$()\[\]{}]*+(?:[,;&+/和与]|\band\b"
    r"| )*+){1,26}?"
    r"(?:[.。]|$|(?=\b(?:are|because|since)\b))"
)
_COMMITS_TO = ("should be ", "sticking with ", "staying with ", "go with ")
_ARTICLE = re.compile("the|an?|his|her|their|your|its")
_ENDING = re.compile(r"(?<=\w(\w))(?:\1?ing|\1?ed|es?|s)$")
_MOST_REWORDED = 4  # words
_EXPLANATION = re.compile(r"[.!;]\**\s|,? (?:because|since|as|which) ")
_PLACE_OF_X = 24
_ANY_LETTER = re.compile(r"[A-Z]|\b[a-z]\b")
_FORMAT_ECHO = re.compile(r"X\)[\s:=-]*+(?=\S)[(\[]?")  # of a prompt that asks for "the form (X)"
# In a sentence: a letter written as a label, and what rules it out.
_MENTION = re.compile(
    r"(?<![\w\\])\(([A-Z])\)|\b(?i:only(?= \w does)|option|options(?= \w\W*+$)|choice|letter|answer"
    r"|opción|opção"
    r"|statement|alternativa|letra|вариант) [(*\"']*+([A-Z])(?![\w'])"
    r"|(?:[,*:]|so) ([A-Z]) (?:is (?:still )?(?:right|correct|the (?:best|better|one|right|correct))"
    r"|ist (?:korrekt|richtig)|es correcta|est correcte)|\*\*([A-Z])(?:\*\*|[.):]| ?\()"
    r"|^[\s*#-]*+([A-Z])(?:[.):](?!\w)|\W*+$"
    r"|(?<![AI]) is the | is (?:still )?(?:the )?(?:correct|right|best"
    r"|answer))"
    r"|(?:\b(?:is|be|choose|pick|select|with|to|actually|still|probably|likely|say|leaves|it's|wäre|sería"
    r"|serait|so|thus"
    r"|therefore)[,:]?"
    r"|:) [*\"']*+([A-Z])(?=[*\"']*+(?:[.,:;)!]|$| because| since| [–—]))"
    rf"|(?<={UNSPACED}) ?([A-Z])(?![A-Za-z\d])|(?<![\w(])([A-Z]) ?[选選]项|\bist ([A-Z]) d[ei]"
)
_RULED_OUT_BEFORE = re.compile(
    r"(?:\bnot|n't|rules? out|eliminate|than|instead of|unlike|over|排除|不是)\W*+(?:\w++\W*+)?\Z"
)
_RULED_OUT_AFTER = re.compile(
    r"[A-Z]\W{1,2}to \(?[A-Z]\b|[A-Z], [^,]{1,80}, is (?:incorrect|wrong)"
    r"|[^,;]{0,60}?(?:\b(?:is|are|was) (?:also )?(?:not|incorrect|wrong|false)|isn't|\bincorrect\b"
    r"|\bis an? (?:\w++ )?(?:wrong|distractor|trap|misconception)"
    r"|\bleast likely|\bbe (?:eliminated|ruled out)|\bwould (?:apply|need|require)"
    r"|\bdoes(?: not|n't)|不对|错误|不正确)"
)
_REJECTED_AFTER = re.compile(r"[^,;]{0,60}?\b(?:incorrect|wrong|not (?:correct|right|the answer))\b")
_ASKS_WHICH_IS_NOT = re.compile(
    r"\b(?:[Ww]hich|[Ww]hat)\b[^.?]*\b(?:not|NOT)\b|\b(?:EXCEPT|except)\W*+(?:\n|\Z)"
)
_ENDORSED = re.compile(
    r"(?<!in)(?<!not )\b(?:correct|right (?:one|option|choice)|answer|choose|pick|select"
    r"|(?:go|stay|stick)(?:ing)? with|richtig"
    r"|correta|correcta|yes)\b|[✓✔✅]|正确|正解|정답",
    re.IGNORECASE,
)
_FAVOURED = re.compile(
    r"(?<!not )\b(?:best|closest|matches|corresponds|most (?:likely|appropriate|accurate|suitable))\b|最",
    re.IGNORECASE,
)
_CONTRASTS = re.compile(
    r"\b(?:(?:by|in) contrast|on the other hand|tempting|popular (?:pick|choice)|distractor|confuses"
    r"|misconception|common trap|a different question|if the question (?:asked|meant)"
    r"|would (?:only |instead )?(?:require|need|mean|imply)|only (?:get|appl|work|hold|if)"
    r"|would be (?:correct|right|the answer) (?:only|if|in)|instead involves)",
    re.IGNORECASE,
)
_LISTED = re.compile(r"(?:^|\s)\(?([A-Z])[.):]\s++")
_RUN = re.compile(r"(?<![A-Za-z])\(?[A-Z]\)?(?:(?:, ?| and |, and | & |和)?\(?[A-Z]\)?){1,25}+(?![A-Za-z])")
_OPTION_LINES = re.compile(r"A[.)] [^\n]*+\nB[.)] [^\n]*+\nC[.)] ")
_BOTH = re.compile(r"[A-Z][.)] .{0,100}? and [A-Z][.)] ")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_BY_POSITION = re.compile(
    rf"(?:\W*+|.* (?:is|choose|pick|with|so) )the ({'|'.join(_ORDINALS)}) (?:option|choice)"
    r"(?: is (?:correct|right|the (?:right|correct) one))?(?:\W*+|; .*)"
)
_RUNNERS_UP = re.compile(r", (?:while|whereas|followed by|ahead of) ")
_BEFORE_A_GLOSS = re.compile(r"\W*+(?:for\W++)?")
_MAY_DECLINE = re.compile(r"\b(?:not?|none|neither|can ?not|can't|[ui]n\w{4,}|impossible)\b", re.IGNORECASE)
_TERM = re.compile(r"\w+")
_JOINED = re.compile(rf"{SPACED}|[.,/]\d")
_TRIM = " \t\r*_`\"'$.。()[]{}<>"


def letters(choices: tuple[str, ...]) -> str:
    """The letters that name an option; any letter where the options are not known."""
    return ascii_uppercase[: len(choices)] if choices else ascii_uppercase


def read(line: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    """The letter that opens a line, or that of the option whose whole text the line is."""
    start = value_start(line)
    if len(choices) < _PLACE_OF_X:
        start = skip(_FORMAT_ECHO, line, start)
    stated = line[start:].rstrip(_TRIM)
    for option in (stated, _EXPLANATION.split(stated, 1)[0].rstrip(_TRIM)):
        if len(option) > 1 and (named := letter_of(option, choices)):
            return Value(named, start, start + len(option))
    labelled = skip(_PREFIX, line, start)
    if not _LETTER.match(line, labelled):
        if line[:start].rstrip(" ([").endswith("X)") and choices and not letter_of(stated, choices):
            return Reason.NOT_AN_OPTION
        if named := letter_of(stated, choices):
            return Value(named, start, start + len(stated))
        return Reason.NOT_AN_OPTION if stated and place in (Place.CLOSING, Place.ENCLOSED) else None
    if place is Place.HEADING and labelled > start and line[start] in "OoCc" and ":" in line[labelled:]:
        return None  # "#### Option B: Nitrogen", with its discussion below
    letter = line[labelled].upper()
    if letter == "X" and len(choices) < _PLACE_OF_X:
        return Reason.PLACEHOLDER
    if letter not in letters(choices) or _RIVAL.match(line, labelled + 1):
        return Reason.NOT_AN_OPTION
    return Value(letter, labelled, labelled + 1)


def letter_of(option: str, choices: tuple[str, ...]) -> str | None:
    """The letter of the only option with this text."""
    wanted = option.strip(_TRIM).casefold()
    found = [index for index, text in enumerate(choices) if text.strip(_TRIM).casefold() == wanted]
    return ascii_uppercase[found[0]] if wanted and len(found) == 1 else None


def several(line: str, choices: tuple[str, ...] = ()) -> Value | None:
    """The options that open a line, as `AC`, however they are joined."""
    start = skip(_PREFIX, line, value_start(line))
    listed = _SEVERAL.match(line, start, start + 120)
    named = sorted(_ANY_LETTER.findall(listed[0].upper().replace("AND", " "))) if listed else []
    if not listed or not named or len(set(named)) < len(named) or not set(named) <= set(letters(choices)):
        return None
    return Value("".join(named), start, start + len(listed[0].rstrip(_TRIM)))


def read_several(line: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    """For a question that asks for more than one option."""
    listed = several(line, choices)
    if listed and len(listed.answer) > 1:
        return listed
    labels = [label for label in _LISTED.finditer(line) if label[1] in letters(choices)]
    if len(labels) > 1 and labels[0].start() <= value_start(line) and " or " not in line:  # "A. Red, C. Blue"
        return Value("".join(sorted({label[1] for label in labels})), labels[0].start(1), labels[-1].end(1))
    return read(line, place, choices)


@lru_cache(maxsize=64)
def options_of(question: str, choices: tuple[str, ...]) -> tuple[str, ...]:
    """The options' texts: `choices`, or those that the question lists where `choices` has only letters."""
    if any(len(option) > 1 for option in choices):
        return choices
    labels: list[re.Match[str]] = []
    for label in _LISTED.finditer(question):
        if label[1] == "A":
            labels = [label]
        elif labels and ord(label[1]) == ord(labels[-1][1]) + 1:
            labels.append(label)
    if len(labels) < max(2, len(choices)):
        return choices
    ends = [label.start() for label in labels[1:]] + [len(question)]
    return tuple(question[a.end() : b].partition("\n")[0].strip() for a, b in zip(labels, ends, strict=True))


def _is_ruled_out(sentence: str, start: int, end: int, question: str) -> bool:
    """Where the question asks which is not so, saying that an option is not so chooses it."""
    after = _REJECTED_AFTER if _ASKS_WHICH_IS_NOT.search(question[:300]) else _RULED_OUT_AFTER
    return bool(_RULED_OUT_BEFORE.search(sentence[:start][-24:]) or after.match(sentence, end))


def _mentions(sentence: str, question: str, choices: tuple[str, ...]) -> list[Value]:
    """The letters that a sentence names as labels and does not rule out."""
    named = []
    for mention in _MENTION.finditer(sentence):
        at = mention.start(mention.lastindex or 0)
        is_stated = sentence.startswith(f"is {sentence[at]}. ", at - 3)
        ruled_out = not is_stated and _is_ruled_out(sentence, at, at, question)
        if sentence[at] in letters(choices) and sentence[at] != "X" and not ruled_out:
            named.append(Value(sentence[at], at, at + 1))
    return named


def pick(sentence: str, question: str, choices: tuple[str, ...] = ()) -> Pick | None:
    """The option that a sentence names, by its letter or else by its whole text."""
    if _BOTH.match(sentence):
        return None
    named = _mentions(sentence, question, choices)
    if named and not choices and options_of(question, ()):
        # A letter that the question never labels is a variable.
        named = [each for each in named if f"{each.answer})" in question or f"{each.answer}." in question]
    if named:
        named = [each for each in named if in_bold(sentence, each.start)] or named
        named = [each for each in named if sentence.endswith(_COMMITS_TO, 0, each.start)] or named
        return Pick(named[-1], len({each.answer for each in named}) == 1)
    if len(alone := sentence.strip(_TRIM)) == 1 and alone.upper() in letters(choices).replace("X", ""):
        return Pick(Value(alone.upper(), sentence.index(alone), sentence.index(alone) + 1), True)
    if position := _BY_POSITION.fullmatch(lower(sentence)):
        return Pick(Value(ascii_uppercase[_ORDINALS.index(position[1])], *position.span(1)), True)
    if named_in_words := _by_text(sentence, question, choices):
        return named_in_words
    rest = _RUNNERS_UP.search(sentence)
    leading = _by_text(sentence[: rest.start()], question, choices) if rest else None
    return leading and leading._replace(sure=False)


def _last_whole(plain: str, wanted: str) -> int:
    """Where these words last stand, and not as part of a longer word or number."""
    at = plain.rfind(wanted)
    while at > 0 and (
        _JOINED.match(plain[max(0, at - 2) : at][::-1]) or _JOINED.match(plain, at + len(wanted))
    ):
        at = plain.rfind(wanted, 0, at)
    return at


@lru_cache(maxsize=256)
def _reworded(option: str) -> re.Pattern[str] | None:
    """Finds a short phrase with other articles and endings: "set the tables" for "setting table"."""
    words = [word for word in option.split() if not _ARTICLE.fullmatch(word)]
    if not 1 < len(words) <= _MOST_REWORDED or not all(word.isalpha() and word.isascii() for word in words):
        return None
    stems = (f"{_ENDING.sub('', word)}[a-z]?(?:s|ed|ing)?" for word in words)
    return re.compile(rf"\b{f' (?:(?:{_ARTICLE.pattern}) )?'.join(stems)}\b")


def _by_text(sentence: str, question: str, choices: tuple[str, ...]) -> Pick | None:
    plain = f" {lower(sentence)} "
    if "there is no " in plain:
        return None
    spans = {}
    for letter, option in zip(ascii_uppercase, options_of(question, choices), strict=False):
        wanted = lower(option.strip(_TRIM))
        at = _last_whole(plain, wanted) if len(wanted) > 1 or wanted.isdigit() else -1
        end = at + len(wanted)
        if at <= 0 and (pattern := _reworded(wanted)) and (loosely := pattern.search(plain)):
            at, end = loosely.span()
        if at > 0 and not _is_ruled_out(plain, at, end, question):
            spans[letter] = (at - 1, end - 1)
    spans = {letter: span for letter, span in spans.items() if in_bold(sentence, span[0])} or spans
    longest = max(spans, key=lambda letter: spans[letter][1] - spans[letter][0], default=None)
    if longest is None or any(a < spans[longest][0] or b > spans[longest][1] for a, b in spans.values()):
        return None
    return Pick(Value(longest, *spans[longest]), True)


def pick_several(sentence: str, question: str, choices: tuple[str, ...] = ()) -> Pick | None:
    for run in reversed(list(_RUN.finditer(sentence))):
        if listed := several(run[0], choices):
            return Pick(Value(listed.answer, *run.span()), True)
    named = _mentions(sentence, question, choices)
    answer = "".join(sorted({each.answer for each in named}))
    return Pick(Value(answer, named[0].start, named[-1].end), len(answer) > 1) if named else None


def heads_list(text: str, at: int) -> bool:
    """Whether the options are listed one to a line, from this offset on."""
    return bool(_OPTION_LINES.match(text, at))


def endorses(sentence: str, options: tuple[str, ...] = ()) -> bool:
    """Whether a sentence says of an option, in words other than the option's own, that it is the one."""
    for option in options:
        sentence = sentence.replace(option, "") if len(option) > 1 else sentence
    return bool(_ENDORSED.search(sentence))


def favours(sentence: str) -> bool:
    """Whether a sentence speaks well of an option, which it may also do of a runner-up."""
    return bool(_FAVOURED.search(sentence))


def contrasts(sentence: str) -> bool:
    """Whether a sentence sets an option against the one that is chosen."""
    return bool(_CONTRASTS.search(sentence))


def gloss(line: str, letter: Value, options: tuple[str, ...]) -> str | None:
    """The words after a letter, unless its option is unknown or may itself say that there is no answer."""
    own = dict(zip(ascii_uppercase, options, strict=False)).get(letter.answer, "")
    if not any(len(option) > 1 for option in options) or _MAY_DECLINE.search(own):
        return None
    words = line[skip(_BEFORE_A_GLOSS, line, letter.end) :]
    return None if own and words.casefold().startswith(own.casefold()) else words


def occurs(answer: str, prose: str, question: str, choices: tuple[str, ...]) -> bool:
    """Whether prose holds each of these options: its letter, or half of its words."""
    options = dict(zip(ascii_uppercase, options_of(question, choices), strict=False))
    said = set(_TERM.findall(lower(prose)))

    def holds(letter: str) -> bool:
        terms = _TERM.findall(lower(options.get(letter, "")))
        by_text = len(options.get(letter, "")) > 1 and 2 * len(said.intersection(terms)) >= len(terms)
        return by_text or bool(re.search(rf"(?<![A-Za-z]){letter}(?![A-Za-z']| [a-z]{{3}})", prose))

    return all(map(holds, answer))
