"""What lets a learner generalise: a prior, a share of the costs, recent years, and agents of different horizons."""

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.portfolio.combiners import agent_shares, equal_risk_contributions
from tests.env.playing import FREE, load, play


def closes_of(made):
    return pd.DataFrame(made.market.close)


def targets_at_rest(made, close):
    actions = np.zeros((1, made.task.rules.n_agents, made.actions.size))
    holdings = np.zeros((*actions.shape[:2], len(made.market.tickers)))
    return made.actions.targets(actions, holdings, np.array([close]))[0]


def test_an_action_of_zero_holds_half_passive_and_half_trend():
    made = load(*FREE, "task.action=volatility", "task.prior=[long,trend_252]")
    prices = closes_of(made)
    sigma = (252 * (prices.pct_change() ** 2).ewm(span=63).mean()) ** 0.5
    rule = (1 + np.sign(prices.diff(252))) / 2 * 0.4 / sigma / 5
    for close in 300, 500, 900:
        np.testing.assert_allclose(targets_at_rest(made, close), [rule.iloc[close]] * 2)


def test_each_agent_starts_from_its_own_prior_and_cash_from_none():
    made = load("task.prior=[[momentum_100_10],[]]", "task.prior_scale=0.7", "task.cash=true")
    past = np.log(closes_of(made).iloc[490] / closes_of(made).iloc[400])
    powers = np.exp(0.7 * (past - past.mean()) / past.std(ddof=0))
    np.testing.assert_allclose(targets_at_rest(made, 500), [powers / (powers.sum() + 1), [1 / 6] * 5])


@pytest.mark.parametrize("layout", ["flat", "per_asset"])
def test_an_agent_sees_only_its_own_features(layout):
    settings = f"task.layout={layout}", "task.lookback=[1,3]", "task.cash=true"
    own = load(*settings, "task.features=[[momentum_5,trend_9],[trend_9,volatility_30]]").game("test")
    every = load(*settings, "task.features=[momentum_5,trend_9,volatility_30]").game("test")
    state = own.reset(np.array([3]))
    found, whole = own.observe(state)[0], every.observe(state)[0]
    assert (found != whole).reshape(2, -1).sum(1).tolist() == [5, 5]
    assert not found[found != whole].any()

    market = own.observer.market(own.closes[[3]])[0] * own.observer.visible_market[:, None]
    expected = found[..., 1:] if layout == "per_asset" else found[:, None, own.n_assets :]
    np.testing.assert_array_equal(market, expected)
    np.testing.assert_array_equal(own.global_state(state), every.global_state(state))


@pytest.mark.parametrize("key", ["features", "prior"])
def test_lists_for_the_wrong_number_of_agents_are_refused(key):
    with pytest.raises(InputError, match=f"task.{key} lists 3 agents"):
        load(f"task.{key}=[[trend_5],[trend_6],[trend_7]]")


def test_training_pays_its_share_of_the_costs_and_the_test_pays_all():
    costs = "task.cost_bps={} task.impact={} task.volume_impact={} task.capital=1e8"
    shared = load(*costs.format(20, 0.02, 2).split(), "task.reward_cost_share=0.25")
    for period, amounts in ("train", (5, 0.005, 0.5)), ("test", (20, 0.02, 2)):
        expected = play(load(*costs.format(*amounts).split()).game(period), steps=5)["net_return"]
        np.testing.assert_allclose(play(shared.game(period), steps=5)["net_return"], expected, rtol=1e-12)


def test_episodes_of_a_half_life_earlier_are_half_as_common():
    game = load("task.half_life_years=1", "task.episode_length=5").game("train")
    turns = game.first_turns(np.random.default_rng(0), 100_000)
    years = pd.Series(game.simulator.market.dates[game.closes[turns]].year).value_counts()
    assert years[2012] / years[2013] == pytest.approx(0.5, abs=0.02)
    assert turns.max() == game.turns - game.length


@pytest.mark.parametrize("rules", [(), (*FREE, "task.action=signed")], ids=["long only", "long and short"])
def test_the_penalty_on_returns_is_the_correlation_of_what_the_targets_would_have_earned(rules):
    made = load("diversity=returns", *rules)
    game = made.game("train")
    played, returns = play(game, steps=30), closes_of(made).pct_change()
    for close, targets, penalty in zip(game.closes, played["targets"], played["penalty"], strict=False):
        earned = returns.iloc[close - 62 : close + 1] @ (targets - (0 if rules else 0.2)).T
        np.testing.assert_allclose(penalty, max(earned.corr().iloc[0, 1], 0), atol=1e-9)
    assert played["penalty"].max() > 0.5


def test_equal_risk_gives_twins_less_than_a_loner_and_a_riskless_book_nothing():
    first, second = np.random.default_rng(0).normal(0, 0.01, (2, 500))
    record = np.column_stack([first, first, 2 * second])
    shares = agent_shares(record, equal_risk_contributions, 500, np.ones(3, bool))
    contributions = shares * (np.cov(record.T) @ shares)
    np.testing.assert_allclose(contributions / contributions.sum(), 1 / 3, atol=0.005)
    np.testing.assert_allclose(
        agent_shares(np.c_[record, 0 * first], equal_risk_contributions, 500, np.ones(4, bool)), [*shares, 0]
    )
    assert agent_shares(np.c_[first, -first], equal_risk_contributions, 500, np.ones(2, bool)) == pytest.approx(
        [0.5, 0.5]
    )


def test_the_mean_action_sets_the_pace_and_leaves_the_destination_alone():
    actions = load("task.trade_rate=0.25", "task.pace=4").actions
    tilted, holdings = np.array([[[0.2, -0.2, 0.1, -0.1, 0]] * 2]), np.array([[[1.0, 0, 0, 0, 0]] * 2])
    wanted = np.exp(tilted) / np.exp(tilted).sum(-1, keepdims=True)
    for mean, rate in (0, 0.25), (np.log(3) / 4, 0.5), (-np.log(3) / 4, 0.1):
        found = actions.targets(tilted + mean, holdings, np.array([500]))
        np.testing.assert_allclose(found, holdings + rate * (wanted - holdings))


def test_a_feature_that_is_listed_twice_counts_twice_in_a_prior():
    made = load(*FREE, "task.action=signed", "task.prior=[[long,long,trend_20],[trend_20]]")
    trend = np.sign(closes_of(made).diff(20).iloc[500])
    np.testing.assert_allclose(5 * targets_at_rest(made, 500), [(2 + trend) / 3, trend])
