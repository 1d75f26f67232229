from types import SimpleNamespace

import numpy as np
import pytest
import torch
from benchmarl.experiment import Callback
from numba import njit

from benchmarl_pm.training.compiled import arithmetic
from tests.making import experiment


class Watcher(Callback):
    def on_batch_collected(self, batch):
        """Listening is enough to be shown the whole batch."""


def parameters(trained):
    return [p for optimizer in trained.all_optimizers() for p in optimizer.param_groups[0]["params"]]


@pytest.mark.parametrize(
    "overrides",
    [
        ["task.lookback=60"],
        ["algorithm=mappo", "task.n_agents=3", "task.lookback=[1,3,5]", "task.features=[rsi_14]", "task.cash=true"],
        [
            "algorithm=ppo",
            "experiment.on_policy_minibatch_size=150",
            "learner.lr_final=0.001",
            "algorithm.entropy_coef=0.01",
        ],
        ["model.num_cells=[70,9,20]", "model.activation_class=torch.nn.ReLU", "critic_model.num_cells=[]"],
    ],
    ids=["ippo", "mappo", "sood", "shapes"],
)
def test_makes_the_same_updates_as_benchmarl(tmp_path, monkeypatch, overrides):
    # Batches of 8 envs by 26 steps: episodes end inside them and run across them, and the last minibatch is short.
    settings = [
        "experiment.on_policy_collected_frames_per_batch=208",
        "experiment.on_policy_n_envs_per_worker=8",
        "experiment.max_n_frames=416",
        "experiment.clip_grad_val=0.01",
        "experiment.lr=0.003",
        "algorithm.clip_epsilon=0.05",
        "task.return_scale=30",
        *overrides,
    ]
    fast = experiment(tmp_path / "fast", *settings, callbacks=[Watcher()])
    stock = experiment(tmp_path / "stock", *settings, "learner.loop=stock")
    assert (fast.plan.loop, stock.plan.loop) == ("compiled", "stock")
    start = [p.detach().clone() for p in parameters(fast)]
    size = fast.config.on_policy_minibatch_size

    for _ in range(2):
        (batch,) = fast.learner.collect()
        for each in fast, stock:
            each.batch_collected(batch)  # anneals the learning rate
        (figures,) = fast.learner.update([batch])
        for agent, group in enumerate(stock.group_map):
            own = stock.algorithm.process_batch(group, batch.clone().exclude(*stock._get_excluded_keys(group)))
            frames = own.transpose(0, 1).reshape(-1)
            expected = []
            for order, noise in zip(*map(torch.from_numpy, fast.learner.shuffle(agent, len(frames))), strict=True):
                for chosen, draw in zip(order.split(size), noise.split(size), strict=True):
                    buffer = SimpleNamespace(sample=frames[chosen].clone, update_tensordict_priority=lambda _: None)
                    stock.replay_buffers[group] = buffer
                    monkeypatch.setattr("torch.distributions.normal._standard_normal", lambda s, d=draw, **_: d.view(s))
                    expected.append(stock._optimizer_loop(group))
            expected = torch.stack(expected)
            assert len(chosen) < size
            assert expected["clip_fraction"].max() > 0.05
            assert min(expected["grad_norm_loss_objective"].min(), expected["grad_norm_loss_critic"].min()) > 0.01
            assert set(figures[group].keys()) == set(expected.keys())
            for name, values in expected.items():
                np.testing.assert_allclose(figures[group][name], values.flatten(), rtol=2e-3, atol=2e-4, err_msg=name)
        fast.n_iters_performed = stock.n_iters_performed = fast.n_iters_performed + 1

    for ours, theirs, before in zip(parameters(fast), parameters(stock), start, strict=True):
        assert (ours - theirs).norm() < 1e-3 * (theirs - before).norm()


def test_compiled_actors_act_as_the_torch_policy_does(tmp_path):
    trained = experiment(tmp_path, "experiment.lr=0.01", "task.lookback=[2,5]", "task.rebalance=weekly")
    trained.run()
    fast = trained.curve[0]["validation_reward"]
    trained.validate()
    compiled = trained.curve[-1]["validation_reward"]
    super(type(trained), trained)._evaluation_loop()  # BenchMARL's own, through the TorchRL env
    assert trained.curve[-1]["validation_reward"] == pytest.approx(compiled, abs=1e-5)
    assert compiled != pytest.approx(fast, abs=1e-4)


class Shrinker(Callback):
    def on_train_end(self, training_td, group):
        parameters(self.experiment)[0].data *= 0.5


@pytest.mark.parametrize("callbacks", [[], [Shrinker]], ids=["plain", "actors edited between batches"])
def test_weights_depend_on_the_seed_and_not_on_the_cores(tmp_path, callbacks):
    def trained(name, seed, threads):
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        run = experiment(tmp_path / name, f"seed={seed}", callbacks=[callback() for callback in callbacks])
        run.run()
        torch.set_num_threads(before)
        return torch.cat([p.detach().flatten() for p in parameters(run)])

    assert torch.equal(trained("a", 3, 1), trained("b", 3, 4))
    assert not torch.equal(trained("a", 3, 1), trained("c", 4, 1))


@pytest.mark.parametrize(
    "override",
    [
        "experiment.share_policy_params=true",
        "algorithm.share_param_critic=true",
        "algorithm.scale_mapping=exp",
        "algorithm.loss_critic_type=l1",
        "experiment.clip_grad_norm=false",
        "+experiment.adam_extra_kwargs.weight_decay=0.1",
        "model.activation_class=torch.nn.GELU",
        "critic_model=layers/gru",
    ],
)
def test_what_it_does_not_cover_takes_the_general_learner(tmp_path, override):
    run = experiment(tmp_path, override)
    assert (run.plan.loop, run.notes) == ("general", ())


def test_matrix_product_against_numpy():
    rng = np.random.default_rng(0)
    for rows, depth, columns in (4, 1, 16), (64, 300, 64), (12, 129, 176):
        a, b, c = (rng.standard_normal(s, np.float32) for s in ((depth, rows), (depth, columns), (rows, columns)))
        expected = c + a.T @ b
        arithmetic.multiply(c, a.T, b, True)
        np.testing.assert_allclose(c, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["exp", "tanh", "log"])
def test_elementary_functions_have_float32_precision(name):
    x = np.geomspace(1e-12, 1e12 if name == "log" else 79, 20001).astype(np.float32)
    x = x if name == "log" else np.r_[-x, x]
    function = getattr(arithmetic, name)
    found = njit(lambda values: np.array([function(value) for value in values]))(x)
    np.testing.assert_allclose(found, getattr(np, name)(x.astype(float)), rtol=4 * np.finfo(np.float32).eps)
