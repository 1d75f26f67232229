"""Noticing what a callback has changed that a fast loop would not honour."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import torch
from benchmarl.experiment import Experiment
from tensordict import TensorDictBase
from torch import nn

from benchmarl_pm.core.errors import RunError

# Fast loops read these anew for every batch.
_HONOURED = {"entropy_coeff", "critic_coeff", "clip_epsilon", "gamma", "lmbda", "log_alpha", "training"}


def assumptions(experiment: Experiment) -> dict[str, Any]:
    """What a fast loop takes to be as BenchMARL set it up, by a name for messages."""
    found: dict[str, Any] = {"the policy": id(experiment.policy), "the policy's modules": _modules(experiment.policy)}
    for group, loss in experiment.losses.items():
        networks = [value for name, value in vars(loss).items() if name.endswith("_network") and value is not None]
        found[f"{group}'s loss"] = id(loss), _modules(loss, *networks)
        found[f"{group}'s parameters"] = [(id(each), len(each._backward_hooks or ())) for each in loss.parameters()]
        found[f"{group}'s optimisers"] = list(experiment.optimizers[group])
        for part in (loss, loss.value_estimator) if networks else ():
            found |= {f"{group}'s {name} in the loss": value for name, value in _settings(part).items()}
    return found


def _modules(*roots: nn.Module) -> list[tuple[int, int]]:
    """Each one, and how many hooks it has."""
    modules = [module for root in roots for module in root.modules()]
    return [(id(module), len(module._forward_hooks) + len(module._forward_pre_hooks)) for module in modules]


def _settings(part: nn.Module) -> dict[str, Any]:
    numbers = {name: each.item() for name, each in part.named_buffers(recurse=False) if not (each.ndim or each.is_meta)}
    plain = {name: value for name, value in vars(part).items() if isinstance(value, int | float | str | None)}
    return {name: value for name, value in (numbers | plain).items() if name not in _HONOURED and name[0] != "_"}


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
    return None


def refuse(what: str, has_stock_loop: bool) -> NoReturn:
    remedy = "needs learner.loop=stock" if has_stock_loop else "algorithm=direct cannot honour"
    raise RunError(f"a callback {what}, which {remedy}")


class NoReplayBuffers(Mapping):
    """Stands in for BenchMARL's, which a fast loop would leave empty."""

    def __init__(self, has_stock_loop: bool) -> None:
        self.has_stock_loop = has_stock_loop

    def __getitem__(self, group: str) -> NoReturn:
        refuse("used the replay buffers", self.has_stock_loop)

    def __iter__(self) -> Iterator[str]:
        refuse("used the replay buffers", self.has_stock_loop)

    def __len__(self) -> int:
        return 0
