"""From an actor's outputs to actions, as BenchMARL's policies do it."""

import math

import torch
from benchmarl.algorithms import Algorithm
from tensordict.nn.utils import mappings
from torch import Tensor

_LOG_ROOT_2PI = math.log(2 * math.pi) / 2
_LEAST_SCALE = 1e-4  # as in TensorDict's NormalParamExtractor


class Gaussian:
    """A normal draw u for each asset. The action is tanh(u) if `squashed`, and otherwise u, which the game clips."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.squashed, self.scale_mapping = algorithm.use_tanh_normal, mappings(algorithm.scale_mapping)

    def loc_and_scale(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        loc, raw_scale = outputs.chunk(2, -1)
        return loc, self.scale_mapping(raw_scale).clamp_min(_LEAST_SCALE)

    def action(self, draws: Tensor) -> Tensor:
        return draws.tanh() if self.squashed else draws

    def act(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        """For standard normal `noise`; or without any, the deterministic action."""
        loc, scale = self.loc_and_scale(outputs)
        return self.action(loc if noise is None else torch.addcmul(loc, scale, noise))

    def draw(self, loc: Tensor, scale: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Reparametrised draws, and the log density of their actions."""
        draws, density = torch.addcmul(loc, scale, noise), log_density(noise, scale)
        return draws, (density - log_tanh_slope(draws) if self.squashed else density)

    def recorded(self, outputs: Tensor, noise: Tensor | None) -> dict[str, Tensor]:
        loc, scale = self.loc_and_scale(outputs)
        log_prob = self.draw(loc, scale, torch.zeros_like(loc) if noise is None else noise)[1]
        return {"loc": loc, "scale": scale, "log_prob": log_prob}


def log_density(z: Tensor, scale: Tensor) -> Tensor:
    """Of normal draws that lie `z` standard deviations from their means, over all assets."""
    return -_LOG_ROOT_2PI * z.shape[-1] - torch.addcmul(scale.log(), z, z, value=0.5).sum(-1)


def normal_entropy(scale: Tensor) -> Tensor:
    return scale.log().sum(-1) + (0.5 + _LOG_ROOT_2PI) * scale.shape[-1]


def log_tanh_slope(draws: Tensor) -> Tensor:
    """Σ log(1 − tanh²u), in a form that keeps its precision for large u."""
    return 2 * (draws - torch.nn.functional.softplus(2 * draws)).sum(-1) + math.log(4) * draws.shape[-1]
