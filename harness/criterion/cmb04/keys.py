"""The signing keys, one a recording. They stay in the user's cache; a manifest holds the public half."""

from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness.paths import cache_dir
from harness.store.files import read_bytes, writing


def public_hex(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def create_key() -> Ed25519PrivateKey:
    key = Ed25519PrivateKey.generate()
    path = key_path(public_hex(key))
    with writing(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n")  # the cache may have been put inside a repository
        path.touch(mode=0o600)
        path.write_bytes(key.private_bytes_raw())
    return key


def load_key(public_key: str) -> Ed25519PrivateKey | None:
    """None where it was made on another machine, or is lost."""
    try:
        key = Ed25519PrivateKey.from_private_bytes(read_bytes(key_path(public_key)) or b"")
    except ValueError:
        return None
    return key if public_hex(key) == public_key else None


def key_path(public_key: str) -> Path:
    return cache_dir() / "ledger-keys" / f"{public_key}.key"
