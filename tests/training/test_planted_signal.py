"""Every algorithm and model learns to trade a planted signal, and to lose by it if its reward is negated."""

import numpy as np
import pandas as pd
import pytest

from tests.making import experiment
from tests.training.plugins import own_model

NEGATED = "tests.training.plugins.negated"
TASK = (
    "task.tickers=[A,B,C]",
    "task.train=[2010-01-01,2013-12-31]",
    "task.validation=[2014-01-01,2014-12-31]",
    "task.benchmark=null",
    "task.vix=null",
    "task.lookback=1",
    "task.market_signals=false",
    "task.return_scale=100",
    "task.action_scale=4",
    "task.relative_reward=true",
    f"task.reward=[log_return,{NEGATED}]",
    "diversity=none",
    "experiment.gamma=0.3",
    "experiment.evaluation=false",
    "experiment.checkpoint_interval=0",
    "experiment.checkpoint_at_end=false",
    "experiment.loggers=[]",
    "experiment.lr=0.005",
    "learner.loop=general",
)
PPO = (
    "experiment.max_n_frames=12000 experiment.on_policy_collected_frames_per_batch=1000 "
    "experiment.on_policy_n_envs_per_worker=100 experiment.on_policy_minibatch_size=250 algorithm.entropy_coef=0"
)
OFF_POLICY = (
    "experiment.max_n_frames=10000 experiment.off_policy_collected_frames_per_batch=1000 "
    "experiment.off_policy_n_envs_per_worker=100 experiment.off_policy_n_optimizer_steps=50 experiment.lr=0.002"
)
SAC = f"{OFF_POLICY} algorithm.alpha_init=0.05"
DIRECT = (
    "algorithm=direct experiment.max_n_frames=15000 experiment.on_policy_collected_frames_per_batch=500 "
    "experiment.on_policy_n_envs_per_worker=50 experiment.lr=0.02"
)
CASES = {
    "ippo, compiled": f"{PPO} learner.loop=auto",
    "mappo, compiled": f"algorithm=mappo {PPO} learner.loop=auto",
    "ippo": PPO,
    "mappo": f"algorithm=mappo {PPO}",
    "isac": f"algorithm=isac {SAC}",
    "masac": f"algorithm=masac {SAC}",
    "iddpg": f"algorithm=iddpg {OFF_POLICY}",
    "maddpg": f"algorithm=maddpg {OFF_POLICY}",
    "direct": f"{DIRECT} task.reward=[dsr,{NEGATED}]",
    "ippo, asset-wise": f"model=layers/asset_wise {PPO}",
    "isac, asset-wise": f"algorithm=isac model=layers/asset_wise {SAC}",
    "direct, attention": f"model=layers/asset_attention {DIRECT} task.reward=[dsr,{NEGATED}]",
    "ippo, recurrent asset-wise": f"model=layers/asset_recurrent {PPO} task.lookback=2",
    "ippo, own model": f"{PPO} {own_model()} experiment.lr=0.02",
}


def shares_of_the_edge(folder, *settings, lag=1, pick=np.argmax):
    """Each agent's gain over equal weight in validation, as a share of that from a `pick` by returns `lag` bars ago."""
    training = experiment(folder, *TASK, *settings)
    training.run()
    (rollout,) = training.learner.evaluation()
    earned = np.hstack([rollout["next", group, "info", "net_return"][..., 0] for group in training.group_map])

    game = training.task.game("validation")
    returns, bars = game.simulator.market.returns, np.array(game.bars)
    picked = pick(returns[bars - lag], axis=1)
    equal_weight = returns[bars].mean()
    return (earned.mean(0) - equal_weight) / (returns[bars, picked].mean() - equal_weight)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_one_agent_learns_the_signal_and_its_negated_teammate_the_opposite(tmp_path, case):
    rewarded, negated = shares_of_the_edge(tmp_path, "data.signal=0.8", *case.split())
    assert rewarded > 0.5
    assert negated < -0.5


@pytest.mark.parametrize(("reward", "sign"), [("log_return", 1), (NEGATED, -1)], ids=["rewarded", "negated"])
def test_agents_that_share_their_parameters_learn_it(tmp_path, reward, sign):
    shared = "experiment.share_policy_params=true", "algorithm.share_param_critic=true", f"task.reward={reward}"
    assert min(sign * shares_of_the_edge(tmp_path, "data.signal=0.8", *PPO.split(), *shared)) > 0.5


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    """A market whose returns reverse those of two bars ago, and not the last bar's, which is all that agents see."""
    dates = pd.bdate_range("2008-01-01", "2015-12-31", name="date")
    returns = 0.006 * np.random.default_rng(0).standard_normal((len(dates), 3))
    for bar in range(2, len(dates)):
        returns[bar] -= 0.8 * returns[bar - 2]
    path = tmp_path_factory.mktemp("echo") / "prices.csv"
    pd.DataFrame(100 * np.exp(returns.cumsum(0)), dates, list("ABC")).to_csv(path)
    return "data=files", f"data.path='{path}'", "experiment.max_n_frames=30000", "experiment.lr=0.02"


@pytest.mark.parametrize("model", ["gru", "lstm"])
@pytest.mark.parametrize("algorithm", [PPO, DIRECT], ids=["ippo", "direct"])
def test_a_recurrent_model_learns_a_signal_that_needs_memory(tmp_path, echo, algorithm, model):
    network = f"model=layers/{model}", "model.hidden_size=16", "model.mlp_num_cells=[]", "critic_model=layers/mlp"
    settings = *algorithm.split(), *network, *echo
    rewarded, negated = shares_of_the_edge(tmp_path, *settings, lag=2, pick=np.argmin)
    assert rewarded > 0.7
    assert negated < -0.7


def test_a_model_without_memory_finds_less_of_it(tmp_path, echo):
    """It finds some, since its holdings record its last decision."""
    shares = shares_of_the_edge(tmp_path, *PPO.split(), *echo, lag=2, pick=np.argmin)
    assert abs(shares).mean() < 0.6
