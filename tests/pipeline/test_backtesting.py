"""`pm.backtest` and the other ways in for a user's own strategy and prices, against plain pandas."""

import gc
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skfolio.datasets import load_sp500_dataset
from skfolio.optimization import InverseVolatility

import benchmarl_pm as pm
from benchmarl_pm.cli import main
from benchmarl_pm.results.run import Run
from tests.making import SHORT
from tests.market.cases import closes

PRICES = closes(["AAA", "BBB", "CCC", "DDD"], pd.bdate_range("2018-01-01", "2021-12-31"))
RETURNS = PRICES.pct_change()
TEST = ("2020-01-01", "2021-12-31")
SIGNED = ("task.limits.min_weight=-1", "task.limits.net=[-1,1]")
MODULE = """
import numpy as np

class Trend:
    def __init__(self, window=252):
        self.window = window

    def targets(self, past, holdings):
        return np.sign(past.close.iloc[-1] / past.close.iloc[-1 - self.window] - 1) / len(past.tickers)
"""


def trend(past, holdings):
    return np.sign(past.close.iloc[-1] / past.close.iloc[-253] - 1) / len(past.tickers)


def earned(weights, fee=0.0):
    """By pandas, from the second bar of the test, since the first also pays for leaving equal weights."""
    held = weights.shift()
    gross = (held * RETURNS).sum(axis=1)
    drifted = (held * (1 + RETURNS)).div(1 + gross, axis=0).shift()
    return (gross - fee * (held - drifted).abs().sum(axis=1))["2020-01-02":]


def net(run):
    return run.returns()[run.headline]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_trend.py").write_text(MODULE)
    PRICES.to_csv("prices.csv")
    return tmp_path


def test_every_kind_of_strategy_and_of_prices_earns_the_same(folder):
    table = np.sign(PRICES / PRICES.shift(252) - 1) / 4
    long = PRICES.melt(var_name="ticker", value_name="close", ignore_index=False).reset_index()
    for strategy, prices in (trend, PRICES), (table, long), ("my_trend.Trend", "prices.csv"):
        run = pm.backtest(strategy, prices, *SIGNED, "task.cost_bps=5", test=TEST)
        assert_allclose(net(run)[1:], earned(table, 5e-4), atol=1e-15)
        assert_allclose(run.weights(run.headline)["cash"], 1 - table.sum(axis=1)["2019-12-31":"2021-12-30"], atol=1e-15)
    assert not (folder / "runs").exists()


def test_the_command_line_takes_a_class_and_its_options(folder):
    words = "task=custom data=files data.path=prices.csv algorithm=custom algorithm.strategy=my_trend.Trend"
    pm.launch(*words.split(), "algorithm.options={window:20}", *SIGNED, f"task.test=[{','.join(TEST)}]", folder="run")
    assert_allclose(net(Run.open("run"))[1:], earned(np.sign(PRICES / PRICES.shift(20) - 1) / 4), atol=1e-15)
    expected = np.sign(PRICES.iloc[-1] / PRICES.iloc[-21] - 1) / 4
    assert_allclose(pm.predict("run", date="2021-12-31").weights[:4], expected)


def test_sixty_forty_each_quarter_against_a_yardstick():
    yardstick = "task.yardstick={name:fixed,weights:{CCC:1}}"
    run = pm.backtest("fixed", PRICES, "algorithm.weights={AAA:0.6,BBB:0.4}", "task.rebalance=quarterly", yardstick)
    quarters = PRICES.resample("QE").last().pct_change()["2018-06":]
    growth = (1 + run.returns()).resample("QE").prod()["2018-06":] - 1
    assert_allclose(growth["fixed"], 0.6 * quarters["AAA"] + 0.4 * quarters["BBB"])
    assert_allclose(growth["yardstick"], quarters["CCC"])
    assert run.metrics["yardstick"] == "yardstick"


def test_a_skfolio_estimator_is_refitted_at_each_decision():
    found = pm.backtest(InverseVolatility(), PRICES, "task.rebalance=monthly")
    built_in = pm.backtest("inverse_volatility", PRICES, "task.rebalance=monthly")
    assert net(found).index[0] == PRICES.index[181]
    assert_allclose(net(found), net(built_in))


