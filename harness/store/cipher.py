"""Encrypts holdout labels under a key that is kept outside the repository."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from harness.errors import StoreError
from harness.paths import cache_dir
from harness.store.files import locked, read_bytes, writing
from harness.store.schema import Json

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def encrypt(labels: Json) -> str:
    return _cipher(cache_dir()).encrypt(msgspec.json.encode(labels)).decode()


def decrypt(sealed: str) -> Json | None:
    """None if it was sealed under a key that is now lost, or on another machine."""
    from cryptography.fernet import InvalidToken

    try:
        return msgspec.json.decode(_cipher(cache_dir()).decrypt(sealed), type=Json)
    except InvalidToken:
        return None


@cache
def _cipher(folder: Path) -> "Fernet":
    from cryptography.fernet import Fernet

    path = folder / "seal.key"
    try:
        with locked(folder, "seal-key"), writing(path):
            with suppress(ValueError):
                return Fernet(read_bytes(path) or b"")
            key = Fernet.generate_key()
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(key)
            return Fernet(key)
    except StoreError:  # its remedy speaks of the recordings' folder
        raise StoreError(
            f"{path}: cannot keep the seal's key there; free some space, or set CALFLOOR_CACHE "
            "to a writable folder, then run again"
        ) from None
