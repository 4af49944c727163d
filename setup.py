"""Stops an install on an unsupported Python before any download. pyproject.toml holds the metadata."""

import platform
import sys

from setuptools import setup

if sys.version_info[:2] != (3, 14):
    sys.exit(
        f"graphtextack needs Python 3.14, and this is Python {platform.python_version()}. "
        "3.14 is the newest version on which PyTorch Geometric 2.8.1 can construct its layers. "
        "Create the environment with `python3.14 -m venv .venv`."
    )

setup()