def test_a_sparse_table_trades_on_or_after_its_dates_and_drifts_between():
    table = pd.DataFrame({"AAA": [1, 0.5], "BBB": [0, 0.5]}, pd.to_datetime(["2020-01-31", "2020-02-29"]))
    run = pm.backtest(table, PRICES)
    assert run.charged()["custom"].loc[lambda traded: traded > 0].index.strftime("%F").tolist() == [
        "2020-02-03",
        "2020-03-03",  # chosen on a Saturday, so traded at Monday's close
    ]
    early = pm.backtest(table, PRICES, test=TEST)
    assert "gave no targets until 2020-01-31" in " ".join(early.metrics["notes"])


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (lambda past, held: 1 / (past.date != pd.Timestamp("2020-03-16")) * held, "failed on 2020-03-16.*ZeroDivision"),
        (lambda past, held: held.mask(held.index == "BBB"), "on 2019-12-31, .* NaN for BBB"),
        (lambda past, held: {"AAA": 0.5, "ZZZ": 0.5}, "on 2019-12-31, .* ZZZ, which is not among"),
        (lambda past, held: [0.5, 0.5], r"on 2019-12-31, .* shape \(2,\)"),
        (lambda past, held: past.close, "DataFrame of shape"),
        (PRICES * 0 + [0.2, np.nan, 0.2, 0.2], "on 2019-12-31, the table of weights has NaN for BBB"),
        (PRICES.rename(columns={"AAA": "ZZZ"}) * 0, "names ZZZ"),
        (PRICES.reset_index(drop=True) * 0, "needs dates"),
        ("ippo", "needs training"),
        (3, "is no strategy"),
    ],
)
def test_a_faulty_strategy_gets_a_short_message(strategy, message):
    with pytest.raises(pm.RunError, match=message):
        pm.backtest(strategy, PRICES, test=TEST)


def test_nothing_reachable_from_the_past_holds_a_later_row():
    later, seen = PRICES["2020-06-02":].to_numpy() + 1e-7, []

    def snoop(past, holdings):
        if past.date == pd.Timestamp("2020-06-01"):
            past.close.iloc[-1, 0] = -1  # a strategy may edit its own tables
            tables = past.close, past.last_close, past.returns, past.series, past.inputs()
            assert past.close.index[-1] == past.date
            assert past.close.iloc[-1, 0] > 0
            waiting, visited = [past, holdings, *tables], set()
            while waiting:
                if id(item := waiting.pop()) not in visited and not callable(item):
                    visited.add(id(item))
                    waiting += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
                    seen.extend([item.copy()] * isinstance(item, np.ndarray) if isinstance(item, np.ndarray) else [])

    pm.backtest(snoop, pd.concat([PRICES[:"2020-06-01"], PRICES["2020-06-02":] + 1e-7]), test=TEST)
    assert any(np.isin(PRICES.loc["2020-06-01"], array).all() for array in seen if array.dtype == float)
    assert not any(np.isin(later, array).any() for array in seen if array.dtype == float)
    assert all(array.max() <= np.datetime64("2020-06-01") for array in seen if array.dtype.kind == "M")


@pytest.mark.parametrize("protocol", ["rolling", "expanding"])
@pytest.mark.parametrize("seed", range(3))
def test_a_run_cut_into_windows_equals_the_uncut_run(protocol, seed):
    rng, fits = np.random.default_rng(seed), []

    class Unchanged:
        def fit(self, past):
            fits.append((past.dates[0], past.date))

        def targets(self, past, holdings):
            return (holdings + trend(past, holdings)) / 2

    terms = *SIGNED, "task.cost_bps=20", f"task.execution_lag={seed}", f"task.rebalance={rng.choice(['7', 'weekly'])}"
    uncut = pm.backtest(Unchanged(), PRICES, *terms, test=TEST)
    months = ["protocol.test_months=5", *["protocol.train_months=6"] * (protocol == "rolling")]
    cut = pm.backtest(Unchanged(), PRICES, *terms, f"protocol={protocol}", *months, test=TEST)
    pd.testing.assert_frame_equal(cut.returns(), uncut.returns(), check_exact=True)
    assert [f"{last:%F}" for _, last in fits[1:]] == [
        "2019-12-31",
        "2020-05-29",
        "2020-10-30",
        "2021-03-31",
        "2021-08-31",
    ]
    assert f"{fits[-1][0]:%F}" == ("2020-02-28" if protocol == "rolling" else "2018-01-01")


