"""What stands in for a GPU: `meta`, whose tensors have a device and a shape but no values, and the game in float32."""

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarl_pm.env.torchrl_env import on_device
from tests.making import experiment
from tests.training.plugins import own_model

SETTINGS = (
    *(f"experiment.{kind}_policy_collected_frames_per_batch=6" for kind in ("on", "off")),
    *(f"experiment.{kind}_policy_n_envs_per_worker=2" for kind in ("on", "off")),
    "experiment.on_policy_n_minibatch_iters=1",
    "experiment.off_policy_n_optimizer_steps=1",
    "task.episode_length=2",
    "learner.loop=general",
)
META = [f"experiment.{role}_device=meta" for role in ("sampling", "train", "buffer")]
CPU = torch.device("cpu")
SHARED = "experiment.share_policy_params=true algorithm.share_param_critic=true"
CASES = {
    "ippo": "task.lookback=[2,5] learner.normalize_advantage=true",
    "ippo, lag and cash": "task.impact=0.01 task.execution_lag=1 task.cash=true task.rebalance=weekly",
    "mappo, gru": "algorithm=mappo model=layers/gru",
    "ippo, own model": own_model(dropout=0.1),
    "ippo, mixed models": "learner.models=[{num_cells:[9]},{name:gru,bias:false}]",
    "isac, asset-wise": "algorithm=isac model=layers/asset_wise algorithm.min_alpha=0.1",
    "masac, shared": f"algorithm=masac {SHARED} experiment.off_policy_init_random_frames=6",
    "iddpg, lstm": "algorithm=iddpg model=layers/lstm experiment.soft_target_update=false",
    "maddpg, replay on the cpu": "algorithm=maddpg experiment.buffer_device=cpu",
    "isac, game on the cpu": "algorithm=isac experiment.sampling_device=cpu",
    "direct, asset-wise": "algorithm=direct model=layers/asset_wise algorithm.anchor=1 task.cost_bps=10",
    "direct, a team of horizons": "algorithm=direct model=layers/asset_recurrent model.heads=2 algorithm.anchor=1 "
    "algorithm.pooled=true algorithm.worst=0.1 diversity=returns task.half_life_years=1 task.prior=[[trend_5],[long]] "
    "task.features=[[trend_9],[beta_30]]",
}
MANDATES = {
    "capped, with cash": "task.cost_bps=10 task.impact=0.01 task.execution_lag=1 task.cash=true "
    "task.limits.max_weight=0.25",
    "turnover": "task.cost_bps=10 task.limits.max_weight=0.3 task.limits.min_weight=0.05 task.limits.max_turnover=0.2",
    "market-neutral": "task.cost_bps=10 task.borrow_bps=100 task.action=signed task.limits.min_weight=-0.3 "
    "task.limits.net=[0,0] task.limits.max_gross=1 task.rebalance=weekly",
    "volatility target": "task.cost_bps=10 task.limits.volatility=0.1 task.rate=2 task.financing_bps=50",
}


class OneDevice(TorchDispatchMode):
    """Refuses, as a GPU does and `meta` often does not, an operation on tensors of two devices."""

    def __init__(self, may_return):
        super().__init__()
        self.may_return = may_return  # to the CPU, as zeros

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        operands = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        if operation is torch.ops.aten._to_copy.default and args[0].is_meta and kwargs.get("device") == CPU:
            assert self.may_return, "a tensor is copied back to the CPU"
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        devices = {each.device.type for each in operands if each.ndim}
        assert len(devices) < 2 or operation is torch.ops.aten.copy_.default, f"{operation} mixes devices"
        return operation(*args, **kwargs or {})


class Zeros(TorchFunctionMode):
    """TorchRL checks values and addresses as it builds specs and losses. On `meta` it is shown 0, and unique ones."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in (torch.Tensor.__bool__, torch.Tensor.item) and args[0].is_meta:
            return function(torch.zeros((), dtype=args[0].dtype))
        if function is torch.allclose and args[0].is_meta:
            return True
        if function is torch.Tensor.data_ptr and args[0].is_meta:
            return id(args[0].untyped_storage())
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_batch_is_played_and_trained_on_without_leaving_the_device(tmp_path, case):
    with Zeros():
        training = experiment(tmp_path, *SETTINGS, *META, *case.split())
    learner = training.learner
    with OneDevice(may_return="=cpu" in case):
        learner.play()
        (figures,) = learner.train_on(learner.played)

    moments = [value for each in training.all_optimizers() for own in each.state.values() for value in own.values()]
    logged = [value for own in figures.values() for value in own.values()]
    assert moments
    assert set(figures) == set(training.group_map)
    assert all(each.is_meta for each in [*moments, *logged, *training.policy.parameters()])


@pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")
@pytest.mark.parametrize("case", ["learner.loop=auto", "algorithm=isac model=layers/gru"], ids=["compiled", "sac"])
def test_a_checkpoint_from_the_cpu_goes_on_and_validates_on_the_device(tmp_path, case):
    settings = *SETTINGS, *case.split(), "task.validation=[2014-11-01,2014-11-05]"
    experiment(tmp_path, *settings, "experiment.max_n_frames=6").run()
    with Zeros():
        training = experiment(tmp_path, *settings, *META)
    learner = training.learner
    with OneDevice(may_return=True):
        (figures,) = learner.update(learner.collect())
        (rollout,) = learner.evaluation()
    assert (training.plan.loop, training.total_frames) == ("general", 6)
    assert all(each.is_meta for each in figures["agent_0"].values())
    assert rollout["next", "agent_0", "reward"].device == CPU


@pytest.mark.parametrize("rules", MANDATES.values(), ids=MANDATES)
def test_the_game_in_float32_agrees_with_float64(tmp_path, monkeypatch, rules):
    game = experiment(tmp_path, *rules.split(), "task.episode_length=40", "task.action_scale=3").task.game("train")
    tensor = torch.tensor
    with monkeypatch.context() as patch:  # the tables that Apple's GPUs get, but on the CPU
        patch.setattr(torch, "tensor", lambda table, dtype, device: tensor(table, dtype=dtype))
        single = on_device(game, "mps")

    rng = np.random.default_rng(0)
    turns = game.first_turns(rng, 8)
    exact, rounded = game.reset(turns), single.reset(tensor(turns))
    for _ in range(game.length):
        actions = rng.uniform(-1, 1, (8, game.n_agents, game.n_assets)).astype(np.float32)
        exact, expected = game.step(exact, actions.astype(float))
        rounded, found = single.step(rounded, tensor(actions))
        assert torch.float64 not in {each.dtype for each in [*rounded.arrays(), *found]}
        np.testing.assert_allclose(found.targets, expected.targets, atol=1e-5)
        np.testing.assert_allclose(found.net_return, expected.net_return, atol=1e-6)
        np.testing.assert_allclose(found.reward, expected.reward, atol=1e-3, rtol=1e-4)
    np.testing.assert_allclose(rounded.account.wealth, exact.account.wealth, rtol=1e-5)
