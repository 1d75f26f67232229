from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import talib
from numpy.testing import assert_allclose, assert_array_equal

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.features import named_features
from benchmarl_pm.market.features import BASE, RICH, available, feature, feature_panel, standardise
from benchmarl_pm.market.inputs import Inputs
from tests.market.cases import market_of, random_market

MARKET = random_market(bars=500, assets=3)
OWN_SCALE = ("scaled_return_1", "scaled_return_21", "scaled_return_100_21", "price_zscore_21")
EVERY = RICH + OWN_SCALE


def expectations():
    close, opening, high, low, volume = (
        pd.Series(getattr(MARKET, field)[:, 0]) for field in ("close", "open", "high", "low", "volume")
    )
    returns, index = np.log(close).diff(), pd.Series(np.log1p(MARKET.returns.mean(1)))
    before = close.shift().rolling(60)
    sigma = (close.pct_change() ** 2).ewm(span=63).mean() ** 0.5
    return {
        "scaled_return_1": returns / sigma,
        "scaled_return_252": returns.rolling(252).sum() / sigma / 252**0.5,
        "scaled_return_252_21": np.log(close.shift(21) / close.shift(252)) / sigma / 231**0.5,
        "price_zscore_21": (np.log(close) - talib.SMA(np.log(close), 21)) / talib.STDDEV(np.log(close), 21),
        "rsi_14": talib.RSI(close, 14) / 50 - 1,
        "atr_14": talib.ATR(high, low, close, 14) / close,
        "macd": talib.MACD(close)[2] / close,
        "average_20": close / talib.SMA(close, 20) - 1,
        "momentum_20": np.log(talib.ROCR(close, 20)),
        "volatility_60": talib.STDDEV(returns, 60),
        "channel_20": talib.WILLR(close, close, close, 20) / 50 + 1,
        "close_location": talib.AD(high, low, close, volume).diff() / volume,
        "volume_flow_20": talib.OBV(close, volume).diff(20) / volume.rolling(20).sum(),
        "beta_60": returns.rolling(60).cov(index) / index.rolling(60).var(),
        "momentum_120_20": np.log(close.shift(20) / close.shift(120)),
        "breakout_60": 1.0 * (close > before.max()) - (close < before.min()),
        "gap": np.log(opening / close.shift()),
    }


@pytest.mark.parametrize(("name", "expected"), expectations().items(), ids=list(expectations()))
def test_features_agree_with_talib_and_pandas(name, expected):
    assert_allclose(feature(MARKET, name)[350:, 0], expected[350:], atol=1e-8)


@pytest.mark.parametrize("end", [3, 70, 301, 325, 361])
def test_later_rows_change_no_bit_of_earlier_ones(end):
    market = random_market(ragged=True)
    assert_array_equal(feature_panel(market.take(slice(end)), EVERY), feature_panel(market, EVERY)[:end])


def test_the_unit_of_price_does_not_matter():
    scaled = replace(MARKET, **{field: 128 * getattr(MARKET, field) for field in ("open", "high", "low", "close")})
    assert_allclose(feature_panel(scaled, RICH), feature_panel(MARKET, RICH), atol=1e-9)
    assert_allclose(feature_panel(scaled, OWN_SCALE), feature_panel(MARKET, OWN_SCALE), atol=1e-6)


def test_a_late_listing_has_no_features_before_its_first_price_and_all_of_them_later():
    panel = feature_panel(random_market(bars=430, ragged=True), EVERY)
    assert np.isnan(panel[:300, 0]).all()
    assert np.isfinite(panel[-1, 0]).all()


def test_closes_alone_allow_some_features_and_refuse_the_others():
    closes = market_of(MARKET.close)
    assert set(BASE) - set(available(closes)) == {"atr_14", "range_20"}
    assert np.isfinite(feature_panel(closes, available(closes))[-1]).all()
    with pytest.raises(InputError, match="atr_14 needs high and low"):
        feature_panel(closes, BASE)
    with pytest.raises(InputError, match="no feature 'rsi'"):
        feature(closes, "rsi")


def test_learners_see_that_every_asset_rose_only_in_the_features_on_its_own_scale():
    close = np.array([1.01, 1.02, 0.5]) ** np.arange(40)[:, None]
    close[-1, 2] = np.nan
    seen = named_features(Inputs.of(market_of(close)), ("momentum_5", "scaled_return_4", "scaled_return_36"))
    assert_allclose(seen[-1, :2, 0], [-1, 1])
    assert_allclose(seen[-1, :2, 1], [2 * np.log(1.01) / 0.01, 2 * np.log(1.02) / 0.02])
    assert_array_equal(seen[-1, :2, 2], 5)  # nearly 6, clipped
    assert seen[-2, 2, 1] < 0
    assert not seen[-1, 2].any()  # it has no price
    assert not seen[:36, :, 2].any()  # the window has not filled


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("scaled_return_0", "covers no bar"),
        ("scaled_return_21_252", "longer than the 252"),
        ("price_zscore_1", "at least 4"),
        ("scaled_return", "scaled_return_BARS"),
    ],
)
def test_a_feature_needs_a_usable_window(name, fault):
    with pytest.raises(InputError, match=fault):
        feature(MARKET, name)


def test_standardising_treats_gaps_and_ties_as_average():
    values = np.array([[1, 3, np.nan], [0.1, 0.1, 0.1], [np.nan] * 3])
    assert_allclose(standardise(values), [[-1, 1, 0], [0, 0, 0], [0, 0, 0]])
