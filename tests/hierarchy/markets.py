"""Small markets, and a way to run a classical algorithm on them."""

import copy
import functools
from dataclasses import replace
from types import SimpleNamespace

import yaml

from benchmarl_pm.baselines import BASELINES
from benchmarl_pm.core.configuration import CONF
from benchmarl_pm.core.schema import parse
from benchmarl_pm.hierarchy import Agent, HierarchySettings
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio import Limits, Simulator, Trading, backtest

LONG_ONLY = Limits(min_weight=0, net=(1, 1))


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
