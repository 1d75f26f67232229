"""A price that does not move is not riskless."""

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.market.features import feature
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.past import History
from benchmarl_pm.portfolio.covariance import trailing_returns
from tests.market.cases import WEEKDAYS, closes, load, saved


def long_file(panel, volume, folder):
    table = pd.DataFrame({"close": panel.stack(), "volume": volume.stack()}).rename_axis(["date", "ticker"])
    return saved(table, folder)


def volumes(panel):
    return panel * 0 + np.random.default_rng(1).integers(1000, 9000, panel.shape)


@pytest.mark.parametrize("seed", range(24))
def test_a_suspension_is_unpriced_however_it_is_written_and_carries_its_risk(seed, tmp_path):
    rng, panel = np.random.default_rng(seed), closes(seed=seed)
    start = rng.integers(40, 100)
    halt = slice(start, start + rng.integers(10, 110))
    volume, style = volumes(panel), ("blank", "copied", "copied with its volume", "no volume")[seed % 4]
    panel.iloc[halt, 1] = np.nan if style == "blank" else panel.iloc[start - 1, 1]
    volume.iloc[halt, 1] = 0 if style == "no volume" else volume.iloc[start - 1, 1]
    market = load(
        long_file(panel, volume, tmp_path) if "volume" in style else saved(panel, tmp_path), accept_jumps=["BBB"]
    )

    unpriced = np.flatnonzero(~market.tradable[:, 1])
    assert unpriced.tolist() == list(range(halt.start + 3 * ("copied" in style), halt.stop))
    history = History(Inputs.of(market))
    for close in range(180, len(market)):
        returns, eligible = trailing_returns(history.until(close), 180)
        assert not eligible[1] or 0.007 < returns[:, 1].std() < 0.013
        assert eligible[1] == (close not in unpriced)
    observed = np.log(pd.Series(market.close[:, 1])).diff().rolling(60, min_periods=30).std(ddof=0)
    np.testing.assert_allclose(feature(market, "volatility_60")[60:, 1], observed[60:])


@pytest.mark.parametrize("seed", range(10))
def test_a_close_is_judged_by_earlier_bars_alone(seed, tmp_path):
    rng, panel = np.random.default_rng(seed), closes(seed=seed)
    panel["BBB"] = panel["BBB"].mask(rng.random(len(panel)) < 0.7).ffill()
    volume = volumes(panel).mask(rng.random(panel.shape) < 0.3, 0).ffill()
    volume["AAA"] = 0
    whole = load(long_file(panel, volume, tmp_path))
    end = str(WEEKDAYS[rng.integers(200, 250)].date())
    cut = load(long_file(panel[:end], volume[:end], tmp_path), test=["2023-09-01", end])
    assert not whole.tradable.all()
    np.testing.assert_array_equal(cut.close, whole.close[: len(cut)])


def test_chance_repeats_pegs_that_trade_and_series_without_volume_are_prices(tmp_path):
    panel = closes(["CHANCE", "INDEX", "OUTAGE", "PEG"])
    volume = volumes(panel).assign(INDEX=0, CHANCE=np.nan)
    panel.iloc[50:53, 0], panel.iloc[50:90, 3] = panel.iloc[49, 0], panel.iloc[49, 3]
    volume.iloc[100:, 2] = 0
    assert (~load(long_file(panel, volume, tmp_path)).tradable).sum(0).tolist() == [0, 0, 5, 0]


def test_weekends_and_holidays_that_were_filled_in_are_no_bars(tmp_path):
    panel = closes().drop(pd.to_datetime(["2023-04-07", "2023-07-04"]))
    clean, filled = load(saved(panel, tmp_path)), load(saved(panel.asfreq("D").ffill(), tmp_path))
    assert (filled.content_hash, filled.bars_per_year) == (clean.content_hash, 252)


@pytest.mark.parametrize("zeros", [1, 30])
def test_a_last_close_of_zero_is_a_total_loss(zeros, tmp_path):
    panel = closes()
    panel.iloc[200:, 1] = np.nan
    panel.iloc[200 : 200 + zeros, 1] = 0
    market = load(saved(panel, tmp_path))
    assert market.returns[200:, 1].tolist() == [-1] + [0] * 59
    assert not market.listed[200:, 1].any()
    assert "total loss: BBB 2023-10-09" in " ".join(market.notes)


def test_a_volume_that_was_filled_in_is_seen_through_its_adjustment(tmp_path):
    panel = closes()
    volume = volumes(panel)
    panel.iloc[80:220, 1] = volume.iloc[80:220, 1] = np.nan
    fields = {"close": panel, "adj_close": 0.77 * panel, "volume": volume}
    table = pd.DataFrame({name: values.interpolate().round(2).stack() for name, values in fields.items()})
    table.rename_axis(["date", "ticker"]).to_csv(tmp_path / "prices.csv")
    assert not load(tmp_path / "prices.csv").tradable[90:220, 1].any()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("style", ["linear", "time", "with its volume", "flicker"])
def test_a_halt_that_was_filled_in_is_unpriced_and_judged_by_earlier_bars(style, seed, tmp_path):
    panel = closes(seed=seed)
    volume = volumes(panel)
    panel.iloc[80:220, 1] = volume.iloc[80:220, 1] = np.nan
    if style == "flicker":
        panel.iloc[80:220, 1] = panel.iloc[79, 1] - 0.01 * (np.arange(140) % 2)
    panel = panel.interpolate("time" if style == "time" else "linear").round(2)
    path = long_file(panel, volume.interpolate().round(), tmp_path) if "volume" in style else saved(panel, tmp_path)
    market = load(path, accept_jumps=["BBB"])
    assert not market.tradable[90:220, 1].any()
    assert market.tradable[:80].all()
    assert market.tradable[225:].all()
    cut = load(path, test=["2023-09-01", "2023-09-15"])
    np.testing.assert_array_equal(cut.close, market.close[: len(cut)])


def test_series_that_are_smooth_by_nature_or_show_trades_stay_priced(tmp_path):
    rng, panel, bars = np.random.default_rng(0), closes(), np.arange(len(WEEKDAYS))
    panel["GROWTH"], panel["CASH"] = 100 * 1.01**bars, (100 * 1.0002**bars).round(2)
    panel["PEG"] = 7.8 + rng.normal(0, 0.0005, len(bars))
    panel.iloc[100:, 1] = panel.iloc[99, 1] + 0.01 * (bars[100:] % 2)
    volume = (0 * panel).assign(BBB=volumes(panel)["BBB"])
    assert load(long_file(panel, volume, tmp_path)).tradable.all()


def test_a_monthly_price_that_was_filled_forward_has_one_price_a_month(tmp_path):
    panel = closes()
    panel["BBB"] = panel["BBB"].groupby(panel.index.month).transform("first")
    market = load(saved(panel, tmp_path))
    assert pd.Series(market.tradable[:, 1]).groupby(market.dates.month).sum().tolist() == [4] + [1] * 11
