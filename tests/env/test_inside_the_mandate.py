"""The game under random mandates, costs, schedules and gaps in the market."""

import functools
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from benchmarl_pm import InputError
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.portfolio import Limits, Trading
from tests.env.playing import backtested, compounded_by_turn, play
from tests.making import MARKET

ACTIONS = ("softmax", "signed", "volatility")
SLACK = 1e-7


@functools.cache
def plain_task():
    return LoadedTask.from_overrides(*MARKET, "task.tickers=[A,B,C,D,E,F,G,H]", "task.rate=RATE", "task.lookback=2")


def changed_task(limits, trading=None, market=None, **rules):
    plain = plain_task()
    task = replace(plain.task, limits=limits, trading=trading or Trading(), rules=replace(plain.task.rules, **rules))
    return replace(plain, task=task, inputs=replace(plain.inputs, market=market or plain.market))


def maybe(rng, low, high):
    return rng.uniform(low, high) if rng.random() < 0.5 else None


def random_limits(rng):
    """Any five assets can meet them."""
    volatility = maybe(rng, 0.03, 0.2)
    nets = [(0, 1), (-0.3, 0.6), (0.4, 1.3), (None, None)] + ([] if volatility else [(1, 1), (0.5, 0.5)])
    return Limits(
        min_weight=[0, -0.05, -0.3, None][rng.integers(4)],
        max_weight=maybe(rng, 0.21, 0.5),
        max_gross=maybe(rng, 1, 2),
        net=nets[rng.integers(len(nets))],
        max_turnover=maybe(rng, 0.1, 0.8),
        volatility=volatility,
    )


def random_trading(rng):
    return Trading(
        cost_bps=rng.uniform(0, 30),
        impact=maybe(rng, 0, 0.02) or 0,
        volume_impact=maybe(rng, 0.5, 2) or 0,
        capital=1e7,
        borrow_bps=rng.uniform(0, 500),
        financing_bps=rng.uniform(0, 300),
        rebalance=["daily", "weekly", "monthly", 3][rng.integers(4)],
        execution_lag=int(rng.choice([0, 0, 1, 2, 7])),
    )


def ragged_market(rng, halts):
    """In the test period A joins the members, B leaves them, and with `halts` C pauses or is delisted."""
    market, start = plain_task().market, plain_task().bars("test").start
    close, members = market.close.copy(), np.ones(market.close.shape, bool)
    joins, leaves, pauses = start + rng.integers(3, 40, 3)
    members[:joins, 0] = members[leaves:, 1] = False
    if halts:
        close[pauses : pauses + rng.choice([4, 200]), 2] = np.nan
    return replace(market, close=close, membership=members)


def random_rules(rng, action):
    return {
        "action": action,
        "action_scale": rng.uniform(1, 4),
        "cash": bool(rng.integers(2)),
        "trade_rate": maybe(rng, 0.2, 1) or 1,
    }


@pytest.mark.parametrize("seed", range(30))
def test_the_game_earns_what_the_backtest_earns_on_numpy_and_torch(seed):
    rng = np.random.default_rng(seed)
    market = ragged_market(rng, halts=True) if seed % 4 else None
    loaded = changed_task(random_limits(rng), random_trading(rng), market, **random_rules(rng, ACTIONS[seed % 3]))
    game = loaded.game("test")
    played = play(game)
    ledgers = backtested(loaded, played)
    assert all(ledger.fees.sum() > 0 for ledger in ledgers)
    net = np.column_stack([ledger.net for ledger in ledgers])
    assert_allclose(played["net_return"], compounded_by_turn(net, game), atol=1e-12)
    on_torch = play(game.converted(torch.tensor), torch.tensor)
    for name in "net_return", "targets":
        assert_allclose(on_torch[name], played[name], atol=1e-9, err_msg=name)


