"""A file of holdings as shares of its net wealth."""

import pandas as pd

from benchmarl_pm.market import Market, holdings


def read_holdings(path, prices):
    market = Market(pd.DatetimeIndex(["2024-01-02"]), tuple(prices.index), prices.to_numpy()[None], 252, "files")
    found = holdings.read_holdings(path, market)
    values = pd.concat([found.values, pd.Series({"cash": found.cash})]) if found.cash else found.values
    return values / values.sum()
