"""A factor's figures against other libraries and hand sums, and its verdict on noise and on leaks."""

import json
from dataclasses import astuple, replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarl_pm import InputError
from benchmarl_pm.market import Market
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio import Limits, Simulator, Trading
from benchmarl_pm.portfolio.factor_analysis.analysis import analyse
from benchmarl_pm.portfolio.factor_analysis.correlations import RankedValues, later_returns, mean_interval
from benchmarl_pm.portfolio.factor_analysis.leaks import find_leak
from benchmarl_pm.portfolio.factor_analysis.quantiles import Quantiles
from benchmarl_pm.results.factor_verdicts import STRICTNESS, finding, verdict
from tests.factors.made_up import noise, planted, table

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())
VALUES, PRICES = planted()
SEEN = VALUES.shift(1)


def market_of(prices, **fields):
    return Market(prices.index, tuple(prices), prices.to_numpy(copy=True), 252, "files", **fields)


def analysed(seen, prices, fields=None, quantiles=None, horizons=(), **trading):
    simulator = Simulator.of(Inputs.of(market_of(prices, **fields or {})), Trading(**trading), Limits())
    bars = range(1, len(prices))
    return analyse("it", np.asarray(seen, float), simulator, bars, lag_days=1, horizons=horizons, quantiles=quantiles)


@pytest.fixture(scope="module")
def found():
    return analysed(SEEN, PRICES, horizons=[5, 21], cost_bps=5)


@pytest.mark.parametrize("horizon", [1, 5, 21])
def test_rank_correlations_match_alphalens_and_their_intervals_statsmodels(found, horizon):
    assert found.ic[horizon].dropna().iloc[::50].tolist() == pytest.approx(REFERENCE["every_50th_ic"][str(horizon)])
    assert astuple(found.by_horizon[horizon]) == pytest.approx(REFERENCE["mean_ic"][str(horizon)])


def test_quantiles_and_turnover_match_alphalens(found):
    assert (found.quantiles["gross"] / 252).tolist() == pytest.approx(REFERENCE["quantile_returns"])
    assert found.spread["gross"].mean() / 2 == pytest.approx(REFERENCE["half_spread"])
    assert found.quantiles["replaced"].tolist() == pytest.approx(REFERENCE["quantile_turnover"])
    # On the one date on which assets join, alphalens does not rank the others again.
    assert found.by_decision["autocorrelation"].mean() == pytest.approx(REFERENCE["autocorrelation"], abs=2e-5)
    assert found.by_decision["coverage"].iloc[[0, -1]].tolist() == [20 / 23, 1]


def test_ties_and_gaps_rank_as_in_pandas():
    rng = np.random.default_rng(0)
    first, second = (table(rng.integers(4, size=(50, 12))).mask(rng.random((50, 12)) < 0.2) for _ in range(2))
    expected = [first.iloc[row].corr(second.iloc[row], "spearman") for row in range(50)]
    assert RankedValues(first.to_numpy()).correlations(second.to_numpy()) == pytest.approx(expected, nan_ok=True)


def test_tied_assets_share_their_quantiles():
    weights = Quantiles(np.array([[0, 1, 0, np.nan, 0]]), 2).weights(0)
    assert weights == pytest.approx(np.array([[2, 0, 2, 0, 2], [1, 3, 1, 0, 1]]) / 6)


def test_the_spread_pays_the_task_s_costs_and_earns_no_interest():
    prices = table(np.array([[100, 100, 100], [90, 100, 110], [99, 100, 110.0]]))
    seen, rate = [[1, 2, 3], [3, 2, 1], [0, 0, 0]], {"rate": np.full(3, 25.2)}
    spread = analysed(seen, prices, rate, quantiles=3, cost_bps=10, borrow_bps=252).spread
    assert spread["gross"].tolist() == pytest.approx([0.2, 0.1])
    turned_round = 2 + (0.9 + 1.1) / 1.201
    assert (spread["gross"] - spread["net"]).tolist() == pytest.approx([2e-3 + 1e-4, turned_round * 1e-3 + 1e-4])


def test_the_break_even_fee_leaves_nothing(found):
    assert analysed(SEEN, PRICES, cost_bps=found.break_even_bps).spread["net"].mean() == pytest.approx(0, abs=1e-12)


def test_a_late_trade_earns_the_later_returns(found):
    late = analysed(SEEN, PRICES, execution_lag=5)
    expected = SEEN.iloc[1:-6].corrwith(PRICES.pct_change().shift(-6).iloc[1:-6], axis=1, method="spearman").mean()
    assert late.mean_ic.estimate == pytest.approx(expected)
    assert found.by_delay[5].estimate == pytest.approx(expected)
    assert late.spread["gross"].tolist() == pytest.approx(analysed(SEEN.shift(5), PRICES).spread["gross"].tolist())


