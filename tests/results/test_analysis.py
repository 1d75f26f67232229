"""Risk, exposure and contributions, against other libraries and against sums done by hand."""

import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import benchmarl_pm as pm
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.sample import sample_quotes
from benchmarl_pm.portfolio import Limits, Record, Simulator, Trading, backtest
from benchmarl_pm.results import book_tables, performance_figures, summary, tables
from benchmarl_pm.results.benchmark import lacks_dividends
from benchmarl_pm.results.contributions import contributions
from benchmarl_pm.results.report import report
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.verdicts import notes_of
from tests.results.backtests import SIGNED, TEST, constant, prices
from tests.results.outcomes import Planned, market

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture(scope="module")
def pair():
    """Half in AAPL and half in KO from 2019 to 2022, on the prices that skfolio ships, at no cost and a rate of 2%."""
    closes = sample_quotes().bars.pivot(index="date", columns="ticker", values="close")
    closes = closes.loc["2018-12":, ["AAPL", "KO", "XOM", "SP500"]].rename(columns=str)
    terms = "task.benchmark=SP500", "task.rate=2"
    return pm.backtest({"AAPL": 0.5, "KO": 0.5}, closes, *terms, test=("2019", "2022-12-28"))


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    groups = tmp_path_factory.mktemp("groups") / "groups.csv"
    groups.write_text("ticker,sector\nA,<x>\nB,<x>\nC,y\nZ,y\n")
    return constant({"A": 0.9, "B": -0.3, "D": -0.2}, *SIGNED, "task.cost_bps=5", f"task.asset_groups='{groups}'")


def own(run, table):
    return run.table(table).query("portfolio == 'custom'")


def test_the_figures_are_empyrical_s(pair):
    """The values are those of empyrical-reloaded. Its alpha for one bar is multiplied by 252."""
    against = own(pair, "relative").set_index("against").loc["benchmark"]
    expected = [0.12215220518090675, 0.9461596461676317, 0.11903400958383302]
    assert list(against[["alpha", "beta", "tracking_error"]]) == pytest.approx(expected)
    assert list(own(pair, "tail_risk").iloc[0, 1:]) == pytest.approx([-0.023545661931253084, -0.03762225118449567])
    rolling = pair.table("rolling_sharpe").set_index("date")["custom"]
    assert list(rolling[["2020-03-23", "2022-12-28"]]) == pytest.approx([0.11693868630556162, -0.4074111822233115])
    months = pair.table("by_month").set_index(["year", "month"])["custom"]
    assert [months[2020, 3], months[2022, 12]] == pytest.approx([-0.11591443149639435, -0.07705690414635369])
    assert tables.months(pair).rows[1]["Mar"] == "-11.6%"


def test_the_worst_drawdowns_are_quantstats_s(pair):
    """quantstats 0.0.86 gives the first and last bar below the peak, and so dates that lie one bar inside ours."""
    falls, closes = own(pair, "drawdowns"), pair.closes
    assert list(falls["depth"]) == pytest.approx([-0.33737695, -0.17948881, -0.16394773, -0.11848411, -0.10190389])
    assert list(falls["trough"].astype(str)) == ["2020-03-23", "2022-10-11", "2022-06-16", "2020-09-23", "2021-02-26"]
    starts, ends = (
        closes[closes.get_indexer(falls["peak"]) + 1],
        closes[closes.get_indexer(falls["recovery"].dropna()) - 1],
    )
    assert list(starts.astype(str)) == ["2020-02-18", "2022-08-19", "2022-04-05", "2020-09-03", "2020-12-29"]
    assert list(ends.astype(str)) == ["2020-07-21", "2022-08-11", "2020-12-03", "2021-04-16"]
    assert summary.findings(pair)["Worst fall"] == "-33.7% from 2020-02-14 to 2020-03-23, recovered by 2020-07-22."


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10**6),
    leverage=st.sampled_from([0, 0.3, 2, 60]),  # the last is often ruined
    costs=st.tuples(*[st.sampled_from([0, 40])] * 4),
    lag=st.integers(0, 2),
    rebalance=st.integers(1, 4),
)
def test_contributions_add_up_to_the_return(seed, leverage, costs, lag, rebalance):
    fee, impact, borrow, financing = costs
    whole = market(bars=30, seed=seed, rate=5)
    close = whole.close.copy()
    close[10:13, 0], close[:6, 1] = np.nan, np.nan  # a halt, and a late listing
    whole = replace(whole, close=close)
    terms = {"cost_bps": fee, "impact": impact / 1e4, "borrow_bps": borrow, "financing_bps": financing}
    trading = Trading(**terms, execution_lag=lag, rebalance=rebalance)
    simulator = Simulator.of(Inputs.of(whole), trading, Limits(min_weight=None, net=None))
    plan = np.random.default_rng(seed).normal(0, leverage, close.shape)
    record = Record(whole, range(1, 30), backtest(Planned({"own": plan}), simulator, range(1, 30)))
    ledger, measured = record.ledgers["own"], record.metrics()["own"]

    found = contributions(record, {"x": ["S0", "S2"]}).set_index("source")
    assert found["total_return"].sum() == pytest.approx(measured["total_return"], abs=1e-9)
    if ledger.ruin is not None:
        assert found["cagr"].isna().all() and found.at["written_off", "total_return"] > 0
        return
    assert found["cagr"].sum() == pytest.approx(measured["cagr"], abs=1e-9)
    wealth = np.append(1, np.cumprod(1 + ledger.net)[:-1])
    positions, cash = wealth[:, None] * ledger.weights, wealth * ledger.cash
    expected = {
        "S2": positions[:, 2] @ (close[1:, 2] / close[:-1, 2] - 1),
        "interest": cash @ whole.rate[:-1] / 100 / 252,
        "fees": -wealth @ ledger.traded * fee / 1e4,
        "holding": (positions.clip(None, 0).sum() * borrow + cash.clip(None, 0).sum() * financing) / 1e4 / 252,
        "written_off": 0,
    }
    assert found.loc[list(expected), "total_return"].to_dict() == pytest.approx(expected, abs=1e-9)


