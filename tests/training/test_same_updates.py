"""From the same weights, minibatches and noise, the general learner makes the updates of BenchMARL's own loop."""

import math
import os
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from benchmarl.experiment import Callback

from benchmarl_pm.core.configuration import quoted
from benchmarl_pm.training.general import chance, cohort, frames, ppo
from tests.making import experiment
from tests.training.plugins import own_model

# Batches of 4 envs by 13 steps: episodes end inside them and run across them, and an epoch's last minibatch is short.
SETTINGS = (
    *(f"experiment.{kind}_policy_collected_frames_per_batch=52" for kind in ("on", "off")),
    *(f"experiment.{kind}_policy_n_envs_per_worker=4" for kind in ("on", "off")),
    "experiment.on_policy_minibatch_size=30",
    "experiment.on_policy_n_minibatch_iters=1",
    "experiment.off_policy_train_batch_size=20",
    "experiment.off_policy_n_optimizer_steps=2",
    "experiment.polyak_tau=0.3",
    "experiment.clip_grad_val=0.01",
    "experiment.lr=0.003",
    "task.return_scale=30",
)
SHARED = "experiment.share_policy_params=true algorithm.share_param_critic=true"
MANY = ",".join(f"S{number}" for number in range(70))
MEMBERS = f"task.membership={quoted(os.path.relpath(Path(__file__).with_name('members.csv')))}"  # some are absent
SEEING = "task.observations=[others,tests.env.hooks.largest_holding]"
RELU, LEARNED_SLOPE = "activation_class=torch.nn.ReLU", "activation_class=torch.nn.PReLU"
CASES = {
    "ippo": "algorithm.clip_epsilon=0.05 task.lookback=[2,5] task.cash=true",
    "ppo, own optimiser": "algorithm=ppo experiment.clip_grad_norm=false +experiment.adam_extra_kwargs.amsgrad=true",
    "ippo, shared": f"{SHARED} task.n_agents=3 algorithm.loss_critic_type=l1 model.activation_class=torch.nn.GELU",
    "mappo, gru": "algorithm=mappo model=layers/gru model.n_layers=2 model.hidden_size=7",
    "ippo, shared lstm": f"{SHARED} model=layers/lstm algorithm.scale_mapping=exp learner.normalize_advantage=true",
    "ippo, asset-wise": f"model=layers/asset_wise task.lookback=[1,3] task.cash=true {SEEING}",
    "mappo, asset-wise": f"algorithm=mappo model=layers/asset_wise {SHARED} {MEMBERS}",
    "ippo, mixed models": "learner.models=[{num_cells:[9]},{name:gru,bias:false}]",
    "ippo, tied weights": own_model(tied=True),
    "isac": "algorithm=isac algorithm.min_alpha=0.999 task.lookback=[2,5]",
    "isac, shared": f"algorithm=isac {SHARED} algorithm.use_tanh_normal=false algorithm.fixed_alpha=true",
    "isac, asset-wise": f"algorithm=isac model=layers/asset_wise algorithm.num_qvalue_nets=3 {MEMBERS}",
    "masac": f"algorithm=masac algorithm.loss_function=smooth_l1 {SEEING}",
    "masac, gru": "algorithm=masac model=layers/gru",
    "masac, any model": f"algorithm=masac model.{LEARNED_SLOPE} critic_model.{LEARNED_SLOPE}",
    "isac, odd sizes": f"algorithm=isac model.num_cells=[70,9] model.{RELU} critic_model.num_cells=[]",
    "ippo, wide asset-wise": f"model=layers/asset_wise model.hidden_size=19 task.tickers=[{MANY}]",
    "iddpg": "algorithm=iddpg experiment.soft_target_update=false experiment.hard_target_update_frequency=2",
    "iddpg, lstm": "algorithm=iddpg model=layers/lstm algorithm.use_tanh_mapping=false",
    "iddpg, any model": f"algorithm=iddpg model=layers/asset_wise {SHARED} task.lookback=[1,3] {SEEING}",
    "maddpg": "algorithm=maddpg algorithm.share_param_critic=true",
    "maddpg, asset-wise": f"algorithm=maddpg model=layers/asset_wise {MEMBERS} {SEEING}",
    "masac, recurrent and attentive": f"algorithm=masac model=layers/asset_recurrent model.heads=2 {MEMBERS} {SEEING}",
}


