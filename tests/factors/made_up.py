"""Made-up prices and factors. `reference.json` holds what other libraries make of `planted()`."""

import numpy as np
import pandas as pd


def noise(rng, bars, assets, half_life=0):
    """Of unit variance. With a `half_life` in bars it is persistent, and with an infinite one constant."""
    keep = 0.5 ** (1 / half_life) if half_life else 0
    values = rng.normal(size=(bars, assets))
    for row in range(1, bars):
        values[row] = keep * values[row - 1] + np.sqrt(1 - keep**2) * values[row]
    return values


def table(values):
    dates = pd.bdate_range("2015-01-01", periods=len(values), name="date")
    return pd.DataFrame(values, dates, [f"A{asset:02}" for asset in range(values.shape[1])])


def planted(bars=300, assets=23):
    """A factor, and prices whose return two bars later follows it. Three assets have no values at first."""
    rng = np.random.default_rng(0)
    values = table(noise(rng, bars, assets, half_life=10))
    returns = 0.01 * rng.normal(size=values.shape) + 0.001 * values.shift(2).fillna(0)
    values.iloc[:100, :3] = np.nan
    return values, 100 * (1 + returns).cumprod()
