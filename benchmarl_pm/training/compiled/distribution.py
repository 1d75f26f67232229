"""BenchMARL's distribution of actions: draws, densities and entropy, with their slopes in the actor's outputs.

An action is a normal draw u, which is either `squashed` to tanh(u) or left for the game to clip. The tanh's Jacobian
cancels in PPO's ratio, so densities here are those of u.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from benchmarl_pm.training.compiled.arithmetic import exp, f32, inlined, kernel, log, tanh
from benchmarl_pm.training.compiled.mlp import Frames, Memo, Net, outputs

_U_LIMIT = math.atanh(f32(1 - 1e-6))  # TorchRL keeps actions this far inside (−1, 1)
LOG_ROOT_2PI = math.log(2 * math.pi) / 2


class Distribution(NamedTuple):
    """The scale is softplus(raw output + `shift`) + `floor`."""

    shift: float
    floor: float
    squashed: bool


class Head(NamedTuple):
    """Scratch space, a value per frame and asset. Flat, so that the loops over it are long enough to vectorise."""

    loc: np.ndarray
    raw: np.ndarray  # the output that sets the scale
    scale: np.ndarray
    stretch: np.ndarray  # d scale / d raw
    draw: np.ndarray
    density: np.ndarray  # the draw's term of the log density
    density_by_loc: np.ndarray
    density_by_raw: np.ndarray
    entropy_by_loc: np.ndarray
    entropy_by_raw: np.ndarray


@kernel
def new_head(size: int) -> Head:
    room = np.empty((10, size), f32)
    return Head(room[0], room[1], room[2], room[3], room[4], room[5], room[6], room[7], room[8], room[9])


@inlined
def scale_of(raw: Any, distribution: Distribution) -> tuple[Any, Any]:
    """The standard deviation for a raw output, and its derivative."""
    x = raw + f32(distribution.shift)
    small = exp(-abs(x))
    positive = x > f32(0)
    softplus = (x if positive else f32(0)) + log(f32(1) + small)
    return softplus + f32(distribution.floor), (f32(1) if positive else small) / (f32(1) + small)


@inlined
def _limited(u: Any) -> Any:
    return f32(-_U_LIMIT) if u < f32(-_U_LIMIT) else f32(_U_LIMIT) if u > f32(_U_LIMIT) else u


@kernel
def read_outputs(head: Head, out: np.ndarray, count: int, assets: int, distribution: Distribution) -> None:
    for row in range(count):
        for j in range(assets):
            head.loc[row * assets + j], head.raw[row * assets + j] = out[row, j], out[row, assets + j]
    for i in range(count * assets):
        head.scale[i], head.stretch[i] = scale_of(head.raw[i], distribution)


@kernel
def score_draws(head: Head, size: int) -> None:
    """The log density of the draws, and its slopes."""
    for i in range(size):
        z = (head.draw[i] - head.loc[i]) / head.scale[i]
        head.density[i] = -f32(0.5) * z * z - log(head.scale[i]) - f32(LOG_ROOT_2PI)
        head.density_by_loc[i] = z / head.scale[i]
        head.density_by_raw[i] = (z * z - f32(1)) / head.scale[i] * head.stretch[i]


@kernel
def estimate_entropy(head: Head, noise: np.ndarray) -> np.float32:
    """As TorchRL does: minus the log density of one reparametrised action. Returns the sum, and fills in the slopes."""
    entropy = f32(0)
    for i in range(len(noise)):
        scale = head.scale[i]
        u = _limited(head.loc[i] + scale * noise[i])
        z, action, twice = (u - head.loc[i]) / scale, tanh(u), abs(u + u)
        root = f32(2) / (f32(1) + exp(-twice))  # 1 − tanh²u = root² e^−2|u|, which keeps its precision for large u
        entropy += f32(0.5) * z * z + f32(LOG_ROOT_2PI) + log(scale * root * root) - twice
        head.entropy_by_loc[i] = -f32(2) * action
        head.entropy_by_raw[i] = ((z * (noise[i] - z) + f32(1)) / scale - f32(2) * action * noise[i]) * head.stretch[i]
    return entropy


@kernel
def exact_entropy(head: Head, size: int) -> np.float32:
    """Of the normal distribution itself. Returns the sum, and fills in the slopes."""
    entropy = f32(0)
    for i in range(size):
        entropy += f32(0.5 + LOG_ROOT_2PI) + log(head.scale[i])
        head.entropy_by_loc[i], head.entropy_by_raw[i] = 0, head.stretch[i] / head.scale[i]
    return entropy


@kernel
def sample(
    actor: Net, frames: Frames, memo: Memo, noise: np.ndarray, distribution: Distribution
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Actions, their draws u and the draws' log densities, for standard normal `noise` of shape (frames, assets)."""
    count, assets = noise.shape
    head, flat, actions = new_head(noise.size), noise.reshape(-1), np.empty(noise.size, f32)
    read_outputs(head, outputs(actor, frames, memo, 2 * assets), count, assets, distribution)
    for i in range(len(flat)):
        u = head.loc[i] + head.scale[i] * flat[i]
        head.draw[i], actions[i] = (_limited(u), tanh(_limited(u))) if distribution.squashed else (u, u)
    score_draws(head, len(flat))
    density = np.zeros(count, f32)
    for row in range(count):
        for j in range(assets):
            density[row] += head.density[row * assets + j]
    return actions.reshape(count, assets), head.draw.reshape(count, assets), density
