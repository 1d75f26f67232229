"""The agent that shares out capital."""

from types import SimpleNamespace

import numpy as np
import pytest

from benchmarl_pm import evaluate
from benchmarl_pm.spreadsheet import read_csv
from benchmarl_pm.training.capital_allocator import CapitalAllocator
from benchmarl_pm.training.stages import Stages
from tests.env.playing import load
from tests.making import TINY, launch_bare, weights, without_reports

WINDOW = 40


def records(edge, seed, bars):
    """Three agents, of which one at a time has an `edge` for 150 bars."""
    rng = np.random.default_rng(seed)
    skilled = rng.integers(3, size=bars // 150 + 1).repeat(150)[:bars]
    return rng.normal(0.0003, 0.01, (bars, 3)) + edge * np.eye(3)[skilled], skilled


def later_shares(edge, *overrides):
    """The shares given to the skilled agent on a record that the allocator was not trained on."""
    made = load("task.train=[2005-01-01,2014-09-30]", *overrides)
    bars = made.bars("train")
    books = np.broadcast_to(np.eye(5)[:3, None], (3, len(bars), 5))
    agents = [
        SimpleNamespace(net=net, weights=held)
        for net, held in zip(records(edge, 0, len(bars))[0].T, books, strict=True)
    ]
    allocator = CapitalAllocator.trained(agents, made.simulator, bars, WINDOW)
    excess, skilled = records(edge, 1, 1500)
    return np.array([allocator(excess[bar - WINDOW : bar])[skilled[bar]] for bar in range(WINDOW, 1500)])


def test_it_learns_to_back_an_agent_whose_skill_lasts():
    assert later_shares(0.004).mean() > 0.55


def test_it_stays_near_equal_shares_when_fees_would_take_the_gain_or_there_is_none():
    for shares in later_shares(0.004, "task.cost_bps=2000"), later_shares(0, "task.cost_bps=5"):
        assert abs(shares - 1 / 3).mean() == pytest.approx(0, abs=0.06)


def test_a_run_keeps_its_allocator_and_trades_with_it(tmp_path):
    settings = *TINY, "task.combine=learned", "task.combine_window=10", "experiment.lr=0.02", "data.signal=0.5"
    launch_bare(*settings, folder=tmp_path / "run")
    (allocator,) = Stages.open(tmp_path / "run").allocators.values()
    excess = read_csv(tmp_path / "run/returns.csv")[["agent_0", "agent_1"]].to_numpy()
    shares = allocator(excess[-11:-1])
    assert abs(shares[0] - 0.5) > 0.01
    first, second, combined = (weights(tmp_path / "run", book).iloc[-1] for book in ("agent_0", "agent_1", "combined"))
    np.testing.assert_allclose(combined, shares[0] * first + shares[1] * second, atol=1e-6)
    with without_reports():
        evaluate(tmp_path / "run", out=tmp_path / "again")
    assert weights(tmp_path / "again").equals(weights(tmp_path / "run"))
