from types import SimpleNamespace

import clarabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import Market
from benchmarl_pm.portfolio.allocator import Allocator, concentrate
from benchmarl_pm.portfolio.limits import Exposure, Limits
from benchmarl_pm.portfolio.low_rank import LowRank
from benchmarl_pm.portfolio.optimiser import Terms
from tests.portfolio.simulating import simulator


def region_of(holdings, cap=1.0, turnover=None, exposures=(), frozen=(), delisted=()):
    rows = np.arange(len(holdings))
    market = Market(pd.bdate_range("2020", periods=2), tuple(map(str, rows)), np.ones((2, len(rows))), 252, "files")
    terms = Terms(simulator(market), Limits(max_weight=cap, max_turnover=turnover, exposures=exposures))
    return terms.region(np.array(holdings), ~np.isin(rows, [*frozen, *delisted]), np.isin(rows, frozen))


def allocate(mean, covariance, region, fee=0.0, impact=0.0, **changes):
    allocator = Allocator(**{"risk_aversion": 5, "turnover_penalty": 1, "top_n": None, "concentration": 1} | changes)
    variances, directions = np.linalg.eigh(covariance)
    covariance = LowRank((directions * np.sqrt(variances.clip(0))).T, np.zeros(len(mean)))
    return allocator.allocate(np.array(mean), covariance, 0, region, SimpleNamespace(fees=fee, impact=impact))


def problem(rng, assets):
    returns = rng.normal(0, 0.03, (rng.integers(5, 60), assets))  # often singular
    return rng.normal(0, 0.005, assets), np.cov(returns.T), rng.dirichlet(np.full(assets, 5))


def oracle(mean, covariance, held, aversion, fee, impact, cap, turnover, group, floor, ceiling):
    """The best utility by Clarabel, over weights w and bounds t ≥ |w − h|; None if there is no feasible point."""
    n = len(mean)
    eye, none, ones, zeros = np.eye(n), np.zeros((n, n)), np.ones(n), np.zeros(n)
    hessian = np.block([[2 * aversion * covariance + impact * eye, none], [none, none]])
    rows = np.block(
        [
            [ones, zeros],
            [-eye, none],
            [eye, none],
            [eye, -eye],
            [-eye, -eye],
            [zeros, ones],
            [group, zeros],
            [-group, zeros],
        ]
    )
    bounds = np.r_[1, zeros, cap * ones, held, -held, turnover, ceiling, -floor]
    options = clarabel.DefaultSettings()
    options.verbose = False
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(len(bounds) - 1)]
    linear = np.r_[-mean - impact * held, fee * ones]
    solver = clarabel.DefaultSolver(
        sparse.triu(sparse.csc_matrix(hessian), format="csc"), linear, sparse.csc_matrix(rows), bounds, cones, options
    )
    solution = solver.solve()
    return -solution.obj_val - impact / 2 * held @ held if str(solution.status) == "Solved" else None


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(4, 40))
def test_the_allocator_finds_the_optimum_of_an_independent_solver(seed, assets):
    rng = np.random.default_rng(seed)
    mean, covariance, held = problem(rng, assets)
    aversion, kappa, impact = rng.choice([0, 2, 8]), rng.choice([0, 1, 2]), rng.choice([0, 0.01])
    cap, turnover, group = rng.uniform(1.5, 4) / assets, rng.uniform(0.2, 2), rng.normal(size=assets)
    floor, ceiling = group.mean() - 0.1, group.mean() + 0.05
    best = oracle(mean, covariance, held, aversion, kappa * 1e-3, kappa * impact, cap, turnover, group, floor, ceiling)
    assume(best is not None)
    exposure = Exposure(tickers={str(i): loading for i, loading in enumerate(group)}, min=floor, max=ceiling)
    region = region_of(held, cap, turnover, (exposure,))
    weights = allocate(mean, covariance, region, 1e-3, impact, risk_aversion=aversion, turnover_penalty=kappa)
    cost = 1e-3 * abs(weights - held).sum() + impact / 2 * ((weights - held) ** 2).sum()
    assert weights @ mean - aversion * weights @ covariance @ weights - kappa * cost == pytest.approx(best, abs=1e-7)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(6, 30), st.sampled_from([0.2, 1, 5]), st.sampled_from([None, 1, 3]))