def test_a_failed_asset_stays_in_the_sample():
    prices = table(np.array([[10, 10, 10, np.nan], [11, 5, 0, 10], [12, np.nan, np.nan, 10]]))
    returns = later_returns(market_of(prices), np.array([0, 1]), 2)
    assert returns == pytest.approx(np.array([[0.2, -0.5, -1, np.nan], [np.nan] * 4]), nan_ok=True)


def test_a_factor_is_judged_in_the_direction_that_it_works(found):
    reverse = analysed(-SEEN, PRICES, cost_bps=100)
    assert (finding(found, 1), finding(reverse, 1), reverse.direction) == ("predicts", "predicts", -1)
    assert reverse.spread["gross"].mean() > 0.002
    assert "in reverse" in verdict(reverse, 1, "")
    assert "loses money" in verdict(reverse, 1, "")


def test_each_factor_tried_raises_the_bar(found):
    borderline = replace(found, shuffled_p_value=0.004)
    assert [finding(borderline, tried) for tried in (2, 3)] == ["predicts", "not shown"]


def test_a_dozen_decisions_get_no_verdict():
    assert finding(analysed(SEEN, PRICES, rebalance="monthly"), 1) == "too little data"


def test_a_factor_that_ranks_nothing_is_refused():
    with pytest.raises(InputError, match="it ranks nothing from 2015-01-01 to 2016-02-24"):
        analysed(np.ones(PRICES.shape), PRICES)


@pytest.mark.parametrize(("lag", "age", "just_missed"), [(0, 0, False), (1, 4, True)])
def test_values_that_come_just_after_each_decision_are_pointed_out(lag, age, just_missed):
    on_fridays = VALUES[VALUES.index.day_of_week == 4].reindex(VALUES.index).ffill()
    weekly = analysed(on_fridays.shift(lag), PRICES, rebalance="weekly")
    assert (weekly.by_decision["age"].median(), weekly.just_missed) == (age, just_missed)


def test_the_shuffled_variance_is_that_of_every_permutation():
    values, returns = np.random.default_rng(0).normal(size=(2, 30, 5))
    means = [RankedValues(values[:, order]).correlations(returns).mean() for order in permutations(range(5))]
    expected = 2 * stats.norm.sf(abs(means[0]) / np.std(means))
    assert RankedValues(values).shuffled_p_value(returns) == pytest.approx(expected)


@pytest.mark.parametrize("half_life", [0, 60, np.inf])
def test_noise_gets_no_verdict_though_some_assets_always_do_better(half_life):
    rng = np.random.default_rng(0)
    returns, passed = rng.normal(size=(200, 10)) + rng.normal(scale=0.3, size=10), np.zeros(2)
    for _ in range(150):
        ranked = RankedValues(noise(rng, 200, 10, half_life))
        over_dates = mean_interval(ranked.correlations(returns)).p_value
        passed += np.array([over_dates, max(over_dates, ranked.shuffled_p_value(returns))]) < STRICTNESS
    assert passed[1] <= 3
    assert passed[0] > 30 or not half_life  # which is why dates alone are not enough


def test_intervals_of_overlapping_horizons_cover_the_truth():
    rng = np.random.default_rng(0)
    sums = pd.DataFrame(rng.normal(size=(1000, 600))).rolling(21).sum().to_numpy().T
    assert 0.03 < np.mean([mean_interval(series, overlap=21).p_value < 0.05 for series in sums]) < 0.08


RETURNS = PRICES.pct_change()
NEXT_MONTH = (PRICES.shift(-21) / PRICES - 1).ffill()


@pytest.mark.parametrize(
    ("dated", "expected"),
    [
        (RETURNS.shift(-2), (1, 1, True)),
        (-RETURNS.shift(-41), (40, 40, True)),
        (NEXT_MONTH, (1, 20, True)),
        (RETURNS.shift(-2) + 0.03 * noise(np.random.default_rng(1), *PRICES.shape), (1, 1, True)),
        (RETURNS.shift(-2).iloc[::10].reindex(PRICES.index).ffill(), (1, 1, True)),
        (RETURNS.shift(-1), (1, 1, False)),  # the lag hides it, but it is still a later return than its date
        (RETURNS, None),
        (PRICES.pct_change(21), None),
        (VALUES, None),
    ],
)
def test_a_later_return_is_a_leak_and_an_earlier_one_is_not(dated, expected):
    leak = find_leak(dated.shift(1).to_numpy(), market_of(PRICES), 1, lag_days=1)
    assert (leak and (leak.first, leak.last, leak.published)) == expected
