"""Small markets, and a way to run a classical algorithm on them."""

import copy
import functools

import numpy as np
import pandas as pd
import yaml

from benchmarl_pm.core.configuration import CONF
from benchmarl_pm.market import Market
from benchmarl_pm.pipeline.classical import contender
from benchmarl_pm.portfolio import Exchange, Trading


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


def exchange_of(market, **trading):
    return Exchange(
        market, Trading(**{"cost_bps": 5, "impact": 0, "rebalance": "weekly", "execution_lag": 0} | trading)
    )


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


def trade(market, changes=None, name="hierarchical", start=280, seed=0, advice=None, **trading):
    return contender(algorithm(name, changes), exchange_of(market, **trading), seed, advice)(range(start, len(market)))