def test_every_constraint_holds(seed, assets, concentration, top_n):
    rng = np.random.default_rng(seed)
    mean, covariance, held = problem(rng, assets)
    cap, turnover, share = held.max() * rng.uniform(1, 2), rng.uniform(0.01, 1), held[:3].sum()
    exposure = Exposure(tickers=("0", "1", "2"), min=share - 0.02, max=share + 0.02)
    region = region_of(held, min(cap, 1), turnover, (exposure,), frozen=[assets - 1])
    weights = allocate(mean, covariance, region, 5e-4, concentration=concentration, top_n=top_n)
    assert weights.sum() == pytest.approx(1, abs=1e-7)
    assert 0 <= weights.min() <= weights.max() <= cap + 1e-9
    assert abs(weights - held).sum() <= turnover + 1e-7
    assert abs(weights[:3].sum() - share) <= 0.02 + 1e-7
    assert weights[-1] == held[-1]
    assert set(np.flatnonzero(weights > held)) <= set(np.argsort(-mean[:-1])[:top_n])


def test_a_gain_smaller_than_the_cost_leaves_the_holdings_exactly_alone():
    region = region_of([0.3, 0.7])
    assert_array_equal(allocate([0.0009, 0], np.zeros((2, 2)), region, fee=5e-4), [0.3, 0.7])
    assert_array_equal(allocate([0.0011, 0], np.zeros((2, 2)), region, fee=5e-4), [1, 0])


def test_a_turnover_limit_in_conflict_trades_as_far_toward_the_cap_as_it_allows():
    weights = allocate([0.1, 0, 0], np.eye(3) * 1e-4, region_of([0.8, 0.1, 0.1], cap=0.4, turnover=0.2))
    assert_allclose(weights, [0.7, 0.15, 0.15], atol=1e-6)


def test_a_delisted_holding_is_closed_even_past_the_turnover_limit():
    weights = allocate([0.1, 0, 0], np.eye(3) * 1e-4, region_of([0.5, 0.4, 0.1], turnover=0.1, delisted=[0]))
    assert_allclose(weights, [0, 0.8, 0.2])


def test_concentration_is_a_power_brought_back_under_the_cap():
    def weights(cap):  # the fee keeps the holdings, so that only the power acts
        return allocate([0.0] * 4, np.zeros((4, 4)), region_of([0.5, 0.25, 0.25, 0], cap), fee=1, concentration=2)

    assert_allclose(weights(1), [2 / 3, 1 / 6, 1 / 6, 0], atol=1e-7)
    assert_allclose(weights(0.6), [0.6, 0.2, 0.2, 0], atol=1e-7)


@pytest.mark.parametrize(
    ("power", "expected"), [(2, [0.6, 0.2, 0.2, 0]), (0.5, np.array([2**0.5, 1, 1, 0]) / (2 + 2**0.5))]
)
def test_concentration_does_not_take_what_a_solver_left_over_for_a_holding(power, expected):
    weights = np.array([0.5 - 1e-6, 0.25, 0.25, 1e-6])
    assert_allclose(concentrate(weights, power, region_of(weights, cap=0.6)), expected, atol=1e-5)


def test_a_shortlist_too_short_for_the_limits_grows():
    weights = allocate([0.4, 0.3, 0.2, 0.1], np.zeros((4, 4)), region_of([0, 0, 0, 1.0], cap=0.4), top_n=1)
    assert_allclose(weights, [0.4, 0.4, 0, 0.2], atol=1e-7)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"cap": 0.2}, "max_weight=0.2 can never be met"),
        ({"cap": 0.3, "exposures": (Exposure(tickers=("0",), min=0.5),)}, "exposures can never be met"),
        ({"exposures": (Exposure(tickers=("0",), min=0.5, max=0.4),)}, "exposures can never be met"),
        ({"exposures": (Exposure(tickers=("0", "1"), max=0.3), Exposure(tickers=("2", "3"), max=0.3))}, "never be met"),
        ({"exposures": (Exposure(tickers=("KO",), max=0.3),)}, "names KO"),
        ({"exposures": (Exposure(tickers=("0",)),)}, "a min, a max or both"),
    ],
)
def test_impossible_limits_are_refused(limits, message):
    with pytest.raises(InputError, match=message):
        region_of([0.25] * 4, **limits)
