import numpy as np
import pytest
import torch

from benchmarl_pm.portfolio.accounting import drift, execute, trading_cost
from benchmarl_pm.portfolio.similarity import correlation, cosine, mean_over_others, total_variation


@pytest.fixture(params=["numpy", "torch"])
def array(request):
    return np.array if request.param == "numpy" else lambda values: torch.from_numpy(np.array(values))


def test_drift(array):
    np.testing.assert_allclose(drift(array([0.5, 0.5]), array([0.2, -0.2])), [0.6, 0.4])


def test_linear_and_quadratic_cost(array):
    cost = trading_cost(array([0.2, -0.1, -0.1]), array([0.001, 0.001, 0.0]), array([0.5, 0.5, 0.0]))
    assert float(cost) == pytest.approx(0.001 * 0.3 + 0.25 * (0.04 + 0.01))


@pytest.mark.parametrize(
    ("targets", "priced", "frozen", "expected"),
    [
        ([0.5, 0.3, 0.2], [1, 1, 1], [0, 0, 0], [0.5, 0.3, 0.2]),
        ([0.6, 0.3, 0.1], [0, 1, 1], [1, 0, 0], [0.2, 0.6, 0.2]),  # frozen: the others share the rest
        ([0.6, 0.3, 0.1], [0, 1, 1], [0, 0, 0], [0, 0.75, 0.25]),  # delisted: closed
        ([1.0, 0.0, 0.0], [0, 1, 1], [1, 0, 0], [0.2, 0.3, 0.5]),  # nothing wanted can be bought
    ],
)
def test_execution_with_untradable_assets(array, targets, priced, frozen, expected):
    weights = execute(array(targets), array([0.2, 0.3, 0.5]), array(priced) > 0, array(frozen) > 0)
    np.testing.assert_allclose(weights, expected)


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
