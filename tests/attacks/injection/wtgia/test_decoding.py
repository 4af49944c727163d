import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel, LlamaConfig, LlamaForCausalLM

from graphtextack.attacks.injection.wtgia.decoding import generate_tokens, sample_nucleus

STOP_TOKEN = 2
PROMPT_LENGTH = 9
MODEL_OPTIONS = {
    "vocab_size": 40,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.5,
}


@pytest.fixture(params=["gpt2", "llama"])
def model(request):
    """A small untrained model. torch's global generator is seeded first."""
    torch.manual_seed(0)
    if request.param == "gpt2":
        return GPT2LMHeadModel(GPT2Config(**MODEL_OPTIONS, bos_token_id=1, eos_token_id=STOP_TOKEN)).eval()
    return LlamaForCausalLM(LlamaConfig(**MODEL_OPTIONS, intermediate_size=32, num_key_value_heads=2)).eval()


@pytest.fixture
def logits():
    """4,000 rows of the same distribution over four tokens."""
    torch.manual_seed(0)
    return torch.tensor([0.05, 0.5, 0.15, 0.3]).log().repeat(4000, 1)


def select_greedy_tokens(logits, prompt_indices):
    return logits.argmax(1)


def test_decoding_with_greedy_selection_equals_generate(model):
    model.double()
    input_ids = torch.randint(3, 40, (12, PROMPT_LENGTH))
    padding_lengths = torch.arange(12)[:, None] % 5
    attention_mask = (torch.arange(PROMPT_LENGTH) >= padding_lengths).long()
    sequences = model.generate(
        input_ids,
        attention_mask=attention_mask,
        max_new_tokens=150,
        eos_token_id=STOP_TOKEN,
        pad_token_id=STOP_TOKEN,
    )
    expected = [
        [token for token in row if token != STOP_TOKEN] for row in sequences[:, PROMPT_LENGTH:].tolist()
    ]
    assert (
        generate_tokens(model, input_ids, attention_mask, select_greedy_tokens, [STOP_TOKEN], 150) == expected
    )
    # Some replies end before the cache first grows, and some after.
    assert min(map(len, expected)) < 64 < max(map(len, expected))


def test_decoding_in_bfloat16_is_as_accurate_as_full_pass(model):
    model.bfloat16()
    input_ids = torch.randint(3, 40, (6, 90))
    attention_mask = (torch.arange(90) >= torch.arange(6)[:, None]).long()
    step_logits = []

    def select_forced_tokens(logits, prompt_indices):
        next_tokens = input_ids[:, PROMPT_LENGTH + len(step_logits)]
        step_logits.append(logits)
        return next_tokens

    prompt_ids = input_ids[:, :PROMPT_LENGTH]
    prompt_mask = attention_mask[:, :PROMPT_LENGTH]
    generate_tokens(model, prompt_ids, prompt_mask, select_forced_tokens, [STOP_TOKEN], 90 - PROMPT_LENGTH)

    position_ids = (attention_mask.cumsum(1) - 1).clamp(min=0)
    inputs = {"input_ids": input_ids, "attention_mask": attention_mask, "position_ids": position_ids}
    full_pass_logits = model(**inputs).logits[:, PROMPT_LENGTH - 1 : -1]
    float64_logits = model.double()(**inputs).logits[:, PROMPT_LENGTH - 1 : -1]
    decoding_error = (torch.stack(step_logits, 1) - float64_logits).abs().mean()
    full_pass_error = (full_pass_logits - float64_logits).abs().mean()
    assert decoding_error < 1.2 * full_pass_error


def test_sampling_with_top_p_ends_at_token_that_reaches_it(logits):
    frequencies = sample_nucleus(logits, temperature=1.0, top_p=0.9, top_k=50).bincount() / len(logits)
    assert frequencies.tolist() == pytest.approx([0, 0.526, 0.158, 0.316], abs=0.025)
    assert frequencies[0] == 0


def test_sampling_with_top_k_uses_only_most_probable_tokens(logits):
    assert set(sample_nucleus(logits, temperature=1.0, top_p=1.0, top_k=2).tolist()) == {1, 3}
