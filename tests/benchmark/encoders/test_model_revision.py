"""Revisions and the Hugging Face cache, against a mock hub on loopback."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from sentence_transformers import SentenceTransformer

from graphtextack.benchmark.encoders.model_revision import ModelRevision
from graphtextack.benchmark.runtime.errors import ConfigError

MAIN_COMMIT = "a" * 40
PINNED_COMMIT = "b" * 40


@pytest.fixture
def run_with_denying_hub(tmp_path):
    """Return a function that runs a script against a hub that answers 401, and returns output and requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_response(401)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_ETAG_TIMEOUT": str(2**31),
            "NO_PROXY": "127.0.0.1",
        }

        def run_script(script):
            process = subprocess.run(
                [sys.executable, "-c", script], env=environment, capture_output=True, text=True
            )
            return process.stdout + process.stderr, [path for path in requests if "/resolve/" in path]

        yield run_script
        server.shutdown()


def test_cached_revisions_load_without_requests(run_with_denying_hub, tiny_encoder, tmp_path):
    repository = tmp_path / "hub" / "models--owner--tiny"
    snapshot = repository / "snapshots" / MAIN_COMMIT
    SentenceTransformer(str(tiny_encoder), device="cpu").save(str(snapshot), create_model_card=False)
    (snapshot / "config_sentence_transformers.json").unlink()
    pinned_snapshot = shutil.copytree(snapshot, snapshot.with_name(PINNED_COMMIT))
    (pinned_snapshot / "config_sentence_transformers.json").write_text('{"truncate_dim": 8}')
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(MAIN_COMMIT)
    output, requests = run_with_denying_hub(
        "from graphtextack.benchmark.encoders.encoder import Encoder\n"
        f"for encoder in map(Encoder, ['owner/tiny', 'owner/tiny@{PINNED_COMMIT}']):\n"
        "    print(encoder.identity['revision'], encoder.encode(['oven']).shape[1])"
    )
    assert output.splitlines()[:2] == [f"{MAIN_COMMIT} 32", f"{PINNED_COMMIT} 8"]
    assert requests == []


def test_gated_model_error_explains_sign_in(run_with_denying_hub):
    script = "from graphtextack.benchmark.encoders.model_revision import ModelRevision\n"
    script += "ModelRevision.from_name('owner/gated')"
    output, _ = run_with_denying_hub(script)
    assert "hf auth login" in output.splitlines()[-1]


def test_huge_metadata_timeout_still_reaches_the_hub(run_with_denying_hub):
    output, requests = run_with_denying_hub(
        "from functools import partial\n"
        "from huggingface_hub import hf_hub_download\n"
        "from graphtextack.benchmark.encoders.model_revision import ModelRevision\n"
        f"ModelRevision('owner/model', '{MAIN_COMMIT}', False).load(partial(hf_hub_download, filename='config.json'))"
    )
    assert "cannot load the model 'owner/model'" in output.splitlines()[-1]
    assert requests[0] == f"/owner/model/resolve/{MAIN_COMMIT}/config.json"


def test_revision_must_be_a_commit():
    with pytest.raises(ConfigError, match="40 hexadecimal digits"):
        ModelRevision.from_name("owner/model@main")
