"""A rollout as the TensorDict that BenchMARL's loggers and callbacks expect."""

import numpy as np
import torch
from tensordict import TensorDict

from benchmarl_pm.env.observation import Observer
from benchmarl_pm.env.torchrl_env import split_by_group
from benchmarl_pm.training.fast.rollout import Rollout


def as_batch(rollout: Rollout, earned: np.ndarray, groups: list[str], observer: Observer | None) -> TensorDict:
    """Loggers read only the rewards, their running sums `earned` and the ends. `observer` adds the rest."""
    steps, episodes = rollout.closes.shape

    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array.swapaxes(0, 1).astype(np.float32))

    def side(leaves: dict[str, np.ndarray], closes: np.ndarray, holdings: np.ndarray) -> dict:
        shared = {}
        if observer:
            leaves["observation"] = np.array([*map(observer.observe, closes, holdings)])
            shared["state"] = tensor(np.array([*map(observer.state, closes, holdings)]))
        tensors = {key: tensor(leaf) for key, leaf in leaves.items()}
        return shared | split_by_group(tensors, {group: [group] for group in groups}, axis=2)

    acted = {"action": rollout.actions}
    if observer:
        jacobian = 2 * np.log(np.cosh(rollout.draws)).sum(-1) if rollout.squashed else 0
        acted["log_prob"] = rollout.log_density + jacobian
    paid = {"reward": rollout.rewards[..., None], "episode_reward": earned[..., None]}
    done = torch.from_numpy(np.tile(rollout.ends[:, None], (episodes, 1, 1)))
    following = side(paid, rollout.next_closes, rollout.next_holdings)
    following |= {"done": done, "truncated": done, "terminated": torch.zeros_like(done)}
    return TensorDict(side(acted, rollout.closes, rollout.holdings) | {"next": following}, (episodes, steps))
