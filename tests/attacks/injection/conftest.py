import numpy as np
import pytest

from factories import create_test_context, create_view_and_budget
from graphtextack.attacks.injection.g2a2c.attack import G2A2C
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns


@pytest.fixture
def view():
    """A view of a synthetic graph of 300 nodes and 3 classes, with access to queries and embeddings."""
    view, _ = create_view_and_budget(create_test_context(create_synthetic_columns(300)), G2A2C(), 0.2)
    return view


@pytest.fixture
def rng():
    return np.random.default_rng(0)
