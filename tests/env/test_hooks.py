"""The user's own costs, rewards, features, observations and combiners, and wrappers of the env."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
import torch

import benchmarl_pm as pm
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.features import named_features
from benchmarl_pm.portfolio import backtest
from benchmarl_pm.training.team import Team
from benchmarl_pm.training.wrapped_env import WrappedEnv
from tests.env.playing import load, play

HOOKS = "tests.env.hooks"


class Steady:
    """An actor that always favours one asset."""

    def __init__(self, asset):
        self.action = torch.eye(5)[[asset]]

    def initial_memory(self):
        return ()

    def __call__(self, observation):
        return self.action


def team_backtest(*overrides):
    made = load(*overrides)
    team = Team(made, {date.min: [[Steady(0), Steady(1)]]})
    return team, backtest(team, made.simulator, made.bars("test"))


def test_a_cost_of_crowding_is_charged_every_bar_to_the_agents_and_their_combined_book():
    first, second, combined = team_backtest(f"task.extra_cost={HOOKS}.crowding", "task.rebalance=weekly")[1].values()
    wealth = np.vstack([[1, 1], np.c_[1 + first.net, 1 + second.net].cumprod(0)[:-1]])
    team = (wealth[:, :1] * first.weights + wealth[:, 1:] * second.weights) / wealth.sum(1, keepdims=True)
    np.testing.assert_allclose(first.gross - first.net, 0.005 * (first.weights * team).sum(1))
    np.testing.assert_allclose(combined.gross - combined.net, 0.005 * (combined.weights**2).sum(1))


def test_a_cost_in_money_is_a_larger_share_of_an_agent_s_part_of_the_capital():
    settings = f"task.extra_cost={HOOKS}.ticket", "task.capital=1e5", "task.shared_market=true"
    assert [ledger.impact[0] for ledger in team_backtest(*settings)[1].values()] == pytest.approx([2e-4, 2e-4, 1e-4])


def test_a_cost_binds_any_strategy():
    prices = pd.DataFrame({"A": 100.0 + np.arange(300) % 7, "B": 50.0 + np.arange(300) % 5})
    prices.index = pd.bdate_range("2020-01-01", periods=300)
    free, taxed = (
        pm.backtest(lambda past, held: [0, 1], prices, *more, test=("2020-06-01", "2020-12-31"))
        for more in ((), (f"task.extra_cost={HOOKS}.stamp_duty",))
    )
    paid = (free.returns() - taxed.returns())[free.headline]
    np.testing.assert_allclose(paid, np.r_[0.002 * 0.5, np.zeros(len(paid) - 1)], atol=1e-15)


def test_a_reward_sees_weights_and_trades():
    made = load(f"task.reward={HOOKS}.impatient")
    played = play(made.game("test"))
    expected = played["excess_return"] - played["turnover"] + played["targets"][..., 0]
    np.testing.assert_allclose(played["reward"], expected)


def test_a_feature_is_the_same_as_its_shipped_twin_in_any_window():
    inputs, names = load().inputs, (f"{HOOKS}.momentum", "momentum_20")
    for rows in slice(300), slice(400), slice(100), slice(50, 200):
        own, shipped = np.moveaxis(named_features(inputs.take(rows), names), -1, 0)
        assert shipped[20:].all()
        np.testing.assert_allclose(own, shipped, atol=1e-12)


@pytest.mark.parametrize("layout", ["flat", "per_asset"])
def test_agents_see_each_other(layout):
    seeing = f"task.observations=[others,each_other,{HOOKS}.largest_holding]"
    game = load("task.n_agents=3", "task.cash=true", f"task.layout={layout}", seeing).game("test")
    state = game.step(game.reset(np.zeros(1, int)), np.random.default_rng(0).uniform(-1, 1, (1, 3, 6)))[0]
    first, own, last = state.account.holdings[0]
    expected = [5 * (first + last) / 2 - 1, 5 * last - 1, 5 * first - 1]
    seen = game.observe(state)[0, 1]
    if layout == "flat":
        np.testing.assert_allclose(seen[6:22], np.r_[*expected, own @ own], atol=1e-6)
    else:
        np.testing.assert_allclose(seen[:5, -4:].T, [*expected, [own @ own] * 5], atol=1e-6)


def test_a_combiner_follows_past_returns():
    first, second, combined = team_backtest(f"task.combine={HOOKS}.best_of_late", "task.combine_window=5")[1].values()
    first_led = pd.Series(first.net - second.net).rolling(5).sum().shift().to_numpy()[5:, None] > 0
    assert 0 < first_led.mean() < 1
    np.testing.assert_allclose(combined.weights[5:], np.where(first_led, first.weights[5:], second.weights[5:]))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (f"task.extra_cost={HOOKS}.cost_of_other_rows", "charges one row for what others hold"),
        (f"task.extra_cost={HOOKS}.ticket", "needs task.capital"),
        (f"task.extra_cost={HOOKS}.cost_by_asset", "a number for each row"),
        (f"task.extra_cost={HOOKS}.cost_of_nothing task.rebalance=weekly", "not a finite number"),
        (f"task.reward={HOOKS}.unbounded", "unbounded gave a value that is not a finite"),
        (f"task.features=[{HOOKS}.mistaken]", "mistaken failed with AttributeError"),
        (f"task.reward={HOOKS}.reward_by_asset", "shaped like `bar.excess`"),
        (f"task.features=[{HOOKS}.whole_table]", "for the latest close alone"),
        (f"task.combine={HOOKS}.short_the_worst", "a score of 0 or more"),
    ],
)
def test_a_faulty_hook_is_named(setting, message):
    with pytest.raises(InputError, match=message):
        play(team_backtest(*setting.split())[0].loaded.game("test"))


@pytest.mark.parametrize(("wrapper", "message"), [("Charging", "task.extra_cost"), ("Stopping", "after 7 of")])
def test_a_wrapper_that_changes_returns_or_ends_early_is_refused(wrapper, message):
    made = load(f"task.env={HOOKS}.{wrapper}")
    with pytest.raises(InputError, match=message):
        WrappedEnv.try_out(made, made.bars("validation"))


def test_a_wrapper_that_changes_the_game_itself_is_refused():
    team, ledgers = team_backtest(f"task.env={HOOKS}.with_other_prices")
    with pytest.raises(InputError, match="changes the agents' returns"):
        team.findings(ledgers)


def test_the_results_say_that_they_leave_out_a_wrapper_s_rewards():
    team, ledgers = team_backtest(f"task.env={HOOKS}.Shaping", "task.rebalance=weekly", "task.cost_bps=5")
    (note,) = team.findings(ledgers).notes
    assert "changes the rewards" in note


def test_a_wrapper_plays_up_to_the_bar_that_is_still_to_come():
    wrapped, plain = (load("task.rebalance=3", *more) for more in ([f"task.env={HOOKS}.Shaping"], []))
    bars = range(len(plain.market) - 6, len(plain.market) + 1)
    teams = [Team(made, {date.min: [[Steady(0), Steady(1)]]}) for made in (wrapped, plain)]
    np.testing.assert_allclose(*(backtest(team, plain.simulator, bars)["combined"].weights for team in teams))
