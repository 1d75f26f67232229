"""Adam with clipping by norm, on flat buffers."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from benchmarl_pm.training.compiled.arithmetic import f32, kernel
from benchmarl_pm.training.compiled.threads import for_each


class Adam(NamedTuple):
    rate: float
    beta1: float
    beta2: float
    epsilon: float
    max_norm: float

    @classmethod
    def of(cls, optimizer: torch.optim.Optimizer, max_norm: float | None) -> Adam:
        group = optimizer.param_groups[0]
        return cls(*map(float, (group["lr"], *group["betas"], group["eps"], np.inf if max_norm is None else max_norm)))


def share_state(
    optimizer: torch.optim.Optimizer, parameter: Tensor, first: Tensor, second: Tensor, steps: Tensor
) -> None:
    """Move what `optimizer` knows of `parameter` into these views of flat buffers, and have it keep them there."""
    state = {"exp_avg": first, "exp_avg_sq": second, "step": steps}
    for key, restored in optimizer.state[parameter].items():
        state[key].copy_(restored)
    optimizer.state[parameter] = state


@kernel
def step(
    weights: np.ndarray,
    gradient: np.ndarray,
    first_moment: np.ndarray,
    second_moment: np.ndarray,
    steps: np.ndarray,
    adam: Adam,
) -> float:
    """Clip the gradient's norm and take a step, as torch's `clip_grad_norm_` and `Adam` do. Returns the norm."""
    square = f32(0)
    for i in range(len(gradient)):
        square += gradient[i] * gradient[i]
    norm = np.sqrt(square)
    clip = f32(min(1.0, adam.max_norm / (norm + 1e-6)))
    steps += 1
    unbias = np.sqrt(1 - adam.beta2 ** steps[0])
    rate, epsilon = f32(adam.rate * unbias / (1 - adam.beta1 ** steps[0])), f32(adam.epsilon * unbias)
    fresh1, fresh2 = f32(1 - adam.beta1), f32(1 - adam.beta2)
    for i in range(len(gradient)):
        g = gradient[i] * clip
        m = first_moment[i] + fresh1 * (g - first_moment[i])
        v = second_moment[i] + fresh2 * (g * g - second_moment[i])
        first_moment[i], second_moment[i] = m, v
        weights[i] -= rate * m / (np.sqrt(v) + epsilon)
    return norm


@for_each
def step_rows(
    row: int, weights: Any, gradient: Any, first: Any, second: Any, steps: Any, adams: Any, norms: Any
) -> None:
    rate, beta1, beta2, epsilon, max_norm = adams[row]
    adam = Adam(rate, beta1, beta2, epsilon, max_norm)
    norms[row] = step(weights[row], gradient[row], first[row], second[row], steps[row], adam)
