"""TorchRL's GAE and `ClipPPOLoss`, with the gradient in closed form."""

from typing import NamedTuple

import numpy as np

from benchmarl_pm.training.compiled.adam import Adam
from benchmarl_pm.training.compiled.arithmetic import f32, inlined, kernel
from benchmarl_pm.training.compiled.distribution import (
    Distribution,
    estimate_entropy,
    exact_entropy,
    new_head,
    read_outputs,
    score_draws,
)
from benchmarl_pm.training.compiled.mlp import CHUNK, Frames, Net, backward, descend, forward, workspace

ACTOR_FIGURES = (
    "loss_objective", "loss_entropy", "entropy", "clip_fraction", "kl_approx", "ESS", "grad_norm_loss_objective"
)  # fmt: skip
CRITIC_FIGURES = ("loss_critic", "explained_variance", "grad_norm_loss_critic")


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
    head = new_head(CHUNK * assets)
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
            read_outputs(head, values[-1], len(chosen), assets, objective.distribution)
            for row, frame in enumerate(chosen):
                for j in range(assets):
                    head.draw[row * assets + j] = seen.draws[frame, j]
            score_draws(head, len(chosen) * assets)
            if objective.distribution.squashed:
                entropy += estimate_entropy(head, noise[epoch][begin + start :][: len(chosen)].reshape(-1))
            else:
                entropy += exact_entropy(head, len(chosen) * assets)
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
