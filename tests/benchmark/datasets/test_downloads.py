import gzip
import hashlib
import socket
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

import pytest

from graphtextack.benchmark.datasets.readers.downloads import Download
from graphtextack.benchmark.runtime.errors import DataError

CONTENT = b"hello\n"
GZIP_CONTENT = gzip.compress(CONTENT)
SHA256 = "sha256:" + hashlib.sha256(CONTENT).hexdigest()
GIT_BLOB = "git:ce013625030ba8dba906f756967f9e9ca394464a"  # `echo hello | git hash-object --stdin`


class Response(NamedTuple):
    status: int
    headers: dict
    body: bytes


@pytest.fixture
def download_factory(server_factory):
    """A function that returns a `Download` without a checksum, whose server sends the given responses in order."""
    pending_responses = []

    class ScriptedHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            response = pending_responses.pop(0)
            self.send_response(response.status)
            for key, value in ({"Content-Length": len(response.body)} | response.headers).items():
                self.send_header(key, value)
            self.end_headers()
            self.wfile.write(response.body)

        def log_message(self, *arguments):
            pass

    base_url = server_factory(ScriptedHandler)

    def create_download(filename, *responses):
        pending_responses.extend(responses)
        return Download("dataset", f"{base_url}/{filename}", None)

    return create_download


def assert_fetch_error_names_cause(base_url, cause):
    download = Download("dataset", f"{base_url}/a.txt", SHA256)
    with pytest.raises(DataError) as error_info:
        download.fetch_file()
    for expected_text in (cause, download.url, str(download.path)):
        assert expected_text in str(error_info.value)


@pytest.mark.parametrize("checksum", [SHA256, GIT_BLOB])
def test_fetch_called_twice_downloads_once(file_server, checksum):
    served_path = file_server.directory / "a.txt"
    served_path.write_bytes(CONTENT)
    download = Download("dataset", f"{file_server.url}/a.txt", checksum)
    assert download.fetch_file().read_bytes() == CONTENT
    served_path.unlink()
    assert download.fetch_file().read_bytes() == CONTENT


@pytest.mark.parametrize("checksum", [SHA256, GIT_BLOB])
def test_fetch_with_checksum_mismatch_stores_nothing(file_server, checksum):
    (file_server.directory / "a.txt").write_text("<html>an error page</html>")
    download = Download("dataset", f"{file_server.url}/a.txt", checksum)
    with pytest.raises(DataError, match=rf"download of a\.txt is corrupt: .* expected {checksum}"):
        download.fetch_file()
    assert not list(download.path.parent.iterdir())


def test_fetch_with_corrupt_local_file_raises_without_overwriting(file_server):
    (file_server.directory / "a.txt").write_bytes(CONTENT)
    download = Download("dataset", f"{file_server.url}/a.txt", SHA256)
    download.path.parent.mkdir(parents=True)
    download.path.write_text("hel")
    with pytest.raises(DataError, match=r"a\.txt is corrupt"):
        download.fetch_file()
    assert download.path.read_text() == "hel"


def test_fetch_with_http_error_names_status(file_server):
    assert_fetch_error_names_cause(file_server.url, "HTTP 404")


@pytest.mark.usefixtures("server_factory")
def test_fetch_with_refused_connection_names_cause():
    # A port that is bound but not listening refuses connections.
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        port = bound_socket.getsockname()[1]
        assert_fetch_error_names_cause(f"http://127.0.0.1:{port}", "no connection")


def test_fetch_with_write_error_stores_nothing(download_factory, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError("No space left")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    download = download_factory("a.txt", Response(200, {}, CONTENT))
    with pytest.raises(DataError, match=r"cannot download a\.txt .*No space left"):
        download.fetch_file()
    assert not list(download.path.parent.iterdir())


@pytest.mark.parametrize(
    ("filename", "body", "expected_content"),
    [
        pytest.param("a.gz", GZIP_CONTENT, GZIP_CONTENT, id="mislabelled"),
        pytest.param("a.gz", gzip.compress(GZIP_CONTENT), GZIP_CONTENT, id="compressed twice"),
        pytest.param("a.txt", GZIP_CONTENT, CONTENT, id="text"),
    ],
)
def test_fetch_with_gzip_content_encoding_stores_original_file(
    download_factory, filename, body, expected_content
):
    download = download_factory(filename, Response(200, {"Content-Encoding": "gzip"}, body))
    assert download.fetch_file().read_bytes() == expected_content


def test_fetch_with_transient_errors_retries(download_factory):
    download = download_factory(
        "a.gz",
        Response(429, {"Retry-After": 1}, b""),
        Response(503, {}, b""),
        Response(200, {}, GZIP_CONTENT),
    )
    assert download.fetch_file().read_bytes() == GZIP_CONTENT


@pytest.mark.parametrize(
    ("filename", "headers", "body", "message"),
    [
        pytest.param("a.csv", {}, b"<!DOCTYPE html><p>Sign in", "it is a web page", id="html"),
        pytest.param("a.zip", {}, b"quota exceeded", r"not a \.zip file", id="wrong type"),
        pytest.param(
            "a.gz", {"Content-Length": 999}, GZIP_CONTENT, "closed before the response", id="truncated"
        ),
    ],
)
def test_fetch_with_invalid_body_stores_nothing(download_factory, filename, headers, body, message):
    download = download_factory(filename, Response(200, headers, body))
    with pytest.raises(DataError, match=message):
        download.fetch_file()
    assert not list(download.path.parent.iterdir())
