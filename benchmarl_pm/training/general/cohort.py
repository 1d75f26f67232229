"""The agents that learn side by side, as one batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from benchmarl.experiment import Experiment
from benchmarl.models import EnsembleModelConfig
from torch import Tensor
from torchrl.objectives import LossModule

from benchmarl_pm.env.game import Game
from benchmarl_pm.training.general.stack import Stack, differentiate

Figures = dict[str, Tensor]  # for the logs, each by (update, seed, agent or group)


class Group(NamedTuple):
    """One seed's group of agents, which has a loss and optimisers of its own."""

    experiment: Experiment
    name: str

    @property
    def loss(self) -> LossModule:
        return self.experiment.losses[self.name]

    @property
    def trains(self) -> bool:
        """A callback may take a group out of training."""
        return self.name in self.experiment.train_group_map


@dataclass(frozen=True)
class Cohort:
    """Groups whose networks have the same shapes, in experiments that differ only in their seed."""

    experiments: Sequence[Experiment]
    names: Sequence[str]  # of the groups
    agents: slice  # their agents' places in the team
    game: Game

    @classmethod
    def all_of(cls, experiments: Sequence[Experiment], game: Game) -> list[Cohort]:
        first = experiments[0]
        names = list(first.group_map)
        if any(isinstance(model, EnsembleModelConfig) for model in (first.model_config, first.critic_model_config)):
            size = game.n_agents // len(names)
            return [cls(experiments, [name], slice(k * size, (k + 1) * size), game) for k, name in enumerate(names)]
        return [cls(experiments, names, slice(0, game.n_agents), game)]

    @property
    def experiment(self) -> Experiment:
        """The one whose settings stand for all."""
        return self.experiments[0]

    @property
    def groups(self) -> list[Group]:
        """Seed after seed."""
        return [Group(experiment, name) for experiment in self.experiments for name in self.names]

    @property
    def seeds(self) -> int:
        return len(self.experiments)

    @property
    def n_agents(self) -> int:
        return self.agents.stop - self.agents.start

    @property
    def group_size(self) -> int:
        return self.n_agents // len(self.names)

    @property
    def device(self) -> torch.device:
        return torch.device(self.experiment.config.train_device)

    @property
    def is_compiled(self) -> bool:
        """Whether kernels take the place of many small torch operations, where there is one for them."""
        return self.device.type == "cpu"

    @property
    def sequence(self) -> int:
        """The frames that stay together in a minibatch: a recurrent model trains on all of an env's steps."""
        config, on_policy = self.experiment.config, self.experiment.on_policy
        steps = config.collected_frames_per_batch(on_policy) // config.n_envs_per_worker(on_policy)
        return steps if self.experiment.algorithm.has_rnn else 1

    def setting(self, read: Callable[[Group], Any]) -> Tensor:
        """A number of each group's, as it stands now, by (seed, agent, 1)."""
        values = [torch.as_tensor(read(group), dtype=torch.float32, device=self.device) for group in self.groups]
        return self.by_agent(torch.stack(values))

    def by_agent(self, by_group: Tensor) -> Tensor:
        """A value for each of `groups`, by (seed, agent, 1)."""
        return by_group.reshape(-1, 1).expand(-1, self.group_size).reshape(self.seeds, -1, 1)

    def differentiate(self, losses: Tensor, *stacks: Stack) -> None:
        """`losses` are by (seed, agent, ..., frame). A group's loss is the mean over its agents and the frames."""
        differentiate(losses, 1 / (self.group_size * losses.shape[-1]), *stacks)
