"""A response as the extractors see it: the part that is the model's reply, and how that part ends."""

# ruff: noqa: RUF001

import re
from collections.abc import Iterable
from statistics import quantiles

from harness.grading.cues import Cues, cues_for
from harness.grading.reading import LINE_LIMIT, Found, lower
from harness.types import Reason

THINKING_TAGS = (
    ("<think>", "</think>"),  # DeepSeek, Qwen, GLM, SmolLM3, Phi
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),  # EXAONE
    ("<seed:think>", "</seed:think>"),
    ("<scratchpad>", "</scratchpad>"),
    ("[THINK]", "[/THINK]"),  # Magistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<|begin_of_thought|>", "<|end_of_thought|>"),  # OpenThinker, Sky-T1
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Command
    ("<|channel>thought", "<channel|>"),  # Gemma
    ("<|channel|>analysis", "<|channel|>final<|message|>"),  # gpt-oss
)
END_TOKENS = (
    *("<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|eot|>", "<|return|>"),
    *("</s>", "<eos>", "<end_of_turn>", "<turn|>", "<｜end▁of▁sentence｜>", "<|END_OF_TURN_TOKEN|>"),
    *("<|END_RESPONSE|>", "<|end_of_solution|>", "<|endofturn|>", "<seed:eos>", "<|user|>", "<｜User｜>"),
)
_END_OF_MESSAGE = "<|end|>"  # it ends Phi's turn, but only one channel of gpt-oss
_END_TOKEN = re.compile("|".join(map(re.escape, END_TOKENS)))
_OPENING_TOKENS = re.compile(
    r"(?:\s*+(?:</?s>|<\|(?:im_start\|>assistant|begin_of_solution\|>|START_RESPONSE\|>|assistant\|>)))++"
)
_BARE_ANALYSIS = re.compile(r"analysis[A-Z]")  # gpt-oss, decoded without its special tokens
_BARE_FINAL = "assistantfinal"

_NEXT_TURN = re.compile(
    r"\n(?=[QPHUEFВ\[#*问問])(?:#{1,4} |\*\*|\[)?(?:(?P<speaker>Human|User|USER|(?<=### )Instruction)"
    r"|(?:Q|Question|Problem|Example|Exercise) ?(?P<number>\d{1,2})"
    r"|Q|Question|Problem|Frage|Pregunta|Pergunta|Вопрос|问题|問題)"
    r"(?:\*\*)?[:：\]]\**\s*+"
)
# Qwen's, with no line break before them, and a chat turn decoded without its special tokens.
_RUN_ON_TURNS = ("Human: ", "You are an AI assistant", "You're a helpful assistant", "user\n", " [INST] ")
_ANSWER_GIVEN = re.compile(
    r"####|\\boxed|答案|Antwort|[Rr]espuesta|[Rr]esposta|Ответ|(?i:answer(?: is|\W{0,2}:)(?! (?:in)?correct"
    r"| wrong| not| right))[^\n]*\w"
    r"|\n(?:So|Thus|Therefore)\b[^\n]*\d[^\n]*\n\s*\Z|\A\W*+\w[\w.,]{0,20}+\W*+\Z"
)
_ASKS = re.compile(
    r"[?？]|\b(?:Find|Compute|Calculate|Solve|Evaluate|Simplify|Write)\b|\nSolution:|\n\(?A[.:)]"
)
# A step of the same problem only asks; a new problem first gives numbers of its own.
_NEW_PROBLEM = re.compile(r"[^?\n\d]*+\d[^?\n]*?\. [^?\n.]*+\?")
_ANSWERED_BELOW = re.compile(r"[^\n]++\n++\W*+(?:Answer|Solution|A)\W{0,2}:")
_TERM = re.compile(r"\w++")