def test_a_gain_counts_the_same_toward_the_cagr_early_or_late():
    frame = pd.DataFrame(1.0, pd.bdate_range("2020-01-01", periods=9), ["early", "late"])
    frame.iloc[2:, 0], frame.iloc[7:, 1] = 1.2, 1.2
    whole = replace(market(assets=2, bars=9), close=frame.to_numpy())
    simulator = Simulator.of(Inputs.of(whole), Trading(), Limits(net=(0, 1)))
    record = Record(whole, range(1, 9), backtest(Planned({"own": np.full((9, 2), 0.5)}), simulator, range(1, 9)))
    found = contributions(record, {})
    assert list(found["total_return"][:2]) == pytest.approx([0.1, 0.11])
    assert list(found["cagr"][:2]) == pytest.approx([(1.21 ** (252 / 8) - 1) / 2] * 2)


def test_exposure_and_holdings_by_group(grouped):
    assert grouped.groups == {"<x>": ["A", "B"], "y": ["C"]}
    assert list(grouped.table("exposure").iloc[-1, 1:]) == pytest.approx([0.9, -0.5, 1.4, 0.4])
    assert grouped.table("group_exposure").iloc[-1, 1:].to_dict() == pytest.approx(
        {"<x>": 0.6, "y": 0, "ungrouped": -0.2}
    )
    tilts = grouped.table("holdings").set_index("ticker")["tilt"]
    assert list(tilts.index) == list("ABDC") and list(tilts) == pytest.approx([0.65, -0.55, -0.45, -0.25])
    assert summary.findings(grouped)["Holdings"].startswith("3 positions at the end, 140% gross and 40% net, led by A")
    axes, _ = performance_figures.group_weights(grouped).axes
    assert list(axes.images[0].get_array()[:, -1]) == pytest.approx([-0.45, -0.25, 0.1])

    returns = prices().pct_change().loc[TEST[0] :]
    wealth = (1 + grouped.returns()["custom"]).cumprod().shift(fill_value=1)
    by_group = own(grouped, "contributions").groupby("group")["total_return"].sum()
    assert by_group["<x>"] == pytest.approx(wealth @ (0.9 * returns["A"] - 0.3 * returns["B"]))
    assert book_tables.by_source(grouped).rows[-1]["custom"] == f"{grouped.metrics['test']['custom']['cagr']:+.2%}"


def test_a_lead_over_a_price_index_is_not_tested_for_skill(pair):
    assert pair.metrics["statistics"]["custom"]["over_benchmark"]["estimate"] > 0
    assert any("SP500 leaves out dividends" in note for note in pair.metrics["notes"])
    assert "Less the benchmark's" not in tables.luck(pair).headings
    assert "benchmark (SP500)" in summary.key_figures(pair).headings

    matched = replace(pair, settings=pair.settings | {"report": {"benchmark_lacks_dividends": False}})
    assert "Less the benchmark's" in tables.luck(matched).headings


@pytest.mark.parametrize(
    ("benchmark", "asset", "expected"),
    [("^GSPC", "XLE", True), ("^GSPC", "^SP500-15", False), ("^SP500TR", "KO", False), ("SPY", "KO", False)],
)
def test_a_price_index_is_known_by_its_name(pair, benchmark, asset, expected):
    terms = pair.metrics["terms"] | {"benchmark": benchmark, "tickers": [asset]}
    assert lacks_dividends(replace(pair, metrics=pair.metrics | {"terms": terms})) == expected


def test_a_run_of_the_first_release_gets_the_new_tables_and_page(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "compatibility/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, [entry for entry in archive if entry.name.startswith("yahoo/")], filter="data")
    old = Run.open(tmp_path / "yahoo")
    worst = old.table("drawdowns").groupby("portfolio")["depth"].min()
    assert worst[old.headline] == pytest.approx(old.metrics["test"][old.headline]["max_drawdown"])
    page = report(old)
    assert {"summary", "drawdowns", "months", "holdings"} < {table.name for table in page.tables}
    assert page.notes == notes_of(old)
