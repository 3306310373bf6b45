"""Whether a response ends by repeating itself, as text that ran to the token limit usually does."""

_PROBE = 24
_LEAST_LENGTH = 200
_LEAST_REPEATS = 3


def is_looping(text: str) -> bool:
    """True where the text ends in one passage repeated three times or more, over 200 characters or more."""
    if len(text) < _LEAST_LENGTH:
        return False
    text = text.rstrip()
    earlier = text.rfind(text[-_PROBE:], 0, -1)
    if earlier < 0:
        return False
    period = len(text) - _PROBE - earlier
    stretch = max(_LEAST_LENGTH, _LEAST_REPEATS * period)
    return stretch <= len(text) and text[-stretch:-period] == text[period - stretch :]
