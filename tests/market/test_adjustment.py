"""Splits corrected from a file's own evidence, and prices compounded from returns."""

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import read_bars, save_market
from tests.market.cases import closes, load, saved
from tests.market.reading import CASES, quotes, wide, written

SEEDS = range(15)
FACTORS = ["split_ratio", "Stock Splits", "splitFactor", "CFACPR", "adj_factor"]
EVIDENCE = ["pre_close", "RET", "pct_chg", "Change", *FACTORS]


def with_a_split(seed):
    """True closes, the same as traded around one split, and each kind of evidence of it."""
    rng = np.random.default_rng(seed)
    true = closes(["X"], seed=seed)["X"]
    ratio, bar = rng.choice([1.25, 1.5, 2, 3, 7, 20, 1 / 2, 1 / 10]), rng.integers(1, len(true))
    factor = pd.Series(np.where(np.arange(len(true)) < bar, ratio, 1), true.index)
    event, raw, returns = factor.shift().fillna(ratio) / factor, true * factor, true.pct_change()
    evidence = {
        "pre_close": (true.shift() * factor).round(2),
        "RET": returns.round(rng.choice([3, 6])),
        "pct_chg": (100 * returns).round(2),
        "Change": (true.diff() * factor).round(2),
        "split_ratio": event,
        "Stock Splits": event.where(event != 1, 0),
        "splitFactor": 1 / event,
        "CFACPR": factor,
        "adj_factor": 3.7 / factor,
    }
    return true, raw, evidence


def test_the_previous_close_corrects_a_split():
    found = quotes(CASES / "preclose.csv")
    close = wide(found.bars)["preclose"]
    assert close.iloc[-1] / close["2023-12-29"] - 1 == pytest.approx(-0.104, abs=5e-4)
    assert "preclose 1.3:1 on 2024-03-11" in found.notes[0]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("column", EVIDENCE)
def test_evidence_corrects_the_split_and_nothing_else(column, seed, tmp_path):
    true, raw, evidence = with_a_split(seed)
    table = pd.DataFrame({"ticker": "X", "close": raw, "high": 2 * raw, "volume": 1 / raw, column: evidence[column]})
    other = table.assign(ticker="A", close=5.0, **{column: np.nan})
    found = quotes(saved(pd.concat([table, other]), tmp_path))
    bars = found.bars[found.bars["ticker"] == "X"]
    np.testing.assert_allclose(bars[["close", "high", "volume"]].T, [true, 2 * true, 1 / true], rtol=3e-4)
    assert np.count_nonzero(np.abs(np.diff(np.log(bars["close"].to_numpy() / raw))) > 1e-9) == 1
    assert len(found.notes) == 1
    assert set(wide(found.bars)["A"]) == {5}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("column", FACTORS)
def test_closes_that_are_already_adjusted_stay(column, seed, tmp_path):
    true, _, evidence = with_a_split(seed)
    found = quotes(saved(pd.DataFrame({"Close": true, column: evidence[column]}), tmp_path))
    assert (found.bars["close"].tolist(), found.notes) == (true.tolist(), ())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["previous", "return", "log", "rounded", "next", "noise"])
def test_a_column_that_is_no_evidence_leaves_the_split(kind, seed, tmp_path):
    _, raw, _ = with_a_split(seed)
    column = {
        "previous": {"prev_close": raw.shift()},
        "return": {"Change %": (100 * raw.pct_change()).round(1)},
        "log": {"return": np.log(raw).diff()},
        "rounded": {"return": raw.pct_change().round(2)},
        "next": {"return": raw.pct_change().shift(-1)},
        "noise": {"factor": np.random.default_rng(seed).lognormal(size=len(raw))},
    }[kind]
    found = quotes(saved(pd.DataFrame({"close": raw, **column}), tmp_path))
    assert (found.bars["close"].tolist(), found.notes) == (raw.tolist(), ())
    assert not found.listing("prices").adjusted


