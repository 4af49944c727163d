"""A real text graph that needs no download: the installed SciPy's documentation."""

import importlib
import inspect
import re
from collections.abc import Container, Iterator

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph

# The public modules whose functions and classes are the nodes. A node's label is its top-level sub-package.
MODULES = (
    "fft",
    "integrate",
    "interpolate",
    "linalg",
    "ndimage",
    "optimize",
    "signal",
    "signal.windows",
    "sparse",
    "sparse.csgraph",
    "sparse.linalg",
    "spatial",
    "spatial.distance",
    "special",
    "stats",
    "cluster.hierarchy",
    "cluster.vq",
)
MAX_WORD_COUNT = 60
# The body of a numpydoc "See Also" section, up to the next section heading.
_SEE_ALSO_PATTERN = r"(?ims)^See Also\n-+\n(.*?)(?=^\S[^\n]*\n-{3,}$|\Z)"


class ScipyDocs(Dataset):
    """The installed SciPy's functions and classes, linked by their cross-references; needs no download.

    A text is a docstring's opening 60 words and a label is the sub-package. It changes with SciPy's version.
    """

    name = "scipy-docs"

    def load(self) -> LabelledGraph:
        docstrings = _read_docstrings()
        links = [
            (source, target)
            for source, docstring in docstrings.items()
            for target in _find_references(source, docstring, docstrings)
        ]
        linked_names = sorted({name for link in links for name in link})
        row_by_name = {name: row for row, name in enumerate(linked_names)}
        return LabelledGraph.assemble(
            ids=linked_names,
            labels=[name.split(".")[1] for name in linked_names],
            edges=[(row_by_name[source], row_by_name[target]) for source, target in links],
            texts=[" ".join(docstrings[name].split()[:MAX_WORD_COUNT]) for name in linked_names],
        )


def _read_docstrings() -> dict[str, str]:
    """Return the docstring of each public callable in `MODULES`, under the first of its qualified names."""
    docstrings = {}
    visited_ids: set[int] = set()
    for module_name in MODULES:
        module = importlib.import_module(f"scipy.{module_name}")
        for attribute in sorted(module.__all__):
            member = vars(module).get(attribute)
            if callable(member) and id(member) not in visited_ids and member.__doc__:
                visited_ids.add(id(member))
                docstrings[f"{module.__name__}.{attribute}"] = inspect.cleandoc(member.__doc__)
    return docstrings


def _find_references(name: str, docstring: str, node_names: Container[str]) -> Iterator[str]:
    """Yield each of `node_names`, other than `name`, that `docstring` mentions."""
    module_name = name.rpartition(".")[0]
    for mention in _list_mentions(docstring):
        candidates = (f"{module_name}.{mention}", mention, f"scipy.{mention}")
        target = next((candidate for candidate in candidates if candidate in node_names), None)
        if target is not None and target != name:
            yield target


def _list_mentions(docstring: str) -> list[str]:
    """Return the dotted names that `docstring` has in back-quotes or under "See Also"."""
    mentions = re.findall(r"`~?([\w.]+)`", docstring)
    if section := re.search(_SEE_ALSO_PATTERN, docstring):
        for entry in re.findall(r"^[\w., ]+", section[1], re.MULTILINE):
            # An indented line continues a description.
            if not entry.startswith(" "):
                mentions += re.findall(r"[\w.]+", entry)
    return mentions
