from datetime import date

import numpy as np
import pandas as pd
import pytest

import benchmarl_pm as pm
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import Market, Period
from benchmarl_pm.portfolio import metrics
from benchmarl_pm.portfolio.combiners import agent_shares, inverse_volatility, sharpe
from benchmarl_pm.portfolio.schedule import decision_closes
from tests.portfolio.simulating import simulator


@pytest.mark.parametrize(
    ("rebalance", "expected"),
    [
        ("weekly", ["03-20", "03-22", "04-01", "04-05"]),  # Good Friday's falls on Monday
        ("monthly", ["03-20", "04-01"]),  # and so does the month's last weekday
        ("quarterly", ["03-20", "04-01"]),
        (5, ["03-20", "03-27", "04-04"]),
    ],
)
def test_schedules(rebalance, expected):
    dates = pd.bdate_range("2024-03-18", "2024-04-09").drop("2024-03-29")
    closes = simulator(np.ones((len(dates), 1)), dates, rebalance=rebalance).decision_closes(range(3, len(dates)))
    assert list(dates[closes].strftime("%m-%d")) == expected


@pytest.mark.parametrize(("rebalance", "expected"), [("daily", [0, 5, 8]), (2, [0, 2, 4, 5, 7, 8])])
def test_intraday_schedules_restart_each_day(rebalance, expected):
    days = {"2025-07-02": 5, "2025-07-03": 3, "2025-07-07": 3}
    dates = np.concatenate([pd.date_range(f"{day} 09:30", periods=n, freq="h") for day, n in days.items()])
    venue = simulator(np.ones((11, 1)), dates, year=252 * 5, rebalance=rebalance)
    assert list(venue.decision_closes(range(1, 11))) == expected


def test_a_period_needs_its_history():
    with pytest.raises(InputError, match="too little history"):
        simulator(np.ones((9, 1))).market.bars(Period(date(2020, 1, 6), date(2020, 1, 9)), history=3)


def test_metrics_by_hand():
    returns = np.array([-0.1, 0.3, -0.2, 0.2])
    assert metrics.total_return(returns) == pytest.approx(0.1232)
    assert metrics.cagr(returns, 2) == pytest.approx(1.1232**0.5 - 1)
    assert metrics.sharpe(returns, 4) == pytest.approx(0.05 / (0.17 / 3) ** 0.5 * 2)
    assert metrics.sortino(returns, 4) == pytest.approx(0.05 / (0.05 / 4) ** 0.5 * 2)
    assert metrics.max_drawdown(returns) == pytest.approx(-0.2)
    assert metrics.max_drawdown(returns[:2]) == pytest.approx(-0.1)
    assert metrics.calmar(returns, 4) == pytest.approx(0.1232 / 0.2)
    assert metrics.relative_drawdown(np.array([0.0, 0.1]), np.array([0.25, 0])) == pytest.approx(-0.2)
    assert metrics.weight_change(np.array([[1, 0], [0.5, 0.5], [0.5, 0.5]])) == pytest.approx(0.5)
    assert np.isnan(metrics.sharpe(np.full(50, 0.01), 252))


def test_shares_of_the_combined_book_come_from_past_bars():
    excess = np.array([[0.01, 0.02], [0.03, -0.06], [0.5, 0.5]])
    both, second = np.array([True, True]), np.array([False, True])
    np.testing.assert_allclose(agent_shares(excess[:2], sharpe, 2, second), [0, 1])  # the first is ruined
    np.testing.assert_allclose(agent_shares(excess[:1], inverse_volatility, 2, both), [0.5, 0.5])
    np.testing.assert_allclose(agent_shares(excess[:2], inverse_volatility, 2, both), [0.8, 0.2])
    np.testing.assert_allclose(agent_shares(excess[:2], sharpe, 2, both), [1, 0])


SECTORS = ("task=sector_pm", "sectors.csv")
TECH, CONSUMER = ("task=bigtech6", "stocks.parquet"), ("task=consumer20", "stocks.parquet")
PAPER = "task.test=[2024-01-03,2025-01-30]"


@pytest.mark.parametrize(
    ("where", "overrides", "portfolio", "expected"),
    [
        (SECTORS, [], "equal_weight", (0.9732, 0.0786, 0.5199, -0.3629)),
        (SECTORS, ["task.cost_bps=5"], "equal_weight", (0.9605, 0.0778, 0.5158, -0.3630)),
        (SECTORS, [], "benchmark", (1.3167, 0.0980, 0.6027, -0.3392)),
        (
            SECTORS,
            ["task.benchmark='^SP500TR'", "task.test=[2021-01-01,2021-12-31]"],
            "benchmark",
            (0.2871, 0.2871, 1.9934, -0.0512),
        ),
        (TECH, [], "equal_weight", (0.6213, 0.5647, 2.0571, -0.1622)),
        (TECH, [PAPER], "equal_weight", (0.6583, 0.6033, 2.1645, -0.1622)),
        (CONSUMER, [PAPER], "equal_weight", (0.1190, 0.1106, 0.9581, -0.0653)),
    ],
)
def test_independently_computed_reference_values(shared, where, overrides, portfolio, expected):
    terms = where[0], "task.rebalance=daily", "task.cost_bps=0", *overrides
    found = pm.backtest("equal_weight", shared / "market" / where[1], *terms).metrics["test"]
    assert (
        tuple(round(found[portfolio][name], 4) for name in ("total_return", "cagr", "sharpe", "max_drawdown"))
        == expected
    )
    if where == SECTORS and not overrides:
        assert round(found["equal_weight"]["sharpe_at_bps"]["5"], 4) == 0.5158


@pytest.mark.parametrize(
    ("days", "year", "rebalance", "expected"),
    [
        ("01-31 02-28 03-29 04-30 05-31 06-29", 12, "monthly", [0, 1, 2, 3, 4]),
        ("01-31 02-28 03-29 04-30 05-31 06-29", 12, "quarterly", [0, 2]),
        ("03-16 03-23 03-29 04-06 04-13", 52, "weekly", [0, 1, 2, 3]),
    ],
)
def test_a_long_bar_that_a_holiday_dates_early_still_ends_its_period(days, year, rebalance, expected):
    dates = pd.to_datetime([f"2018-{day}" for day in days.split()])
    market = Market(dates, ("A",), np.ones((len(dates), 1)), year, "files")
    assert list(decision_closes(market, rebalance, range(1, len(dates)))) == expected
