"""Agents whose trades meet in one market."""

import numpy as np
import pytest
import torch

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.torchrl_env import on_device
from tests.env.playing import FREE, backtested, load, play

SHARED = "task.shared_market=true"


def impact_in_money(made):
    """Of the test period: what each agent paid, its trades, and the team's wealth, all in starting capitals."""
    ledgers = backtested(made, play(made.game("test")))
    weights, gross, fees, net = (np.stack([getattr(each, key) for each in ledgers], 1) for key in FIELDS)
    returns = made.market.returns[made.bars("test")][:, None]
    before = np.vstack([np.full_like(weights[:1], 1 / 5), (weights * (1 + returns) / (1 + gross[..., None]))[:-1]])
    wealth = np.vstack([np.ones_like(net[:1]), (1 + net).cumprod(0)[:-1]]) / len(ledgers)
    return (gross - fees - net) * wealth, (weights - before) * wealth[..., None], wealth.sum(1)


FIELDS = "weights", "gross", "fees", "net"


def test_the_agents_costs_add_up_to_that_of_the_net_trade():
    made = load(
        SHARED, "task.n_agents=3", "task.cost_bps=5", "task.impact=0.02", "task.volume_impact=1", "task.capital=1e8"
    )
    paid, trades, wealth = impact_in_money(made)
    net_trade = abs(trades.sum(1)) / wealth[:, None]
    by_volume = made.simulator.costs.volume_impact[np.array(made.bars("test")) - 1] * wealth[:, None] ** 0.5
    np.testing.assert_allclose(paid.sum(1), wealth * (0.01 * net_trade**2 + by_volume * net_trade**1.5).sum(1))


@pytest.mark.parametrize(("second", "costs"), [(1, [0.01, 0.01]), (-1, [0, 0]), (-0.5, [0.0025, -0.00125])])
def test_like_trades_pay_in_full_and_opposite_ones_cross(second, costs):
    simulator = load(SHARED, "task.impact=1").game("test").simulator
    account, trade = simulator.open(np.array([300]), 2), np.array([0.1, -0.1, 0, 0, 0])
    outcome = simulator.step(account, account.holdings + np.array([trade, second * trade]))[1]
    np.testing.assert_allclose(outcome.gross - outcome.net, [costs], atol=1e-15)


def test_with_no_impact_it_changes_nothing():
    alone, shared = (play(load("task.cost_bps=20", *more).game("train")) for more in ((), (SHARED,)))
    np.testing.assert_equal(shared, alone)


def test_a_risk_budget_scales_every_agent_alike_and_only_when_it_must():
    free, bound = (load(*FREE, "task.action=signed", *more) for more in ((), ("task.risk_budget=0.04",)))
    wanted, held = (play(made.game("test"))["targets"] for made in (free, bound))
    windows = [free.market.returns[bar - 63 : bar] for bar in free.bars("test")]
    risk = np.array(
        [np.sqrt(252 * np.mean((past @ own.mean(0)) ** 2)) for past, own in zip(windows, wanted, strict=True)]
    )
    assert 0.1 < (risk > 0.04).mean() < 0.9
    np.testing.assert_allclose(held, wanted * np.minimum(1, 0.04 / risk)[:, None, None])


@pytest.mark.parametrize(
    "limit", ["task.limits.net=[1,1]", "task.limits.min_weight=0.01", "task.limits.volatility=0.2"]
)
def test_a_budget_that_the_mandate_would_undo_is_refused(limit):
    with pytest.raises(InputError, match="risk_budget"):
        load("task.risk_budget=0.05", limit).game("test")


COUPLINGS = [
    f"{SHARED} task.impact=0.1 task.episode_length=1",
    "task.extra_cost=tests.env.hooks.crowding",
    "task.risk_budget=0.05",
    "task.reward=tests.env.hooks.envious",
    "diversity=cosine diversity.weight=0.5",
]


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_the_gradient_of_the_summed_rewards_is_each_agent_s_of_its_own(coupling):
    game = load("task.n_agents=3", "diversity=none", *coupling.split()).game("train")
    actions, on_torch = np.random.default_rng(0).uniform(-1, 1, (1, 3, 5)), on_device(game, "cpu")
    leaf = torch.tensor(actions, requires_grad=True)
    on_torch.step(on_torch.reset(torch.tensor([200])), leaf)[1].reward.sum().backward()
    for agent in range(3):
        nudge = np.zeros_like(actions)
        nudge[0, agent, 1] = 1e-6
        up, down = (game.step(game.reset(np.array([200])), actions + step)[1].reward[0] for step in (nudge, -nudge))
        slopes = (up - down) / 2e-6
        assert leaf.grad[0, agent, 1].item() == pytest.approx(slopes[agent], rel=1e-4)
        assert slopes.sum() != pytest.approx(slopes[agent], rel=1e-3)
