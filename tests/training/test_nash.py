"""A game with a known answer: two agents with the same signal, who share their quadratic impact.

One asset gains and loses μ on alternate bars. An agent that holds x and −x in turn earns μ x a bar, and trades 2x. The
team's net trade is x₁ + x₂ of its capital, so agent 1 earns μ x₁ − Λ x₁ (x₁ + x₂). Its best reply has
μ = Λ (2 x₁ + x₂), and so at the Nash equilibrium x = μ / 3Λ. The two earn most together at x = μ / 4Λ.
"""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from benchmarl.experiment import Callback

from benchmarl_pm import InputError
from benchmarl_pm.training.general.networks import Seen
from tests.making import experiment

MU, IMPACT = 0.01, 0.01
NASH, JOINT = MU / (3 * IMPACT), MU / (4 * IMPACT)
GAME = (
    "task.tickers=[A] task.benchmark=INDEX task.vix=null task.lookback=1 task.market_signals=false "
    "task.return_scale=100 task.action=signed task.limits.min_weight=-1 task.limits.net=[-1,1] diversity=none "
    f"task.shared_market=true task.impact={IMPACT} task.reward=tests.env.hooks.linear task.history_days=30 "
    "experiment.evaluation=false experiment.checkpoint_interval=0 experiment.checkpoint_at_end=false "
    "experiment.loggers=[] model.num_cells=[16] critic_model.num_cells=[32,32] learner.lr_final=0 data=files"
)
LEARNERS = {
    "direct": (
        "algorithm=direct algorithm.burn_in=4 task.episode_length=20 experiment.lr=0.02 experiment.max_n_frames=9600 "
        "experiment.on_policy_collected_frames_per_batch=160 experiment.on_policy_n_envs_per_worker=8"
    ),
    "ippo": (
        "experiment.max_n_frames=200000 experiment.on_policy_collected_frames_per_batch=4000 task.episode_length=40 "
        "experiment.on_policy_n_envs_per_worker=100 experiment.on_policy_minibatch_size=500 algorithm.entropy_coef=0 "
        "experiment.lr=0.005 experiment.gamma=0.95 algorithm.lmbda=0.5"
    ),
    "maddpg": (
        "algorithm=maddpg experiment.max_n_frames=40000 experiment.off_policy_collected_frames_per_batch=2000 "
        "experiment.off_policy_n_envs_per_worker=50 experiment.off_policy_n_optimizer_steps=150 experiment.lr=0.003 "
        "task.episode_length=40 experiment.gamma=0.95 experiment.polyak_tau=0.05"
    ),
}


class Watching(Callback):
    def on_evaluation_end(self, rollouts):
        """A fast loop records the actions only for a callback."""


def zigzag(folder):
    dates = pd.bdate_range("2011-01-03", "2015-06-30", name="date")
    returns, index = MU * (-1.0) ** np.arange(len(dates)), 100 + 1e-6 * np.arange(len(dates))
    pd.DataFrame({"A": 100 * (1 + returns).cumprod(), "INDEX": index}, dates).to_csv(folder / "prices.csv")
    return f"data.path={folder / 'prices.csv'}"


def positions(folder, *settings):
    """Each agent's x."""
    training = experiment(folder / "run", *GAME.split(), zigzag(folder), *settings, callbacks=[Watching()])
    training.run()
    (rollout,) = training.learner.evaluation()
    actions = np.hstack([rollout[group, "action"][..., 0] for group in training.group_map])
    game = training.task.game("validation")
    return (actions * np.sign(game.simulator.market.returns[game.bars]))[2:].mean(0)


@pytest.mark.parametrize(("learner", "shared"), [*product(LEARNERS, [False]), ("direct", True), ("ippo", True)])
def test_agents_approach_the_answer(tmp_path, learner, shared):
    found = positions(tmp_path, *LEARNERS[learner].split(), f"task.shared_reward={shared}")
    assert found.mean() == pytest.approx(JOINT if shared else NASH, abs=(NASH - JOINT) / 2)


@pytest.mark.parametrize("model", ["mlp", "asset_wise", "asset_attention"])
def test_a_central_q_function_moves_its_own_agent_alone(tmp_path, model):
    settings = "algorithm=masac", f"model=layers/{model}", "task.shared_market=true", "task.impact=0.01"
    (sac,) = experiment(tmp_path, *settings, "task.observations=[others]").learner.algorithms
    seen = Seen(sac.table[torch.arange(3)[None, None]], torch.rand(1, 2, 3, 10))
    actions = torch.rand(1, 2, 3, 5, requires_grad=True)
    values = sac.q(seen, actions)
    (slopes,) = torch.autograd.grad(values[:, 1].sum(), actions)
    assert slopes[0, 1].all()
    assert not slopes[0, 0].any()
    torch.testing.assert_close(values, sac.q(seen, actions.detach()))


@pytest.mark.parametrize("setting", ["learner.loop=stock", "algorithm.share_param_critic=true"])
def test_a_training_that_would_pursue_the_sum_is_refused(tmp_path, setting):
    with pytest.raises(InputError, match=r"task\.shared_reward=true"):
        experiment(tmp_path, "algorithm=maddpg", "task.shared_market=true", "task.impact=0.01", setting)
