"""TorchRL's `ClipPPOLoss` for BenchMARL's policies, with its gradient in closed form.

An action is a normal draw u, which is either `squashed` to tanh(u) or left for the game to clip. The tanh's Jacobian
cancels in PPO's ratio, so densities here are those of u.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from benchmarl_pm.training.fast.arithmetic import exp, f32, inlined, kernel, log, tanh
from benchmarl_pm.training.fast.mlp import CHUNK, Adam, Frames, Net, backward, descend, forward, outputs, workspace

ACTOR_FIGURES = (
    "loss_objective", "loss_entropy", "entropy", "clip_fraction", "kl_approx", "ESS", "grad_norm_loss_objective"
)  # fmt: skip
CRITIC_FIGURES = ("loss_critic", "explained_variance", "grad_norm_loss_critic")

_U_LIMIT = math.atanh(f32(1 - 1e-6))  # TorchRL keeps actions this far inside (−1, 1)
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


class Distribution(NamedTuple):
    """The scale is softplus(raw output + `shift`) + `floor`."""

    shift: float
    floor: float
    squashed: bool


class Experience(NamedTuple):
    """One agent's batch, a row per frame."""

    draws: np.ndarray  # u
    log_density: np.ndarray
    advantage: np.ndarray


class Objective(NamedTuple):
    clip_epsilon: float
    entropy_coef: float
    normalize_advantage: bool
    distribution: Distribution


class _Head(NamedTuple):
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
def _new_head(size: int) -> _Head:
    room = np.empty((10, size), f32)
    return _Head(room[0], room[1], room[2], room[3], room[4], room[5], room[6], room[7], room[8], room[9])


@inlined
def _scale(raw: Any, distribution: Distribution) -> tuple[Any, Any]:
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
def _read_outputs(head: _Head, out: np.ndarray, count: int, assets: int, distribution: Distribution) -> None:
    for row in range(count):
        for j in range(assets):
            head.loc[row * assets + j], head.raw[row * assets + j] = out[row, j], out[row, assets + j]
    for i in range(count * assets):
        head.scale[i], head.stretch[i] = _scale(head.raw[i], distribution)


@kernel
def _score_draws(head: _Head, size: int) -> None:
    """The log density of the draws, and its slopes."""
    for i in range(size):
        z = (head.draw[i] - head.loc[i]) / head.scale[i]
        head.density[i] = -f32(0.5) * z * z - log(head.scale[i]) - f32(_LOG_ROOT_2PI)
        head.density_by_loc[i] = z / head.scale[i]
        head.density_by_raw[i] = (z * z - f32(1)) / head.scale[i] * head.stretch[i]


@kernel
def _estimate_entropy(head: _Head, noise: np.ndarray) -> np.float32:
    """As TorchRL does: minus the log density of one reparametrised action. Returns the sum, and fills in the slopes."""
    entropy = f32(0)
    for i in range(len(noise)):
        scale = head.scale[i]
        u = _limited(head.loc[i] + scale * noise[i])
        z, action, twice = (u - head.loc[i]) / scale, tanh(u), abs(u + u)
        root = f32(2) / (f32(1) + exp(-twice))  # 1 − tanh²u = root² e^−2|u|, which keeps its precision for large u
        entropy += f32(0.5) * z * z + f32(_LOG_ROOT_2PI) + log(scale * root * root) - twice
        head.entropy_by_loc[i] = -f32(2) * action
        head.entropy_by_raw[i] = ((z * (noise[i] - z) + f32(1)) / scale - f32(2) * action * noise[i]) * head.stretch[i]
    return entropy


@kernel
def _exact_entropy(head: _Head, size: int) -> np.float32:
    """Of the normal distribution itself. Returns the sum, and fills in the slopes."""
    entropy = f32(0)
    for i in range(size):
        entropy += f32(0.5 + _LOG_ROOT_2PI) + log(head.scale[i])
        head.entropy_by_loc[i], head.entropy_by_raw[i] = 0, head.stretch[i] / head.scale[i]
    return entropy