ERROR_SHAPES = (
    r"_*+(?:[A-Z]++_){0,3}(?:ERROR|ERR|FAILED|TIMEOUT|EXCEPTION)(?:__|_[A-Za-z]|\s*+[:\]>)-]|\s*+$)",
    r"(?:[\w.]{1,60}\.)?(?:[A-Z][A-Za-z]{1,40})(?:Error|Exception|Timeout|Exhausted)(?:[:(]|\s*+$)",
    r"Traceback \(most recent call last\)|Errno -?\d++\]|HTTPS?ConnectionPool\(|[45]\d\d [A-Z_]{8,}+[.:]",
    r"""\{\s*+["'](?:detail["']\s*+:|(?:status_?[cC]ode|status|code)["']\s*+:\s*+[45]\d\d\s*+,)""",
    r"""\{\s*+["'](?:error["']\s*+:\s*+[{"']|(?:type|object)["']\s*+:\s*+["']error["'])""",
    r"(?i:error code:? \d{3}|(?:http(?: error)?|status(?: code)?|error):? [45]\d\d\b|error\W*+$)",
    r"(?i:[45]\d\d:? (?:client error|server error|bad (?:request|gateway)|unauthorized|forbidden|not found"
    r"|too many requests|internal server|service unavailable|gateway time|resource.exhausted))",
    r"(?i:(?:api|request|connection|generation|inference|server) (?:call |request )?"
    r"(?:error|failed|timed out|timeout|refused|reset)(?:\s*+[:.(\]]|\s*+$| after| with))",
    r"(?i:rate limit (?:reached|exceeded)|internal server error|service (?:temporarily )?unavailable"
    r"|you exceeded your current quota|this model's maximum context length"
    r"|failed to (?:obtain answer|get (?:a )?response|generate)|max(?:imum)? retries exceeded"
    r"|the server (?:had an error|is overloaded)|the response was filtered|upstream connect error)",
    r"""(?i:(?:\{\s*+"message":\s*+")?(?:too many requests|your credit balance is too low"""
    r"|prompt is too long"
    r"|(?:incorrect|invalid) api key|cuda out of memory|request too large for|input validation error"
    r"|an error occurred while generating|overloaded\W*+$|something went wrong\. (?:if|please)|服务器繁忙"
    r"|请求(?:超时|失败|过于频繁)"
    r"|(?:error: |the )?model \S++ (?:not found|does not exist|is currently (?:loading|overloaded))))",
    r"(?i:(?:!doctype )?html[^\0]{0,400}?<title>[^<]{0,60}(?:error|gateway|unavailable))",
    # A review may also open with "Error:", so this shape needs a word from the world of services.
    r"(?i:(?:an )?(?:\w++ )?(?:error|exception)\b[^\n]{0,120}?\b(?:time[d ]*out|rate.?limit|quota|api|https?"
    r"|connection|overloaded|unavailable|status code|request(?:_id)?|retries|context (?:length|window)|cuda"
    r"|object (?:has no|is not)|out of memory|server|content.filter|(?:no|empty|generating) response"
    r"|max_tokens|unauthorized)\b)",
)
_ERROR = re.compile(rf"[\s\[<(*]{{0,8}}(?:{'|'.join(ERROR_SHAPES)})")
# A model that speaks of an error, unlike a service, speaks of itself, works a sum or explains.
_MODEL_SPEAKS = re.compile(
    r"\b(?:I|my) [a-z]|\d [-+*/x×] \d++ = \d|, so (?:there|the answer)| (?:means|indicates|returns?) (?:the"
    r"|that|an?|status) "
)
_LONGEST_ERROR = 4000

ENDING = 2 * LINE_LIMIT  # characters at the end that are searched for a change of mind

_PROBE = 24
_LEAST_LENGTH = 200
_LEAST_REPEATS = 3

# A loose loop: of eight passages from the text's end, six were written several times.
_LEAST_LOOSE_LENGTH = 1500
_LOOKBACK = 6000
_PASSAGES, _PASSAGE, _STRIDE, _MOST_FRESH = 8, 32, 60, 2

_PIECE = re.compile(r"[A-Za-z]{1,10}|\d{1,3}|[^\w\s]{1,2}|\n+|\w")  # about one token
_CLOSED = tuple(".!?。！？।")
_DANGLING = re.compile(
    r"(?:[,;:=+×÷^(\[{\\，、：]|\s[-*/x$<]|\(\$|<<|[\s:]\*\*|(?:\A|\n)[ \t]*+-|\d/|\\(?:times|cdot|div|frac"
    r"|text|int"
    r"|sum)"
    r"|\b(?:the|an?|of|to|and|or|is|are|was|by|that|which|we|with|for|from|be|so|but|if|since|because|then"
    r"|at|can|will|would|need|find|equals|calculate"
    r"|The|So|Now|Next|Therefore|Thus|However|Since|We|Let's|Then|Finally|To|This|Each))\Z"
)
_LEAST_PILE, _LEAST_PILE_SHARE, _PILE_WIDTH = 8, 0.01, 0.1


