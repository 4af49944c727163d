import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from graphtextack.attacks.injection.wtgia.bfloat16 import compute_attention


@pytest.mark.parametrize(("head_count", "query_count"), [(2, 1), (2, 3), (6, 1)])
@pytest.mark.parametrize("has_mask", [False, True])
def test_compute_attention_equals_torch(head_count, query_count, has_mask):
    torch.manual_seed(0)
    query = torch.randn(3, query_count, head_count, 20).bfloat16().transpose(1, 2)
    key, value = torch.randn(2, 3, 2, 50, 20).bfloat16()[:, :, :, 2:37]
    options = {"enable_gqa": True}
    if has_mask:
        # The three rows attend to none, half and all of the keys.
        options["attn_mask"] = torch.rand(3, 1, 1, 35) < torch.tensor([0, 0.5, 1]).view(3, 1, 1, 1)
        options["scale"] = 0.4
    expected = scaled_dot_product_attention(query.float(), key.float(), value.float(), **options)
    actual = compute_attention(query, key, value, **options).float()
    torch.testing.assert_close(actual, expected, rtol=2**-8, atol=1e-5)