@kernel
def sample(
    actor: Net, frames: Frames, noise: np.ndarray, distribution: Distribution
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Actions, their draws u and the draws' log densities, for standard normal `noise` of shape (frames, assets)."""
    count, assets = noise.shape
    head, flat, actions = _new_head(noise.size), noise.reshape(-1), np.empty(noise.size, f32)
    _read_outputs(head, outputs(actor, frames, 2 * assets), count, assets, distribution)
    for i in range(len(flat)):
        u = head.loc[i] + head.scale[i] * flat[i]
        head.draw[i], actions[i] = (_limited(u), tanh(_limited(u))) if distribution.squashed else (u, u)
    _score_draws(head, len(flat))
    density = np.zeros(count, f32)
    for row in range(count):
        for j in range(assets):
            density[row] += head.density[row * assets + j]
    return actions.reshape(count, assets), head.draw.reshape(count, assets), density


@kernel
def advantages(
    rewards: np.ndarray, values: np.ndarray, following: np.ndarray, ends: np.ndarray, gamma: float, lmbda: float
) -> np.ndarray:
    """GAE over (steps, episodes). Episodes end only by truncation, so the following value always counts."""
    advantage = rewards + f32(gamma) * following - values
    for step in range(len(ends) - 2, -1, -1):
        if not ends[step]:
            for episode in range(advantage.shape[1]):
                advantage[step, episode] += f32(gamma * lmbda) * advantage[step + 1, episode]
    return advantage


@kernel
def _minibatches(orders: np.ndarray, size: int) -> list[tuple[int, int]]:
    """The epoch and first position of each. An epoch's last may be short."""
    return [(epoch, begin) for epoch in range(len(orders)) for begin in range(0, orders.shape[1], size)]


@kernel
def train_actor(
    actor: Net,
    frames: Frames,
    seen: Experience,
    orders: np.ndarray,
    noise: np.ndarray,
    size: int,
    objective: Objective,
    adam: Adam,
) -> np.ndarray:
    """An epoch for each row of `orders`, in minibatches of `size` frames. Returns `ACTOR_FIGURES` for each.

    `noise`, for a squashed policy's estimate of entropy, has a row for each entry of `orders`.
    """
    assets = seen.draws.shape[1]
    values, slopes = workspace(actor), workspace(actor)
    head = _new_head(CHUNK * assets)
    low, high = np.log1p(-objective.clip_epsilon), np.log1p(objective.clip_epsilon)
    schedule = _minibatches(orders, size)
    figures = np.zeros((len(schedule), len(ACTOR_FIGURES)))
    for number, (epoch, begin) in enumerate(schedule):
        minibatch = orders[epoch, begin : begin + size]
        n, advantage = len(minibatch), seen.advantage[minibatch]
        if objective.normalize_advantage and n > 1:
            _standardise(advantage)
        gain = entropy = clipped = divergence = ratios = squares = 0.0
        for start in range(0, n, CHUNK):
            chosen = minibatch[start : start + CHUNK]
            forward(actor, frames, chosen, values)
            _read_outputs(head, values[-1], len(chosen), assets, objective.distribution)
            for row, frame in enumerate(chosen):
                for j in range(assets):
                    head.draw[row * assets + j] = seen.draws[frame, j]
            _score_draws(head, len(chosen) * assets)
            if objective.distribution.squashed:
                entropy += _estimate_entropy(head, noise[epoch][begin + start :][: len(chosen)].reshape(-1))
            else:
                entropy += _exact_entropy(head, len(chosen) * assets)
            slope, bonus = slopes[-1], f32(-objective.entropy_coef / n)
            for row, frame in enumerate(chosen):
                first, density = row * assets, f32(0)
                for j in range(assets):
                    density += head.density[first + j]
                shift = density - seen.log_density[frame]
                ratio, held, a = np.exp(shift), min(max(shift, low), high), advantage[start + row]
                free = (shift - held) * a <= 0  # whether the unclipped term is the smaller of the two
                pull = f32(-ratio * a / n) if free else f32(0)
                for j in range(assets):
                    i = first + j
                    slope[row, j] = pull * head.density_by_loc[i] + bonus * head.entropy_by_loc[i]
                    slope[row, assets + j] = pull * head.density_by_raw[i] + bonus * head.entropy_by_raw[i]
                gain += (ratio if free else np.exp(held)) * a
                clipped, divergence = clipped + (held != shift), divergence - shift
                ratios, squares = ratios + ratio, squares + ratio * ratio
            backward(actor, len(chosen), values, slopes, start > 0)
        sums = -gain, -objective.entropy_coef * entropy, entropy, clipped, divergence, ratios * ratios / squares
        for index, value in enumerate(sums):
            figures[number, index] = value / n
        figures[number, -1] = descend(actor, adam)
    return figures


@inlined
def _standardise(values: np.ndarray) -> None:
    mean, deviation = values.mean(), max(values.std() * np.sqrt(len(values) / (len(values) - 1)), 1e-6)
    for i in range(len(values)):
        values[i] = (values[i] - mean) / deviation


@kernel
def train_critic(
    critic: Net, frames: Frames, targets: np.ndarray, orders: np.ndarray, size: int, coef: float, adam: Adam
) -> np.ndarray:
    """Squared-error regression. Returns `CRITIC_FIGURES` for each minibatch."""
    values, slopes = workspace(critic), workspace(critic)
    schedule = _minibatches(orders, size)
    figures = np.zeros((len(schedule), len(CRITIC_FIGURES)))
    for number, (epoch, begin) in enumerate(schedule):
        minibatch = orders[epoch, begin : begin + size]
        n, errors, squares = len(minibatch), 0.0, 0.0
        for start in range(0, n, CHUNK):
            chosen = minibatch[start : start + CHUNK]
            forward(critic, frames, chosen, values)
            out, slope = values[-1], slopes[-1]
            for row, frame in enumerate(chosen):
                error = out[row, 0] - targets[frame]
                slope[row, 0] = 2 * coef * error / n
                errors, squares = errors + error, squares + error * error
            backward(critic, len(chosen), values, slopes, start > 0)
        figures[number, 0] = coef * squares / n
        figures[number, 1] = 1 - (squares / n - (errors / n) ** 2) / (targets[minibatch].var() + 1e-7)
        figures[number, 2] = descend(critic, adam)
    return figures
