from itertools import combinations

import numpy as np
import pytest
from arch.bootstrap import CircularBlockBootstrap
from scipy import stats

from benchmarl_pm.portfolio.concentration import effective_bets, principal_risks, weight_entropy
from benchmarl_pm.portfolio.metrics import sharpe
from benchmarl_pm.portfolio.selection import (
    deflated_sharpe,
    expected_maximum,
    overfitting_probability,
    probabilistic_sharpe,
)
from benchmarl_pm.portfolio.statistics import (
    HIGHEST_BPS,
    block_length,
    break_even_bps,
    edge_interval,
    sharpe_interval,
)


def shocks(kind, rng, bars, paths):
    """(bars, paths) with mean 0 and variance 1."""
    if kind == "normal":
        return rng.standard_normal((bars, paths))
    noise = rng.standard_t(6, (bars + 100, paths)) / np.sqrt(1.5)
    series, variance = np.zeros_like(noise), np.ones(paths)
    for bar in range(1, len(noise)):
        if kind == "garch":
            variance = 0.05 + 0.08 * series[bar - 1] ** 2 + 0.87 * variance
            series[bar] = np.sqrt(variance) * noise[bar]
        else:
            series[bar] = 0.3 * series[bar - 1] + np.sqrt(1 - 0.3**2) * noise[bar]
    return series[100:]


def coverage(kind, bars, paths):
    """How often the intervals hold the true Sharpe ratio, and the true difference of two portfolios correlated 0.95."""
    rng = np.random.default_rng(0)
    first, other = shocks(kind, rng, bars, paths), shocks(kind, rng, bars, paths)
    own, rival = 0.01 * (0.05 + first), 0.02 * (0.03 + 0.95 * first + np.sqrt(1 - 0.95**2) * other)
    levels = [sharpe_interval(series, 252) for series in own.T]
    edges = [edge_interval(*pair, 252) for pair in zip(own.T, rival.T, strict=True)]
    return [
        np.mean([each.low <= truth * np.sqrt(252) <= each.high for each in found])
        for found, truth in ((levels, 0.05), (edges, 0.02))
    ]


@pytest.mark.parametrize("kind", ["normal", "garch", "autocorrelated"])
def test_intervals_cover_about_95_percent(kind):
    assert coverage(kind, bars=252, paths=400) == pytest.approx([0.95, 0.95], abs=0.03)


def test_interval_agrees_with_an_independent_bootstrap():
    returns = 0.01 * (0.05 + shocks("autocorrelated", np.random.default_rng(1), 2264, 1)[:, 0])
    oracle = CircularBlockBootstrap(block_length(len(returns)), returns, seed=0)
    low, high = oracle.conf_int(lambda sample: sharpe(sample, 252), 2000, method="percentile")[:, 0]
    found = sharpe_interval(returns, 252)
    assert [found.low, found.high] == pytest.approx([low, high], abs=0.06 * (high - low))


def test_paired_difference_has_the_error_that_theory_gives_normal_returns():
    rng, bars, rho = np.random.default_rng(2), 20_000, 0.99
    own, rival = rng.multivariate_normal([0.03, 0.03], [[1, rho], [rho, 1]], bars).T
    found = edge_interval(own, rival, 252)
    assert found.estimate == pytest.approx(sharpe(own, 252) - sharpe(rival, 252))
    assert found.high - found.estimate == pytest.approx(1.96 * np.sqrt(252 * 2 * (1 - rho) / bars), rel=0.15)


def test_interval_is_seeded_and_agrees_with_its_p_value():
    noise = np.random.default_rng(3).standard_normal(500)
    assert sharpe_interval(noise, 252) == sharpe_interval(noise, 252) != sharpe_interval(noise, 252, seed=1)
    found = [sharpe_interval(noise - noise.mean() + mean, 252) for mean in np.linspace(0, 0.2, 15)]
    assert [each.low > 0 for each in found] == [each.p_value <= 0.05 for each in found]
    assert found[0].low < 0 < found[-1].low


@pytest.mark.filterwarnings("error")
def test_degenerate_records_claim_nothing():
    noise = np.random.default_rng(4).normal(0.001, 0.01, 300)
    same = edge_interval(noise, noise * (1 + 1e-15), 252)
    assert (same.estimate, same.low, same.high, same.p_value) == (0, 0, 0, 1)
    assert np.isnan(sharpe_interval(np.full(300, 1e-4), 252).estimate)
    assert np.isnan(sharpe_interval(noise[:1], 252).estimate)
    assert np.isnan(sharpe_interval(noise[:10], 252).low)
    assert not sharpe_interval(np.eye(300)[7] / 100, 252).low > 0


