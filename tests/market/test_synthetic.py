import numpy as np
import pandas as pd
import pytest

from tests.market.cases import load

SERIES = {"tickers": ["A", "B"], "benchmark": "IDX", "vix": "VIX", "rate": "RATE"}


@pytest.mark.parametrize(("interval", "bars_per_year"), [("1d", 252), ("15m", 252 * 26)])
def test_prices_do_not_depend_on_how_far_the_span_runs(interval, bars_per_year):
    data = {"source": "synthetic", "interval": interval, "signal": 0.2}
    short, long = load(data, **SERIES), load(data, test=["2023-09-01", "2031-03-01"], **SERIES)
    assert long.take(slice(len(short))).content_hash == short.content_hash
    assert short.bars_per_year == bars_per_year
    assert len(short.arrays) == 8
    assert (short.low <= np.minimum(short.open, short.close)).all()
    assert (short.high >= np.maximum(short.open, short.close)).all()
    assert "Synthetic" in short.notes[0]
    assert load(data | {"seed": 1}, **SERIES).content_hash != short.content_hash


@pytest.mark.parametrize(("signal", "bars"), [(0, 1), (0.6, 1), (-0.3, 1), (0.1, 20)])
def test_the_signal_and_the_volatility_are_as_stated(signal, bars):
    data = {"source": "synthetic", "signal": signal, "signal_bars": bars, "volatility": 0.02}
    market = load(data, benchmark="IDX", train=["1960-01-01", "2023-06-30"])
    own = pd.DataFrame(np.diff(np.log(market.close / market.benchmark[:, None]), axis=0))
    assert own.corrwith(own.rolling(bars).mean().shift()).mean() == pytest.approx(signal, abs=0.01)
    assert own.std().mean() == pytest.approx(0.02, rel=0.02)
