import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.configuration import compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import limits, sessions
from tests.market.cases import TASK, closes, load, saved


def load_task(*overrides):
    settings = compose(overrides)
    return load(settings["data"], **{key: settings["task"][key] for key in TASK})


def quarter_hours(days):
    return pd.DatetimeIndex([t for day in days for t in pd.date_range(f"{day:%F} 09:30", periods=26, freq="15min")])


def test_importing_the_package_is_light():
    check = "import sys, benchmarl_pm.market; assert not {'torch', 'yfinance', 'skfolio', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_rows_span_the_task_and_assets_keep_its_order(tmp_path):
    panel = closes(["CCC", "IDX", "AAA"], pd.bdate_range("2022-01-03", "2024-06-28"))
    market = load(saved(panel, tmp_path), tickers=["CCC", "AAA"], benchmark="IDX")
    np.testing.assert_array_equal(market.close, panel.loc["2023-01-02":"2023-12-31", ["CCC", "AAA"]])
    np.testing.assert_array_equal(market.benchmark, panel.loc["2023-01-02":"2023-12-31", "IDX"])
    assert market.notes == ()
    every = load(tmp_path, benchmark="IDX")
    assert every.tickers == ("AAA", "CCC")
    assert "AAA, CCC" in every.notes[0]


def test_gaps_listings_and_delistings_are_kept_and_reported(tmp_path):
    panel = closes(["GAP", "GONE", "LATE", "VIX"])
    panel.loc["2023-03-01":"2023-03-03", ["GAP", "VIX"]] = np.nan
    panel.loc["2023-11-01":, "GONE"] = np.nan
    panel.loc[:"2023-04-30", "LATE"] = np.nan
    panel.loc["2023-12-01":, "GAP"] *= 1.7
    market = load(saved(panel, tmp_path), vix="VIX", accept_jumps=["GAP"])
    np.testing.assert_array_equal(market.close, panel.iloc[:, :3])
    np.testing.assert_array_equal(market.vix, panel["VIX"].ffill())
    notes = " ".join(market.notes)
    for fact in "GAP 3", "LATE 2023-05-01", "GONE 2023-11-29", "% on 2023-12-01", "VIX (vix) is carried forward over 3":
        assert fact in notes


def test_notes_stay_short_for_a_large_universe(tmp_path):
    panel = closes([f"T{i}" for i in range(500)])
    panel.mask(np.random.default_rng(0).random(panel.shape) < 0.1).to_parquet(tmp_path / "p.parquet")
    assert 100 < len("".join(load(tmp_path).notes)) < 600


def test_an_unknown_ticker_gets_close_matches(tmp_path):
    with pytest.raises(InputError, match=r"no prices for brk-b \(did you mean BRK.B\?\).*task.tickers"):
        load(saved(closes(["BRK.B", "KO"]), tmp_path), tickers=["KO", "brk-b"])
    with pytest.raises(InputError, match=r"no prices for SPY.*task.benchmark"):
        load(tmp_path, benchmark="SPY")


@pytest.mark.parametrize("value", [0, -3.1, np.inf])
def test_a_bad_price_stops_only_a_run_that_uses_it(value, tmp_path):
    panel = closes()
    panel.loc["2023-01-04", "BBB"] = value
    path = saved(panel, tmp_path)
    for task in {}, {"benchmark": "BBB"}:
        with pytest.raises(InputError, match=f"prices.csv, line 4: BBB closes at {value} on 2023-01-04"):
            load(path, **task)
    assert load(path, tickers=["AAA", "CCC"]).close.min() > 0
    assert load(path, history_days=10).close.min() > 0
    if np.isfinite(value):
        assert load(path, rate="BBB").rate[2] == value


def test_only_a_rate_may_hover_around_zero(tmp_path):
    saved(closes(), tmp_path)
    saved(closes(["R"]).pct_change(), tmp_path, "r.csv")
    assert np.nanmin(load(tmp_path, rate="R").rate) < 0
    with pytest.raises(InputError, match=r"r.csv.* look like returns"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("data_ends", "test_ends", "covered"),
    [
        ("2023-12-29", "2024-01-01", True),
        ("2023-12-29", "2024-01-02", False),
        ("2023-12-28", "2023-12-31", False),
        ("2023-11-22", "2023-11-23", True),
        ("2023-08-15", "2023-12-31", False),
    ],
)
def test_only_weekends_and_holidays_may_lie_past_the_data(data_ends, test_ends, covered, tmp_path):
    path = saved(closes()[:data_ends], tmp_path)
    if covered:
        assert load(path, test=["2023-09-01", test_ends]).dates[-1] == pd.Timestamp(data_ends)
    else:
        with pytest.raises(InputError, match=f"runs past the data.*ends on {data_ends}"):
            load(path, test=["2023-09-01", test_ends])


