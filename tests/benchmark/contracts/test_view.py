"""The view provides only the access that an attack declares."""

import pytest

from factories import create_test_context
from graphtextack.benchmark import InjectionBudget
from graphtextack.benchmark.runtime.errors import AccessError
from graphtextack.benchmark.scoring.attack_execution import create_view

BUDGET = InjectionBudget((1,), 150, 10)
ATTRIBUTES_BY_ACCESS = {"queries": "oracle", "embeddings": "embeddings", "gradients": "white_box"}


@pytest.mark.parametrize(("access", "attribute"), ATTRIBUTES_BY_ACCESS.items())
def test_view_without_declared_access_raises(access, attribute, tiny_encoder):
    other_access = tuple(ATTRIBUTES_BY_ACCESS.keys() - {access})
    view = create_view(create_test_context(encoder=tiny_encoder), other_access, BUDGET)
    with pytest.raises(AccessError, match=access):
        getattr(view, attribute)


@pytest.mark.parametrize(("access", "attribute"), ATTRIBUTES_BY_ACCESS.items())
def test_view_with_declared_access_provides_only_that_access(access, attribute, tiny_encoder):
    view = create_view(create_test_context(encoder=tiny_encoder), (access,), BUDGET)
    getattr(view, attribute)
    assert view.used_access == (access,)
    assert view.graph.features is None
