"""Whether a risk-free rate, which must be in percent a year, was given as a fraction."""

import numpy as np
import pandas as pd

from benchmarl_pm.market import Market

HIGHEST_FRACTION = 0.25  # read as fractions, larger values would be rates above 25%
LOWEST_FRACTION = -0.02  # and lower ones, rates below −2%
# When the dollar's short rates really were below about 0.25%.
NEAR_ZERO_YEARS = (("2008-09-15", "2016-11-30"), ("2020-03-01", "2022-03-31"))


def rate_notes(market: Market) -> list[str]:
    """A query, if every value would be an ordinary rate at 100 times its size and the dates do not explain it."""
    if market.rate is None:
        return []
    rate = pd.Series(market.rate, market.dates).dropna()
    if rate.empty or rate.min() < LOWEST_FRACTION or not 0 < rate.max() <= HIGHEST_FRACTION:
        return []
    in_near_zero_years = np.any([(rate.index >= first) & (rate.index <= last) for first, last in NEAR_ZERO_YEARS], 0)
    is_quoted = rate.nunique() > 1  # a constant was typed in, whatever the dates
    if is_quoted and in_near_zero_years.all():
        return []
    return [
        f"Is task.rate a fraction? It is read in percent a year, so its highest value, {rate.max():g}, means "
        f"{rate.max():g}%. If {100 * rate.max():g}% was meant, multiply the series by 100: Sharpe ratios depend on it."
    ]
