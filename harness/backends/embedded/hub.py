"""A model's files, from a local folder or a Hugging Face repository."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from harness.backends.base import Announce
from harness.errors import BackendError, InputError


@dataclass(frozen=True, slots=True)
class Repository:
    name: str
    files: tuple[str, ...]
    commit: str = ""  # empty for a user's own folder
    folder: Path | None = None  # set where the files are on this machine and nothing can be fetched

    def matching(self, *patterns: str) -> list[str]:
        """The top-level files that match: subfolders hold other exports of the same weights."""
        return [f for f in self.files if "/" not in f and any(fnmatch(f, pattern) for pattern in patterns)]

    def fetch(self, files: Sequence[str], announce: Announce) -> Path:
        """The folder that holds `files`. Those not yet cached are announced, then downloaded."""
        if self.folder:
            return self.folder
        import huggingface_hub as hub

        with _hub_errors(self.name):
            plan = [hub.hf_hub_download(self.name, f, revision=self.commit, dry_run=True) for f in files]
            if missing := [file for file in plan if file.will_download]:
                size = sum(file.file_size or 0 for file in missing)
                announce(f"Downloading {self.name} ({size / 1e6:,.1f} MB) from the Hugging Face hub")
            paths = [Path(hub.hf_hub_download(self.name, f, revision=self.commit)) for f in files]
        return paths[0].parents[files[0].count("/")]


def open_repository(source: str, revision: str | None) -> Repository:
    """Lists the files without downloading them. With no network, a cached copy serves."""
    if not source:
        raise InputError("the model has no `source`: give a Hugging Face repository or a path")
    folder = Path(source).expanduser()
    if folder.is_dir():
        return _on_disk(folder.resolve().name, folder)
    if source.startswith((".", "/", "~")):
        raise InputError(f"{source}: no such model file or folder")
    import huggingface_hub as hub

    try:
        with _hub_errors(source):
            info = hub.model_info(source, revision=revision)
    except BackendError as unreachable:
        config = next(_cached_snapshots(source, revision), None)
        if config is None:
            raise unreachable from None
        return _on_disk(source, config, commit=config.name)
    return Repository(source, tuple(file.rfilename for file in info.siblings or ()), info.sha or "")


def _cached_snapshots(name: str, revision: str | None) -> Iterator[Path]:
    """Newest first. Fetching by commit leaves no branch name in the cache, so unpinned, any serves."""
    from huggingface_hub import constants, file_download

    root = Path(constants.HF_HUB_CACHE) / file_download.repo_folder_name(repo_id=name, repo_type="model")
    branch = root / "refs" / (revision or "main")
    pattern = branch.read_text().strip() if branch.is_file() else revision or "*"
    return iter(sorted(root.glob(f"snapshots/{pattern}"), key=lambda path: -path.stat().st_mtime))


def _on_disk(name: str, folder: Path, commit: str = "") -> Repository:
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return Repository(name, tuple(files), commit, folder)


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.HFValidationError:
        raise InputError(f"{name}: neither a path nor a Hugging Face repository (org/name)") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{name}: the Hugging Face repository has no such revision") from None
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise InputError(
                f"{name}: no such model on the Hugging Face hub, or no access to it (HTTP {status});"
                " check the name, and set HF_TOKEN if it is gated"
            ) from None
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise BackendError(f"{name}: cannot fetch it from the Hugging Face hub: {cause}") from error
