"""What every network of the general learner has: a role, and a stack of weights."""

from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor, nn

from benchmarl_pm.env.own_gradient import for_each_learner
from benchmarl_pm.training.agent_models import model_of
from benchmarl_pm.training.direct import Direct
from benchmarl_pm.training.general.cohort import Cohort, Group
from benchmarl_pm.training.general.stack import Layers, Stack

Memory = dict[
    str, Tensor
]  # a recurrent network's, between steps. It is empty when episodes start, and seeds come first


class Role:
    """Which copies of a network a cohort has, and what each reads. Copies run by seed, then agent, then twin."""

    def __init__(self, cohort: Cohort, name: str) -> None:
        experiment, algorithm = cohort.experiment, cohort.experiment.algorithm
        self.cohort, self.name, self.is_actor = cohort, name, name == "actor"
        config = experiment.model_config if self.is_actor else experiment.critic_model_config
        self.model_config = model_of(config, cohort.names[0])
        self.is_central = not self.is_actor and algorithm.has_centralized_critic
        self.is_shared = experiment.config.share_policy_params if self.is_actor else algorithm.share_param_critic
        self.twins = algorithm.num_qvalue_nets if name.endswith("qvalue") else 1
        self.per_group = 1 if self.is_shared else cohort.group_size  # copies, twins apart
        self.per_seed = self.per_group * len(cohort.names)
        # A copy that agents share takes their frames one after another, unless it reads the whole team anyway.
        self.agents_per_copy = 1 if self.is_central else cohort.n_agents // self.per_seed
        self.books = cohort.game.n_agents if self.is_central else 1  # whose holdings a copy reads
        visible = cohort.game.observer.visible_market[cohort.agents]
        sees_all = self.is_central or visible.all()
        self.visible = None if sees_all else torch.from_numpy(visible).to(cohort.device)  # (agents, market's values)
        self.is_compiled = cohort.is_compiled and sees_all

    def module(self, group: Group) -> nn.Module:
        """BenchMARL's, which has weights only while `parameters` are lent to it."""
        if isinstance(group.experiment.algorithm, Direct):
            return group.loss.actor
        return getattr(group.loss, f"{self.name.removeprefix('target_')}_network")

    def parameters(self, group: Group) -> TensorDictBase:
        if isinstance(group.experiment.algorithm, Direct):
            return TensorDict.from_module(group.loss.actor)
        return getattr(group.loss, f"{self.name}_network_params")

    def own_values(self, holdings: Tensor, actions: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """What each copy reads of the team's holdings and the cohort's actions."""
        reads_all = self.is_central or self.cohort.n_agents == holdings.shape[1]
        held = self._by_reader(holdings if reads_all else holdings[:, self.cohort.agents])
        if actions is None:
            return held, None
        return held, self._by_reader(for_each_learner(actions) if self.keeps_apart(actions) else actions)

    def keeps_apart(self, actions: Tensor) -> bool:
        """Whether each agent's central Q-function must pass a gradient to that agent's own `actions` alone."""
        return self.is_central and actions.requires_grad and self.cohort.game.is_competitive

    def _by_reader(self, values: Tensor) -> Tensor:
        """From (seeds, agents, frames, assets) to (readers, frames, books × assets).

        Copies that read the same follow one another, and are one reader.
        """
        if self.is_central:
            return values.transpose(1, 2).flatten(2)
        return values.reshape(self.cohort.seeds * self.per_seed, -1, values.shape[-1])

    def by_agent(self, outputs: Tensor) -> Tensor:
        """From (copies, frames, outputs) to an actor's (seeds, agents, frames, outputs).

        A critic's values become (seeds, agents, twins, frames).
        """
        seeds, agents = self.cohort.seeds, self.cohort.n_agents
        if self.is_actor:
            return outputs.reshape(seeds, agents, -1, outputs.shape[-1])
        if self.agents_per_copy > 1:
            return outputs.reshape(seeds, self.twins, agents, -1).transpose(1, 2)
        values = outputs.reshape(seeds, self.per_seed, self.twins, -1)
        return values if self.per_seed == agents else values.expand(-1, agents, -1, -1)

    @property
    def visible_by_copy(self) -> Tensor:
        assert self.visible is not None, "some agent sees less than the others"
        return repeated(self.visible.repeat(self.cohort.seeds, 1), self.cohort.seeds * self.per_seed * self.twins)


@dataclass
class Seen:
    """What one network is shown. It keeps what it makes of the market, in case it is asked about other actions.

    Given a `memory`, the frames are one step of each env, and the network brings it up to date. Otherwise they are
    sequences, and a recurrent network forgets where each begins and wherever `starts` holds.
    """

    market: Tensor  # rows of a `MarketTable`
    holdings: Tensor  # the whole team's
    starts: Tensor | None = None
    memory: Memory | None = None
    sums: Any = None


class Network(ABC):
    stack: Stack
    frames_at_once = 2048  # of each seed, where there is a choice
    may_have_buffers = False  # which the stack does not hold

    def __init__(self, role: Role) -> None:
        self.role = role

    @abstractmethod
    def __call__(self, seen: Seen, actions: Tensor | None = None) -> Tensor:
        """Outputs as `Role.by_agent` gives them. A Q-function also takes the cohort's `actions`."""


def stack_of(role: Role) -> Stack:
    """Of one of the models that are known here. A weight's name is its part and layer, as in `mlp.0.weight`."""
    groups = [_layers(role.parameters(group)) for group in role.cohort.groups]
    shapes = {name: first.shape[-2 if "weight" in name else -1 :] for name, (first, *_) in groups[0].items()}
    return Stack(groups, shapes, role.per_group, role.twins, by_input=True)


def _layers(parameters: TensorDictBase) -> Layers:
    """After a part's name, a key holds `params` if the weight is all agents', and otherwise one agent's number."""
    layers = defaultdict(list)
    for key, parameter in parameters.items(include_nested=True, leaves_only=True):
        start = next(index for index, word in enumerate(key) if word in ("mlp", "gru", "lstm", "nets"))
        layers[".".join([key[start], *key[start + 2 :]])].append(parameter)
    return layers


def repeated(values: Tensor, copies: int) -> Tensor:
    """Each entry of the first axis several times in a row, so that there is one for each of `copies`."""
    return values[:, None].expand(-1, copies // len(values), *values.shape[1:]).flatten(0, 1)
