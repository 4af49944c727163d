import os
import subprocess
import sys
from pathlib import Path

import pytest

KERNEL_SOURCE = """
from graphtextack.benchmark.runtime.jit import compile_kernel

@compile_kernel
def double_value(x):
    return 2 * x

print(double_value(21), len(double_value.stats.cache_hits))
"""


@pytest.mark.parametrize("home_directory", ["home", "__pycache__/home"])
def test_compile_kernel_in_read_only_installation_compiles_once(home_directory):
    Path("installed.py").write_text(KERNEL_SOURCE)
    # A file at this path prevents the directory's creation, even for root, which ignores permissions.
    Path("__pycache__").touch()
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(Path(home_directory).absolute()))
    environment.pop("NUMBA_CACHE_DIR", None)
    outputs = [subprocess.check_output([sys.executable, "installed.py"], env=environment) for _ in range(2)]
    assert outputs == [b"42 0\n", b"42 1\n"]
