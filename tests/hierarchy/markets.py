"""Small markets, and a way to run a classical algorithm on them."""

import copy
import functools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import yaml

from benchmarl_pm.baselines import BASELINES
from benchmarl_pm.core.configuration import CONF
from benchmarl_pm.core.schema import parse
from benchmarl_pm.hierarchy import Agent, HierarchySettings
from benchmarl_pm.market import Market
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio import Limits, Simulator, Trading, backtest

LONG_ONLY = Limits(min_weight=0, net=(1, 1))


def market_of(close, start="2020-01-01", **fields):
    tickers = tuple(f"A{asset}" for asset in range(close.shape[1]))
    return Market(pd.bdate_range(start, periods=len(close)), tickers, close, 252, "synthetic", **fields)


def random_market(bars=420, assets=8, seed=0, ragged=False):
    """With `ragged`, A0 lists on row 300, A1 is halted on rows 320 to 329, and A2's last price is on row 339."""
    rng = np.random.default_rng(seed)
    returns = rng.normal(4e-4, 0.01, (bars, 1)) + rng.normal(0, 1, (bars, assets)) * rng.uniform(0.01, 0.02, assets)
    close = 100 * np.exp(returns.cumsum(0))
    if ragged:
        close[:300, 0] = close[320:330, 1] = close[340:, 2] = np.nan
    opening = close * np.exp(rng.normal(0, 0.005, close.shape))
    high, low = np.maximum(close, opening) * 1.004, np.minimum(close, opening) / 1.004
    return market_of(close, open=opening, high=high, low=low, volume=close * 0 + rng.lognormal(13, 1, close.shape))


def simulator_of(market, limits=LONG_ONLY, factors=None, **trading):
    inputs = Inputs.of(market) if factors is None else replace(Inputs.of(market), factors=factors)
    return Simulator.of(inputs, Trading(**{"cost_bps": 5, "rebalance": "weekly"} | trading), limits)


@functools.cache
def _defaults(name):
    return yaml.safe_load((CONF / "algorithm" / f"{name}.yaml").read_text())


def algorithm(name, changes=None):
    """The shipped defaults, with `changes` under dotted keys."""
    settings = copy.deepcopy(_defaults(name))
    for key, value in (changes or {}).items():
        *groups, leaf = key.split(".")
        functools.reduce(dict.get, groups, settings)[leaf] = value
    return settings


def trade(market, changes=None, name="hierarchical", start=280, seed=0, advice=None, **terms):
    """The `ledgers` from bar `start` on, and the strategy's `facts`, `tables` and `notes`."""
    simulator, settings = simulator_of(market, **terms), algorithm(name, changes)
    del settings["name"]
    if name == "hierarchical":
        strategy = Agent(name, parse(HierarchySettings, settings, "algorithm"), simulator, seed, advice)
    else:
        strategy = parse(BASELINES[name], settings, "algorithm").build(name, simulator)
    ledgers = backtest(strategy, simulator, range(start, len(market)))
    return SimpleNamespace(ledgers=ledgers, **vars(strategy.findings(ledgers)))