def test_ruin_and_moved_targets_are_reported():
    run = pm.backtest(lambda past, holdings: {"AAA": 80}, PRICES, "task.limits.net=[0,60]", test=TEST)
    day = (RETURNS["AAA"]["2020":] <= -1 / 60).idxmax()
    assert run.metrics["ruined"] == {"custom": f"{day:%F}"}
    assert run.metrics["mandate"]["moves"]["custom"] == len(RETURNS["2020":day])
    assert run.metrics["test"]["custom"]["total_return"] == -1


def test_costs_by_asset_and_membership_come_from_files_and_stay_with_the_run(folder):
    (folder / "costs.csv").write_text("Ticker;Name;cost_bps\naaa;Acme;50\nBBB;Bolt;0\nZZZ;Other;9\n")
    spans = "AAA,2010-01-01,\nBBB,2010-01-01,2020-06-30\nBBB,2021-01-04,\nCCC,2020-10-01,\nGONE,2010-01-01,2020-03-02\n"
    (folder / "members.csv").write_text(f"ticker,start_date,end_date\n{spans}")
    files = "task.asset_costs=costs.csv", "task.membership=members.csv", "task.cost_bps=10"
    run = pm.backtest("equal_weight", "prices.csv", *files, test=TEST, folder="run")
    day = PRICES.index.to_series()
    members = pd.DataFrame({"AAA": True, "BBB": ~day.between("2020-07-01", "2021-01-03"), "CCC": day >= "2020-10-01"})
    weights = members.div(members.sum(axis=1), axis=0).assign(DDD=0.0)
    drifted = (weights.shift() * (1 + RETURNS)).div(1 + earned(weights).reindex(day.index), axis=0).shift()
    fees = (weights.shift() - drifted).abs() @ [50e-4, 0, 10e-4, 10e-4]
    assert_allclose(net(run)[2:], (earned(weights) - fees)["2020-01-03":], atol=1e-15)
    notes = " ".join(run.metrics["notes"])
    assert all(fact in notes for fact in ("flatter the results: GONE", "never held: DDD", "cost_bps: CCC, DDD"))
    for name in "costs.csv", "members.csv", "prices.csv":
        (folder / name).unlink()
    assert pm.evaluate("run", out="again")["test"] == run.metrics["test"]


def test_a_folder_is_not_taken_for_another_strategy_s(folder):
    pm.backtest(trend, PRICES, test=TEST, folder="run")
    with pytest.raises(pm.InputError, match="already holds a run"):
        pm.backtest(trend, PRICES, test=TEST, folder="run")
    with pytest.raises(pm.InputError, match=r"given in Python.*algorithm\.strategy"):
        pm.evaluate("run", out="again")


def test_a_learner_trains_on_a_dataframe_over_its_whole_span(folder):
    terms = pm.launch(*SHORT, prices=PRICES, folder="run")["terms"]
    task = Run.open("run").settings["task"]
    assert (task["train"][0], terms["test"]["last"]) == (f"{PRICES.index[61]:%F}", "2021-12-31")
    assert terms["test"]["bars"] == pytest.approx(terms["validation"]["bars"], abs=1)
    assert terms["test"]["bars"] == pytest.approx((len(PRICES) - 61) / 5, abs=1)
    assert pm.predict("run", prices=PRICES, date="2021-12-31").weights.sum() == pytest.approx(1)


def test_the_user_s_files_lead_to_task_custom(folder, capsys):
    with pytest.raises(pm.InputError, match=r"no prices for \^GSPE.*task=custom"):
        pm.launch("data=files", "data.path=prices.csv", folder="run")
    main(["data", "data=files", "data.path=prices.csv"])
    assert "AAA 2018-01-01 2021-12-31" in " ".join(capsys.readouterr().out.split())
    main(["data", "task=stocks", "data=files", "data.path=prices.csv", "task.history_days=0", *_periods_of_2021()])
    assert "holds 4 series, from 2018-01-01 to 2021-12-31" in capsys.readouterr().out


