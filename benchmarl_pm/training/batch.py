"""A fast loop's batch as the TensorDict that BenchMARL's loggers and callbacks expect."""

from dataclasses import dataclass

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase

from benchmarl_pm.env.observation import Observer
from benchmarl_pm.env.torchrl_env import split_by_group

GroupMap = dict[str, list[str]]


@dataclass(frozen=True)
class Steps:
    """Arrays by (step, env), and then by agent and asset where they have them."""

    closes: np.ndarray
    next_closes: np.ndarray  # after each step, before any reset
    holdings: np.ndarray
    next_holdings: np.ndarray
    acted: dict[str, np.ndarray]  # the actions, and whatever else the policy records
    rewards: np.ndarray
    info: dict[str, np.ndarray]  # as `info_of` gives it
    starts: np.ndarray  # by step alone: episodes are equally long, so they start and end together
    ends: np.ndarray


def running_sums(rewards: np.ndarray, ends: np.ndarray, earned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each episode's reward up to each step, given what it had `earned` before; and what it has earned after them."""
    totals = np.empty(rewards.shape)
    for step, ended in enumerate(ends):
        totals[step] = earned + rewards[step]
        earned = totals[step] * (not ended)
    return totals, earned


def as_batch(steps: Steps, totals: np.ndarray, groups: GroupMap, observer: Observer | None) -> TensorDict:
    """Loggers read only the rewards, their running sums `totals`, the info and the ends. `observer` adds the rest."""
    n_steps, envs = steps.closes.shape

    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array.swapaxes(0, 1).astype(np.float32))

    def flags(by_step: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.tile(by_step[:, None], (envs, 1, 1)))

    def side(leaves: dict, closes: np.ndarray, holdings: np.ndarray) -> dict:
        shared = {}
        if observer:
            leaves = leaves | {"observation": np.array([*map(observer.observe, closes, holdings, strict=True)])}
            shared["state"] = tensor(np.array([*map(observer.state, closes, holdings, strict=True)]))
        return shared | split_by_group({key: tensor(leaf) for key, leaf in leaves.items()}, groups, axis=2)

    paid = {"reward": steps.rewards[..., None], "episode_reward": totals[..., None]}
    info = {("info", key): values for key, values in steps.info.items()}
    following = side(paid | info, steps.next_closes, steps.next_holdings)
    done = flags(steps.ends)
    following |= {
        "done": done,
        "truncated": done,
        "terminated": torch.zeros_like(done),
        "is_init": torch.zeros_like(done),
    }
    now = side(steps.acted, steps.closes, steps.holdings) | {"is_init": flags(steps.starts)}
    return TensorDict(now | {"next": following}, (envs, n_steps))


def rewards_in(batch: TensorDictBase, groups: GroupMap) -> torch.Tensor:
    """By (env, step, agent)."""
    return torch.cat([batch["next", group, "reward"][..., 0] for group in groups], -1).float()
