import numpy as np
import pytest
import torch
from tiny_models import DEVICE
from transformers import MinPLogitsWarper, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from simulator.sampling import Settings
from simulator.sampling.draw import draw

DRAWS = 2000


@pytest.mark.parametrize("seed", range(25))
def test_the_distribution_is_that_of_transformers(seed):
    rng = np.random.default_rng(seed)
    logits = torch.tensor(np.where(rng.random(40) < 0.3, -np.inf, rng.normal(size=40) * 2), dtype=torch.float32)[None]
    settings = Settings(
        temperature=rng.choice([0.5, 1, 3]),
        top_k=rng.choice([0, 0, 5, 100]),
        top_p=rng.choice([1, 0.9, 0.3]),
        min_p=rng.choice([0, 0.1]),
    )
    expected = logits
    for warp in (
        TemperatureLogitsWarper(settings.temperature),
        TopKLogitsWarper(settings.top_k or 40),
        TopPLogitsWarper(settings.top_p),
        MinPLogitsWarper(settings.min_p),
    ):
        expected = warp(None, expected)

    tokens = draw(logits.repeat(DRAWS, 1).to(DEVICE), settings, [(index + 0.5) / DRAWS for index in range(DRAWS)])
    assert np.bincount(tokens, minlength=40) / DRAWS == pytest.approx(expected.softmax(1)[0].numpy(), abs=1.5 / DRAWS)


@pytest.mark.parametrize("temperature", [1e-300, 1, 1e300])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_extreme_draws_never_land_on_a_masked_token(temperature, dtype):
    logits = torch.tensor([[-torch.inf, 1, -torch.inf, 60000, -60000, -torch.inf]] * 2, dtype=dtype, device=DEVICE)
    assert set(draw(logits, Settings(temperature=temperature), [0.0, 1 - 2**-53])) <= {1, 3, 4}