def test_break_even_fee_by_hand():
    # 2 bp more a bar, for 10% more turnover: gone at 20 bp.
    rival = np.random.default_rng(5).normal(0, 0.01, 200)
    excess, charged = np.column_stack([rival + 2e-4, rival]), np.tile([0.15, 0.05], (200, 1))
    assert break_even_bps(excess, charged) == pytest.approx(20, abs=1e-3)
    assert break_even_bps(excess[:, ::-1], charged) == 0
    assert break_even_bps(excess, charged[:, ::-1]) == HIGHEST_BPS


def test_expected_maximum_is_that_of_simulated_draws():
    draws = np.random.default_rng(6).standard_normal((5000, 200))
    for trials in 1, 10, 200:
        assert expected_maximum(trials) == pytest.approx(draws[:, :trials].max(1).mean(), abs=0.06)


def test_deflation_by_hand():
    # 100 trials of variance 0.5 a year set a hurdle of 0.1132 a day; z = 0.0449 × √1249 / √1.5306 = 1.284.
    hurdle = np.sqrt(0.5 / 250) * expected_maximum(100)
    assert hurdle == pytest.approx(0.1132, abs=1e-4)
    assert probabilistic_sharpe(2.5 / np.sqrt(250), hurdle, 1250, -3, 10) == pytest.approx(0.9004, abs=1e-4)


def test_the_best_of_many_unskilled_trials_is_not_called_skilled():
    rng, naive, deflated = np.random.default_rng(7), [], []
    for _ in range(100):
        returns = rng.standard_t(5, (252, 50)) / 100
        best = np.argmax(returns.mean(0) / returns.std(0))
        naive.append(deflated_sharpe(returns[:, [best]], 0) > 0.95)
        deflated.append(deflated_sharpe(returns, best) > 0.95)
    assert np.mean(naive) > 0.8
    assert np.mean(deflated) <= 0.05
    returns[:, 0] += 0.008
    assert deflated_sharpe(returns, 0) > 0.95


def test_overfitting_probability_against_a_plain_loop():
    returns = np.random.default_rng(8).normal(0, 0.01, (125, 6))
    parts, below = np.array_split(returns, 8), []
    for half in combinations(range(8), 4):
        inside, outside = (np.vstack([parts[i] for i in range(8) if (i in half) == side]) for side in (True, False))
        winner = np.argmax(inside.mean(0) / inside.std(0))
        below.append(stats.rankdata(outside.mean(0) / outside.std(0))[winner] / 7 < 0.5)
    assert overfitting_probability(returns, 8) == pytest.approx(np.mean(below))


def test_overfitting_is_even_odds_for_noise_and_rare_for_skill():
    samples = np.random.default_rng(9).normal(0, 0.01, (60, 400, 10))
    assert np.mean([overfitting_probability(each, 10) for each in samples]) == pytest.approx(0.5, abs=0.08)
    assert overfitting_probability(samples[0] + 0.005 * np.eye(10)[0]) < 0.01
    assert np.isnan(overfitting_probability(samples[0][:, :1]))


def test_entropy_and_bets_by_hand():
    assert weight_entropy(np.array([[1, 0, 0, 0], [0.25] * 4])) == pytest.approx(np.log(4) / 2)
    apart = np.array([[1, 2], [1, -2], [-1, 2], [-1, -2]]) / 100  # uncorrelated; the second is twice as volatile
    assert effective_bets(np.array([[2 / 3, 1 / 3]]), principal_risks(apart)) == pytest.approx(2)
    assert effective_bets(np.array([[0.5, 0.5]]), principal_risks(apart)) == pytest.approx(0.2**-0.2 * 0.8**-0.8)
    assert effective_bets(np.array([[0.5, 0.5]]), principal_risks(apart[:, [0, 0]])) == pytest.approx(1)


@pytest.mark.parametrize("bars", [8, 40])
def test_principal_risks_are_those_of_the_covariance_however_few_the_bars(bars):
    returns = np.random.default_rng(0).normal(size=(bars, 20))
    risks, covariance = principal_risks(returns), np.cov(returns.T, bias=True)
    np.testing.assert_allclose(risks @ risks.T, covariance, atol=1e-12)
    np.testing.assert_allclose(risks.T @ risks, np.diag(np.linalg.eigvalsh(covariance)[-bars:]), atol=1e-12)
