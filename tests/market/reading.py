"""Small files for the tests of the reader."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.market.files import file_quotes
from benchmarl_pm.market.source import Reading

CASES = Path(__file__).parent.parent / "cases"


def quotes(path, rate=None, **settings):
    return file_quotes(path, Reading(**settings), rate=rate)


def wide(bars):
    return bars.astype({"ticker": str}).pivot(index="date", columns="ticker", values="close")


def written(text, folder):
    (folder / "ABC.csv").write_text(text, encoding="utf-8")
    return folder / "ABC.csv"


def candles(rng, days=250):
    """Open, high, low, close and volume, as `o`, `h`, `l`, `c` and `v`, of a walk of 20 steps a day."""
    steps = rng.normal(0, rng.uniform(0.001, 0.006), (days, 20))
    path = rng.uniform(20, 3000) * np.exp(steps.cumsum()).reshape(days, 20)
    bars = {"o": path[:, 0], "h": path.max(1), "l": path.min(1), "c": path[:, -1]}
    bars["v"] = rng.lognormal(12, 0.3, days).round()
    return pd.DataFrame(bars, pd.bdate_range("2023-01-02", periods=days)).round(2)
