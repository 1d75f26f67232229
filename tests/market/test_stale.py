"""A price that does not move is not riskless."""

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.market.features import feature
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
    for close in range(180, len(market)):
        returns, eligible = trailing_returns(market, close, 180)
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
