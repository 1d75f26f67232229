"""Noticing what a callback has changed that a fast loop would not honour."""

from collections import UserDict
from collections.abc import Iterator, Mapping, Sequence
from inspect import isfunction
from typing import Any, NoReturn

import torch
from benchmarl.experiment import Experiment
from tensordict import TensorDictBase
from torch import nn
from torchrl.modules import AdditiveGaussianModule

from benchmarl_pm.core.errors import RunError

# Fast loops read these anew for every batch.
_HONOURED = {"entropy_coeff", "critic_coeff", "clip_epsilon", "gamma", "lmbda", "log_alpha", "training"}
# The endings of the `experiment` keys that BenchMARL's loop and ours read at different times.
_FIXED_KEYS = (
    "_device",
    "_frames_per_batch",
    "_n_envs_per_worker",
    "batch_size",
    "_memory_size",
    "_init_random_frames",
    "share_policy_params",
    "collect_with_grad",
)
_MODULE_HOOKS = "_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"
_PARAMETER_HOOKS = "_backward_hooks", "_post_accumulate_grad_hooks"
_LIBRARIES = "torch.", "torchrl.", "tensordict."


def assumptions(experiment: Experiment) -> dict[str, Any]:
    """What a fast loop takes to be as BenchMARL set it up, by a name for messages."""
    config, algorithm = experiment.config, experiment.algorithm
    found: dict[str, Any] = {
        "the policy": id(experiment.policy),
        "the policy's modules": _modules(experiment.policy),
        "the experiment's methods": _identity(experiment),
        "the algorithm": _identity(algorithm),
        "the envs": (id(experiment.env_func), [*map(id, experiment.test_env.modules())]),
        "experiment.clip_grad_norm": config.clip_grad_norm or config.clip_grad_val is None,
    }
    found |= {f"experiment.{key}": value for key, value in vars(config).items() if key.endswith(_FIXED_KEYS)}
    for group, loss in experiment.losses.items():
        networks = [value for name, value in vars(loss).items() if name.endswith("_network") and value is not None]
        for part in (loss, loss.value_estimator) if networks else ():
            settings = _plain_values(part) | _scalar_buffers(part) | {"keys": repr(part.tensor_keys)}
            found |= {f"{group}'s {name} in the loss": value for name, value in settings.items()}
        found[f"{group}'s loss"] = _modules(loss, *networks)
        found[f"{group}'s parameters"] = [(id(each), _hooks(each, _PARAMETER_HOOKS)) for each in loss.parameters()]
        found[f"{group}'s optimisers"] = list(experiment.optimizers[group])
        found[f"{group}'s target updater"] = _identity(experiment.target_updaters[group])
        if isinstance(noise := experiment.group_policies[group][-1], AdditiveGaussianModule):
            found[f"{group}'s exploration noise"] = noise.mean.item(), noise.std.item()
    return found


def _modules(*roots: nn.Module) -> list[tuple[Any, ...]]:
    """Each one, its hooks and its settings. A user's own module runs as it is, so it may keep whatever it likes."""
    described = []
    for module in (module for root in roots for module in root.modules()):
        settings = _plain_values(module) if type(module).__module__.startswith(_LIBRARIES) else {}
        described.append((_identity(module), _hooks(module, _MODULE_HOOKS), settings))
    return described


def _identity(owner: object) -> tuple[int, list[str]]:
    """Which object it is, and which of its class's methods have been replaced on it."""
    own = getattr(owner, "__dict__", {})
    return id(owner), [name for name in own if isfunction(getattr(type(owner), name, None))]


def _hooks(owner: object, kinds: Sequence[str]) -> int:
    return sum(len(getattr(owner, kind) or ()) for kind in kinds)


def _plain_values(module: nn.Module) -> dict[str, Any]:
    plain = {name: value for name, value in vars(module).items() if isinstance(value, int | float | str | None)}
    return {name: value for name, value in plain.items() if _is_watched(name)}


def _scalar_buffers(module: nn.Module) -> dict[str, float]:
    scalars = {name: each for name, each in module.named_buffers(recurse=False) if not (each.ndim or each.is_meta)}
    return {name: each.item() for name, each in scalars.items() if _is_watched(name)}


def _is_watched(name: str) -> bool:
    return name not in _HONOURED and not name.startswith("_")


def changed(before: Mapping[str, Any], experiment: Experiment) -> str | None:
    """The first of the `assumptions` that no longer holds."""
    now = assumptions(experiment)
    return next((name for name, value in before.items() if now.get(name, ...) != value), None)


def edited(shown: TensorDictBase, batch: TensorDictBase, rewards_count: bool) -> str | None:
    """The first of the `shown` entries that differs in `batch`. If `rewards_count`, the learner reads those back."""
    for key, value in shown.items(include_nested=True, leaves_only=True):
        is_read_back = rewards_count and key[-1] == "reward"
        if not is_read_back and (batch.get(key) is None or not torch.equal(batch.get(key), value)):
            return f"{key} in the batch"
    added = set(batch.keys(True, True)) - set(shown.keys(True, True))
    ends = [key for key in added if key[-1] in ("done", "terminated")]  # BenchMARL prefers a group's own to the env's
    return f"{ends[0]} in the batch" if ends else None


def require_alike(experiments: Sequence[Experiment]) -> None:
    """The first of the seeds that train together lends its settings to all."""
    for key in "clip_grad_val", "on_policy_n_minibatch_iters", "off_policy_n_optimizer_steps":
        if len({getattr(experiment.config, key) for experiment in experiments}) > 1:
            raise RunError(
                f"a callback gave seeds that train together different values of experiment.{key}: train each in a run "
                "of its own"
            )


def refuse(what: str, has_stock_loop: bool) -> NoReturn:
    remedy = "needs learner.loop=stock" if has_stock_loop else "algorithm=direct cannot honour"
    raise RunError(f"a callback {what}, which {remedy}")


class WatchedBuffers(UserDict):
    """BenchMARL's replay buffers during set-up, when a callback that takes one can still be given the stock loop."""

    def __init__(self, buffers: Mapping[str, Any]) -> None:
        self.data, self.used = dict(buffers), False

    def __getitem__(self, group: str) -> Any:
        self.used = True
        return self.data[group]

    def __setitem__(self, group: str, buffer: Any) -> None:
        self.data[group], self.used = buffer, True


class NoReplayBuffers(Mapping):
    """Stands in for BenchMARL's, which a fast loop would leave empty."""

    def __init__(self, has_stock_loop: bool) -> None:
        self.has_stock_loop = has_stock_loop

    def __getitem__(self, group: str) -> NoReturn:
        refuse("used the replay buffers", self.has_stock_loop)

    def __setitem__(self, group: str, buffer: Any) -> NoReturn:
        refuse("used the replay buffers", self.has_stock_loop)

    def __iter__(self) -> Iterator[str]:
        refuse("used the replay buffers", self.has_stock_loop)

    def __len__(self) -> int:
        return 0
