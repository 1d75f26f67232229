"""The accounting, against figures worked by hand and against cvxportfolio."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import benchmarl_pm as pm
from benchmarl_pm.baselines.rules import EqualWeight
from benchmarl_pm.core.errors import InputError
from tests.portfolio.simulating import ledger, simulator

NAN, FREE = np.nan, {}


def equal(past, holdings):
    return EqualWeight().decide(past, holdings)


def test_two_bars():
    book = ledger([0.8, 0.2], simulator([[10, 10], [11, 9], [11, 18]], cost_bps=10))
    drifted = 0.88 / 1.06
    assert_allclose(book.traded, [0.6, 2 * (drifted - 0.8)])
    assert_allclose(book.net, [0.06 - 0.0006, 0.2 - 0.002 * (drifted - 0.8)])


def test_fees_by_asset_and_quadratic_impact():
    venue = simulator(np.ones((2, 2)), cost_bps=10, impact=0.5, asset_costs=[[30, NAN], [NAN, NAN]])
    assert_allclose(ledger([0.7, 0.3], venue).net, [-0.2 * (0.003 + 0.001) - 0.25 * 0.08])


def test_a_lag_delays_the_trade():
    assert_array_equal(ledger([1, 0], simulator(np.ones((5, 2)), execution_lag=2)).weights[:, 0], [0.5, 0.5, 1, 1])


def test_cash_earns_yesterdays_rate_and_trades_free():
    venue = simulator(np.ones((3, 1)), limits=FREE, cost_bps=100, rate=np.array([25.2, 50.4, 999]))
    assert_allclose(ledger([0], venue).net, [0.001 - 0.01, 0.002])


def test_a_levered_book_with_a_short_pays_for_both():
    terms = {"rate": np.full(3, 2.52), "borrow_bps": 504, "financing_bps": 252, "rebalance": 9}
    book = ledger([2, -0.5], simulator([[10, 10], [11, 12], [11, 12]], limits=FREE, **terms))
    gross = 2 * 0.1 - 0.5 * 0.2 - 0.5 * 1e-4
    assert_allclose([book.gross[0], book.net[0]], [gross, gross - 0.5 * 2e-4 - 0.5 * 1e-4])
    assert_allclose(book.weights[1], np.array([2.2, -0.6]) / (1 + gross))


@pytest.mark.parametrize("lag", [0, 1])
def test_a_ruined_book_holds_nothing_after(lag):
    close = [[10, 10], [10, 10], [10, 10], [10, 25], [20, 5], [30, 5]]
    book = ledger([1, -1], simulator(close, limits=FREE, rate=np.full(6, 5.0), execution_lag=lag))
    assert (book.ruin, book.net[2:].tolist()) == (2, [-1, 0, 0])
    assert not book.weights[3:].any()


def test_volume_impact_grows_with_the_root_of_wealth():
    close = np.array([[100.0], [101], [100], [101], [202], [202]])
    venue = simulator(close, limits=FREE, volume=1e6 / close, volume_impact=2, capital=1e4)
    book = ledger(lambda past, holdings: np.array([0.36 if past.row == 3 else 0.0]), venue, start=4)
    sigma = [np.std(close[1:row, 0] / close[: row - 1, 0] - 1) for row in (4, 5)]
    first = 2 * sigma[0] * 0.64**1.5 * (1e4 / 1e6) ** 0.5
    second = 2 * sigma[1] * (0.72 / 1.36) ** 1.5 * (1e4 * (1.36 - first) / 1e6) ** 0.5
    assert_allclose(book.gross - book.net, [first, second])
    with pytest.raises(InputError, match="needs each asset's volume"):
        simulator(close, volume_impact=1, capital=1)
    with pytest.raises(InputError, match=r"needs task\.capital"):
        simulator(close, volume=close, volume_impact=1)


def test_an_unpriced_asset_is_frozen_and_then_earns_the_whole_move():
    book = ledger([0.5, 0.5], simulator([[10, 10], [20, NAN], [20, NAN], [20, 13]]))
    assert_allclose(book.weights[:, 1], [1 / 2, 1 / 3, 1 / 3])
    assert_allclose(book.gross, [0.5, 0, 0.1])
    assert not book.moved.any()


def test_a_stale_asset_is_closed_with_costs_and_a_late_one_has_no_weight():
    close = [[1, 1, NAN], [1, NAN, NAN], [1, NAN, NAN], [1, NAN, NAN], [1, NAN, 5], [1, NAN, 5]]
    book = ledger(equal, simulator(close, cost_bps=10, max_stale_days=2))
    assert_allclose(book.weights, [[0.5, 0.5, 0]] * 3 + [[1, 0, 0], [0.5, 0, 0.5]])
    assert_allclose(book.net, [0, 0, 0, -0.001, -0.001])


def test_a_leaver_is_sold_at_the_next_decision_even_by_a_strategy_that_holds_on():
    members = np.array([[1, 1, 0], [1, 0, 0], [1, 0, 1], [1, 0, 1]], bool)
    venue = simulator(np.ones((4, 3)), limits={"min_weight": 0, "net": (0, 1)}, membership=members, rebalance=2)
    assert_allclose(ledger(lambda past, holdings: None, venue).weights, [[0.5, 0.5, 0], [0.5, 0.5, 0], [0.5, 0, 0]])
    book = ledger([0.2, 0.2, 0.2], venue)
    assert_allclose(book.weights, [[0.2, 0.2, 0], [0.2, 0.2, 0], [0.2, 0, 0.2]])
    assert book.moved.tolist() == [True, False, True]


@pytest.mark.parametrize("seed", range(10))
def test_a_half_invested_strategy_stays_half_invested(seed):
    rng = np.random.default_rng(seed)
    close = np.exp(rng.normal(0, 0.02, (60, 5)).cumsum(0))
    wanted = rng.dirichlet(np.ones(5), 60) / 2
    venue = simulator(close, limits={"min_weight": 0, "net": (0, 1)}, rate=np.full(60, 5.0), cost_bps=5)
    book = ledger(lambda past, holdings: wanted[past.row], venue)
    assert_allclose(book.weights, wanted[:-1])
    assert_allclose(book.gross, (wanted[:-1] * (close[1:] / close[:-1] - 1)).sum(1) + 0.5 * 0.05 / 252)
    assert not book.moved.any()


def test_a_step_is_pure_and_the_same_on_torch():
    rng = np.random.default_rng(0)
    close = np.exp(rng.normal(0, 0.02, (90, 4)).cumsum(0))
    limits = {"min_weight": -0.4, "max_weight": 0.6, "max_gross": 1.5, "net": (0.2, 0.8), "volatility": 0.1}
    terms = {"volume": close, "volume_impact": 1, "capital": 0.01, "borrow_bps": 50, "execution_lag": 1}
    venue, closes = simulator(close, limits=limits | {"max_turnover": 0.5}, **terms), np.array([70, 75, 80])
    targets, results = rng.normal(0, 0.5, (4, 3, 2, 4)), []
    for each, convert in (venue, np.array), (venue.converted(torch.tensor), torch.tensor):
        account = each.open(convert(closes), books=2)
        for wanted in targets:
            before = [np.array(part.tolist()) for part in account]
            after, outcome = each.step(account, convert(wanted))
            assert [part.tolist() for part in before] == [part.tolist() for part in account]
            account = after
        results.append([np.array(part.tolist()) for part in (*account, *outcome)])
    for on_numpy, on_torch in zip(*results, strict=True):
        assert_allclose(on_numpy, on_torch, atol=1e-12)


def test_cvxportfolio_agrees_on_a_levered_long_short_book():
    """The file holds made-up prices and weights, and what `scripts/benchmarks/peers/cvxportfolio_peer.py` earned."""
    table = pd.read_csv(Path(__file__).with_name("cvxportfolio.csv"), parse_dates=["date"])
    terms = "rate=3 cost_bps=5 borrow_bps=200 financing_bps=100 volume_impact=1 capital=2e5"
    settings = [f"task.{each}" for each in (*terms.split(), "limits.min_weight=null", "limits.net=null")]
    weights = table.pivot(index="date", columns="ticker", values="weight")
    run = pm.backtest(weights, table[["date", "ticker", "close", "volume"]], *settings)
    theirs = table.groupby("date")["cvxportfolio"].first().dropna()
    ours, free = run.returns()[run.headline], pm.backtest(weights, table.iloc[:, :3], *settings[:1], *settings[-2:])
    assert (free.returns()[free.headline] - ours).mean() > 4e-4
    assert_allclose(ours, theirs, atol=2e-6)  # the least of the costs, financing, is 1.2e-5 a day
