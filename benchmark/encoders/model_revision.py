"""Resolution of a pretrained model's name or directory to a revision, and loading of that revision."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any

from graphtextack.benchmark.runtime.directories import are_downloads_enabled, check_downloads_enabled
from graphtextack.benchmark.runtime.errors import ConfigError, DataError
from graphtextack.benchmark.runtime.hashing import compute_hash, hash_file

# A transformer has the first file. A static embedding model has only the second.
_MARKER_FILES = ("config.json", "modules.json")
_TOKENIZER_FILES = ("tokenizer.json", "vocab.*", "*.model")
# Timeouts in seconds of a metadata request, for a model that is cached and for one that is not.
_CACHED_TIMEOUT = 5
_UNCACHED_TIMEOUT = 300
# Users of slow mirrors set HF_HUB_ETAG_TIMEOUT to a huge value, which overflows `poll` on a new connection.
MAX_TIMEOUT = 86_400
_MAX_MESSAGE_LENGTH = 300


@dataclass(frozen=True)
class ModelRevision:
    """A pretrained model at a fixed revision.

    Attributes:
        name: A Hugging Face repository, or the path of a directory.
        revision: The repository's commit, or the hash of the directory's files.
        is_directory: Whether `name` is a directory.
    """

    name: str
    revision: str
    is_directory: bool

    @classmethod
    def from_name(cls, name: str) -> ModelRevision:
        """Resolve `name`: a directory, `NAME` or `NAME@COMMIT`. A cached model is resolved without the network.

        Raises `DataError` if the model cannot be found, and `ConfigError` if the commit is malformed.
        """
        directory = Path(name).expanduser()
        if directory.is_dir():
            return cls(str(directory), hash_directory(directory), is_directory=True)
        model_name, commit = parse_revision(name)
        repositories = _list_candidate_repositories(model_name)
        for repository in repositories:
            if snapshot := _find_cached_snapshot(repository, commit):
                return cls(repository, snapshot.name, is_directory=False)
        check_downloads_enabled(name)
        errors = []
        for repository in repositories:
            try:
                return cls(repository, _download_marker_file(repository, commit), is_directory=False)
            except Exception as error:  # The client raises hub errors, HTTP errors and OSError.
                errors.append(error)
        # A download by commit does not record which commit `main` is.
        for repository in repositories:
            if commit is None and (snapshot := _find_latest_snapshot(repository)):
                return cls(repository, snapshot.name, is_directory=False)
        raise DataError(
            f"cannot find the model {name!r}: it is not a directory, and Hugging Face did not supply it "
            f"({_describe_hub_error(errors[-1])})"
        )

    def read_sentence_transformers_config(self) -> dict[str, Any]:
        """Return the content of config_sentence_transformers.json, or {} if the model has no such file."""
        filename = "config_sentence_transformers.json"
        if not self.is_directory and not (self._directory / "modules.json").exists():
            # modules.json comes last, so that its presence shows that the other file was requested.
            self._download_optional_files(filename, "modules.json")
        path = self._directory / filename
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (OSError, ValueError, TypeError) as error:
            raise DataError(f"cannot read {path}: {error}") from error

    def load[T](self, load_model: Callable[..., T]) -> T:
        """Return `load_model(name, **options)`, with options that pin the revision and prefer cached files.

        `load_model` is a function such as `AutoModel.from_pretrained`. Raises `DataError` if it fails.
        """
        try:
            with _suppress_transformers_output(), _configure_hub_client():
                if self.is_directory:
                    return load_model(self.name)
                if self._has_tokenizer_files:
                    with suppress(OSError, ValueError, TypeError):  # A required file is not cached.
                        return load_model(self.name, revision=self.revision, local_files_only=True)
                return load_model(self.name, revision=self.revision)
        except (OSError, ValueError) as error:
            raise DataError(f"cannot load the model {self.name!r}: {_describe_hub_error(error)}") from error

    @property
    def _directory(self) -> Path:
        """The model's directory, or its snapshot in the Hugging Face cache."""
        return Path(self.name) if self.is_directory else _get_snapshots_directory(self.name) / self.revision

    @property
    def _has_tokenizer_files(self) -> bool:
        """Whether tokenizer files are present. Without them, transformers silently uses an empty vocabulary."""
        return any(any(self._directory.rglob(pattern)) for pattern in _TOKENIZER_FILES)

    def _download_optional_files(self, *filenames: str) -> None:
        """Download those of `filenames` that exist. An unreachable hub costs one request each, with no retry."""
        from huggingface_hub import try_to_load_from_cache

        if not are_downloads_enabled():
            return
        is_cached = self._has_tokenizer_files
        timeout = _CACHED_TIMEOUT if is_cached else _UNCACHED_TIMEOUT
        for filename in filenames:
            if try_to_load_from_cache(self.name, filename, revision=self.revision) is not None:
                continue
            try:
                _download_file(self.name, filename, self.revision, timeout)
            except Exception as error:
                is_absent = _get_status_code(error) in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
                if not is_cached and not is_absent:
                    cause = _describe_hub_error(error)
                    raise DataError(f"cannot download {filename} of {self.name!r}: {cause}") from error


