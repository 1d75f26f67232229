import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.covariance import LedoitWolf

from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.past import History
from benchmarl_pm.portfolio.covariance import Covariance, ledoit_wolf, trailing_returns, with_variances
from benchmarl_pm.portfolio.low_rank import LowRank
from tests.market.cases import random_market


@pytest.mark.parametrize(("bars", "assets"), [(180, 6), (30, 50), (60, 1)])
def test_ledoit_wolf_agrees_with_scikit_learn(bars, assets):
    returns = random_market(bars + 1, assets).returns[1:]
    assert_allclose(ledoit_wolf(returns).dense(), LedoitWolf().fit(returns).covariance_, rtol=1e-9)


@pytest.mark.parametrize(("kind", "off_diagonal"), [("raw", 1), ("shrunk", 0.75), ("diagonal", 0)])
def test_shrinking_scales_only_the_covariances(kind, off_diagonal):
    returns = np.array([[-1.0, -2], [0, 2], [1, 0]])
    assert_allclose(
        Covariance(kind=kind, shrinkage=0.25).estimate(returns).dense(), [[1, off_diagonal], [off_diagonal, 4]]
    )


def test_new_variances_keep_the_correlations():
    covariance = LowRank(np.ones((1, 2)), np.array([0.0, 3]))
    assert_allclose(with_variances(covariance, np.array([9.0, 4])).dense(), [[9, 3], [3, 4]])


def test_a_late_listing_keeps_its_own_moments_and_waits_for_twenty_returns():
    market = random_market(ragged=True)
    history = History(Inputs.of(market))
    assert [trailing_returns(history.until(close), 180)[1][0] for close in (319, 320)] == [False, True]
    padded, own = trailing_returns(history.until(350), 180)[0][:, 0], market.returns[301:351, 0]
    assert_allclose([padded.mean(), padded.var(ddof=1)], [own.mean(), own.var(ddof=1)])


@pytest.mark.parametrize(("rank", "assets"), [(5, 30), (30, 5), (0, 4)])
def test_a_low_rank_matrix_acts_as_the_full_one(rank, assets):
    rng = np.random.default_rng(0)
    factors, specific, vector = rng.normal(size=(rank, assets)), rng.uniform(0.1, 1, assets), rng.normal(size=assets)
    matrix, full = np.float64(3) * LowRank(factors, specific), 3 * (factors.T @ factors + np.diag(specific))
    assert_allclose(matrix.dense(), full)
    assert_allclose(matrix.diagonal(), full.diagonal())
    assert_allclose(matrix @ vector, full @ vector)
    assert_allclose(matrix.solve(vector**2, vector), np.linalg.solve(full + np.diag(vector**2), vector))
