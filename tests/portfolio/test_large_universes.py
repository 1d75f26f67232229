"""The solver of large programs against PIQP on the full Hessian, and optimisers on thousands of assets."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarl_pm.portfolio import solver
from benchmarl_pm.portfolio.covariance import Covariance
from benchmarl_pm.portfolio.low_rank import LowRank
from benchmarl_pm.portfolio.program import Unsolved
from benchmarl_pm.portfolio.region import Region
from tests.hierarchy.markets import trade
from tests.market.cases import random_market

ASSETS = 60
SECTORS = 1.0 * (np.arange(ASSETS) % 3 == np.arange(3)[:, None])  # their rows add up to that of the net
MANDATES = {
    "long": {},
    "capped": {"cap": 2 / ASSETS, "turnover": 0.9},
    "one portfolio": {"cap": 1 / ASSETS},
    "with cash": {"net": (0, 1)},
    "long and short": {"floor": -0.05, "gross": 1.6, "turnover": 1.2},
    "neutral": {"floor": -10, "cap": 10, "net": (0, 0)},
    "exact sectors": {"sectors": ([0.5, 0.3, 0.2], [0.5, 0.3, 0.2])},
    "bounded sectors": {"floor": -0.02, "sectors": ([0.4, -np.inf, 0], [np.inf, 0.1, 0.3])},
}


def region_of(holdings, floor=0.0, cap=0.2, net=(1, 1), gross=np.inf, turnover=np.inf, sectors=None):
    exposures = (SECTORS, *np.array(sectors)) if sectors else (np.zeros((0, len(holdings))), np.zeros(0), np.zeros(0))
    return Region(
        holdings, np.full_like(holdings, floor), np.full_like(holdings, cap), net, gross, turnover, *exposures
    )


@pytest.fixture
def as_if_large(monkeypatch):
    return lambda: monkeypatch.setattr(solver, "MOST_DENSE", 0)


@pytest.mark.parametrize("kind", ["raw", "shrunk", "diagonal"])
@pytest.mark.parametrize("mandate", MANDATES)
def test_the_factored_solver_reaches_the_optimum_of_the_dense_one(as_if_large, mandate, kind):
    rng = np.random.default_rng(0)
    returns = rng.normal(0, 0.01, (20, 1)) + rng.normal(0, 0.02, (20, ASSETS))
    region = region_of(rng.dirichlet(np.full(ASSETS, 2)), **MANDATES[mandate])
    risk, fee = 10 * Covariance(kind=kind, shrinkage=0.2).estimate(returns), 5e-4
    gradient = risk @ region.holdings - returns.mean(0)
    expected = region.minimise(risk, gradient, fee)
    as_if_large()
    weights = region.minimise(risk, gradient, fee)
    assert weights in region
    assert_allclose(weights, expected, atol=1e-5)


def test_the_factored_solver_tells_limits_that_conflict(as_if_large):
    as_if_large()
    region = region_of(np.full(ASSETS, 1 / ASSETS), sectors=([0.6, 0.6, 0], [1, 1, 1]))
    with pytest.raises(Unsolved, match="meets the limits"):
        region.closest()


def test_the_factored_solver_finds_the_same_tangency_portfolio(as_if_large):
    market, short_window = random_market(bars=281, assets=ASSETS), {"lookback": 20}
    expected = trade(market, short_window, "max_sharpe").ledgers["max_sharpe"].weights[0]
    as_if_large()
    assert_allclose(trade(market, short_window, "max_sharpe").ledgers["max_sharpe"].weights[0], expected, atol=1e-6)


def test_thousands_of_tiny_weights_are_not_rounded_out_of_the_budget():
    holdings = np.r_[np.full(10, 0.1 - 5e-7), np.full(1000, 5e-9)]
    weights = region_of(holdings).minimise(LowRank.of_diagonal(np.ones(1010)), np.zeros(1010), fees=1)
    assert weights.sum() == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("name", ["min_variance", "ledoit_wolf", "max_sharpe", "equal_risk"])
def test_no_matrix_of_assets_by_assets_is_made(name):
    assets = 2000
    changes = {"lookback": 40} | ({} if name == "ledoit_wolf" else {"covariance.kind": "shrunk"})
    market = random_market(bars=42, assets=assets)
    tracemalloc.start()
    try:
        trades = trade(market, changes, name, start=41)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert trades.facts["baseline"]["solver_failures"] == 0
    assert peak < 8 * assets**2
