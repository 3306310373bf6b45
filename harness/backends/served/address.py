"""Base URLs, and the key that each may be sent."""

import os
import re
from urllib.parse import SplitResult, urlsplit

from harness.errors import InputError

# A service's own variable goes to that service alone, and only over TLS.
KEY_VARIABLES = {"api.openai.com": "OPENAI_API_KEY", "openrouter.ai": "OPENROUTER_API_KEY"}


def parse_url(url: str) -> SplitResult:
    """No message quotes the URL, which may hold a secret."""
    try:
        parts = urlsplit(url.strip().rstrip("/"))
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError("a base URL must look like http://HOST:PORT/v1 or https://HOST/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError("a base URL may hold no password or query; `api_key_env` names a key's variable")
    return parts


def key_for(url: SplitResult, variable: str | None) -> str:
    """The key from the environment, or "" where none is to be sent."""
    if variable is None and url.scheme == "https":
        variable = KEY_VARIABLES.get(url.hostname or "")
    if variable is None:
        return ""
    key = os.environ.get(variable, "").strip()
    # Anything but a conventional name may be the key itself, pasted into the wrong place.
    name = variable if re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) else "that `api_key_env` names"
    if not key:
        raise InputError(f"{url.netloc} needs a key: set the environment variable {name}")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"the environment variable {name} holds characters that no key has")
    return key
