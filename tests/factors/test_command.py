"""`benchmarl-pm factor` and `benchmarl_pm.factor`, from the user's files and tables to the page."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchmarl_pm as pm
from benchmarl_pm.cli import main
from benchmarl_pm.core.configuration import compose
from benchmarl_pm.core.schema import parse_share
from benchmarl_pm.market import Market, Universe
from benchmarl_pm.market.factor_files import read_factors
from tests.factors.made_up import noise, planted, table

VALUES, PRICES = planted()
PERIODS = "task.train=[2015-01-05,2015-09-30]", "task.validation=[2015-10-01,2015-11-30]"
PERIODS += ("task.test=[2015-12-01,2016-02-24]",)


def long(**factors):
    return pd.DataFrame({name: values.stack() for name, values in factors.items()}).rename_axis(["date", "ticker"])


@pytest.fixture(scope="module")
def read():
    market = Market(PRICES.index, tuple(PRICES), PRICES.to_numpy(copy=True), 252, "files")
    universe = parse_share(Universe, compose([*PERIODS, "task.tickers=null"])["task"], "task")
    return lambda factors: read_factors(factors, market, universe).values


def test_the_command_judges_each_column_of_a_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("benchmarl_pm.cli.own_process", lambda: None)
    monkeypatch.setattr("benchmarl_pm.cli.show_progress", lambda: None)
    PRICES.to_csv("prices.csv")
    long(value=VALUES, **{"=<b>": PRICES.pct_change().shift(-2)}).to_csv("mine.csv")
    main(["factor", "mine.csv", "data=files", "--horizons", "1,5", "data.path=prices.csv", "--out", "out"])

    summary = pd.read_csv("out/summary.csv")
    assert summary[["factor", "finding"]].to_numpy().tolist() == [["value", "predicts"], ["'=<b>", "likely leak"]]
    assert list(pd.read_csv("out/factor1_ic.csv")) == ["date", "bars_1", "bars_5"]
    assert "Likely leaks: =<b>." in capsys.readouterr().out
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "=&lt;b&gt; is a likely leak" in page
    assert page.count("<img") == 8


def test_nothing_comes_from_the_test_period_unless_asked():
    changed = PRICES.copy()
    changed.loc["2015-12-01":] *= np.linspace(0.3, 3, 23)
    plain = pm.factor(VALUES, PRICES, *PERIODS)
    other = pm.factor(VALUES[:"2015-11-30"], changed, *PERIODS)
    pd.testing.assert_frame_equal(plain.summary, other.summary)
    pd.testing.assert_frame_equal(plain["factor"].ic, other["factor"].ic)
    assert plain.data_notes == other.data_notes
    assert plain["factor"].ic[5].last_valid_index() == pd.Timestamp("2015-11-23")

    whole = pm.factor(VALUES, PRICES, *PERIODS, include_test=True)
    assert whole["factor"].spread.index[-1] == PRICES.index[-1]
    assert "includes the test period, 2015-12-01 to 2016-02-24" in whole.notes[-1]


def test_rolling_windows_leave_out_their_first_test_too():
    months = "protocol.train_months=4", "protocol.validation_months=1", "protocol.test_months=1"
    report = pm.factor(
        VALUES, PRICES, *PERIODS, "protocol=rolling", "protocol.long_test=false", "protocol.windows=3", *months
    )
    assert report["factor"].spread.index[-1] == pd.Timestamp("2015-06-04")


def test_only_members_and_published_values_are_ranked(tmp_path):
    members = pd.DataFrame({"ticker": PRICES.columns, "start_date": "2015-01-01", "end_date": None})
    members.loc[10:, "end_date"] = "2015-03-31"
    members.to_csv(tmp_path / "members.csv", index=False)
    settings = f"task.membership='{tmp_path / 'members.csv'}'", "task.publication_lag_days=14", "task.rebalance=weekly"
    ic = pm.factor(VALUES, PRICES, *PERIODS, *settings)["factor"].ic[5]
    returns = PRICES.loc["2015-07-17"] / PRICES.loc["2015-07-10"]
    assert ic["2015-07-10"] == pytest.approx(VALUES.loc["2015-06-26"].iloc[:10].corr(returns, "spearman"))
    assert set(ic.index.day_name()) == {"Friday"}


def test_every_layout_gives_the_same_values(read, tmp_path):
    other = table(noise(np.random.default_rng(1), *VALUES.shape))
    # A reader of prices would take `ret` for evidence of splits in `value`.
    long(value=VALUES, ret=other).assign(sector="x").to_csv(tmp_path / "two.csv", sep=";", decimal=",")
    VALUES.to_csv(tmp_path / "value.csv")
    found = read([tmp_path / "two.csv", tmp_path / "value.csv", long(own=VALUES)["own"], VALUES])
    assert list(found) == ["value", "ret", "value (2)", "own", "factor"]
    for name, values in found.items():
        np.testing.assert_allclose(values, (other if name == "ret" else VALUES).shift(1))


def test_signals_are_read_as_pandas_leaves_them(read):
    found = read(pd.concat({"up": VALUES > 0, "level": VALUES}, axis=1).rename_axis(None))
    np.testing.assert_array_equal(found["up"], (VALUES > 0).astype(float).shift(1))
    np.testing.assert_array_equal(found["level"], VALUES.shift(1))


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ("absent.csv", "absent.csv does not exist"),
        (VALUES.to_numpy(), "give the factor as a DataFrame"),
        ({"mine": VALUES.iloc[:, 1:]}, "the table of mine has no values for A00"),
        (long(a=VALUES, b=VALUES[:"2015-08-31"]), "the table of factor, column b: A00 ends on 2015-08-31"),
    ],
)
def test_what_training_would_refuse_is_refused(read, factors, message):
    with pytest.raises(pm.InputError, match=message):
        read(factors)


def test_the_manual_s_example():
    manual = (Path(__file__).parents[2] / "docs/factors.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert "assert" in example
    exec(example, {})


def test_a_ruined_spread_ends_and_says_so():
    values, prices = VALUES.assign(A05=-9), PRICES.copy()
    prices.loc["2015-06-01":, "A05"] *= 12
    report = pm.factor(values, prices, *PERIODS, "data.adjusted=true", "task.cost_bps=0", "task.execution_lag=1")
    spread = report["factor"].spread
    assert (spread.index[-1], list(spread.iloc[-1])) == (pd.Timestamp("2015-06-01"), [-1, -1])
    assert report.summary[["gross_return", "net_return", "net_sharpe"]].isna().all(axis=None)
    assert "lost all its capital on 2015-06-01" in " ".join(report.notes)