@pytest.mark.parametrize(("step", "expected"), [("B", 252), ("D", 365), ("W-FRI", 52), ("ME", 12), ("MS", 12)])
def test_bars_per_year_follows_the_frequency_before_validation(step, expected, tmp_path):
    dates = pd.date_range("2023-01-01", "2023-12-31", freq=step)
    assert load(saved(closes(dates=dates), tmp_path)).bars_per_year == expected
    changed = dates[dates < "2023-07-01"].append(pd.date_range("2023-07-01", "2025-12-31"))
    if step != "D":
        with pytest.raises(InputError, match="Use bars of one frequency"):
            load(saved(closes(dates=changed), tmp_path))


def test_intraday_bars_count_a_full_day_and_see_only_yesterdays_daily_close(tmp_path):
    dates = quarter_hours(pd.bdate_range("2023-06-26", "2023-09-05"))
    saved(closes(dates=dates.delete(range(14, 26))), tmp_path)
    vix = closes(["VIX"])
    saved(vix, tmp_path, "vix.csv")
    market = load(tmp_path, vix="VIX", test=["2023-09-01", "2023-09-05"])
    assert market.bars_per_year == 252 * 26
    assert set(market.vix[market.dates.normalize() == "2023-07-12"]) == {vix.at["2023-07-11", "VIX"]}
    hourly = closes(["IDX"], dates[::26].repeat(2) + pd.to_timedelta([0, 1] * (len(dates) // 26), unit="h"))
    saved(hourly, tmp_path, "index.csv")
    market = load(tmp_path, vix="VIX", benchmark="IDX", test=["2023-09-01", "2023-09-05"])
    assert market.dates[market.benchmark == hourly["IDX"].iloc[0]][0] == pd.Timestamp("2023-06-26 10:15")
    with pytest.raises(InputError, match="VIX has daily bars"):
        load(tmp_path, test=["2023-09-01", "2023-09-05"])


@pytest.mark.parametrize(
    ("dates", "now", "newest"),
    [
        (pd.bdate_range("2023-01-02", "2024-03-06"), "2024-03-06 15:59", "2024-03-05"),
        (pd.bdate_range("2023-01-02", "2024-03-06"), "2024-03-06 16:01", "2024-03-06"),
        (pd.bdate_range("2023-01-02", "2023-10-02"), "2024-03-06 12:00", "2023-10-02"),
        (pd.date_range("2023-01-02", "2024-03-06"), "2024-03-06 18:00", "2024-03-05"),
        (pd.date_range("2023-01-02", "2024-03-06", freq="W-MON"), "2024-03-06 18:00", "2024-03-01"),
        (quarter_hours(pd.bdate_range("2023-06-26", "2023-07-06")), "2023-07-06 10:05", "2023-07-06 09:45"),
    ],
)
def test_latest_ends_at_the_newest_finished_bar(dates, now, newest, tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "now", lambda timezone: pd.Timestamp(now))
    assert load(saved(closes(dates=dates), tmp_path), latest=True).dates[-1] == pd.Timestamp(newest)


def test_too_many_assets_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ASSETS", 2)
    with pytest.raises(InputError, match="3 assets; the limit is 2"):
        load(saved(closes(), tmp_path))


def test_the_sample_task_passes_from_1990_and_yields_to_the_command_line():
    market = load_task("task=sample_pm", "task.train=[1990-01-01,2013-12-31]")
    assert (market.source, market.close.shape, market.benchmark[0]) == ("sample", (8313, 20), 359.69)
    assert load_task("task=sample_pm", "data=synthetic").source == "synthetic"


@pytest.mark.parametrize("task", ["bigtech6", "consumer20", "highvol15", "defensive15", "healthcare10", "broad50"])
def test_the_stock_tasks_pass_on_real_prices(task, shared):
    assert load_task(f"task={task}", "data=files", f"data.path={shared}/market/stocks.parquet").bars_per_year == 252


def test_real_crashes_holes_and_half_days_pass(shared):
    stocks = load(shared / "market/stocks.parquet", train=["2018-01-01", "2023-06-30"])
    assert len(stocks.tickers) == 501
    assert "OXY -52% on 2020-03-09" in stocks.notes[-1]
    sectors = load_task("data=files", f"data.path={shared}/market/sectors_with_gaps.csv")
    assert (~sectors.tradable).sum(0).max() == 125
    periods = {"train": ["2025-05-12", "2025-10-31"], "validation": ["2025-11-01", "2025-12-31"]}
    assert load_task("task=sector_funds", "data=files", f"data.path={shared}/market/sector_funds.csv").tradable.all()
    futures = {"source": "files", "path": str(shared / "market/futures.parquet"), "adjusted": True}
    assert load(futures, train=["1986-01-01", "2023-06-30"]).bars_per_year == 252
    intraday = load(shared / "market/intraday_15min.parquet", test=["2026-01-01", "2026-03-06"], **periods)
    assert intraday.bars_per_year == 252 * 26
