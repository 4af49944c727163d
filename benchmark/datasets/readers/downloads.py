"""Pinned, checksummed files in the data directory.

pooch and `hf_hub_download` do not fit: both overwrite a local file whose hash differs, pooch has no git blob
hash and decompresses a .gz file that is served with `Content-Encoding: gzip`, and `hf_hub_download` does not
verify a checksum.
"""

from __future__ import annotations

import gzip
import hashlib
import io
import zlib
from dataclasses import dataclass
from pathlib import Path

from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.directories import check_downloads_enabled, get_data_directory
from graphtextack.benchmark.runtime.errors import DataError, StoreError
from graphtextack.benchmark.runtime.files import write_atomically

_MAGIC_BYTES = {".gz": b"\x1f\x8b", ".zip": b"PK"}
_HTML_PREFIXES = (b"<!doctype html", b"<html")
# The number of leading bytes from which a file's type is detected.
_PREFIX_BYTE_COUNT = 512
_CHUNK_BYTE_COUNT = 2**20
_TIMEOUT_SECONDS = 30
_RETRY_COUNT = 4
_RETRY_STATUS_CODES = (429, 500, 502, 503, 504)
_RETRY_BACKOFF_SECONDS = 0.25
_MAX_RETRY_AFTER_SECONDS = 120


@dataclass(frozen=True)
class Download:
    """A file of a data set.

    Attributes:
        directory: The subdirectory of the data directory that holds the file.
        url: The file's address, whose last segment is the local filename.
        checksum: `sha256:HEX`, or `git:HEX` for a git blob hash. With None, only the file's type is checked.
    """

    directory: str
    url: str
    checksum: str | None

    @property
    def path(self) -> Path:
        return get_data_directory() / self.directory / self.url.rpartition("/")[2]

    def fetch_file(self) -> Path:
        """Return the path of the verified file, and download it first if it is absent.

        An existing file is never overwritten. Raises `DataError` if it is corrupt or the download fails.
        """
        if not self.path.exists():
            check_downloads_enabled(self.path.name)
            self._download_file()
            return self.path
        with self.path.open("rb") as file:
            defect = self._find_defect(file)
        if defect:
            raise DataError(
                f"{self.path} is corrupt: {defect}. Delete it to download it again, or replace it with {self.url}"
            )
        return self.path

    def _download_file(self) -> None:
        """Receive the file into memory, and write it only once it is verified."""
        import urllib3

        hint = f"Download {self.url} manually and save it as {self.path}"
        progress.report_note(f"downloading {self.url}")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            content = _request_content(self.url, self.path)
            if defect := self._find_defect(io.BytesIO(content)):
                raise DataError(f"the download of {self.path.name} is corrupt: {defect}. {hint}")
            write_atomically(self.path, content)
        except (OSError, EOFError, StoreError, zlib.error, urllib3.exceptions.HTTPError) as error:
            raise DataError(f"cannot download {self.path.name} ({_describe_error(error)}). {hint}") from error

    def _find_defect(self, file: io.BufferedIOBase) -> str | None:
        """Return why `file` does not have the expected content, or None."""
        if self.checksum is None:
            return _find_type_defect(file.read(_PREFIX_BYTE_COUNT), self.path.suffix)
        algorithm = self.checksum.partition(":")[0]
        actual_checksum = f"{algorithm}:{_compute_digest(file, algorithm)}"
        if actual_checksum != self.checksum:
            return f"its checksum is {actual_checksum}, expected {self.checksum}"
        return None


def format_github_url(repository: str, commit: str, path: str) -> str:
    """Return the address of the raw file or directory `path` in `repository` (`owner/name`) at `commit`."""
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"


def _request_content(url: str, path: Path) -> bytes:
    """Return the content at `url` for the local file `path`. Rate limits and server errors are retried."""
    import requests
    import urllib3

    retry = urllib3.Retry(
        total=_RETRY_COUNT,
        connect=0,
        status_forcelist=_RETRY_STATUS_CODES,
        backoff_factor=_RETRY_BACKOFF_SECONDS,
        retry_after_max=_MAX_RETRY_AFTER_SECONDS,
        raise_on_status=False,
    )
    body = io.BytesIO()
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        response = session.get(
            url, stream=True, timeout=_TIMEOUT_SECONDS, headers={"Accept-Encoding": "identity"}
        )
        response.raise_for_status()
        byte_count = int(response.headers.get("content-length", 0))
        with progress.track_progress(path.name, byte_count) as advance_progress:
            for chunk in response.raw.stream(_CHUNK_BYTE_COUNT, decode_content=False):
                body.write(chunk)
                advance_progress(len(chunk))
    if response.headers.get("content-encoding") == "gzip":
        return _decode_gzip_body(body.getvalue(), path.suffix)
    return body.getvalue()


def _decode_gzip_body(body: bytes, suffix: str) -> bytes:
    """Undo `Content-Encoding: gzip`, unless the header only describes the compression of a .gz file itself."""
    decoded = gzip.decompress(body)
    if suffix == ".gz" and not decoded.startswith(_MAGIC_BYTES[".gz"]):
        return body
    return decoded


def _compute_digest(file: io.BufferedIOBase, algorithm: str) -> str:
    if algorithm != "git":
        return hashlib.file_digest(file, algorithm).hexdigest()
    byte_count = file.seek(0, io.SEEK_END)
    file.seek(0)
    blob_header = b"blob %d\0" % byte_count
    return hashlib.file_digest(file, lambda: hashlib.sha1(blob_header)).hexdigest()


def _find_type_defect(prefix: bytes, suffix: str) -> str | None:
    """Return why a file that starts with `prefix` is not of the type `suffix`, or None."""
    if suffix != ".html" and prefix.lstrip().lower().startswith(_HTML_PREFIXES):
        return "it is a web page"
    if not prefix or not prefix.startswith(_MAGIC_BYTES.get(suffix, b"")):
        return f"it is not a {suffix} file"
    return None


def _describe_error(error: Exception) -> str:
    import requests
    import urllib3

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"HTTP {error.response.status_code}"
    if isinstance(error, requests.RequestException):
        return "no connection"
    if isinstance(error, urllib3.exceptions.HTTPError):
        return "the connection closed before the response was complete"
    return str(getattr(error, "strerror", None) or error)
