from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfolio import RiskMeasure
from skfolio.cluster import HierarchicalClustering, LinkageMethod
from skfolio.moments import LedoitWolf
from skfolio.optimization import HierarchicalRiskParity, InverseVolatility, MeanRisk, ObjectiveFunction, RiskBudgeting
from skfolio.prior import EmpiricalPrior
from skfolio.seriation import HierarchicalSeriation

from benchmarl_pm.baselines import BASELINES, risk_based
from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.portfolio import Limits
from tests.hierarchy.markets import trade
from tests.market.cases import market_of, random_market

MARKET = random_market(bars=281, assets=11, seed=1)
WINDOW = MARKET.returns[100:280]
ESTIMATING = [name for name in BASELINES if name not in ("equal_weight", "fixed", "custom", "trend")]
SHORTS = Limits(min_weight=-0.1, max_weight=0.3, max_gross=1.4, net=(1, 1))


def first_weights(name, changes=None, market=MARKET, **terms):
    return trade(market, changes, name, **terms).ledgers[name].weights[0]


def shrunk_prior():
    return EmpiricalPrior(covariance_estimator=LedoitWolf())


def test_risk_parity_is_skfolios_inverse_volatility_squared():
    squares = InverseVolatility().fit(WINDOW).weights_ ** 2
    assert_allclose(first_weights("risk_parity"), squares / squares.sum())


@pytest.mark.parametrize("linkage", ["single", "complete", "average", "ward"])
def test_hrp_agrees_with_skfolio(linkage):
    clustering = HierarchicalClustering(linkage_method=LinkageMethod(linkage))
    seriation = HierarchicalSeriation(hierarchical_clustering_estimator=clustering)
    model = HierarchicalRiskParity(RiskMeasure.VARIANCE, seriation_estimator=seriation)
    assert_allclose(first_weights("hrp", {"linkage": linkage}), model.fit(WINDOW).weights_)


def test_hrp_keeps_the_trees_own_order_where_the_optimal_one_would_take_too_long(monkeypatch):
    monkeypatch.setattr(risk_based, "MOST_ORDERING_STEPS", 10)
    clustering = HierarchicalClustering(linkage_method=LinkageMethod.SINGLE)
    seriation = HierarchicalSeriation(hierarchical_clustering_estimator=clustering, optimal_ordering=False)
    model = HierarchicalRiskParity(RiskMeasure.VARIANCE, seriation_estimator=seriation)
    assert_allclose(first_weights("hrp"), model.fit(WINDOW).weights_)


def test_min_variance_agrees_with_skfolio():
    assert_allclose(first_weights("min_variance"), MeanRisk(max_weights=0.2).fit(WINDOW).weights_, atol=2e-4)


def test_ledoit_wolf_agrees_with_skfolio_with_costs_spread_over_the_week():
    model = MeanRisk(
        ObjectiveFunction.MAXIMIZE_UTILITY,
        prior_estimator=shrunk_prior(),
        risk_aversion=5,
        max_weights=0.2,
        transaction_costs=5e-4 / 5,
        previous_weights=1 / 11,
    )
    assert_allclose(first_weights("ledoit_wolf"), model.fit(WINDOW).weights_, atol=2e-4)


def test_max_sharpe_agrees_with_skfolio():
    model = MeanRisk(ObjectiveFunction.MAXIMIZE_RATIO, prior_estimator=shrunk_prior())
    assert_allclose(first_weights("max_sharpe"), model.fit(WINDOW[-60:]).weights_, atol=5e-4)


def test_max_sharpe_takes_the_least_variance_when_every_mean_is_negative():
    falling = market_of(MARKET.close * 0.97 ** np.arange(281)[:, None])
    expected = MeanRisk(prior_estimator=shrunk_prior()).fit(falling.returns[220:280]).weights_
    assert_allclose(first_weights("max_sharpe", market=falling), expected, atol=5e-4)


def test_momentum_holds_the_top_third_equally():
    market = market_of(np.array([1.001, 1.004, 0.999, 1.003, 1.002]) ** np.arange(281)[:, None])
    assert_allclose(first_weights("momentum", market=market), [0, 0.5, 0, 0.5, 0])