def _periods_of_2021():
    return (
        "task.train=[2021-01-01,2021-03-31]",
        "task.validation=[2021-04-01,2021-04-30]",
        "task.test=[2021-05-01,2021-06-30]",
    )


def test_a_backtest_that_trains_nothing_does_not_import_torch(folder):
    code = "import sys, benchmarl_pm as pm; pm.backtest('hierarchical', 'prices.csv', 'task.rebalance=quarterly')"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


@pytest.mark.parametrize("name", ["equal_weight", "momentum", "risk_parity", "trend", "hierarchical"])
def test_no_algorithm_buys_a_stock_outside_the_index(shared, name):
    spans = pd.read_csv(shared / "market/sp500_membership.csv", parse_dates=[1, 2]).fillna(pd.Timestamp("2100"))
    settings = "data.adjusted=true", f"task.membership='{shared}/market/sp500_membership.csv'", "task.rebalance=63"
    run = pm.backtest(name, shared / "market/sp500_2013_2018.parquet", *settings, test=("2015-01-01", "2017-12-31"))
    held = run.weights(name)
    for row in range(63, len(held), 63):
        day = held.index[row]
        members = set(spans["ticker"].str.replace(".", "_")[(spans["start_date"] <= day) & (day <= spans["end_date"])])
        kept = held.iloc[row][lambda weights: weights > 0].index.difference(members)
        assert (held.iloc[row - 1][kept] > 0).all()  # halted, so it cannot be sold yet
        assert len(kept) <= 8


def test_a_test_period_of_months_takes_in_the_whole_of_the_last():
    days = pm.backtest("equal_weight", PRICES, test=("2020", "2020-06")).returns().index
    assert [str(day.date()) for day in days[[0, -1]]] == ["2020-01-01", "2020-06-30"]


@pytest.mark.parametrize(
    ("overrides", "bars"),
    [((), 627), (("protocol=rolling", "protocol.train_months=9", "protocol.validation_months=3"), 261)],
)
def test_without_a_test_period_the_first_fit_has_a_past(overrides, bars):
    seen = []
    strategy = SimpleNamespace(fit=lambda past: seen.append(len(past.dates)), targets=lambda past, holdings: None)
    pm.backtest(strategy, PRICES, *overrides)
    assert seen[0] == bars


def test_own_weights_that_may_short_may_be_net_short():
    held = pm.backtest({"AAA": 0.3, "BBB": -0.5}, PRICES, "task.limits.min_weight=-1").weights("custom")
    assert_allclose(held.iloc[-1], [0.3, -0.5, 0, 0, 1.2])


def test_a_neutral_book_gets_its_own_sharpe_ratio_where_the_yardstick_is_cash():
    run = pm.backtest({"AAA": 0.5, "BBB": -0.5}, PRICES, "task.limits.min_weight=-1", "task.limits.net=[0,0]")
    assert f"Sharpe ratio of {run.metrics['test']['custom']['sharpe']:.2f}" in run.metrics["verdict"].replace("−", "-")
    assert "task.yardstick" in run.metrics["verdict"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task.limits.volatility=0.1 algorithm.limits.max_weight=0.5", "would break algorithm.limits.max_weight"),
        ("task.limits.volatility=10", "is a fraction"),
    ],
)
def test_a_volatility_target_that_would_mislead_is_refused(overrides, message):
    with pytest.raises(pm.InputError, match=message):
        pm.backtest("min_variance", PRICES, *overrides.split())


@pytest.mark.parametrize("name", ["max_sharpe", "min_variance", "ledoit_wolf", "hierarchical"])
@pytest.mark.parametrize("limits", ["min_weight=-0.1 max_gross=1.6", "min_weight=null max_gross=2 net=[0,0]"])
def test_long_short_rebalances_are_all_solved_on_real_prices(name, limits):
    overrides = ["data.adjusted=true", "task.rebalance=21", *(f"task.limits.{limit}" for limit in limits.split())]
    run = pm.backtest(name, load_sp500_dataset()["2019":"2020"], *overrides, test=("2020", "2020"))
    assert run.metrics["hierarchy" if name == "hierarchical" else "baseline"]["solver_failures"] == 0
