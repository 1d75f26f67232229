"""Reading a training's progress from what its loop reports."""

import math
from collections.abc import Collection

from tensordict import TensorDictBase

from benchmarl_pm.core.errors import AGAINST_DIVERGENCE, RunError

LOSSES = ("loss_objective", "loss_critic")


def mean_reward(batch: TensorDictBase, groups: Collection[str]) -> float:
    """Per agent and step."""
    return sum(float(batch["next", group, "reward"].detach().mean()) for group in groups) / len(groups)


def has_ruin(batch: TensorDictBase, groups: Collection[str]) -> bool:
    """Whether an agent lost all its wealth. A user's env may not say."""
    net_returns = (batch.get(("next", group, "info", "net_return"), None) for group in groups)
    return any(net is not None and bool((net <= -1).any()) for net in net_returns)


def add_losses(row: dict[str, float], figures: TensorDictBase, groups: int) -> None:
    """Add one group's share to the mean losses in a row of the learning curve."""
    for name in LOSSES:
        if (values := figures.get(name, None)) is not None:
            row[name] = row.get(name, 0) + float(values.mean()) / groups


def require_finite(figures: TensorDictBase, group: str, frames: int) -> None:
    for name, values in figures.items():
        if name.startswith(("loss", "grad_norm")) and not math.isfinite(values.sum()):
            raise RunError(
                f"training diverged: {name} of {group} is not finite after {frames} frames. {AGAINST_DIVERGENCE}"
            )