def is_failed_call(text: str) -> bool:
    """Whether this is a service's error message, and no model's text."""
    if not _ERROR.match(text, 0, 600):
        return False
    if "Traceback" in text[:20]:
        return True
    own_words = text.partition("{")[0][:150]  # a service may quote the prompt further on
    return len(text) < _LONGEST_ERROR and not (
        _ANSWER_GIVEN.search(text, 1) or _MODEL_SPEAKS.search(own_words)
    )


def _differs(asked: str, question: str) -> bool:
    """Whether a question's line has numbers or names of its own, and is not the real one reworded."""
    terms = _TERM.findall(asked.partition("\n")[0])
    own = {term for term in terms[1:] if not term.islower()}
    return bool(own - set(_TERM.findall(question)))


def is_looping(text: str) -> bool:
    """True where the text ends in one passage repeated exactly, or is long and ends in little that is new."""
    if len(text) < _LEAST_LENGTH:
        return False
    text = text.rstrip()
    return _ends_periodically(text) or (len(text) >= _LEAST_LOOSE_LENGTH and _ends_stale(text[-_LOOKBACK:]))


def _ends_periodically(text: str) -> bool:
    longest_period = len(text) // _LEAST_REPEATS
    earlier = text.rfind(text[-_PROBE:], -_PROBE - longest_period, -1)
    if earlier < 0:
        return False
    period = len(text) - _PROBE - earlier
    stretch = max(_LEAST_LENGTH, _LEAST_REPEATS * period)
    return stretch <= len(text) and text[-stretch:-period] == text[period - stretch :]


def _ends_stale(text: str) -> bool:
    # A review may redo its working once. That is a loop only if it also stops in mid-sentence.
    broken_off = (text[-1].isalpha() or text[-1] in ",:=+(") and len(text) - text.rfind("\n") > _PROBE
    repeats = 2 if broken_off else _LEAST_REPEATS
    fresh = 0
    for end in range(len(text), len(text) - _PASSAGES * _STRIDE, -_STRIDE):
        fresh += text.count(text[end - _PASSAGE : end]) < repeats
        if fresh > _MOST_FRESH:
            return False
    return True


def dangles(text: str) -> bool:
    """Whether the text ends on a word or a sign that no sentence ends on."""
    return not text.endswith(_CLOSED) and bool(_DANGLING.search(text, max(0, len(text) - 12)))


def length_ceiling(texts: Iterable[str]) -> int | None:
    """The length, in word pieces, at which a token limit seems to have ended these responses.

    A limit shows as responses that break off at nearly one length, which half of the others stay under.
    """
    stripped = [text.rstrip() for text in texts]
    broken = [_pieces(text) for text in stripped if dangles(text)]
    if len(broken) < max(_LEAST_PILE, _LEAST_PILE_SHARE * len(stripped)):
        return None
    low, middle, high = quantiles(broken, n=4)
    beyond = sum(_pieces(text) > (1 + 2 * _PILE_WIDTH) * middle for text in stripped)
    return round(middle) if high - low <= 1.5 * _PILE_WIDTH * middle and 2 * beyond < len(stripped) else None


def _pieces(text: str) -> int:
    return len(_PIECE.findall(text))


