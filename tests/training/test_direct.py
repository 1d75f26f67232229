"""The direct learner's objective, worked out again from the episodes that it played."""

import numpy as np
import pytest

from tests.making import experiment

SETTINGS = "algorithm=direct", "diversity=none", "task.action_scale=3", "task.cost_bps=10"


def sharpe(steps):
    return 252**0.5 * steps.mean(-1) / steps.std(-1, ddof=1)


def played(folder, *settings):
    """Each agent's loss, and its excess returns and actions by (agent, episode, step)."""
    learner = experiment(folder, *SETTINGS, *settings).learner
    learner.play()
    fields = learner.played.results.excess_return, learner.played.transitions.actions
    return learner.algorithms[0].losses[0].numpy(), *(each[0].unflatten(1, (10, 10)).numpy() for each in fields)


def test_by_default_it_is_the_mean_of_the_episodes_sharpe_ratios(tmp_path):
    losses, excess, _ = played(tmp_path)
    np.testing.assert_allclose(-losses, sharpe(excess).mean(1), rtol=1e-4)


def test_pooled_with_the_worst_episodes_and_an_anchor_to_the_prior(tmp_path):
    options = "pooled=true worst=0.3 worst_temperature=0.5 burn_in=2 anchor=4"
    losses, excess, actions = played(tmp_path, "task.prior=[trend_20]", *(f"algorithm.{x}" for x in options.split()))
    counted = excess[:, :, 2:]
    soft_minimum = -0.5 * np.log(np.exp(-sharpe(counted) / 0.5).mean(1))
    tilt = ((3 * actions[:, :, 2:]) ** 2).mean((1, 2, 3))
    np.testing.assert_allclose(-losses, sharpe(counted.reshape(2, -1)) + 0.3 * soft_minimum - 4 * tilt, rtol=1e-4)
    assert soft_minimum == pytest.approx(sharpe(counted).min(1), abs=0.5 * np.log(10))
