"""Which configurations the fast learner computes exactly as BenchMARL would."""

from collections.abc import Mapping, Sequence

from benchmarl.algorithms import IppoConfig, MappoConfig
from benchmarl.experiment import Callback
from benchmarl.models import MlpConfig, ModelConfig
from tensordict.nn.utils import biased_softplus, mappings
from torch import nn
from torchrl.objectives import LossModule

from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.training.agent_models import model_of
from benchmarl_pm.training.config import TrainingConfig


def listens(callbacks: Sequence[Callback], hook: str) -> bool:
    """Whether any callback overrides `hook`."""
    return any(getattr(getattr(c, hook), "__func__", None) is not getattr(Callback, hook) for c in callbacks)


def loss_settings(losses: Mapping[str, LossModule]) -> dict[str, float]:
    """Every single number that the losses and their value estimators hold, such as the entropy's coefficient."""
    settings: dict[str, float] = {}
    for group, loss in losses.items():
        for part in loss, loss.value_estimator:
            buffers = {name: buffer.item() for name, buffer in part.named_buffers(recurse=False) if buffer.numel() == 1}
            numbers = {name: value for name, value in vars(part).items() if isinstance(value, int | float)}
            settings |= {
                f"{group}'s {name}": value for name, value in (buffers | numbers).items() if name != "training"
            }
    return settings


def unsupported_feature(training: TrainingConfig, task: PortfolioClass, callbacks: Sequence[Callback]) -> str | None:
    """What the fast learner lacks for this experiment, or None if it covers all of it."""
    config, algorithm = training.experiment, training.algorithm
    if type(algorithm) not in (IppoConfig, MappoConfig):
        return "this algorithm"
    groups = task.group_map()
    models = [model_of(m, group) for m in (training.model, training.critic_model) for group in groups]
    needs = {
        "this model": not all(map(_is_plain_mlp, models)) or task.config["layout"] != "flat",
        "a custom env": type(task) is not PortfolioClass or task.config["env"] is not None,
        "agents that share a group": len(groups) < task.config["n_agents"],
        "devices other than the CPU": (config.sampling_device, config.train_device) != ("cpu", "cpu"),
        "collect_with_grad": config.collect_with_grad,
        "clipping by value": not config.clip_grad_norm and config.clip_grad_val is not None,
        "adam_extra_kwargs": not set(config.adam_extra_kwargs) <= {"betas"},
        "this loss_critic_type": algorithm.loss_critic_type != "l2",
        "this scale_mapping": not _is_floored_softplus(mappings(algorithm.scale_mapping)),
        "a callback on every minibatch": listens(callbacks, "on_train_step"),
        "a batch that the envs cannot share evenly": config.collected_frames_per_batch(True)
        % config.n_envs_per_worker(True),
    }
    return next((need for need, needed in needs.items() if needed), None)


def _is_floored_softplus(mapping: object) -> bool:
    return isinstance(mapping, biased_softplus) and mapping.min_val >= 1e-4  # below that, TorchRL's own floor binds


def _is_plain_mlp(model: ModelConfig) -> bool:
    return (
        type(model) is MlpConfig
        and model.layer_class is nn.Linear
        and model.activation_class in (nn.Tanh, nn.ReLU)
        and not model.activation_kwargs
        and model.norm_class is None
    )
