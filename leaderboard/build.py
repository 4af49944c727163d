"""Generation of the published tables, plots and pages, which depend on the published results alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from graphtextack.benchmark.runtime.errors import DataError
from graphtextack.benchmark.runtime.files import write_all_or_nothing
from graphtextack.benchmark.store.ensemble import append_ensemble_records
from graphtextack.benchmark.store.published import get_cell_path
from graphtextack.benchmark.store.record import Record
from graphtextack.benchmark.store.results import load_runs
from graphtextack.leaderboard.analysis.aggregation import ComparisonGroup, aggregate_records
from graphtextack.leaderboard.analysis.paper_agreement import compare_with_paper
from graphtextack.leaderboard.rendering.html import render_html_page
from graphtextack.leaderboard.rendering.latex import render_latex_tables
from graphtextack.leaderboard.rendering.leaderboard_page import (
    format_plot_file_name,
    render_leaderboard_page,
    render_readme_excerpt,
)
from graphtextack.leaderboard.rendering.paper_page import render_paper_page
from graphtextack.leaderboard.rendering.plots import Plot
from graphtextack.leaderboard.sections import abridge_section, build_readme_tables, build_sections
from graphtextack.leaderboard.tables.formatting import format_count

# All paths are relative to the root of a checkout.
RESULTS_DIRECTORY = Path("leaderboard/results")
_README_PATH = Path("README.md")
_LEADERBOARD_PAGE_PATH = Path("docs/leaderboard.md")
_PAPER_PAGE_PATH = Path("docs/paper.md")
_ASSET_DIRECTORY = Path("docs/leaderboard")

_README_EXCERPT_PATTERN = re.compile(r"(?<=<!-- leaderboard -->\n).*?(?=<!-- /leaderboard -->)", re.DOTALL)
_TITLE = "The graphtextack leaderboard"


def rebuild_generated_files(root: Path, *, write: bool) -> list[Path]:
    """Find the generated files under `root` that do not match its results, and update them if `write`.

    Returns:
        The paths of those files, relative to `root`.

    Raises:
        DataError: A result file is corrupt, or the tables cannot be built from the results.
    """
    records = load_runs([root / RESULTS_DIRECTORY]).raise_if_corrupt().records
    changes = plan_rebuild(root, records)
    if write:
        write_all_or_nothing(changes)
    return [path.relative_to(root) for path in changes]


def plan_rebuild(root: Path, records: Sequence[Record]) -> dict[Path, bytes | None]:
    """Return the new content of each generated file under `root` that does not match `records`.

    The content is None for an obsolete plot, which is to be deleted.

    Raises:
        DataError: The tables cannot be built from `records`.
    """
    # This is the order in which `load_runs` reads published runs, so a submission and a rebuild agree.
    sorted_records = sorted(
        records, key=lambda record: (get_cell_path(root, record.config), record.config.seed)
    )
    readme_path = root / _README_PATH
    try:
        readme = readme_path.read_text("utf-8") if readme_path.exists() else ""
        texts = _render_files(sorted_records, readme)
        contents = {root / path: text.encode() for path, text in texts.items()}
    except (ValueError, ArithmeticError, LookupError, TypeError) as error:
        raise DataError(
            f"cannot build the tables under {root} from {len(records)} records, so nothing is written: {error!r}"
        ) from error
    changes: dict[Path, bytes | None] = {
        path: content for path, content in contents.items() if not _has_content(path, content)
    }
    obsolete_plots = set((root / _ASSET_DIRECTORY).glob("*.svg")) - set(contents)
    return changes | dict.fromkeys(sorted(obsolete_plots))


def _has_content(path: Path, content: bytes) -> bool:
    """Return whether `path` exists and equals `content`, apart from the style of its line endings."""
    return path.exists() and path.read_text("utf-8").encode() == content


def _render_files(records: Sequence[Record], readme: str) -> dict[Path, str]:
    """Return the text of each generated file by its relative path. `readme` is the current README."""
    comparison_groups = aggregate_records(append_ensemble_records(records))
    sections = build_sections(comparison_groups, records)
    abridged_sections = list(map(abridge_section, sections))
    tables = [table for section in abridged_sections for table in section.tables]
    plots = [plot for section in abridged_sections for plot in section.plots]
    introduction = (
        "The accuracy of LLM-enhanced GNNs on text-attributed graphs under attack, with and without defenses, "
        f"from {format_count(len(records), 'published run')}. Poisoning is the ranked setting."
    )
    texts = {
        _LEADERBOARD_PAGE_PATH: render_leaderboard_page(
            _TITLE, introduction, abridged_sections, _ASSET_DIRECTORY.name
        ),
        _PAPER_PAGE_PATH: render_paper_page(compare_with_paper(comparison_groups)),
        _ASSET_DIRECTORY / "index.html": render_html_page(_TITLE, introduction, sections),
        _ASSET_DIRECTORY / "tables.tex": render_latex_tables(tables),
    }
    for plot in plots:
        texts[_ASSET_DIRECTORY / format_plot_file_name(plot)] = plot.svg
    if _README_EXCERPT_PATTERN.search(readme):
        texts[_README_PATH] = _replace_readme_excerpt(readme, comparison_groups, plots)
    return {path: text.rstrip("\n") + "\n" for path, text in texts.items()}


def _replace_readme_excerpt(
    readme: str, comparison_groups: Sequence[ComparisonGroup], plots: Sequence[Plot]
) -> str:
    tables = build_readme_tables(comparison_groups)
    accuracy_plots = [plot for plot in plots if plot.kind == "accuracy"]
    excerpt = render_readme_excerpt(tables, accuracy_plots, _ASSET_DIRECTORY.as_posix())
    replacement = f"\n{excerpt}\n\n" if excerpt else "\n"
    # A function prevents `sub` from interpreting the backslashes in the replacement.
    return _README_EXCERPT_PATTERN.sub(lambda _: replacement, readme)
