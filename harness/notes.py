"""What a reader of a result must know, as data. Only `report/` puts it into words."""

from collections.abc import Iterable, Mapping
from enum import StrEnum, auto
from typing import Any, NamedTuple


class Topic(StrEnum):
    # How a log was read
    READ_AS = auto()
    LEFT_OUT = auto()
    NO_REVISION = auto()
    IDS_REPEAT = auto()
    MIXED_VALUES = auto()
    UNPAIRED = auto()
    SPARE_ROWS = auto()
    PAIRS_DIFFER = auto()
    UNUSED_FILE = auto()
    GOLDS_DIFFER = auto()
    STORED_CUT = auto()
    LIST_AS_ROUNDS = auto()
    LAST_ROW_ONLY = auto()
    VOTES = auto()
    NEWEST_LOG = auto()
    GROUPS_LEFT_OUT = auto()
    FIRST_CHAT_ONLY = auto()

    # What the rows show
    ONLY_WRONG = auto()
    ONLY_RIGHT = auto()
    COPIES = auto()
    SAME_GOLD = auto()
    SAME_WRONG_ANSWER = auto()
    UNFINISHED = auto()
    WITHDRAWN = auto()
    GRADER_GAVE_UP = auto()
    NOT_RUN = auto()
    JUDGED = auto()
    FAILED_CALLS = auto()
    MOSTLY_UNREAD = auto()
    OWN_VERDICTS = auto()
    VERDICTS_DIFFER = auto()

    # How a study's cell was run
    EXPLORATORY = auto()
    PILOT = auto()
    PARTIAL = auto()
    EDITED = auto()
    RIGID = auto()
    RIGID_UNTRIED = auto()
    SET_ASIDE = auto()
    THINKING = auto()
    NOT_GREEDY = auto()
    FORMER_PROMPT = auto()
    STOPPED_BY = auto()
    UNTIL_SETTLED = auto()

    # Caveats on a sealed threshold
    POST_HOC = auto()
    METHOD_CHANGED = auto()
    REGRADED = auto()
    ITEMS_ADDED = auto()


class Note(NamedTuple):
    topic: Topic
    facts: Mapping[str, Any]


def note(topic: Topic, /, **facts: object) -> Note:
    return Note(topic, facts)


def mentions(notes: Iterable[Note], topic: Topic) -> bool:
    return any(each.topic is topic for each in notes)
