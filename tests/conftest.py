"""Fixtures and settings for all tests."""

import importlib.util
import os
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from huggingface_hub import constants
from hypothesis import HealthCheck, Phase, settings

import factories
from graphtextack.benchmark.encoders.model_revision import MAX_TIMEOUT
from graphtextack.benchmark.runtime.directories import get_cache_directory
from graphtextack.cli.main import main
from measure import textattack_offline

settings.register_profile(
    "seeded",
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
torch.set_num_threads(1)

USER_CACHE_DIRECTORY = get_cache_directory()


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture(autouse=True)
def isolated_directories(tmp_path, monkeypatch):
    """A separate cache directory and working directory for every test."""
    monkeypatch.setenv("GRAPHTEXTACK_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def real_data(isolated_directories, monkeypatch):
    """The downloaded data sets, with the user's cache directory, because encoding them takes minutes."""
    if not os.environ.get("GRAPHTEXTACK_DATA"):
        pytest.skip("set GRAPHTEXTACK_DATA to a directory with the downloaded data sets")
    monkeypatch.setenv("GRAPHTEXTACK_CACHE", str(USER_CACHE_DIRECTORY))


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The directory of an untrained one-layer BERT."""
    return factories.save_tiny_encoder(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def tiny_writer(tiny_encoder, tmp_path_factory):
    """The directory of an untrained GPT-2 with the vocabulary of `tiny_encoder`."""
    return factories.save_tiny_writer(tmp_path_factory.mktemp("writer"), tiny_encoder)


@pytest.fixture
def cli(capsys):
    """A function that executes a command in this process. For `run`, `--jobs` defaults to 0."""

    def run_command(*arguments):
        argv = [str(argument) for argument in arguments]
        if argv[0] == "run" and "--jobs" not in argv:
            argv += ["--jobs", "0"]
        capsys.readouterr()  # Discard earlier output.
        status = main(argv)
        output = capsys.readouterr()
        return CommandResult(status, output.out, output.err)

    return run_command


def pytest_configure():
    # Some tests load a reference model directly with its library, which bypasses the harness's timeout limit.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT)
    if importlib.util.find_spec("textattack"):
        textattack_offline.prepare_offline_environment()
    # Every test changes the working directory, so the path must be absolute.
    if data_directory := os.environ.get("GRAPHTEXTACK_DATA"):
        os.environ["GRAPHTEXTACK_DATA"] = str(Path(data_directory).expanduser().resolve())
