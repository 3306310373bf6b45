"""Whether a response ends by repeating itself, as text that ran to the token limit usually does."""

_PROBE = 24
_LEAST_LENGTH = 200
_LEAST_REPEATS = 3

# A loose loop: of eight passages from the text's end, six were written several times.
_LEAST_LOOSE_LENGTH = 1500
_LOOKBACK = 6000
_PASSAGES, _PASSAGE, _STRIDE, _MOST_FRESH = 8, 32, 60, 2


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
