import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from benchmarl_pm.baselines import BASELINES
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse
from benchmarl_pm.hierarchy import Agent, HierarchySettings
from benchmarl_pm.portfolio import backtest
from benchmarl_pm.portfolio.limits import Exposure
from benchmarl_pm.portfolio.projection import into_box
from tests.hierarchy.markets import algorithm
from tests.market.cases import random_market
from tests.portfolio.simulating import ledger, simulator

MARKET = random_market(bars=330, assets=8)
ALGORITHMS = [*(name for name in BASELINES if name != "custom"), "hierarchical", "wild"]


def random_limits(rng):
    def perhaps(value):
        return value if rng.random() < 0.5 else None

    shorts = rng.random() < 0.6
    nets = [(1, 1), (0, 1), (0.5, 0.8), *[(0, 0), (-0.3, 0.3), (1.2, 1.2), None] * shorts]
    net = nets[rng.integers(len(nets))]
    return {
        "min_weight": perhaps(-rng.uniform(0.05, 0.4)) if shorts else rng.choice([0, 0.03]),
        "max_weight": perhaps(rng.uniform(0.2, 0.5)),
        "max_gross": perhaps(rng.uniform(1.25, 2)),
        "net": net,
        "max_turnover": perhaps(rng.uniform(0.25, 0.6)),
        "exposures": perhaps((Exposure(tickers=("A0", "A1"), min=0.1, max=0.3),)),
        "volatility": None if net and net[0] == net[1] != 0 else perhaps(rng.uniform(0.05, 0.2)),
    }


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("seed", range(8))
def test_every_algorithm_obeys_a_random_mandate(name, seed):
    rng = np.random.default_rng([seed, ALGORITHMS.index(name)])
    limits, lag = random_limits(rng), int(rng.integers(2))
    venue, bars = simulator(MARKET, limits=limits, rebalance=5, execution_lag=lag, cost_bps=5), range(280, 330)
    if name == "wild":
        book = ledger(lambda past, holdings: rng.normal(0, 1, 8), venue, bars.start)
        assert book.moved.any() or not any(limits.values())
    else:
        settings = algorithm(name, {"weights": {"A0": 1.5, "A5": -0.7}} if name == "fixed" else None)
        del settings["name"]
        if name == "hierarchical":
            strategy = Agent(name, parse(HierarchySettings, settings, ""), venue, 0)
        else:
            strategy = parse(BASELINES[name], settings, "").build(name, venue)
        book = backtest(strategy, venue, bars)[name]

    filled, slack = book.weights[[0, *range(lag, len(bars), 5)]], 1e-6
    low, high = limits["net"] or (-np.inf, np.inf)
    assert filled.min() >= (-np.inf if limits["min_weight"] is None else limits["min_weight"]) - slack
    assert filled.max() <= (limits["max_weight"] or np.inf) + slack
    assert abs(filled).sum(1).max() <= (limits["max_gross"] or np.inf) + slack
    assert low - slack <= filled.sum(1).min() <= filled.sum(1).max() <= high + slack
    assert book.traded.max() <= (limits["max_turnover"] or np.inf) + slack
    if limits["exposures"]:
        assert 0.1 - slack <= filled[:, :2].sum(1).min() <= filled[:, :2].sum(1).max() <= 0.3 + slack
    if name in ("min_variance", "max_sharpe", "ledoit_wolf") and not (limits["volatility"] or lag):
        assert not book.moved.any()  # they solve inside it


@pytest.mark.parametrize("seed", range(30))
def test_the_box_projection_is_one_common_shift(seed):
    rng = np.random.default_rng(seed)
    targets, lower, upper = rng.normal(0, 0.5, (5, 12)), -rng.uniform(0, 0.3, 12), rng.uniform(0.1, 0.4, 12)
    net = rng.uniform(-0.3, 1)
    for found, row in zip(into_box(targets, lower, upper, (net, net)), targets, strict=True):
        shift = brentq(lambda shift, row=row: (row + shift).clip(lower, upper).sum() - net, -9, 9, xtol=1e-14)
        assert_allclose(found, (row + shift).clip(lower, upper), atol=1e-11)


@pytest.mark.parametrize(
    ("limits", "targets", "expected"),
    [
        ({"min_weight": 0, "net": (1, 1)}, [0.3, 0.1, 0], [0.75, 0.25, 0]),
        ({"min_weight": 0, "net": (0, 1)}, [0.9, -0.4, 0.6], [0.6, 0, 0.4]),
        ({"min_weight": 0, "max_weight": 0.5, "net": (1, 1)}, [0.8, 0.2, 0], [0.5, 0.35, 0.15]),
        ({"net": (0, 0)}, [0.5, 0.2, -0.1], [0.3, 0, -0.3]),
        ({"max_gross": 1}, [1, -0.5, 0.5], [0.5, -0.25, 0.25]),
        ({"min_weight": 0, "net": (1, 1), "max_turnover": 0.2}, [1, 0, 0], [1 / 3 + 0.1, 1 / 3 - 0.05, 1 / 3 - 0.05]),
    ],
)
def test_where_a_target_outside_the_mandate_goes(limits, targets, expected):
    book = ledger(targets, simulator(np.ones((2, 3)), limits=limits))
    assert_allclose(book.weights[0], expected, atol=1e-12)
    assert book.moved[0]


@pytest.mark.parametrize(("target", "net", "expected"), [(0.1, (0, 1), 0.1), (0.5, None, 0.5), (0.5, (0, 1), None)])
def test_a_volatility_target_scales_as_far_as_the_other_limits_allow(target, net, expected):
    wanted = np.array([0.4, 0.2, 0, 0, 0, 0, 0, 0])
    held = ledger(wanted, simulator(MARKET, limits={"volatility": target, "net": net}), 280).weights[0]
    assert_allclose(held / held.sum(), wanted / 0.6)
    trailing = np.sqrt(252 * np.mean((MARKET.returns[217:280] @ held) ** 2))
    assert trailing == pytest.approx(expected) if expected else held.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_weight": 0.13, "net": (1, 1)}, "on 2021-01-26, 7 assets would hold only 91%"),
        ({"min_weight": 0.13, "net": (1, 1)}, "8 assets would hold 104%"),
        ({"max_gross": 0.8, "net": (1, 1)}, "within max_gross"),
        ({"net": (1, 0)}, r"\[low, high\]"),
        ({"min_weight": 0.3, "max_weight": 0.2}, "must not exceed"),
        ({"volatility": 0.1, "net": (1, 1)}, "forbids"),
        ({"min_weight": 0, "exposures": (Exposure(tickers=("A0",), min=0.1),)}, "exposures can never be met: on"),
    ],
)
def test_a_mandate_that_cannot_be_met_on_some_date_is_refused(limits, message):
    with pytest.raises(InputError, match=message):
        simulator(random_market(ragged=True), limits=limits).require_feasible(range(280, 330))