def test_a_dividend_is_added_but_a_missing_row_is_not_one(tmp_path):
    close = closes(["X"])["X"]
    table = pd.DataFrame({"close": close, "pre_close": close.shift()})
    table.iloc[100, 1] *= 0.99
    kept = table.drop(table.index[[20, 40, 41, 60, *range(150, 200)]])
    found = quotes(saved(kept, tmp_path))
    np.testing.assert_allclose(found.bars["close"], kept["close"] * np.where(kept.index < table.index[100], 0.99, 1))
    assert "dividends or other small adjustments: prices 1" in found.notes[0]


@pytest.mark.parametrize("cells", [("split", "", "3:2", ""), ("cfacpr", 1.5, 1, 1), ("prev close", 29, 20, 20)])
def test_a_split_on_the_second_of_three_bars(cells, tmp_path):
    text = "date,close,{}\n2024-01-02,30,{}\n2024-01-03,20,{}\n2024-01-04,21,{}\n".format(*cells)
    assert read_bars(written(text, tmp_path))["close"].tolist() == pytest.approx([20, 20, 21])


def test_only_an_adjusted_column_or_the_user_vouches_for_a_series(tmp_path):
    path = written("date,ticker,close,adj close\n2024-01-02,A,2,1\n2024-01-02,B,2,\n", tmp_path)
    assert [quotes(path).listing(ticker).adjusted for ticker in "AB"] == [True, False]
    assert not quotes(path, price_column="close").listing("A").adjusted
    assert quotes(path, adjusted=True).listing("B").adjusted


def test_a_snapshot_was_checked_already(tmp_path):
    save_market(load(saved(closes(), tmp_path)), tmp_path / "prices.parquet")
    assert quotes(tmp_path / "prices.parquet").listing("AAA").adjusted
    assert not quotes(tmp_path / "prices.csv").listing("AAA").adjusted


@pytest.mark.parametrize("seed", range(36))
def test_returns_compound_to_the_prices_that_they_came_from(seed, tmp_path):
    dates = pd.date_range("2010-01-01", periods=40, freq=["B", "ME", "W-FRI"][seed % 3])
    panel = closes(dates=dates, seed=seed)
    panel.iloc[:7, 1] = panel.iloc[-5:, 2] = np.nan
    values, unit = [("returns", 1), ("percent_returns", 100)][seed % 2]
    table = (unit * panel.pct_change())[1:].fillna(np.random.default_rng(seed).choice([np.nan, -99.99, -999]))
    if seed >= 18:
        table = table.melt(var_name="ticker", value_name="ret", ignore_index=False).assign(price=7)
    found = quotes(saved(table, tmp_path), values=values)
    assert list(wide(found.bars).index) == list(dates)
    np.testing.assert_allclose(wide(found.bars), 100 * panel / panel.bfill().iloc[0])
    assert all(found.listing(ticker).adjusted for ticker in panel)


def test_a_rate_a_hole_and_a_total_loss_among_returns(tmp_path):
    text = "date,X,Y,RF\n2023-12-29,,,\n2024-01-02,10,-50,5\n2024-01-03,-99.99,-100,5\n2024-01-04,10,0,4\n"
    found = quotes(written(text, tmp_path), values="percent_returns", rate="RF")
    expected = [[np.nan, 100, 100], [5, 110, 50], [5, np.nan, 0], [4, 121, np.nan]]
    np.testing.assert_allclose(wide(found.bars), expected)
    assert wide(found.bars).index[0] == pd.Timestamp("2023-12-29")
    assert "not to have moved: X 1." in found.notes[1]