class Watcher(Callback):
    def on_batch_collected(self, batch):
        """Listening is enough to be shown the whole batch."""


def weights(trained):
    tensors = [value for loss in trained.losses.values() for value in loss.state_dict().values()]
    return [value.clone() for value in tensors if isinstance(value, torch.Tensor) and value.is_floating_point()]


def spy_on_draws(monkeypatch):
    """Records the minibatches and the noise of the general learner's updates."""
    draws = SimpleNamespace(minibatches=[], noise=[])
    normal, minibatches = chance.Chance.normal, frames.minibatches

    def recorded_normal(self, *shape):
        draws.noise.append(normal(self, *shape))
        return draws.noise[-1]

    def recorded_minibatches(data, chosen, sequence):
        draws.minibatches.append(chosen)
        return minibatches(data, chosen, sequence)

    monkeypatch.setattr(chance.Chance, "normal", recorded_normal)
    for module in frames, ppo:
        monkeypatch.setattr(module, "minibatches", recorded_minibatches)
    return draws


def stock_updates(stock, group, stored, minibatches, noises, monkeypatch):
    noises, figures = iter(noises), []
    monkeypatch.setattr("torch.distributions.normal._standard_normal", lambda shape, **_: next(noises).reshape(shape))
    for chosen in minibatches:
        sampled = SimpleNamespace(sample=stored[chosen[0]].clone, update_tensordict_priority=lambda _: None)
        stock.replay_buffers[group] = sampled
        figures.append(stock._optimizer_loop(group).apply(torch.mean))
    assert next(noises, None) is None
    return torch.stack(figures)


# What a GPU runs in place of the kernels.
IN_TORCH = "mappo, gru", "ippo, shared lstm", "mappo, asset-wise", "isac, shared", "masac, gru", "maddpg, asset-wise"


@pytest.mark.parametrize(("name", "kernels"), [*product(CASES, [True]), *product(IN_TORCH, [False])])
def test_the_updates_are_benchmarl_s(tmp_path, monkeypatch, name, kernels):
    case = CASES[name]
    monkeypatch.setattr(cohort.Cohort, "is_compiled", kernels)
    ours = experiment(tmp_path / "ours", *SETTINGS, *case.split(), "learner.loop=general", callbacks=[Watcher()])
    stock = experiment(tmp_path / "stock", *SETTINGS, *case.split(), "learner.loop=stock")
    start, draws, stored = weights(ours), spy_on_draws(monkeypatch), {}
    cohorts = [algorithm.cohort.names for algorithm in ours.learner.algorithms]

    for _ in range(2):
        (batch,) = ours.learner.collect()
        draws.noise.clear(), draws.minibatches.clear()
        (figures,) = ours.learner.update([batch])
        ours.n_iters_performed += 1
        per_cohort = len(draws.noise) // len(cohorts)
        for number, names in enumerate(cohorts):
            noises = draws.noise[number * per_cohort :][:per_cohort]
            for place, group in enumerate(names):
                new = stock.algorithm.process_batch(group, batch.clone().exclude(*stock._get_excluded_keys(group)))
                new = new if stock.algorithm.has_rnn else new.reshape(-1)
                stored[group] = new if stock.on_policy or group not in stored else torch.cat([stored[group], new])
                own = [noise[0].chunk(len(names))[place].transpose(0, 1) for noise in noises]
                expected = stock_updates(stock, group, stored[group], draws.minibatches[number], own, monkeypatch)
                assert set(figures[group].keys()) == set(expected.keys())
                # TorchRL takes this one across sequences, and not across frames.
                for key, values in expected.exclude(*["ESS"] * stock.algorithm.has_rnn).items():
                    np.testing.assert_allclose(figures[group][key], values, rtol=2e-3, atol=2e-4, err_msg=key)

    moved = 0
    for mine, theirs, before in zip(weights(ours), weights(stock), start, strict=False):
        assert (mine - theirs).norm() <= 5e-3 * (theirs - before).norm() + 1e-7
        moved += float((theirs - before).norm())
    assert math.isfinite(moved) and moved > 0.01
