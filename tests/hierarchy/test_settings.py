"""Every setting changes the outcome on real prices."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from skfolio.datasets import load_sp500_dataset

from benchmarl_pm.baselines import BASELINES
from benchmarl_pm.portfolio import Limits
from tests.hierarchy.markets import LONG_ONLY, algorithm, trade
from tests.market.cases import market_of

CONSENSUS, ARBITER, REGIME = {"mode": "consensus"}, {"mode": "arbiter"}, {"mode": "regime"}
CHANGES = [  # the setting, its new value, and the setting's context
    *[("mode", mode, CONSENSUS) for mode in ("optimizer", "alpha", "adaptive", "arbiter")],
    *[("aggregator", kind, CONSENSUS) for kind in ("precision", "median", "top_1")],
    *[("router.kind", kind, CONSENSUS) for kind in ("diversity_aware", "pass_all")],
    *[("covariance.kind", kind, CONSENSUS) for kind in ("diagonal", "raw", "ledoit_wolf")],
    ("lookback", 120, CONSENSUS),
    ("ridge_penalty", 100, CONSENSUS),
    ("experts", ["trend", "ridge"], CONSENSUS),
    ("expert_skill", 0.1, CONSENSUS),
    ("router.top_k", 5, CONSENSUS),
    ("router.temperature", 0.01, CONSENSUS),
    ("router.risk_penalty", 10, CONSENSUS),
    ("router.cost_penalty", 3, CONSENSUS),
    ("router.signal_cost_bps", 10, CONSENSUS),
    ("router.diversity_bonus", 1, CONSENSUS | {"router.kind": "diversity_aware"}),
    ("router.min_confidence", 0.05, CONSENSUS),
    ("covariance.shrinkage", 0.5, CONSENSUS),
    ("allocator.risk_aversion", 8, CONSENSUS),
    ("allocator.turnover_penalty", 0, CONSENSUS),
    ("allocator.top_n", 10, CONSENSUS),
    ("allocator.concentration", 0.5, CONSENSUS),
    ("limits.max_weight", 0.1, CONSENSUS),
    ("limits.max_turnover", 0.2, CONSENSUS),
    ("limits.exposures", [{"tickers": ["A0", "A1"], "min": 0.3}], CONSENSUS),
    ("stress.noise", 0.02, CONSENSUS),
    ("stress.dropout", 0.05, CONSENSUS),
    ("stress.mean_scale", 1.2, CONSENSUS),
    ("selection.months", 1, {}),
    ("selection.bars", 10, {}),
    ("regime.signal", 0.5, REGIME | {"regime.momentum_autocorrelation": 1}),
    ("regime.momentum_autocorrelation", 1, REGIME | {"regime.signal": 0.5}),
    ("arbiter.top_n", 5, ARBITER),
    ("arbiter.window", 20, ARBITER),
]
TIGHTENINGS = [  # which need a mandate with room for them
    ("limits.min_weight", 0),
    ("limits.max_gross", 0.5),
    ("limits.net", [0.2, 0.3]),
    ("limits.volatility", 0.02),
]
LOOSE = Limits(min_weight=-0.1, max_gross=2, net=(0, 1))


@functools.cache
def sample():
    prices = load_sp500_dataset()["2012-06":"2014"]
    return replace(market_of(prices.to_numpy().copy()), dates=prices.index)


def moves_the_weights(market, key, value, context, limits=LONG_ONLY):
    before, after = (
        trade(market, changes, limits=limits).ledgers["hierarchical"] for changes in (context, context | {key: value})
    )
    return abs(before.weights - after.weights).max() > 1e-3


@pytest.mark.parametrize(("key", "value", "context"), CHANGES)
def test_a_setting_moves_the_weights(key, value, context):
    assert moves_the_weights(sample(), key, value, context)


@pytest.mark.parametrize(("key", "value"), TIGHTENINGS)
def test_the_agent_s_own_limit_tightens_the_mandate(key, value):
    assert moves_the_weights(sample().take(slice(320)), key, value, CONSENSUS, LOOSE)


def test_the_capacity_filter_moves_the_weights_given_real_volume(shared):
    stocks = pd.read_parquet(shared / "market/stocks.parquet", filters=[("ticker", "in", ["KO", "DG", "AZO", "DPZ"])])
    wide = stocks.pivot(index="date", columns="ticker")[-500:]
    market = market_of(wide["adj_close"].to_numpy(float), volume=wide["volume"].to_numpy(float))
    assert moves_the_weights(market, "router.min_capacity", 5e9, CONSENSUS)


@pytest.mark.parametrize("changes", [{"off_policy.splits": 2}, {"off_policy.exploration": 1}])
def test_an_off_policy_setting_moves_the_estimates(changes):
    before, after = (trade(sample(), each).tables["off_policy"]["ips"][:3] for each in ({}, changes))
    assert not np.allclose(before, after)


def test_no_setting_escapes_these_tests():
    elsewhere = {"name", "router.min_capacity", "off_policy.splits", "off_policy.exploration"}
    needing_a_policy = {"arbiter.blend", "policy.run", "policy.roles"}
    keys = set(pd.json_normalize(algorithm("hierarchical")).columns)
    assert keys == {key for key, *_ in CHANGES + TIGHTENINGS} | elsewhere | needing_a_policy


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *[(name, {"lookback": 120}) for name in BASELINES if name not in ("equal_weight", "fixed", "custom")],
        ("momentum", {"top_k": 3}),
        ("max_sharpe", {"covariance.kind": "diagonal"}),
        ("min_variance", {"covariance.kind": "shrunk"}),
        ("min_variance", {"limits.max_turnover": 0.05}),
        ("ledoit_wolf", {"allocator.top_n": 5}),
        ("ledoit_wolf", {"limits.max_weight": 0.1}),
    ],
)
def test_a_baselines_setting_moves_the_weights(name, changes):
    before, after = (trade(sample(), each, name).ledgers[name].weights for each in ({}, changes))
    assert abs(before - after).max() > 1e-3
