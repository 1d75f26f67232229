"""Simulators and strategies made by hand, with no settings in between."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd

from benchmarl_pm.baselines.baseline import OneBook
from benchmarl_pm.market import Market
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio import Limits, Simulator, Trading, backtest

LONG = {"min_weight": 0, "net": (1, 1)}


def simulator(close, dates=None, year=252, limits=LONG, asset_costs=None, **others):
    """`close` may be a market already. `others` are trading terms, and fields of the market."""
    trading = {field.name: others.pop(field.name) for field in fields(Trading) if field.name in others}
    if not isinstance(market := close, Market):
        close = np.array(close, float)
        dates = pd.bdate_range("2020-01-01", periods=len(close)) if dates is None else pd.DatetimeIndex(dates)
        market = Market(dates, tuple("ABCDEFGHIJ"[: close.shape[1]]), close, year, "files")
    inputs = Inputs.of(replace(market, **others))
    inputs = inputs if asset_costs is None else replace(inputs, asset_costs=np.array(asset_costs, float))
    return Simulator.of(inputs, Trading(**trading), Limits(**limits))


def ledger(decide, venue, start=1):
    """`decide` is a function of the past and the holdings, or constant weights."""
    constant = None if callable(decide) else np.array(decide, float)
    strategy = OneBook("book", decide if constant is None else lambda past, holdings: constant)
    return backtest(strategy, venue, range(start, len(venue.market)))["book"]