def test_momentum_may_skip_the_latest_bars():
    growth = MARKET.close[279 - 120] / MARKET.close[279 - 252]
    held = first_weights("momentum", {"lookback": 252, "skip": 120, "top_k": 4})
    assert set(np.flatnonzero(held)) == set(np.argsort(-growth)[:4])
    assert not np.array_equal(held, first_weights("momentum", {"lookback": 252, "top_k": 4}))


def test_inverse_volatility_and_equal_risk_agree_with_skfolio():
    assert_allclose(first_weights("inverse_volatility"), InverseVolatility().fit(WINDOW).weights_)
    weights = first_weights("equal_risk")
    assert_allclose(weights, RiskBudgeting().fit(WINDOW).weights_, atol=1e-4)
    shares = weights * (np.cov(WINDOW.T) @ weights)
    assert_allclose(shares / shares.sum(), 1 / 11)


@pytest.mark.parametrize("passive", [0, 0.5])
def test_trend_sizes_each_position_by_its_volatility(passive):
    close = pd.DataFrame(MARKET.close[:280])
    sigma = np.sqrt(252 * (close.pct_change() ** 2).ewm(span=63).mean().iloc[-1])
    position = passive + (1 - passive) * np.sign(close.iloc[-1] / close.iloc[-253] - 1)
    assert_allclose(first_weights("trend", {"passive": passive}, limits=Limits()), position * 0.4 / sigma / 11)


@pytest.mark.parametrize(
    ("name", "changes", "model", "bars"),
    [
        ("min_variance", {"limits.max_weight": 1}, {}, 180),
        (
            "max_sharpe",
            {},
            {"objective_function": ObjectiveFunction.MAXIMIZE_RATIO, "prior_estimator": shrunk_prior()},
            60,
        ),
    ],
)
def test_optimisers_solve_inside_a_mandate_with_shorts(name, changes, model, bars):
    expected = MeanRisk(min_weights=-0.1, max_weights=0.3, max_short=0.2, **model).fit(WINDOW[-bars:]).weights_
    assert expected.min() < -0.01
    assert_allclose(first_weights(name, changes, limits=SHORTS), expected, atol=1e-3)


def test_with_cash_allowed_least_variance_stays_invested_and_utility_need_not():
    cash = {"limits": Limits(min_weight=0, net=(0, 1)), "market": replace(MARKET, rate=np.full(281, 500.0))}
    assert first_weights("min_variance", **cash).sum() == pytest.approx(1)
    assert first_weights("ledoit_wolf", **cash).sum() == pytest.approx(0)


@pytest.mark.parametrize("name", ESTIMATING)
def test_baselines_cope_with_listings_halts_and_delistings_and_never_look_ahead(name):
    market = random_market(ragged=True)
    trades = trade(market, name=name)
    weights = trades.ledgers[name].weights
    assert trades.facts["baseline"]["solver_failures"] == 0
    assert not weights[: 321 - 280, 0].any()
    assert not weights[370 - 280 :, 2].any()
    for end in 310, 329, 400:
        assert_array_equal(trade(market.take(slice(end)), name=name).ledgers[name].weights, weights[: end - 280])


@pytest.mark.parametrize("name", ESTIMATING)
@pytest.mark.parametrize("close", [MARKET.close[:, :1], np.c_[MARKET.close[:, :3], np.ones(281)]], ids=["one", "flat"])
def test_one_asset_or_a_constant_price_is_handled(name, close):
    assert first_weights(name, market=market_of(close)).sum() == pytest.approx(1)


def test_failures_are_counted_and_a_run_of_nothing_else_fails():
    market, tight = random_market(ragged=True), {"limits.max_weight": 0.135}  # needs all eight assets
    trades = trade(market.take(slice(345)), tight, "min_variance")
    assert 0 < trades.facts["baseline"]["solver_failures"] < trades.facts["baseline"]["rebalances"]
    assert "kept its holdings" in trades.notes[0]
    assert not trades.ledgers["min_variance"].traded[:40].any()
    with pytest.raises(RunError, match="solved none"):
        trade(market.take(slice(310)), tight, "min_variance")


def test_too_little_history_is_refused():
    with pytest.raises(InputError, match="needs 180 bars before it, but the data has 179"):
        trade(MARKET, name="hrp", start=180)