def parse_revision(name: str) -> tuple[str, str | None]:
    """Split `name`, which is `NAME@COMMIT` or `NAME`, into the model's name and the commit or None."""
    model_name, separator, commit = name.rpartition("@")
    if not separator:
        return name, None
    if not re.fullmatch("[0-9a-f]{40}", commit):
        raise ConfigError(f"the revision in {name!r} must be a commit hash of 40 hexadecimal digits")
    return model_name, commit


def _list_candidate_repositories(model_name: str) -> list[str]:
    """Return the repositories that `model_name` can denote. sentence-transformers lets its models omit the owner."""
    if "/" in model_name:
        return [model_name]
    return [f"sentence-transformers/{model_name}", model_name]


def _get_snapshots_directory(repository: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}" / "snapshots"


def _find_cached_snapshot(repository: str, commit: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for filename in _MARKER_FILES:
        with suppress(ValueError):  # `repository` is not a valid repository id.
            path = try_to_load_from_cache(repository, filename, revision=commit)
            if isinstance(path, str):
                return Path(path).parent
    return None


def _find_latest_snapshot(repository: str) -> Path | None:
    snapshots = _get_snapshots_directory(repository).glob("*")
    return max(snapshots, key=lambda path: path.stat().st_mtime_ns, default=None)


def _download_marker_file(repository: str, commit: str | None) -> str:
    """Download the first of `_MARKER_FILES` that the repository has, and return its commit."""
    errors = []
    for filename in _MARKER_FILES:
        try:
            return _download_file(repository, filename, commit, _UNCACHED_TIMEOUT).parent.name
        except Exception as error:
            errors.append(error)
    raise errors[0]


def _download_file(repository: str, filename: str, commit: str | None, timeout: float) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    with _configure_hub_client():
        # Unlike the download, this request reports the cause of a failure and is not retried.
        get_hf_file_metadata(hf_hub_url(repository, filename, revision=commit), timeout=timeout)
        return Path(hf_hub_download(repository, filename, revision=commit))


def _get_status_code(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _describe_hub_error(error: BaseException) -> str:
    message = " ".join(str(error).split())[:_MAX_MESSAGE_LENGTH]
    if _get_status_code(error) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) or "gated" in message:
        return f"{message}; for a gated or private model, request access and sign in with `hf auth login`"
    return message


def hash_directory(directory: Path) -> str:
    """Return a hash of the relative paths and the contents of the files under `directory`, except hidden ones."""
    files = []
    for path in sorted(directory.rglob("*")):
        relative_path = path.relative_to(directory)
        if path.is_file() and not any(part.startswith(".") for part in relative_path.parts):
            files.append((relative_path.as_posix(), _hash_file(path.resolve(), path.stat().st_ctime_ns)))
    return compute_hash(files)


@cache
def _hash_file(path: Path, change_time: int) -> str:
    """Return the hash of the file at `path`. `change_time` is only part of the cache key."""
    return hash_file(path)


@contextmanager
def _suppress_transformers_output() -> Iterator[None]:
    from transformers.utils import logging as transformers_logging

    verbosity = transformers_logging.get_verbosity()
    has_progress_bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if has_progress_bars:
            transformers_logging.enable_progress_bar()


@contextmanager
def _configure_hub_client() -> Iterator[None]:
    """Suppress the client's warnings about retries and tokens, and limit its metadata timeout."""
    from huggingface_hub import constants

    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    timeout = constants.HF_HUB_ETAG_TIMEOUT
    logger.setLevel(logging.ERROR)
    constants.HF_HUB_ETAG_TIMEOUT = min(timeout, MAX_TIMEOUT)
    try:
        yield
    finally:
        logger.setLevel(level)
        constants.HF_HUB_ETAG_TIMEOUT = timeout
