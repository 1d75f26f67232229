"""`load_policy`: trained agents as plain torch modules, and as a strategy."""

import numpy as np
import pandas as pd
import pytest
import torch

import benchmarl_pm as pm
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.results.run import Run
from benchmarl_pm.training.stages import Stages
from tests.making import MARKET, TINY, launch_bare, weights

BRIEF = (*TINY, "task.validation=[2014-12-20,2014-12-31]", "task.test=[2015-01-01,2015-01-20]", "experiment.lr=0.01")


@pytest.mark.parametrize(
    "overrides",
    [
        "model=layers/mlp",
        "model=layers/asset_wise",
        "model=layers/deepsets",
        "model=sequence algorithm=direct",
        "model=layers/gru model.n_layers=2",
        "model=layers/lstm model.n_layers=2 model.bias=false task.one_group=true",
        "experiment.share_policy_params=true",
        "experiment.share_policy_params=true model=layers/gru algorithm=direct",
        "algorithm=masac",
        "algorithm=iddpg",
    ],
)
def test_exported_agents_play_the_run_s_weights(tmp_path, overrides):
    words = *BRIEF, *overrides.split()
    launch_bare(*words, folder=tmp_path)
    assert Stages.open(tmp_path).actors or overrides.startswith(("model=layers/deepsets", "model=sequence"))
    agents = pm.load_policy(tmp_path).agents
    libraries = {type(module).__module__.split(".")[0] for module in agents.modules()}
    assert libraries == {"torch", "benchmarl_pm"}

    programs = [torch.export.export(agent, agent.example_inputs()).module() for agent in agents]
    memories = [agent.initial_memory() for agent in agents]
    game = LoadedTask.from_overrides(*words).game("test")
    state, targets = game.reset(np.zeros(1, int)), []
    for _ in range(game.length):
        actions = []
        for index, program in enumerate(programs):
            inputs = torch.from_numpy(game.observe(state)[:, index]), *memories[index]
            outputs = program(*inputs)
            torch.testing.assert_close(outputs, agents[index](*inputs))
            action, *memories[index] = outputs if memories[index] else [outputs]
            actions.append(action.detach().double().numpy())
        state, result = game.step(state, np.stack(actions, 1))
        targets.append(result.targets[0])
    for index, held in enumerate(np.swapaxes(targets, 0, 1)):
        np.testing.assert_allclose(held, weights(tmp_path, f"agent_{index}"), atol=1e-6)
        assert held.std(0).max() > 1e-5


@pytest.mark.parametrize(
    ("overrides", "is_described"),
    [
        ("model.activation_class=torch.nn.LeakyReLU", True),
        ("model.activation_class=torch.nn.LeakyReLU +model.activation_kwargs.negative_slope=0.5", False),
        ("model.activation_class=torch.nn.Softsign", False),
    ],
)
def test_an_evaluation_trades_as_the_run_did_whatever_its_layers(tmp_path, no_reports, overrides, is_described):
    launch_bare(*BRIEF, *overrides.split(), folder=tmp_path / "run")
    assert bool(Stages.open(tmp_path / "run").actors) == is_described
    pm.evaluate(tmp_path / "run", out=tmp_path / "again")
    assert (tmp_path / "again/weights.csv").read_bytes() == (tmp_path / "run/weights.csv").read_bytes()


@pytest.fixture(scope="module")
def prices():
    market = LoadedTask.from_overrides(*MARKET).market
    return pd.DataFrame(market.close, market.dates, market.tickers)


def trained(prices, folder, *overrides):
    launch_bare(*TINY[2:], "experiment.lr=0.01", "task.cost_bps=10", *overrides, prices=prices, folder=folder)
    return pm.load_policy(folder)


@pytest.mark.parametrize(
    "overrides",
    [
        "task.cash=true task.rebalance=weekly task.execution_lag=1",
        "model=layers/gru task.action=signed task.limits.min_weight=-0.1 task.limits.max_turnover=0.2",
        "algorithm=direct model=layers/asset_wise protocol.seeds=2 protocol.keep=2",
    ],
)
def test_a_backtest_of_the_policy_reproduces_its_run(prices, tmp_path, overrides):
    policy = trained(prices, tmp_path, *overrides.split())
    expected = Run.open(tmp_path)
    found = pm.backtest(policy, prices[prices.columns[::-1]])
    pd.testing.assert_frame_equal(found.returns(), expected.returns(), atol=1e-7, rtol=0, check_freq=False)


def test_a_policy_trades_prices_that_start_after_its_training(prices, tmp_path):
    policy = trained(prices, tmp_path, "task.market_signals=false")
    later = prices[:200].set_axis(pd.bdate_range("2020-01-01", periods=200))
    dates = pm.backtest(policy, later).returns().index
    assert (dates[0], dates[-1]) == (later.index[6], later.index[-1])  # the look-back is 5 returns


def test_a_policy_serves_inside_a_strategy_of_the_user_s_but_not_on_dates_that_it_saw(prices, tmp_path):
    policy = trained(prices, tmp_path, "task.n_agents=1")

    def own(past, holdings):
        return policy.targets(past, holdings)

    history = "task.history_days=2000"  # the market signals are standardised on all that is loaded
    found = pm.backtest(own, prices, history, test=("2015-01-01", "2015-01-20"))
    np.testing.assert_allclose(found.weights(found.headline), weights(tmp_path, "combined")[:"2015-01-19"], atol=1e-6)
    for strategy in own, policy:
        with pytest.raises((pm.InputError, pm.RunError), match="selected on dates up to 2014-12-31"):
            pm.backtest(strategy, prices, test=("2014-12-01", "2015-01-20"))


def test_a_run_that_trained_nothing_has_no_policy(tmp_path):
    launch_bare(*MARKET, "algorithm=equal_weight", folder=tmp_path)
    with pytest.raises(pm.InputError, match="equal_weight trains nothing"):
        pm.load_policy(tmp_path)


def test_a_policy_refuses_bars_of_another_length_and_another_protocol(prices, tmp_path):
    policy = trained(prices, tmp_path)
    weekly = prices[:200].set_axis(pd.date_range("2020-01-03", periods=200, freq="W-FRI"))
    with pytest.raises(pm.InputError, match="trained on 252 bars a year, but these prices have 52"):
        pm.backtest(policy, weekly)
    with pytest.raises(pm.InputError, match="the protocol of a finished run cannot be replaced"):
        pm.backtest(policy, prices, "protocol=expanding")
