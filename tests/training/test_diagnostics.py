"""The learning curve's diagnostics mean the same in every loop."""

import ast
import importlib
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch
from benchmarl.experiment import Callback
from tensordict import TensorDict

from benchmarl_pm.training import curve
from benchmarl_pm.training.compiled import compilation
from tests.making import experiment

ONE_BATCH = "experiment.max_n_frames=100", "task.n_agents=3", "task.validation=[2014-11-01,2014-11-20]"
SCALE = 2  # of an action, in the softmax
OF_PPO = {"loss_objective", "loss_critic", "entropy", "kl", "clip_fraction", "explained_variance"}


class Keeper(Callback):
    def __init__(self):
        super().__init__()
        self.figures = []

    def on_batch_collected(self, batch):
        self.batch = batch.clone()

    def on_train_end(self, training_td, group):
        self.figures.append(training_td)

    def on_evaluation_end(self, rollouts):
        (self.rollout,) = rollouts


def forgetful(env):
    """A user's env that passes on no info."""
    step = env.step
    env.step = lambda actions: (*step(actions)[:4], {agent: {} for agent in actions})
    return env


def trained(folder, words):
    settings = *ONE_BATCH, f"task.action_scale={SCALE}", *words.split()
    training = experiment(folder, *settings, callbacks=[keeper := Keeper()])
    training.run()
    return training, keeper


def by_hand(training, batch):
    """From the actions and observed holdings alone: (frames, agents) likeness, distance and turnover."""

    def team(key):
        own = torch.cat([batch[group, key] for group in training.group_map], -2)
        return own.flatten(0, -3).double()

    weights = (SCALE * team("action").clamp(-1, 1)).softmax(-1).numpy()
    held = team("observation")[..., :5].numpy()
    pairs = [pair for frame in weights for pair in combinations(frame, 2)]
    return {
        "likeness": np.mean([abs(np.corrcoef(*pair)[0, 1]) for pair in pairs]),
        "distance": np.mean([abs(first - second).sum() / 2 for first, second in pairs]),
        "turnover": abs(weights - held).sum(-1).mean(),
    }


@pytest.mark.parametrize(
    ("words", "loop", "of_updates"),
    [
        ("algorithm=ippo", "compiled", OF_PPO),
        ("algorithm=mappo learner.loop=general task.one_group=true", "general", OF_PPO),
        ("learner.loop=stock", "stock", OF_PPO),
        (f"task.env={__name__}.forgetful experiment.on_policy_n_envs_per_worker=2", "stock", OF_PPO),
        ("algorithm=isac", "general", {"loss_objective", "loss_critic", "entropy"}),
        ("algorithm=masac learner.loop=stock", "stock", {"loss_objective", "loss_critic", "entropy"}),
        ("algorithm=iddpg", "general", {"loss_objective", "loss_critic"}),
    ],
)
def test_each_column_is_what_the_batch_shows(tmp_path, words, loop, of_updates):
    training, keeper = trained(tmp_path, f"{words} diversity.weight=0.6")
    (row,) = training.curve
    assert training.plan.loop == loop
    for period, batch in ("train", keeper.batch), ("validation", keeper.rollout):
        for name, expected in by_hand(training, batch).items():
            assert row.pop(f"{period}_{name}") == pytest.approx(expected, rel=1e-4), (period, name)

    def paid(*key):
        return torch.cat([keeper.batch["next", group, *key] for group in training.group_map], -2).numpy()

    # The penalty DP takes λ DP of a gain, and leaves 1 − λ + λ DP of a loss.
    rewards, penalties = paid("reward"), paid("info", "penalty")
    unpenalised = rewards / np.where(rewards >= 0, 1 - 0.6 * penalties, 0.4 + 0.6 * penalties)
    assert row.pop("unpenalised_reward") == pytest.approx(unpenalised.mean(), abs=1e-6)
    assert row.pop("penalty") == pytest.approx(by_hand(training, keeper.batch)["likeness"], rel=1e-4)

    assert row.keys() == {"frames", "train_reward", "validation_reward", *of_updates}
    for column in of_updates - {"loss_objective", "loss_critic"}:
        reported = [figures["kl_approx" if column == "kl" else column].mean() for figures in keeper.figures]
        assert row[column] == pytest.approx(np.mean(reported), abs=1e-6)


