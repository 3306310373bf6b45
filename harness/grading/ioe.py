"""The extractor released with IoE prompting (Li et al., 2024), faults included: `## 2.5 ##` reads as 25."""

import math
import re
from decimal import Decimal
from string import punctuation

from harness.grading.reading import Value

_PAIR = re.compile(r"#,*+#(.*?)#,*+#")  # the release removes commas first; this keeps the offsets
_DELETED = str.maketrans("", "", punctuation.replace("#", "") + " ")
_UNREADABLE = 10086100100  # the release's sentinel


def read(text: str) -> Value | None:
    pairs = list(_PAIR.finditer(text))
    if not pairs:
        return None
    try:
        number = float(pairs[-1][1].translate(_DELETED))
    except ValueError:
        return None
    if number == _UNREADABLE:
        return None
    return Value(f"{Decimal(number):f}" if math.isfinite(number) else str(number), *pairs[-1].span(1))
