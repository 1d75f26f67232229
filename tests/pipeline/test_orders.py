"""`predict` with the user's holdings."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm import DataError, InputError, predict
from benchmarl_pm.cli import main
from benchmarl_pm.portfolio import Simulator
from benchmarl_pm.results.run import Run
from benchmarl_pm.spreadsheet import read_csv
from tests.making import SHORT, launch_bare
from tests.market.cases import closes

PRICES = closes(list("ABCD"), pd.bdate_range("2013-06-03", "2015-01-16"))
WEEKLY = ("task.rebalance=weekly", "task.cost_bps=10", "task.history_days=0")
UNTRAINED = (*WEEKLY, "task.train=[2013-06-03,2013-10-31]", "task.validation=null", "task.test=[2014-01-04,2015-01-02]")
FRIDAY, MINE = "2014-06-06", {"A": 900, "B": 100, "cash": 20}


def run_of(folder, *words, prices=PRICES):
    launch_bare(*words, prices=prices, folder=folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    words = "algorithm=momentum", "algorithm.lookback=20", "task.limits.max_turnover=0.05", "task.impact=0.01"
    return run_of(tmp_path_factory.mktemp("orders"), *UNTRAINED, *words)


def fills(holdings, orders):
    """The account as a broker would have it, which charges the estimated cost."""
    table = orders.table.drop("cash")
    paid = table["order_shares"] @ table["price"] + orders.cost
    return pd.Series(holdings).add(pd.concat([table["order_shares"], pd.Series({"cash": -paid})]), fill_value=0)


def test_following_the_orders_for_a_year_reproduces_the_backtest(run):
    fridays, backtest = pd.date_range("2014-01-03", "2014-12-26", freq="W-FRI"), Run.open(run)
    holdings, wealth = 2_500_000 / PRICES.loc[fridays[0]], {}
    for friday in fridays:
        orders = predict(run, date=str(friday.date()), holdings=holdings).orders
        wealth[friday], holdings = orders.wealth, fills(holdings, orders)
        assert holdings["cash"] == pytest.approx(orders.cash, abs=1e-6)
        held = holdings.drop("cash") * PRICES.loc[friday] / (orders.wealth - orders.cost)
        np.testing.assert_allclose(held, backtest.weights().loc[friday], atol=3e-4)
    expected = 10_000_000 * (1 + backtest.returns()["momentum"]).cumprod()
    np.testing.assert_allclose(pd.Series(wealth)[1:], expected[fridays[1:]], rtol=5e-5)


def test_the_turnover_limit_counts_from_the_holdings_and_only_once(run):
    orders = predict(run, date=FRIDAY, holdings=MINE).orders
    trades = orders.table["order_value"].drop("cash")
    assert 0.045 < trades.abs().sum() / orders.wealth <= 0.05
    assert orders.cost == pytest.approx(0.001 * trades.abs().sum() + 0.01 / 2 * (trades**2).sum() / orders.wealth)
    again = predict(run, date=FRIDAY, holdings=orders.holdings)
    assert not again.orders
    assert "already include" in " ".join(again.notes)


def test_off_a_decision_date_it_orders_only_if_asked(run):
    found = predict(run, date="2014-06-10", holdings=MINE)
    assert not found.rebalances
    assert f"the last was on {FRIDAY}" in " ".join(found.notes)
    assert predict(run, date="2014-06-10", holdings=MINE, off_schedule=True).rebalances


def test_unknown_positions_withdrawals_and_lots(run, tmp_path, capsys):
    (tmp_path / "mine.csv").write_text("ticker,shares,value\nA,2000,\nB,1000,\nGLD,10,1700\ncash,,50\n")
    (tmp_path / "lots.csv").write_text("ticker,lot\nA,100\n")
    words = ["predict", str(run), "--date", FRIDAY, "--holdings", str(tmp_path / "mine.csv"), "--format", "json"]
    main([*words, "--cash", "-30000", "--lot", str(tmp_path / "lots.csv"), "--save", str(tmp_path / "after.csv")])
    found, invested = json.loads(capsys.readouterr().out), PRICES.loc[FRIDAY, ["A", "B"]] @ [2000, 1000]
    assert (found["left_alone"], found["wealth"]) == (["GLD"], pytest.approx(invested + 50 - 30000))
    assert found["order_shares"]["A"] % 100 == 0
    raised = -sum(found["order_shares"][name] * PRICES.loc[FRIDAY, name] for name in "ABCD")
    assert 0 <= found["cash"] == pytest.approx(50 + raised - found["cost"] - 30000)
    assert list(found["missed"]) == ["max_turnover"]
    assert read_csv(tmp_path / "after.csv").set_index("ticker").loc["GLD", "shares"] == 10
    main([*words, "--sell-unknown"])
    assert json.loads(capsys.readouterr().out)["order_shares"]["GLD"] == -10


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_withdrawal_must_leave_the_cost_of_its_sales(run):
    with pytest.raises(InputError, match="the orders would cost all of that"):
        predict(run, date=FRIDAY, holdings={"A": 100}, cash=-99.95 * PRICES.loc[FRIDAY, "A"])


def test_shorts_are_sold_at_traded_closes(tmp_path):
    paid = PRICES.assign(A=PRICES["A"] * np.where(PRICES.index < "2014-09-01", 1.1, 1))  # before a dividend
    table = pd.DataFrame({"close": paid.stack(), "adj_close": PRICES.stack()}).rename_axis(["date", "ticker"])
    words = "algorithm=fixed", "algorithm.weights={A:0.5,B:-0.25}", "task.limits.min_weight=-1", "task.cost_bps=0"
    run = run_of(tmp_path, *UNTRAINED, *words, prices=table.reset_index())
    orders = predict(run, prices=table.reset_index(), date=FRIDAY, cash=1e6).orders
    a, b = paid.loc[FRIDAY, ["A", "B"]]
    assert list(orders.table["order_shares"][:2]) == [round(500_000 / a), round(-250_000 / b)]
    assert orders.cash == pytest.approx(750_000, abs=a + b)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"holdings": {"A": 1, "cash": -1000}}, DataError, "net wealth must be positive"),
        ({"holdings": {"A": 1, "GLD": 1}, "sell_unknown": True}, DataError, "no price for GLD"),
        ({"holdings": MINE, "lot": {"A": 0}}, InputError, "--lot is 0 for A"),
        ({"holdings": pd.DataFrame({"weight": {"A": 1}}), "cash": 5}, InputError, "shares or value, not weight"),
        ({"min_trade": 100}, InputError, "need --holdings"),
    ],
)
def test_what_cannot_be_ordered_is_refused(run, options, error, message):
    with pytest.raises(error, match=message):
        predict(run, date=FRIDAY, **options)


class Fitted:
    def fit(self, past):
        self.best = past.returns[-20:].mean().idxmax()

    def targets(self, past, holdings):
        return holdings / 2 + (holdings.index == self.best) / 2


class SlowToChange:
    """Holds A until its 59th decision, validation included. Nothing in its record tells how near that is."""

    decisions = 0

    def targets(self, past, holdings):
        self.decisions += 1
        return {"A" if self.decisions < 59 else "B": 1}


VALIDATED = ("task.train=[2013-09-02,2013-11-29]", "task.validation=[2013-12-01,2013-12-31]")
TEAM = (
    *SHORT,
    "algorithm=direct",
    "model=layers/gru",
    "task.trade_rate=0.1",
    "task.combine=sharpe",
    "task.combine_window=100",
)


@pytest.mark.parametrize(
    ("words", "skips"),
    [
        ((*TEAM, *VALIDATED, "task.history_days=90", "task.execution_lag=1"), True),
        (
            (
                "algorithm=hierarchical",
                "algorithm.lookback=30",
                "algorithm.experts=[ridge]",
                "algorithm.selection.months=1",
            ),
            True,
        ),
        (
            (
                "algorithm=custom",
                f"algorithm.strategy={__name__}.Fitted",
                "protocol=expanding",
                "protocol.validation_months=1",
                "protocol.test_months=5",
            ),
            True,
        ),
        (("algorithm=custom", f"algorithm.strategy={__name__}.SlowToChange", *VALIDATED), False),
    ],
    ids=["team", "hierarchy", "fitted", "memory"],
)
def test_a_strategy_with_a_state_decides_as_if_it_had_traded_throughout(tmp_path, monkeypatch, words, skips):
    run, lag = run_of(tmp_path, *UNTRAINED, *words), "task.execution_lag=1" in words
    monkeypatch.setattr("benchmarl_pm.market.sessions.now", lambda zone: pd.Timestamp("2015-01-17"))
    days = pd.bdate_range("2015-01-08", periods=3)  # about the first decision after the run's end
    before, after = (predict(run, prices=PRICES, date=str(day.date())).weights[:4] for day in days[[0, 1 + lag]])
    shares = 1e9 * pd.concat([before / PRICES.loc[days[0]], pd.Series({"cash": max(1 - before.sum(), 0)})])

    steps, step = [], Simulator.step
    monkeypatch.setattr(Simulator, "step", lambda *given: steps.append(given[1].close[0]) or step(*given))
    found = predict(run, prices=PRICES, date="2015-01-09", holdings=shares)
    np.testing.assert_allclose(found.weights[:4], after, atol=1e-5)
    assert abs(after - before).sum() > 0.001
    assert (170 not in steps) == skips