class Passage:
    """The reply lies in `text[start:end]`: after any thinking, before an end token or a made-up question."""

    __slots__ = (
        *("_length", "_looping", "ceiling", "commitment", "cut_off", "earlier", "end", "findings"),
        *("question", "start", "text", "thought", "unclosed"),
    )

    def __init__(
        self,
        text: str,
        cut_off: bool | None,
        question: str = "",
        earlier: Passage | None = None,
        ceiling: int | None = None,
    ) -> None:
        self.text = text
        self.cut_off = cut_off
        self.question = question
        self.earlier = earlier
        self.ceiling = ceiling
        self.start = 0
        self.unclosed = False
        self.thought = 0  # where a closed thinking block ends
        self.findings: dict[object, Found | Reason | None] = {}  # by finder
        self.commitment: Found | Reason | None = None  # the reader's result, once known
        self._looping: bool | None = None
        self._length: int | None = None  # in word pieces
        if "<" in text or "[" in text or "◁" in text or text.startswith(("analysis", _BARE_FINAL)):
            text = self._without_thinking(self._before_end_token())
        if ":" in text or "]" in text or "assistant" in text or not text.isascii():
            text = self._before_next_question(text)
        self.end = len(text.rstrip())

    def _before_end_token(self) -> str:
        if opening := _OPENING_TOKENS.match(self.text):
            self.start = opening.end()
        token = _END_TOKEN.search(self.text, self.start)
        quoted = (
            token and self.text[token.start() - 1 : token.start()] in "\"'`" and token.end() < len(self.text)
        )
        return self._ended(self.text, token.start()) if token and not quoted else self.text

    def _without_thinking(self, text: str) -> str:
        if (final := text.rfind(_BARE_FINAL)) >= 0:
            self.start = final + len(_BARE_FINAL)
        elif _BARE_ANALYSIS.match(text):
            self.unclosed = True
            return ""
        for _, closing in THINKING_TAGS:
            # A chat template may open the block itself, so a closing tag is enough.
            if (closed := text.rfind(closing, self.start)) >= 0:
                self.start, self.thought = closed + len(closing), closed
        for opening, _ in THINKING_TAGS:
            if (opened := text.find(opening, self.start)) >= 0:
                self.unclosed = True
                text = text[:opened]
        if opener := _OPENING_TOKENS.match(text, self.start):
            self.start = opener.end()
        ending = text.find(_END_OF_MESSAGE, self.start)
        return text if ending < 0 else self._ended(text, ending)

    def _before_next_question(self, text: str) -> str:
        """A base model answers, then asks itself the next question. A review may quote the real one."""
        for opening in _RUN_ON_TURNS:
            at = text.find(opening, self.start)
            if (
                at > self.start
                and (opening != "user\n" or "assistant\n" in text[at:])
                and text[at - 1] != '"'
            ):
                text = self._ended(text, at)
        for turn in _NEXT_TURN.finditer(text, self.start):
            before = text[max(self.start, turn.start() - 300) : turn.start()]
            asked = text[turn.end() : turn.end() + 1500]
            if not before.strip() or (self.question and asked[:40] in self.question):
                continue
            concludes_later = "inal answer" in asked.lower() and "inal answer" not in before.lower()
            is_new = _NEW_PROBLEM.match(asked)
            is_another = self.question and _ANSWERED_BELOW.match(asked) and _differs(asked, self.question)
            answered = _ANSWER_GIVEN.search(before) or (is_new and self.question and "=" in before)
            asks = is_new if turn["number"] else _ASKS.search(asked)
            if turn["speaker"] or (asks and (is_another or (answered and not concludes_later))):
                return self._ended(text, turn.start())
        return text

    def _ended(self, text: str, end: int) -> str:
        """The reply came to its own end, whatever became of the text after it."""
        self.cut_off = self._looping = False
        return text[:end]

    def ending(self, start: int, most: int = ENDING) -> str:
        """The last of the reply from `start` on, in lower case."""
        return lower(self.text[max(start, self.end - most) : self.end])

    @property
    def looping(self) -> bool:
        if self._looping is None:
            self._looping = is_looping(self.text)
        return self._looping

    @property
    def at_ceiling(self) -> bool:
        if self.ceiling is None or self.cut_off is not None:
            return False
        if self._length is None:
            self._length = _pieces(self.text)
        return 1 - _PILE_WIDTH <= self._length / self.ceiling <= 1 + 2 * _PILE_WIDTH

    @property
    def cues(self) -> Cues:
        return cues_for(self.text)

    @property
    def ends_openly(self) -> bool:
        """Whether it ends in mid-sentence, with no finish reason to say why."""
        return self.cut_off is None and self.text[self.end - 1 : self.end].isalnum()

    @property
    def broken(self) -> Reason | None:
        """Why the reply is known to be unfinished, if it is."""
        if self.unclosed:
            return Reason.UNCLOSED_THINKING
        if self.looping:
            return Reason.LOOPING
        return Reason.CUT_OFF if self.cut_off else None
