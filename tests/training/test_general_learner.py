"""The general learner's play, validation and direct gradient, against answers that it has no part in."""

import numpy as np
import pytest
import torch
from benchmarl.experiment import Callback, Experiment
from scipy import stats

from benchmarl_pm import InputError, RunError
from benchmarl_pm.spreadsheet import read_csv
from tests.making import TINY, experiment, launch_bare
from tests.training.plugins import own_model


class Watcher(Callback):
    def on_setup(self):
        self.batches, self.rollouts = [], []

    def on_batch_collected(self, batch):
        self.batches.append(batch)

    def on_evaluation_end(self, rollouts):
        self.rollouts.append(rollouts[0])


@pytest.mark.parametrize(
    "case",
    [
        "model=layers/gru task.lookback=[2,5]",
        "algorithm=masac model=layers/lstm experiment.share_policy_params=true",
        "model=layers/asset_wise task.cash=true task.rebalance=2",
        "algorithm=iddpg task.cost_bps=10",
        "algorithm=direct",
    ],
)
def test_its_validation_is_benchmarl_s(tmp_path, case):
    settings = "task.validation=[2014-11-01,2014-11-30]", "task.return_scale=30", "experiment.lr=0.003"
    training = experiment(tmp_path, *settings, *case.split(), callbacks=[watcher := Watcher()])
    training.run()
    training.validate()
    reward = training.curve[-1]["validation_reward"]
    Experiment._evaluation_loop(training)  # through the TorchRL env and policy
    earlier, ours, theirs = watcher.rollouts

    assert training.plan.loop == "general"
    assert reward == pytest.approx(training.curve[-1]["validation_reward"], abs=1e-5)
    for group in training.group_map:
        assert (ours[group, "action"] - earlier[group, "action"]).abs().max() > 1e-3
        for key in (group, "observation"), (group, "action"), ("next", group, "reward"):
            torch.testing.assert_close(ours[key], theirs[key], rtol=0, atol=5e-5)


@pytest.mark.filterwarnings("ignore:init_random_frames")
@pytest.mark.parametrize("loop", ["general", "stock"])
@pytest.mark.parametrize("algorithm", ["isac", "iddpg"])
def test_the_first_frames_are_played_at_random(tmp_path, algorithm, loop):
    settings = "experiment.max_n_frames=300", "experiment.off_policy_init_random_frames=150", f"learner.loop={loop}"
    quiet = "experiment.evaluation=false", "experiment.exploration_eps_init=0.01"
    narrow = ["algorithm.scale_mapping=biased_softplus_0.05"] if algorithm == "isac" else []
    experiment(tmp_path, f"algorithm={algorithm}", *settings, *quiet, *narrow, callbacks=[watcher := Watcher()]).run()
    actions = [batch["agent_0", "action"].flatten() for batch in watcher.batches]
    is_uniform = [stats.kstest(each, stats.uniform(-1, 2).cdf).pvalue > 1e-4 for each in actions]
    assert is_uniform == [True, True, False]  # BenchMARL rounds up to whole batches


def sharpe_ratio(parameters, market, bars, fee):
    """Of an MLP with one hidden layer that sees its holdings and the last bar's returns, less the assets' mean."""
    hidden_weight, hidden_bias, weight, bias = parameters
    holdings, earned = np.full(5, 0.2), []
    for bar in bars:
        relative = np.log1p(market.returns[bar - 1]) - np.log1p(market.returns[bar - 1].mean())
        hidden = np.tanh(hidden_weight @ np.r_[holdings, 50 * relative] + hidden_bias)
        powers = np.exp(np.tanh(weight @ hidden + bias))
        weights = powers / powers.sum()
        earned.append(weights @ market.returns[bar] - fee * np.abs(weights - holdings).sum())
        grown = weights * (1 + market.returns[bar])
        holdings = grown / grown.sum()
    return market.bars_per_year**0.5 * np.mean(earned) / np.std(earned, ddof=1)


