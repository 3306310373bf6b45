"""From a model's `source` to a GGUF file on this machine."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from harness.backends.base import Announce, ModelSpec
from harness.backends.embedded.hub import Repository, open_repository
from harness.errors import BackendError, InputError
from harness.paths import cache_dir

DEFAULT_QUANTIZATION = "q8_0"
CONVERTIBLE = ("q8_0", "q4_0", "f16")
_CONVERTER_VERSION = 1  # part of a converted file's name: raise it when the output changes
_TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "generation_config.json",
)
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")


@dataclass(frozen=True, slots=True)
class ModelFile:
    path: Path
    revision: str = ""  # the hub's commit

    @property
    def size(self) -> int:
        whole = _SHARD.sub("", self.path.name)
        return sum(p.stat().st_size for p in self.path.parent.iterdir() if _SHARD.sub("", p.name) == whole)


def resolve(spec: ModelSpec, announce: Announce) -> ModelFile:
    path = Path(spec.source).expanduser()
    if path.is_file():
        return ModelFile(path)
    if spec.source.endswith(".gguf"):
        parts = spec.source.split("/", 2)
        if len(parts) < 3 or spec.source.startswith((".", "/", "~")):
            raise InputError(f"{spec.source}: no such model file")
        return _fetch_gguf(open_repository("/".join(parts[:2]), spec.revision), parts[2], announce)
    repository = open_repository(spec.source, spec.revision)
    quantization = (spec.quantization or DEFAULT_QUANTIZATION).lower()
    if repository.matching("model*.safetensors"):
        if quantization not in CONVERTIBLE:
            raise InputError(
                f"{repository.name}: safetensors convert to {', '.join(CONVERTIBLE)}, not {quantization!r};"
                " for other quantizations give a GGUF repository"
            )
        return converted(repository, quantization, announce)
    return _fetch_gguf(repository, pick_gguf(repository, quantization), announce)


def pick_gguf(repository: Repository, quantization: str) -> str:
    """The one file, or first shard, whose name ends with the quantization."""
    builds: dict[str, str] = {}
    for file in sorted(repository.files):
        if file.endswith(".gguf") and "mmproj" not in file.lower():  # mmproj is a vision encoder
            builds.setdefault(_SHARD.sub("", file), file)
    if not builds:
        raise InputError(f"{repository.name}: holds neither model.safetensors nor a GGUF file")
    ending = re.compile(rf"(^|[-._/]){re.escape(quantization)}\.gguf$", re.IGNORECASE)
    found = [file for build, file in builds.items() if ending.search(build)]
    if len(found) != 1:
        raise InputError(
            f"{repository.name}: {'several files match' if found else 'no file matches'} the quantization"
            f" {quantization!r}; set `quantization`, or add one of these to `source`:"
            f" {', '.join(found or builds.values())}"
        )
    return found[0]


def _fetch_gguf(repository: Repository, file: str, announce: Announce) -> ModelFile:
    if file not in repository.files:
        raise InputError(f"{repository.name}: has no file {file}")
    shards = sorted(other for other in repository.files if _SHARD.sub("", other) == _SHARD.sub("", file))
    return ModelFile(repository.fetch(shards, announce) / shards[0], repository.commit)


def converted(repository: Repository, quantization: str, announce: Announce) -> ModelFile:
    """The safetensors as a file in the cache, which is written on first use."""
    files = repository.matching("config.json", "model*.safetensors", *_TOKENIZER_FILES)
    stem = f"{repository.name.replace('/', '--')}-{_identity(repository, files)}"
    target = cache_dir() / "models" / f"{stem}-v{_CONVERTER_VERSION}-{quantization}.gguf"
    if target.exists():
        return ModelFile(target, repository.commit)
    from harness.backends.weights.convert import convert, read_config

    if missing := {"config.json", "tokenizer.json"}.difference(files):
        raise InputError(f"{repository.name}: has no {' or '.join(sorted(missing))}")
    # An unsupported model is refused before its weights are downloaded.
    read_config(repository.fetch(["config.json"], lambda _: None), repository.name, quantization)
    partial = target.with_suffix(".partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                folder = repository.fetch(files, announce)
                announce(f"Converting {repository.name} to {quantization}, once, in {target.parent}")
                try:
                    convert(folder, repository.name, quantization, partial)
                    partial.replace(target)
                finally:
                    partial.unlink(missing_ok=True)
    except OSError as error:
        raise BackendError(f"{target}: cannot write the converted model: {error}") from error
    return ModelFile(target, repository.commit)


def _identity(repository: Repository, files: list[str]) -> str:
    """Changes whenever the weights may have, so that a retrained checkpoint is converted again."""
    if repository.commit or repository.folder is None:
        return repository.commit[:12]
    paths = [(repository.folder / file).resolve() for file in files]
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:12]