@pytest.mark.parametrize("words", ["algorithm=ippo", "algorithm=direct model=layers/mlp"])
def test_likeness_is_measured_where_nothing_penalises_it(tmp_path, words):
    training, keeper = trained(tmp_path, f"{words} diversity=none")
    (row,) = training.curve
    assert row["penalty"] == 0 and row["unpenalised_reward"] == pytest.approx(row["train_reward"], abs=1e-7)
    assert row["validation_likeness"] == pytest.approx(by_hand(training, keeper.rollout)["likeness"], rel=1e-4)
    assert 0 < row["train_likeness"] < 1


def test_a_sample_of_frames_sees_every_step_of_the_episodes():
    weights = torch.tensor([1.0, 0, 0]).repeat(256, 80, 2, 1)
    weights[:, 40:, 1] = torch.tensor([0, 1.0, 0])  # the agents part halfway through
    outcome = {"reward": torch.zeros(256, 80, 2, 1), "info": {"weights": weights}}
    row = curve.of_batch(TensorDict({"next": {"agents": outcome}}, (256, 80)), ["agents"])
    assert row["train_distance"] == pytest.approx(0.5, abs=0.1)
    assert row["train_likeness"] == pytest.approx(0.75, abs=0.05)


def test_a_checkpoint_from_before_these_columns_is_continued(tmp_path):
    first = experiment(tmp_path, "experiment.max_n_frames=100")
    first.run()
    first.curve = [{"frames": 100, "train_reward": 0.5}]
    first.save_checkpoint()
    second = experiment(tmp_path)
    second.run()
    assert second.curve[0] == {"frames": 100, "train_reward": 0.5} and second.curve[1].keys() > OF_PPO


def test_the_kernels_cache_is_keyed_on_all_that_they_read_from_outside(tmp_path, monkeypatch):
    outside = {}
    for path in Path(compilation.__file__).parent.glob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            module = node.module if isinstance(node, ast.ImportFrom) else ""
            if module.startswith("benchmarl_pm") and "compiled" not in module:
                imported = {each.name: getattr(importlib.import_module(module), each.name) for each in node.names}
                outside |= {name: value for name, value in imported.items() if isinstance(value, int | float)}
    assert outside == compilation.BAKED_IN

    before = compilation.cache_folder.__wrapped__((tmp_path,), "processor")
    monkeypatch.setitem(compilation.BAKED_IN, "ABSENT", -3)
    assert compilation.cache_folder.__wrapped__((tmp_path,), "processor") != before


def test_a_recurrent_critic_s_explained_variance_is_over_frames_in_the_stock_loop(tmp_path):
    """Each minibatch is one sequence, which TorchRL would score 1. The critic stands still, so its values are known."""

    class Scorer(Callback):
        def on_train_step(self, batch, group):
            targets, values = (batch[group, key].numpy() for key in ("value_target", "state_value"))
            expected.append(1 - np.var(targets - values) / np.var(targets))

    expected = []
    words = "model=layers/gru", "experiment.on_policy_minibatch_size=10", "experiment.on_policy_n_minibatch_iters=1"
    brief = "experiment.on_policy_collected_frames_per_batch=20", "experiment.max_n_frames=20", "experiment.lr=1e-12"
    training = experiment(tmp_path, *words, *brief, "experiment.evaluation=false", callbacks=[Scorer()])
    training.run()
    assert training.loop == "stock" and max(expected) < 0.9
    assert training.curve[0]["explained_variance"] == pytest.approx(np.mean(expected), abs=1e-3)
