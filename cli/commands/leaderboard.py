"""`graphtextack leaderboard`: publish runs, and rebuild the generated tables and page."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.cli.command import Command, ExitStatus
from graphtextack.cli.output import print_line


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--root", metavar="DIR", default=".", help="repository root (default: the current directory)"
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--add", metavar="DIR", nargs="+", help="publish the runs in these directories before rebuilding"
    )
    modes.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a generated file is stale"
    )


def _handle_leaderboard(arguments: Namespace) -> ExitStatus:
    from graphtextack.leaderboard.build import RESULTS_DIRECTORY, rebuild_generated_files

    root = Path(arguments.root).expanduser()
    if not (root / RESULTS_DIRECTORY).is_dir():
        raise ConfigError(
            f"the results directory {root / RESULTS_DIRECTORY} does not exist; "
            "run this command in the repository root, or pass --root"
        )
    if arguments.add:
        return _publish_runs(arguments.add, root)
    stale_paths = rebuild_generated_files(root, write=not arguments.check)
    if not stale_paths:
        print("up to date")
        return ExitStatus.SUCCESS
    prefix = "stale" if arguments.check else "updated"
    for path in stale_paths:
        print(f"{prefix}: {path}")
    return ExitStatus.FAILURE if arguments.check else ExitStatus.SUCCESS


def _publish_runs(directories: list[str], root: Path) -> ExitStatus:
    """Publish the runs in `directories` and rebuild the tables under `root`, in one atomic write.

    The status is a failure if every run is rejected.
    """
    from graphtextack.benchmark.runtime.directories import get_cache_directory
    from graphtextack.benchmark.runtime.files import acquire_file_lock, write_all_or_nothing
    from graphtextack.benchmark.runtime.hashing import compute_hash
    from graphtextack.leaderboard.build import RESULTS_DIRECTORY, plan_rebuild
    from graphtextack.leaderboard.placement import describe_placements
    from graphtextack.leaderboard.publish import plan_publication

    lock_path = get_cache_directory() / "locks" / compute_hash(str(root.resolve()))
    with acquire_file_lock(lock_path):
        publication = plan_publication(directories, root / RESULTS_DIRECTORY)
        generated_files = plan_rebuild(root, publication.records) if publication.file_changes else {}
        placement_lines = list(describe_placements(publication.records, publication.changed_cell_keys))
        write_all_or_nothing(publication.file_changes | generated_files)
    outcome_lines = [
        f"{run_count} runs {outcome}" for outcome, run_count in publication.outcome_counts.items()
    ]
    update_lines = [f"updated: {path.relative_to(root)}" for path in generated_files]
    for line in (*outcome_lines, *publication.replacements, *placement_lines, *update_lines):
        print_line(line)
    is_all_rejected = all(outcome.startswith("left out") for outcome in publication.outcome_counts)
    return ExitStatus.FAILURE if is_all_rejected else ExitStatus.SUCCESS


COMMAND = Command(
    name="leaderboard",
    summary="rebuild the published tables and page from leaderboard/results",
    add_arguments=_add_arguments,
    handler=_handle_leaderboard,
)
