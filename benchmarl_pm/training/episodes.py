"""Whole episodes of a torch game under any BenchMARL policy, without the cost of a TorchRL env's every step."""

from typing import NamedTuple

import torch
from benchmarl.experiment import Experiment
from tensordict import TensorDict, TensorDictBase

from benchmarl_pm.env.game import Game, Result
from benchmarl_pm.env.torchrl_env import split_by_group
from benchmarl_pm.training.agent_models import blank_memory


class Episodes(NamedTuple):
    """Tensors by (episode, step, agent)."""

    observations: torch.Tensor | None
    actions: torch.Tensor
    results: Result

    def as_batch(self, group_map: dict[str, list[str]]) -> TensorDictBase:
        """For BenchMARL's loggers and callbacks."""
        reward = self.results.reward.detach().float()[..., None]
        done = torch.zeros((*reward.shape[:2], 1), dtype=torch.bool, device=reward.device)
        done[:, -1] = True
        following = split_by_group({"reward": reward, "episode_reward": reward.cumsum(1)}, group_map, axis=2)
        following |= {"done": done, "truncated": done, "terminated": torch.zeros_like(done)}
        seen = {} if self.observations is None else {"observation": self.observations}
        acted = split_by_group(seen | {"action": self.actions.detach()}, group_map, axis=2)
        return TensorDict(acted | {"next": following}, reward.shape[:2])


def play_episodes(experiment: Experiment, game: Game, turns: torch.Tensor, keep_observations: bool = False) -> Episodes:
    """One episode from each of `turns`. Gradients flow from the results to the policy."""
    groups, device = experiment.group_map, turns.device
    memory = {  # of recurrent models
        (group, key): blank.expand(len(turns), len(agents), *blank.shape).to(device)
        for group, agents in groups.items()
        for key, blank in blank_memory(experiment.model_config, group).items()
    }
    state, observations, actions, results = game.reset(turns), [], [], []
    for step in range(game.length):
        observation = game.observe(state)
        now = TensorDict(split_by_group({"observation": observation}, groups), len(turns))
        if memory:
            now.update(memory | {"is_init": torch.full((len(turns), 1), step == 0, device=device)})
        now = experiment.policy(now)
        memory = {key: now["next", *key] for key in memory}
        actions.append(torch.cat([now.get((group, "action")) for group in groups], 1))
        state, result = game.step(state, actions[-1].double().clamp(-1, 1))
        results.append(result)
        if keep_observations:
            observations.append(observation.detach())
    fields = (torch.stack(field, 1) for field in zip(*results, strict=True))
    return Episodes(torch.stack(observations, 1) if observations else None, torch.stack(actions, 1), Result(*fields))
