"""Tables and plots as one self-contained HTML page."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256

from graphtextack.leaderboard.rendering.section import Section
from graphtextack.leaderboard.rendering.templating import TEMPLATE_DIRECTORY, create_environment

# The filters in descending priority, each with the value to select initially if a table has it.
_PREFERRED_FACETS = {"data set": "cora", "target": "gcn", "setting": "poisoning", "defense": "none"}


def render_html_page(
    title: str, introduction: str, sections: Sequence[Section], notes: Sequence[str] = ()
) -> str:
    """Return a page with `title`, `introduction`, the `sections` that have tables, and a list of `notes`."""
    visible_sections = [section for section in sections if section.tables]
    table_facets = [table.facets for section in sections for table in section.tables if table.facets]
    script = (TEMPLATE_DIRECTORY / "page.js").read_text("utf-8")
    environment = create_environment()
    environment.filters["encode_base64"] = lambda text: b64encode(text.encode()).decode()
    return environment.get_template("page.html").render(
        title=title,
        introduction=introduction,
        sections=visible_sections,
        notes=notes,
        filters=_collect_filter_values(table_facets),
        initial_facets=_select_initial_facets(table_facets),
        style=(TEMPLATE_DIRECTORY / "page.css").read_text("utf-8"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _collect_filter_values(table_facets: Sequence[dict[str, str]]) -> dict[str, list[str]]:
    """Return the values of each facet that has more than one."""
    values_by_filter = {}
    for name in _PREFERRED_FACETS:
        values = list(dict.fromkeys(facets[name] for facets in table_facets if name in facets))
        if len(values) > 1:
            values_by_filter[name] = values
    return values_by_filter


def _select_initial_facets(table_facets: Sequence[dict[str, str]]) -> dict[str, str]:
    """Return the facets closest to the preferred ones, so that the page initially shows a table."""

    def list_matches(facets: dict[str, str]) -> list[bool]:
        return [facets.get(name) == value for name, value in _PREFERRED_FACETS.items()]

    return max(table_facets, key=list_matches, default={})
