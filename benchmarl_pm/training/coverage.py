"""Which configurations the fast loops compute exactly as BenchMARL would."""

from collections.abc import Sequence

import torch
from benchmarl.algorithms import IddpgConfig, IppoConfig, IsacConfig, MaddpgConfig, MappoConfig, MasacConfig
from benchmarl.experiment import Callback
from benchmarl.models import MlpConfig, ModelConfig
from tensordict.nn.utils import biased_softplus, mappings
from torch import nn

from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.training.agent_models import model_of
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.direct import DirectConfig

LEAST_SCALE = 1e-4  # TorchRL's own floor under a policy's standard deviation

_PPO = IppoConfig, MappoConfig
_OFF_POLICY = IsacConfig, MasacConfig, IddpgConfig, MaddpgConfig


def listens(callbacks: Sequence[Callback], hook: str) -> bool:
    """Whether any callback overrides `hook`."""
    return any(getattr(getattr(c, hook), "__func__", None) is not getattr(Callback, hook) for c in callbacks)


def beyond_fast_loops(training: TrainingConfig, task: PortfolioClass, callbacks: Sequence[Callback]) -> str | None:
    """What in this experiment only BenchMARL's own loop can do, if anything."""
    config, algorithm, on_policy = training.experiment, training.algorithm, training.algorithm.on_policy()
    is_direct = isinstance(algorithm, DirectConfig)
    needs = {
        "this algorithm": type(algorithm) not in (*_PPO, *_OFF_POLICY) and not is_direct,
        "a custom env": (type(task) is not PortfolioClass and not is_direct) or task.config["env"] is not None,
        "collect_with_grad": config.collect_with_grad and not is_direct,
        "prioritised replay": not on_policy and config.off_policy_use_prioritized_replay_buffer,
        "a replay buffer on disk": not on_policy and config.buffer_device == "disk",
        "a callback on every minibatch": listens(callbacks, "on_train_step"),
        "a batch that the envs cannot share evenly": not is_direct
        and config.collected_frames_per_batch(on_policy) % config.n_envs_per_worker(on_policy),
    }
    return next((need for need, needed in needs.items() if needed), None)


def compiled_covers(training: TrainingConfig, task: PortfolioClass) -> bool:
    """Whether it is PPO on the CPU, with a plain MLP for each agent and BenchMARL's usual loss and optimiser."""
    config, algorithm, groups = training.experiment, training.algorithm, task.group_map()
    models = [model_of(model, group) for model in (training.model, training.critic_model) for group in groups]
    return (
        type(algorithm) in _PPO
        and all(map(_is_plain_mlp, models))
        and task.config["layout"] == "flat"
        and bool(task.loaded.task.rules.sees_features.all())
        and len(groups) == task.config["n_agents"]
        and config.sampling_device == config.train_device == "cpu"
        and (config.clip_grad_norm or config.clip_grad_val is None)
        and set(config.adam_extra_kwargs) <= {"betas"}
        and algorithm.loss_critic_type == "l2"
        and is_floored_softplus(mappings(algorithm.scale_mapping))
    )


def is_plain_adam(optimizer: torch.optim.Optimizer, parameters: Sequence[torch.Tensor]) -> bool:
    """Whether it is Adam with no extras, on just these parameters, none of which is frozen."""
    options = optimizer.param_groups[0]
    return (
        type(optimizer) is torch.optim.Adam
        and len(optimizer.param_groups) == 1
        and options["eps"] > 0  # or the zeros that pad a layer would not stay zero
        and not any(options[extra] for extra in ("weight_decay", "amsgrad", "maximize"))
        and sorted(map(id, options["params"])) == sorted(map(id, parameters))
        and all(parameter.requires_grad for parameter in parameters)
        and not _has_own_step(optimizer)
    )


def is_floored_softplus(mapping: object) -> bool:
    return isinstance(mapping, biased_softplus) and mapping.min_val >= LEAST_SCALE


def state_addresses(optimizer: torch.optim.Optimizer) -> list[int]:
    """Where Adam's moments and step counts lie. They differ once a callback has cleared or replaced any."""
    return [value.data_ptr() for state in optimizer.state.values() for value in state.values()]


def _has_own_step(optimizer: torch.optim.Optimizer) -> bool:
    """Whether its step has hooks or has been replaced. A scheduler's wrapper only notes that it was called."""
    is_replaced = "step" in vars(optimizer) and not hasattr(optimizer.step, "_wrapped_by_lr_sched")
    return is_replaced or bool(optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks)


def _is_plain_mlp(model: ModelConfig) -> bool:
    return (
        type(model) is MlpConfig
        and model.layer_class is nn.Linear
        and model.activation_class in (nn.Tanh, nn.ReLU)
        and not model.activation_kwargs
        and model.norm_class is None
    )
