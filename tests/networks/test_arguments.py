import pytest
import torch

from pipeline.networks.arguments import Inputs

REAL_TOKENS = {
    "one is full": [[1, 1, 1, 1], [1, 1, 0, 0]],
    "none is full": [[1, 1, 1, 0], [1, 0, 0, 0]],
    "padded on the left": [[1, 1, 1, 1], [0, 0, 1, 1]],
}


@pytest.mark.parametrize("case", REAL_TOKENS)
@pytest.mark.parametrize("name", ["attention_mask", "mask", "src_key_padding_mask"])
def test_a_mask_may_mark_the_real_tokens_or_the_padding(name, case):
    is_real = torch.tensor(REAL_TOKENS[case], dtype=torch.bool)
    mask = ~is_real if name == "src_key_padding_mask" else is_real
    x = Inputs({"tokens": torch.full((2, 4), 7), name: mask})
    activations = torch.where(is_real, 1.0, 100.0)[..., None]
    assert x.pooled(activations).tolist() == [[1.0], [1.0]]
