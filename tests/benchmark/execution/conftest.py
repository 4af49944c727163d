import sys

import pytest


@pytest.fixture(autouse=True)
def restored_sys_path(monkeypatch):
    """A copy of `sys.path`, because loading a plugin appends its directory."""
    monkeypatch.setattr(sys, "path", list(sys.path))
