import numpy as np
import pytest
import torch

from factories import SyntheticDataset, create_test_context, create_view_and_budget
from graphtextack.benchmark import NEW, NewNode, run
from graphtextack.benchmark.encoders.encoder import Encoder
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime.hardware import ComputeResources

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def encode_on_device(texts, model_directory, device):
    return Encoder(str(model_directory), precision="fp32", resources=ComputeResources(device)).encode(texts)


def query_on_device(context, device):
    context.get_clean_victim().model.to(device)
    view, _ = create_view_and_budget(context, ComponentRegistries().attacks.create_component("graphtextack"))
    view.oracle.commit(NewNode([3], copy_of=1))
    return view.oracle.query([NewNode([1, 2], copy_of=5)], [[NEW, *range(150)]]).values


def run_on_device(device):
    return run(
        SyntheticDataset,
        target="gcn:width=16",
        attack=["graphtextack", "pso", "prbcd:epochs=10"],
        defense=["none", "gnnguard"],
        seeds=3,
        refits=1,
        device=device,
    )


def test_encoder_on_cuda_matches_cpu(tiny_encoder):
    texts = SyntheticDataset(text=True).load().graph.texts
    expected = encode_on_device(texts, tiny_encoder, "cpu")
    actual = encode_on_device(texts, tiny_encoder, "cuda")
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("target", ["gcn", "gcn-tuned", "sage", "ofa"])
def test_oracle_on_cuda_matches_cpu(target):
    context = create_test_context(target=f"{target}:epochs=5,width=16")
    expected = query_on_device(context, "cpu")
    actual = query_on_device(context, "cuda")
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_grid_on_cuda_matches_cpu_accuracy():
    cpu_runs = run_on_device("cpu")
    cuda_runs = run_on_device("cuda")
    assert set(cuda_runs.status) == {"ok"}
    assert cuda_runs.accuracy.mean() == pytest.approx(cpu_runs.accuracy.mean(), abs=3)
