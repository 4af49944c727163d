import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest

POLL_INTERVAL_SECONDS = 0.01


class FileServer(NamedTuple):
    directory: Path
    url: str


class SilentFileHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def server_factory(tmp_path, monkeypatch):
    """A function that serves a handler class on loopback and returns its URL. The data directory is empty."""
    monkeypatch.setenv("GRAPHTEXTACK_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ExitStack() as stack:

        def start_server(handler_class):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler_class))
            threading.Thread(target=server.serve_forever, args=(POLL_INTERVAL_SECONDS,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield start_server


@pytest.fixture
def file_server(server_factory, tmp_path):
    """An empty directory, and the URL at which it is served."""
    directory = tmp_path / "served"
    directory.mkdir()
    return FileServer(directory, server_factory(partial(SilentFileHandler, directory=directory)))