def breaches(weights, limits):
    """By row of `weights`."""
    low, high = limits.net
    bounds = [
        (weights.min(1), limits.min_weight, limits.max_weight),
        (weights.max(1), limits.min_weight, limits.max_weight),
        (weights.sum(1), low, high),
        (abs(weights).sum(1), None, limits.max_gross),
    ]
    outside = np.zeros(len(weights), bool)
    for values, floor, ceiling in bounds:
        outside |= floor is not None and values < floor - SLACK
        outside |= ceiling is not None and values > ceiling + SLACK
    return outside


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("action", ACTIONS)
def test_agents_weights_obey_a_random_mandate(action, seed):
    rng = np.random.default_rng([seed, ACTIONS.index(action)])
    limits, market = random_limits(rng), ragged_market(rng, halts=False)
    loaded = changed_task(limits, market=market, **random_rules(rng, action))
    bars, played = loaded.bars("test"), play(loaded.game("test"))
    outsiders = ~market.members[bars.start - 1 : bars.stop - 1]
    for agent, ledger in enumerate(backtested(loaded, played)):
        for weights in played["targets"][:, agent, :8], ledger.weights:
            assert not breaches(weights, limits).any()
            assert not weights[outsiders].any()
        if limits.max_turnover:
            drifted = ledger.weights * (1 + market.returns[bars]) / (1 + ledger.gross[:, None])
            turnover = abs(ledger.weights[1:] - drifted[:-1]).sum(1)
            forced = breaches(drifted[:-1], limits) | (drifted[:-1] * outsiders[1:]).any(1)
            assert (turnover[~forced] < limits.max_turnover + 1e-5).all()


@pytest.mark.parametrize("action", ACTIONS)
def test_targets_have_the_mandate_s_volatility(action):
    loaded = changed_task(Limits(volatility=0.07), action=action)
    for bar, targets in zip(loaded.bars("test"), play(loaded.game("test"))["targets"], strict=True):
        earned = loaded.market.returns[bar - 63 : bar] @ targets.T
        assert_allclose(np.sqrt(252 * (earned**2).mean(0)), 0.07)


def test_signed_actions_are_shares_of_an_equal_weight_or_of_a_unit_of_volatility():
    actions, close = np.linspace(-1, 1, 16).reshape(1, 2, 8), plain_task().bars("test").start
    signed, scaled = (
        changed_task(Limits(), action=action, action_scale=3).actions.targets(actions, 0 * actions, np.array([close]))
        for action in ("signed", "volatility")
    )
    assert_allclose(signed, 3 * actions / 8)
    decay = (1 - 2 / 64) ** np.arange(close)
    volatility = np.sqrt(252 * np.average(plain_task().market.returns[close:0:-1] ** 2, 0, decay))
    assert_allclose(scaled, 3 * actions * 0.4 / volatility / 8)


@pytest.mark.parametrize("seed", range(18))
def test_gradients_reach_the_actions_through_the_mandate(seed):
    rng = np.random.default_rng([seed, 7])
    trading = replace(random_trading(rng), rebalance=3, execution_lag=seed % 2)
    market = ragged_market(rng, halts=True)
    loaded = changed_task(random_limits(rng), trading, market, **random_rules(rng, ACTIONS[seed % 3]))
    game = loaded.game("test").converted(torch.tensor)

    def earned(actions):
        state, total = game.reset(torch.tensor([0, 5, 10])), 0
        for step in actions:
            state, result = game.step(state, step)
            total = total + result.net_return.sum()
        return total

    actions = torch.tensor(rng.uniform(-1, 1, (4, 3, game.n_agents, game.n_assets)), requires_grad=True)
    (gradient,) = torch.autograd.grad(earned(actions), actions)
    assert gradient.isfinite().all()
    assert gradient.abs().max() > 1e-4
    for direction in torch.tensor(rng.normal(size=(2, *actions.shape))):
        ahead, behind = (earned(actions.detach() + step * direction) for step in (1e-6, -1e-6))
        assert float((gradient * direction).sum()) == pytest.approx(float(ahead - behind) / 2e-6, rel=1e-4, abs=1e-8)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task.limits.exposures=[{tickers:[A,B],max:0.3}]", "cannot train under task.limits.exposures"),
        ("task.action=signed diversity=distance", "needs task.action=softmax"),
        ("task.limits.max_weight=0.1", "5 assets would hold only 50%"),
        ("task.limits.max_weight=0.4 task.specialists=[[A,B,C],[D,E]]", "agent_1's 2 assets"),
    ],
)
def test_a_mandate_that_agents_cannot_train_under_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        LoadedTask.from_overrides(*MARKET, *overrides.split()).game("train")
