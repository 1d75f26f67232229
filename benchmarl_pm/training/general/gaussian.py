"""BenchMARL's distribution of actions: a normal draw u for each asset, squashed to tanh(u) or left as it is."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from tensordict.nn.utils import mappings
from torch import Tensor
from torch.autograd import Function

from benchmarl_pm.training.compiled import gaussian
from benchmarl_pm.training.compiled.distribution import LOG_ROOT_2PI
from benchmarl_pm.training.coverage import LEAST_SCALE, is_floored_softplus
from benchmarl_pm.training.general.cohort import Cohort
from benchmarl_pm.training.general.kernels import array


class Sample(NamedTuple):
    actions: Tensor  # reparametrised
    log_prob: Tensor
    earlier_density: Tensor  # the log density of some earlier draws, if any were given


class Gaussian:
    def __init__(self, cohort: Cohort) -> None:
        algorithm = cohort.experiment.algorithm
        self.squashed, self.scale_mapping = algorithm.use_tanh_normal, mappings(algorithm.scale_mapping)
        self.is_compiled = cohort.is_compiled and is_floored_softplus(self.scale_mapping)

    def loc_and_scale(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        loc, raw_scale = outputs.chunk(2, -1)
        return loc, self.scale_mapping(raw_scale).clamp_min(LEAST_SCALE)

    def act(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        """For standard normal `noise`; or without any, the deterministic action."""
        return self.sample(outputs, torch.zeros_like(outputs.chunk(2, -1)[0]) if noise is None else noise).actions

    def sample(self, outputs: Tensor, noise: Tensor, earlier: Tensor | None = None) -> Sample:
        if self.is_compiled:
            return Sample(*_CompiledSample.apply(outputs, noise, earlier, self))
        loc, scale = self.loc_and_scale(outputs)
        draws, density = loc + scale * noise, log_density(noise, scale)
        earlier_density = density if earlier is None else log_density((earlier - loc) / scale, scale)
        if self.squashed:
            return Sample(draws.tanh(), density - _log_tanh_slope(draws), earlier_density)
        return Sample(draws, density, earlier_density)

    def recorded(self, outputs: Tensor, noise: Tensor | None) -> dict[str, Tensor]:
        loc, scale = self.loc_and_scale(outputs)
        log_prob = self.sample(outputs, torch.zeros_like(loc) if noise is None else noise).log_prob
        return {"loc": loc, "scale": scale, "log_prob": log_prob}


def log_density(z: Tensor, scale: Tensor) -> Tensor:
    """Of normal draws that lie `z` standard deviations from their means, over all assets."""
    return -(z.square() / 2 + scale.log() + LOG_ROOT_2PI).sum(-1)


def _log_tanh_slope(draws: Tensor) -> Tensor:
    """Σ log(1 − tanh²u), in a form that keeps its precision for large u."""
    return 2 * (math.log(2) + draws - torch.nn.functional.softplus(2 * draws)).sum(-1)


def _flat(values: Tensor | None) -> np.ndarray:
    return np.empty(0, np.float32) if values is None else array(values).ravel()


class _CompiledSample(Function):
    @staticmethod
    def forward(context: Any, outputs: Tensor, noise: Tensor, earlier: Tensor | None, policy: Gaussian) -> Any:
        context.set_materialize_grads(False)
        softplus, flat_noise, rows = policy.scale_mapping, _flat(noise), array(outputs).reshape(-1, outputs.shape[-1])
        actions, *densities, trace = gaussian.forward(
            rows, flat_noise, _flat(earlier), softplus.bias, softplus.min_val, policy.squashed
        )
        context.arguments, context.shape = (flat_noise, actions, trace, policy.squashed), outputs.shape
        by_frame = (torch.from_numpy(density.reshape(noise.shape[:-1])) for density in densities)
        return torch.from_numpy(actions.reshape(noise.shape)), *by_frame

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        by_outputs = gaussian.backward(*context.arguments, *map(_flat, slopes))
        return torch.from_numpy(by_outputs.reshape(context.shape)), None, None, None
