"""Small graphs, models and evaluation contexts for tests. As a plugin, this file registers the data set `toy`."""

import string

import numpy as np
import torch
from hypothesis import strategies as st

from graphtextack.benchmark import Dataset, Graph, LabelledGraph, Task
from graphtextack.benchmark.conformance.synthetic_graph import WORDS, create_synthetic_columns
from graphtextack.benchmark.encoders.encoder import Encoder
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.registry.threat_models import parse_threat_model
from graphtextack.benchmark.scoring.attack_execution import create_view, draw_budget, execute_validated_attack
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.scoring.perturbed_graph import apply_perturbation
from graphtextack.benchmark.scoring.pipeline import score_settings

PARAMETER_NOISE_SCALE = 0.3
ISOLATED_NODE_COUNT = 2
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WORD_EMBEDDING_SCALE = 10


class SyntheticDataset(Dataset):
    name = "toy"

    nodes: int = 150
    text: bool = False

    def load(self):
        return LabelledGraph.assemble(**create_synthetic_columns(self.nodes, text=self.text))


@st.composite
def generate_graphs(draw, width=6):
    """Generate sparse graphs with `width` features, in which node 0 is a hub and the last two are isolated."""
    node_count = draw(st.integers(6, 60))
    connectable_count = node_count - ISOLATED_NODE_COUNT
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    edge_count = draw(st.integers(0, 2 * node_count))
    random_edges = rng.integers(connectable_count, size=(edge_count, 2))
    hub_stride = draw(st.integers(1, 4))
    hub_edges = [(0, neighbour) for neighbour in range(1, connectable_count, hub_stride)]
    features = rng.normal(size=(node_count, width))
    return Graph.from_edges(node_count, np.concatenate([random_edges, hub_edges]), features=features)


def create_path_graph(nodes=8, width=6):
    """Return a path of `nodes` nodes, each with `width` random features."""
    features = np.random.default_rng(0).normal(size=(nodes, width))
    return Graph.from_edges(nodes, [(node, node + 1) for node in range(nodes - 1)], features=features)


def create_test_context(columns=None, target="gcn:epochs=40,width=16", defense="none", seed=0, encoder=None):
    """Return the evaluation context of `target`, `defense` and `seed` on the graph assembled from `columns`.

    The default graph is synthetic, and has texts if `encoder`, the directory of a model, is given.
    """
    registries = ComponentRegistries()
    columns = columns or create_synthetic_columns(text=encoder is not None)
    return EvaluationContext(
        SyntheticDataset(),
        LabelledGraph.assemble(**columns),
        registries.targets.create_component(target).resolve_dataset_defaults("toy"),
        registries.defenses.create_component(defense),
        seed,
        None if encoder is None else Encoder(str(encoder), precision="fp32"),
    )


def create_view_and_budget(context, attack, rate=0.05, threat_model="standard"):
    """Return the view and the budget that `attack.run` would receive in `context` at the budget `rate`."""
    budget = draw_budget(context, attack, rate, parse_threat_model(threat_model))
    return create_view(context, attack.access, budget), budget


def run_attack(context, attack, rate=0.05, threat_model="standard"):
    """Execute `attack`, a name, class or instance, in `context` at the budget `rate`, and return its result."""
    attack = ComponentRegistries().attacks.create_component(attack)
    return execute_validated_attack(
        context, attack, draw_budget(context, attack, rate, parse_threat_model(threat_model))
    )


def score_perturbation(context, perturbation, setting, refit_count=1):
    """Return the score of `perturbation` in `context` and `setting`, averaged over `refit_count` refits."""
    perturbed_graph = apply_perturbation(context, perturbation)
    return score_settings(context, perturbed_graph, [setting], refit_count)[setting]


def measure_evasion_drop(context, perturbation):
    """Return the percentage points by which `perturbation` lowers the evasion accuracy in `context`."""
    score = score_perturbation(context, perturbation, "evasion")
    return score.clean_accuracy - score.accuracy


def randomize_parameters(model, seed=0):
    """Add noise drawn from `seed` to the state of `model`, and return the model in evaluation mode.

    With their initial values, biases and normalisation statistics would hide an engine that ignores them.
    """
    generator = torch.Generator().manual_seed(seed)
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        noise = torch.randn(tensor.shape, generator=generator)
        if "var" in name:  # A variance must stay positive.
            noise = noise.abs()
        tensor.add_(PARAMETER_NOISE_SCALE * noise)
    return model.eval().requires_grad_(False)


def build_random_model(target, features=6, classes=4, dataset="toy", seed=0):
    """Return the model of `target` for `dataset` in evaluation mode, with random weights drawn from `seed`.

    `features` and `classes` are the widths of its input and its output.
    """
    torch.manual_seed(seed)
    target = ComponentRegistries().targets.create_component(target).resolve_dataset_defaults(dataset)
    class_names = tuple(string.ascii_lowercase[:classes])
    model = target.build(Task(features, class_names, dataset, None))
    return randomize_parameters(model, seed)


def measure_receptive_radius(model):
    """Return the largest distance on a path at which a node's features affect the logits of node 0 in `model`.

    The result is at most 8, and is None if no node's features do.
    """
    graph = create_path_graph(9)
    x = torch.tensor(graph.x)
    edge_index = torch.tensor(graph.edge_index)
    clean_logits = model(x, edge_index)[0]
    radius = None
    for node in range(graph.num_nodes):
        shifted_x = x.clone()
        shifted_x[node] += 3
        if not torch.allclose(model(shifted_x, edge_index)[0], clean_logits, atol=1e-6, rtol=0):
            radius = node
    return radius


def save_tiny_encoder(directory):
    """Save an untrained one-layer BERT in `directory`, and return `directory`.

    With mean pooling, its embeddings are a usable bag of words.
    """
    from transformers import BertConfig, BertForMaskedLM, BertTokenizerFast

    characters = string.ascii_lowercase + ".,:"
    character_tokens = [prefix + character for prefix in ("", "##") for character in characters]
    vocabulary = [*SPECIAL_TOKENS, *WORDS, *character_tokens]
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
    )
    model = BertForMaskedLM(config)
    # This makes the word embeddings dominate the position embeddings.
    model.bert.embeddings.word_embeddings.weight.data *= WORD_EMBEDDING_SCALE
    model.save_pretrained(directory)
    (directory / "vocab.txt").write_text("\n".join(vocabulary))
    BertTokenizerFast.from_pretrained(directory, model_max_length=512).save_pretrained(directory)
    return directory


def save_tiny_writer(directory, encoder):
    """Save an untrained GPT-2 with a chat template in `directory`, and return `directory`.

    It uses the tokenizer in the directory `encoder`.
    """
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

    tokenizer = AutoTokenizer.from_pretrained(encoder)
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=len(tokenizer),
        n_embd=16,
        n_layer=1,
        n_head=2,
        bos_token_id=SPECIAL_TOKENS.index("[CLS]"),
        eos_token_id=SPECIAL_TOKENS.index("[SEP]"),
    )
    GPT2LMHeadModel(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory
