import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio import Limits, Simulator, Trading
from tests.market.cases import WEEKDAYS, closes, load, saved

YEARS = {"train": ["2021-02-01", "2022-12-31"], "validation": ["2023-01-01", "2023-08-31"]}


@pytest.mark.parametrize("seed", range(10))
def test_a_period_opens_with_every_listed_asset(seed, tmp_path):
    rng, panel = np.random.default_rng(seed), closes(list("ABCDE"))
    row = rng.integers(5, len(panel))
    panel.iloc[row, rng.permutation(5)[: rng.integers(1, 5)]] = np.nan
    simulator = Simulator.of(Inputs.of(load(saved(panel, tmp_path))), Trading(), Limits())
    assert simulator.open(np.array([row]), books=1).holdings.ravel().tolist() == [0.2] * 5


@pytest.mark.parametrize("seed", range(10))
def test_a_stray_weekend_quote_is_no_bar(seed, tmp_path):
    rng, panel = np.random.default_rng(seed), closes()
    clean = load(saved(panel, tmp_path))
    friday = rng.choice(WEEKDAYS[4:-1:5])
    panel.loc[friday + pd.Timedelta(days=rng.integers(1, 3)), "BBB"] = panel.at[friday, "BBB"] + 0.3
    assert load(saved(panel, tmp_path)).content_hash == clean.content_hash


@pytest.mark.parametrize(
    ("week", "expected"),
    [
        ("Sun Mon Tue Wed Thu Fri", 313),
        ("Mon Tue Wed Thu Fri Sat", 313),
        ("Sun Mon Tue Wed Thu", 252),
        ("Mon Wed Fri", 157),
    ],
)
def test_a_year_has_the_bars_of_its_weeks(week, expected, tmp_path):
    dates = pd.bdate_range("2021-01-01", "2024-01-05", freq="C", weekmask=week)
    assert load(saved(closes(dates=dates), tmp_path), **YEARS).bars_per_year == expected


def test_a_market_that_trades_from_sunday_night_to_friday_night_has_120_hours_a_week(tmp_path):
    hours = pd.date_range("2023-01-01", "2024-01-05", freq="h")
    hours = hours[(hours + pd.Timedelta(hours=7)).day_of_week < 5]
    assert load(saved(closes(dates=hours), tmp_path)).bars_per_year == pytest.approx(120 * 365.25 / 7, rel=0.01)


@pytest.mark.parametrize("seed", range(18))
def test_a_change_of_frequency_is_refused(seed, tmp_path):
    rng = np.random.default_rng(seed)
    pair = [("B", "W-FRI"), ("B", "ME"), ("W-FRI", "ME"), ("B", "D"), ("B", "bh"), ("4h", "h")][seed % 6]
    first, then = pair if seed % 4 < 2 else pair[::-1]
    change = pd.Timestamp("2023-01-01") + pd.Timedelta(days=rng.integers(200))
    dates = pd.date_range("2021-01-01", change, freq=first).union(pd.date_range(change, "2024-03-01", freq=then))
    with pytest.raises(InputError, match="one frequency"):
        load(saved(closes(dates=dates), tmp_path), **YEARS)


@pytest.mark.parametrize("seed", range(12))
def test_a_long_hole_is_refused(seed, tmp_path):
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2021-01-01", "2024-12-31", freq=("B", "D", "W-FRI", "ME")[seed % 4])
    start = pd.Timestamp("2021-06-01") + pd.Timedelta(days=rng.integers(900))
    kept = (dates < start) | (dates > start + pd.Timedelta(days=rng.integers(32, 120)))
    for prices in closes(dates=dates[kept]), closes(dates=dates[kept]).reindex(dates).ffill():
        with pytest.raises(InputError, match="weeks are missing"):
            load(saved(prices, tmp_path), **YEARS)


def test_the_exchange_s_own_closure_is_no_hole(tmp_path):
    dates = pd.bdate_range("2015-01-01", "2015-12-31")
    path = saved(closes(dates=dates[(dates <= "2015-06-26") | (dates >= "2015-08-03")]), tmp_path)
    periods = {"train": ["2015-02-01", "2015-04-30"], "validation": ["2015-05-01", "2015-05-31"]}
    periods["test"] = ["2015-06-01", "2015-12-31"]
    with pytest.raises(InputError, match=r"data\.calendar"):
        load(path, **periods)
    assert len(load({"source": "files", "path": str(path), "calendar": "ASEX"}, **periods)) > 200
    with pytest.raises(InputError, match=r"data\.calendar=NOPE"):
        load({"source": "files", "path": str(path), "calendar": "NOPE"}, **periods)


@pytest.mark.parametrize("seed", range(16))
def test_monthly_and_weekly_bars_align_however_they_are_dated(seed, tmp_path):
    rng = np.random.default_rng(seed)
    styles = ("MS", "BMS", "ME", "BME") if seed % 4 else ("W-MON", "W-FRI", "W-SUN")
    panel = closes(["AAA", "BBB", "IDX"], pd.date_range("2021-02-01", "2023-12-31", freq=styles[0]))
    panel = panel.add(panel.sum(axis=1), axis=0).round(2)  # only series that move together can place a Sunday
    for ticker in panel:
        dates = pd.date_range("2021-02-01", periods=len(panel), freq=rng.choice(styles), name="date")
        saved(panel[[ticker]].set_axis(dates), tmp_path, f"{ticker}.csv")
    market = load(tmp_path, benchmark="IDX", **YEARS)
    np.testing.assert_array_equal(np.column_stack([market.close, market.benchmark]), panel)


def test_assets_of_two_frequencies_are_refused(tmp_path):
    saved(closes(), tmp_path)
    saved(closes(["FUND"], pd.date_range("2023-01-01", "2023-12-31", freq="MS")), tmp_path, "fund.csv")
    with pytest.raises(InputError, match="FUND has monthly bars, but AAA has daily ones"):
        load(tmp_path)
    with pytest.raises(InputError, match="benchmark=FUND has far fewer bars"):
        load(tmp_path, benchmark="FUND")


@pytest.mark.parametrize(
    ("missing", "message"), [(slice("2023-10-01", None), "from 2023-09-29"), (slice("2023-08-01"), "until")]
)
def test_a_benchmark_must_cover_the_periods(missing, message, tmp_path):
    panel = closes()
    panel.loc[missing, "CCC"] = np.nan
    with pytest.raises(InputError, match=f"task.benchmark=CCC has no value {message}"):
        load(saved(panel, tmp_path), benchmark="CCC")


def weekly_beside_an_index(panel, shift, index_spacing, folder):
    """Weekly assets, dated `shift` days after their Friday, and the benchmark IDX."""
    weekly = panel.resample("W-FRI").last()
    saved(weekly.drop(columns="IDX").shift(shift, "D"), folder)
    saved(panel[["IDX"]].resample(index_spacing).last(), folder, "index.csv")
    return weekly


@pytest.mark.parametrize("index_spacing", ["B", "W-FRI"])
@pytest.mark.parametrize("shift", [-5, 2])
def test_a_sunday_starts_or_ends_its_week_as_the_other_series_show(shift, index_spacing, tmp_path):
    panel = closes(["AAA", "BBB", "IDX"], pd.bdate_range("2021-01-04", "2023-12-29"))
    weekly = weekly_beside_an_index(panel.add(panel["IDX"], axis=0).round(2), shift, index_spacing, tmp_path)
    market = load(tmp_path, benchmark="IDX", **YEARS)
    np.testing.assert_array_equal(np.column_stack([market.close, market.benchmark]), weekly)


def test_a_sunday_that_nothing_places_is_refused(tmp_path):
    weekly_beside_an_index(closes(["AAA", "IDX"], pd.bdate_range("2021-01-04", "2023-12-29")), -5, "B", tmp_path)
    with pytest.raises(InputError, match=r"AAA are dated on Sundays.*on its Friday"):
        load(tmp_path, benchmark="IDX", **YEARS)


@pytest.mark.parametrize("step", [2, 3])
def test_missing_rows_are_counted_if_they_are_missing_throughout_and_otherwise_refused(step, tmp_path):
    dates = pd.bdate_range("2021-01-04", "2024-01-05")
    missing = np.arange(len(dates)) % step == 0
    market = load(saved(closes(dates=dates[~missing]), tmp_path), **YEARS)
    assert market.bars_per_year == pytest.approx(261 * (1 - 1 / step), abs=1)
    for thinned in dates >= "2023-09-01", dates < "2023-09-01":
        with pytest.raises(InputError, match=r"bars from 2023-09-01.*yearly figures would be wrong"):
            load(saved(closes(dates=dates[~(missing & thinned)]), tmp_path), **YEARS)


def test_a_rate_must_cover_the_periods(tmp_path):
    def with_rate(dates):
        return load(saved(closes().assign(RF=pd.Series(5.0, pd.to_datetime(dates))), tmp_path), rate="RF")

    with pytest.raises(InputError, match=r"task.rate=RF has no value until 2023-08-01"):
        with_rate(WEEKDAYS[WEEKDAYS >= "2023-08-01"])
    changes = ["2023-01-02", "2023-02-01", "2023-03-22"]
    with pytest.raises(InputError, match=r"ends on 2023-03-22.*repeat its last value on 2023-12-29"):
        with_rate(changes)
    assert set(with_rate([*changes, "2023-12-29"]).rate) == {5}
    assert set(with_rate(pd.date_range("2023-01-01", "2023-11-01", freq="BMS")).rate) == {5}