@pytest.mark.parametrize(
    ("table", "values", "message"),
    [
        (100 * closes().pct_change(), "returns", "impossible.*percent_returns"),
        (closes().pct_change().map("{:.2%}".format)[1:], "returns", "in percent"),
        (closes() / 10, "percent_returns", "data.values=prices"),
        (closes().pct_change() + 1, "returns", "usual bar"),
        (closes().pct_change(), "prices", "look like returns.*data.values"),
    ],
)
def test_values_of_another_kind_are_refused(table, values, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_bars(saved(table, tmp_path), values=values)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("edit", ["winsorised", "capped once", "zeroed"])
def test_an_edited_return_does_not_overwrite_good_closes(edit, seed, tmp_path):
    close = closes(["X"], seed=seed)["X"]
    close.iloc[150:] = (close.iloc[150:] * 0.7 * close.iloc[149] / close.iloc[150]).round(2)  # a crash
    returns = close.pct_change()
    edited = {
        "winsorised": returns.clip(-0.02, 0.02),
        "capped once": returns.clip(-0.2),
        "zeroed": returns.mask(np.arange(len(close)) % 50 == 0, 0),
    }[edit]
    found = quotes(saved(pd.DataFrame({"close": close, "ret": edited}), tmp_path))
    assert (found.bars["close"].tolist(), found.notes) == (close.tolist(), ())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("otherwise", [0, np.nan])
def test_crsp_s_count_of_new_shares_corrects_a_split(otherwise, seed, tmp_path):
    true, raw, evidence = with_a_split(seed)
    table = pd.DataFrame({"PRC": raw, "FACPR": (evidence["split_ratio"] - 1).replace(0, otherwise)})
    np.testing.assert_allclose(quotes(saved(table, tmp_path)).bars["close"], true)


@pytest.mark.parametrize("blank", [slice(-1, None), slice(100, 130)])
def test_an_adjusted_close_that_stops_before_the_close_is_refused(blank, tmp_path):
    table = closes(["close"]).assign(adj_close=lambda table: 0.9 * table["close"])
    table.iloc[blank, 1] = np.nan
    with pytest.raises(InputError, match=rf"adj_close is blank for prices from {table.index[blank][0]:%Y-%m-%d}"):
        read_bars(saved(table, tmp_path))
    assert len(read_bars(tmp_path / "prices.csv", price_column="close")) == len(table)


def test_the_vix_among_returns_is_a_level(tmp_path):
    vix = closes(["VIX"], seed=1)["VIX"] / 5
    data = {"source": "files", "path": str(tmp_path), "values": "returns"}
    saved(closes().pct_change().assign(VIX=vix), tmp_path)
    np.testing.assert_allclose(load(data, vix="VIX").vix, vix)
    saved(closes().assign(VIX=vix).pct_change(), tmp_path)
    with pytest.raises(InputError, match=r"task.vix=VIX is -.*Give its level"):
        load(data, vix="VIX")


@pytest.mark.parametrize("later", [1, 0.97, 1 / 4], ids=["nothing", "a dividend", "a split"])
def test_traded_value_is_the_money_that_traded_whatever_comes_later(later, tmp_path):
    close = closes(["X"])["X"]
    volume = np.random.default_rng(0).integers(1000, 9000, len(close))
    is_before = np.arange(len(close)) < 200
    raw, adjusted = close * np.where(is_before, 1, later), close * later
    table = pd.DataFrame({"ticker": "X", "close": raw, "adj_close": adjusted, "volume": volume})
    table.rename_axis("date").to_csv(tmp_path / "prices.csv")
    bars = read_bars(tmp_path / "prices.csv")
    np.testing.assert_allclose(bars["close"], adjusted)
    np.testing.assert_allclose((bars["close"] * bars["volume"])[is_before], (close * volume)[is_before])


def test_a_volume_stays_as_it_is_without_a_raw_close_to_adjust_it_by(tmp_path):
    table = pd.DataFrame({"ticker": "X", "adj_close": closes(["X"])["X"], "volume": 7})
    table.rename_axis("date").to_csv(tmp_path / "prices.csv")
    assert (read_bars(tmp_path / "prices.csv")["volume"] == 7).all()
