"""Reading a training's progress from what its loop reports. Every loop reports under TorchRL's names."""

import functools
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean

import numpy as np
import torch
from tensordict import TensorDictBase
from torchrl.objectives import PPOLoss

from benchmarl_pm.core.errors import AGAINST_DIVERGENCE, RunError
from benchmarl_pm.portfolio.similarity import correlation, mean_over_others, total_variation

Row = dict[str, float]  # some of the learning curve's columns, for one batch

# The column for each of the figures that a loss may report. A Q-function is a critic too.
_OF_UPDATES = {
    "loss_objective": "loss_objective",
    "loss_actor": "loss_objective",
    "loss_critic": "loss_critic",
    "loss_qvalue": "loss_critic",
    "loss_value": "loss_critic",
    "entropy": "entropy",
    "kl_approx": "kl",
    "clip_fraction": "clip_fraction",
    "explained_variance": "explained_variance",
}
# Likeness is measured on a sample of frames: fewer for a large team, since every pair of agents is compared.
_FEWEST_FRAMES, _MOST_FRAMES, _WEIGHTS_COMPARED = 8, 256, 2**15


def of_batch(batch: TensorDictBase, groups: Collection[str]) -> Row:
    """How the agents played while they explored."""
    columns = {"unpenalised_reward": "unpenalised_reward", "penalty": "penalty", "turnover": "train_turnover"}
    return _of_play(batch, groups, "train", columns)


def of_validation(rollouts: Sequence[TensorDictBase], groups: Collection[str]) -> Row:
    columns = {"turnover": "validation_turnover"}
    return mean_row([_of_play(rollout, groups, "validation", columns) for rollout in rollouts])


def of_updates(figures: TensorDictBase) -> Row:
    """One group's means over a batch's updates, of whichever figures its algorithm has."""
    reported = dict(figures.items())
    return {column: float(reported[name].mean()) for name, column in _OF_UPDATES.items() if name in reported}


def mean_row(rows: Sequence[Row]) -> Row:
    columns = dict.fromkeys(column for row in rows for column in row)
    return {column: fmean(row[column] for row in rows if column in row) for column in columns}


def _of_play(batch: TensorDictBase, groups: Collection[str], period: str, columns: dict[str, str]) -> Row:
    """Means per agent and step. `columns` is by key of the env's info, which a user's env may lack."""
    outcomes = [batch["next", group] for group in groups]
    row = {f"{period}_reward": sum(float(outcome["reward"].detach().mean()) for outcome in outcomes) / len(groups)}
    infos = [dict(outcome.get("info", {}).items()) for outcome in outcomes]
    for key, column in columns.items():
        if key in infos[0]:
            row[column] = float(np.mean([info[key].numpy(force=True) for info in infos], dtype=float))
    if "weights" in infos[0]:
        weights = _sampled([info["weights"].numpy(force=True) for info in infos])
        if weights.shape[1] > 1:
            row[f"{period}_likeness"] = float(mean_over_others(abs(correlation(weights))).mean())
            row[f"{period}_distance"] = float(mean_over_others(total_variation(weights)).mean())
    return row


def _sampled(by_group: Sequence[np.ndarray]) -> np.ndarray:
    """Some frames of each group's (..., agents, assets) weights, as the team's (frames, agents, assets)."""
    by_frame = [weights.reshape(-1, *weights.shape[-2:]) for weights in by_group]
    frames, group_size, assets = by_frame[0].shape
    affordable = _WEIGHTS_COMPARED // ((group_size * len(by_group)) ** 2 * assets)
    chosen = _shuffled(frames)[: min(max(affordable, _FEWEST_FRAMES), _MOST_FRAMES)]
    return np.concatenate([weights[chosen] for weights in by_frame], axis=1, dtype=float)


@functools.cache
def _shuffled(frames: int) -> np.ndarray:
    """An even stride could fall on the same step of every episode. This draws none of the training's numbers."""
    return np.random.default_rng(0).permutation(frames)


@contextmanager
def explained_over_frames(loss: PPOLoss) -> Iterator[dict[str, torch.Tensor]]:
    """Each agent's explained variance in the minibatch that `loss` is given meanwhile.

    TorchRL takes its variances along the first axis. For a recurrent model that holds the sequences, and a minibatch
    of one sequence would always score 1.
    """
    found: dict[str, torch.Tensor] = {}

    def measure(critic: torch.nn.Module, given: tuple, valued: TensorDictBase) -> None:
        keys = loss.tensor_keys.value_target, loss.tensor_keys.value
        targets, values = (valued[key].detach().flatten(0, valued.ndim - 1) for key in keys)
        unexplained, whole = (targets - values).var(0, correction=0), targets.var(0, correction=0)
        found["explained_variance"] = 1 - unexplained / (whole + torch.finfo(whole.dtype).eps)

    with loss.critic_network.register_forward_hook(measure):
        yield found


def has_ruin(batch: TensorDictBase, groups: Collection[str]) -> bool:
    """Whether an agent lost all its wealth. A user's env may not say."""
    net_returns = (batch.get(("next", group, "info", "net_return"), None) for group in groups)
    return any(net is not None and bool((net <= -1).any()) for net in net_returns)


def require_finite(figures: TensorDictBase, group: str, frames: int) -> None:
    for name, values in figures.items():
        if name.startswith(("loss", "grad_norm")) and not math.isfinite(values.sum()):
            raise RunError(
                f"training diverged: {name} of {group} is not finite after {frames} frames. {AGAINST_DIVERGENCE}"
            )