def test_the_direct_learner_climbs_the_finite_differences_of_a_plain_rollout_s_sharpe_ratio(tmp_path):
    class Plain(Callback):
        def on_setup(self):
            optimizers = self.experiment.optimizers["agent_0"]
            optimizers["loss_objective"] = torch.optim.SGD(optimizers["loss_objective"].param_groups[0]["params"], 1)

    task = "task.train=[2014-09-01,2014-09-30] task.episode_length=null task.n_agents=1 task.cost_bps=50"
    seen = "task.lookback=1 task.return_scale=50 task.market_signals=false task.benchmark=null task.rate=null"
    one_step = "algorithm=direct model.num_cells=[3] experiment.max_n_frames=100 experiment.clip_grad_val=null"
    training = experiment(tmp_path, *f"{task} {seen} {one_step}".split(), callbacks=[Plain()])
    parameters = training.all_optimizers()[0].param_groups[0]["params"]
    start = [each.detach().double().squeeze(0).numpy() for each in parameters]
    training.run()

    game = training.task.game("train")

    def objective():
        return sharpe_ratio(start, game.simulator.market, game.bars, fee=0.005)

    assert training.curve[0]["loss_objective"] == pytest.approx(-objective(), rel=1e-4)
    for before, after in zip(start, parameters, strict=True):
        slopes = np.empty(before.shape)
        for index in np.ndindex(before.shape):
            value = before[index]
            before[index] = value + 1e-6
            above = objective()
            before[index] = value - 1e-6
            slopes[index] = (above - objective()) / 2e-6
            before[index] = value
        assert np.abs(slopes).max() > 0.05
        np.testing.assert_allclose(after.detach().squeeze(0).numpy() - before, slopes, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("algorithm", ["maddpg", "direct"])
def test_agents_learn_from_their_holdings_alone(tmp_path, algorithm):
    training = experiment(tmp_path, f"algorithm={algorithm}", "task.lookback=0", "task.market_signals=false")
    training.run()
    assert training.loop != "stock"
    assert np.isfinite(training.curve[0]["validation_reward"])


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("algorithm=isac algorithm.num_qvalue_nets=0", "num_qvalue_nets"),
        ("algorithm=iddpg algorithm.delay_value=false", "target network"),
        ("model=layers/asset_wise critic_model=layers/mlp", "critic_model reads one flat observation"),
    ],
)
def test_networks_that_cannot_work_are_refused(tmp_path, case, words):
    with pytest.raises(InputError, match=words):
        experiment(tmp_path, *case.split())


def test_a_policy_that_is_ruined_on_validation_is_never_preferred(tmp_path):
    levered = "task.action=signed task.action_scale=1e5 task.limits.min_weight=null task.limits.net=null"
    training = experiment(tmp_path / "kept", "algorithm=direct", *levered.split(), "learner.keep_best=true")
    training.run()
    assert training.best["reward"] == -np.inf
    found = launch_bare(*TINY, "algorithm=direct", *levered.split(), folder=tmp_path / "run")
    assert found["validation"]["agent_0"]["total_return"] == -1
    assert found["objective"] is None


def test_a_training_that_diverges_in_its_last_update_gives_no_result(tmp_path):
    with pytest.raises(RunError, match="diverged"):
        launch_bare(*TINY, "algorithm=direct", "experiment.max_n_frames=100", "experiment.lr=1e39", folder=tmp_path)
    assert not (tmp_path / "policy.pt").exists()


@pytest.mark.parametrize("loop", ["general", "stock"])
def test_validation_has_no_dropout_and_so_agrees_with_the_backtest(tmp_path, loop):
    found = launch_bare(
        *TINY,
        *own_model(dropout=0.5).split(),
        f"learner.loop={loop}",
        "experiment.evaluation_interval=100",
        folder=tmp_path,
    )
    validated = read_csv(tmp_path / "learning_curve.csv")["validation_reward"].iloc[-1]
    assert validated == pytest.approx(found["objective"], abs=1e-5)
