import numpy as np
import pytest
import torch

from benchmarl_pm.portfolio.similarity import correlation, cosine, mean_over_others, total_variation


@pytest.fixture(params=["numpy", "torch"])
def array(request):
    return np.array if request.param == "numpy" else lambda values: torch.from_numpy(np.array(values))


def test_similarities_against_their_definitions(array):
    w = np.random.default_rng(0).dirichlet(np.ones(6), (100, 3))
    np.testing.assert_allclose(correlation(array(w))[7], np.corrcoef(w[7]))
    assert float(cosine(array(w))[7, 0, 2]) == pytest.approx(
        w[7, 0] @ w[7, 2] / np.prod(np.linalg.norm(w[7, ::2], axis=1))
    )
    apart = [abs(w[7, 1] - w[7, other]).sum() / 2 for other in (0, 2)]
    assert float(mean_over_others(total_variation(array(w)))[7, 1]) == pytest.approx(np.mean(apart))


def test_a_constant_vector_correlates_fully(array):
    assert correlation(array([[1 / 3, 1 / 3, 1 / 3], [0.5, 0.2, 0.3]]))[0, 1] == 1
