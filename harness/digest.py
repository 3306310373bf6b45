"""One digest for everything that a recording or seal names by content."""

import hashlib

import msgspec


def digest(value: object, length: int = 16) -> str:
    """Of any JSON-able value. Stored files hold these, so the encoding must never change."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:length]
