"""A worker executes the plugin source that the client has loaded."""

from pathlib import Path

from plugins import run_grid, write_attack


def test_worker_imports_helper_module_without_its_file():
    Path("node_count.py").write_text("NODE_COUNT = 2")
    write_attack("os.remove('node_count.py')\nfrom node_count import NODE_COUNT as count")
    assert run_grid(jobs=1).nodes_added.item() == 2
