"""What the general learner asks of an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarl_pm.env.game import Result
from benchmarl_pm.training.general.chance import Chance
from benchmarl_pm.training.general.cohort import Cohort, Figures
from benchmarl_pm.training.general.descent import Descent
from benchmarl_pm.training.general.frames import Transitions
from benchmarl_pm.training.general.market_table import MarketTable
from benchmarl_pm.training.general.networks import network_for


class Played(NamedTuple):
    """A batch. Tensors are by (seed, agent, frame), for the whole team."""

    transitions: Transitions
    outputs: Tensor  # the actors'
    noise: Tensor | None  # standard normal, behind the actions
    results: Result
    ends: list[bool]  # by step alone: episodes are equally long, so they end together


class Algorithm(ABC):
    """Trains one cohort. `table` is the training period's."""

    actor_loss: str  # the name of the actor's optimiser in BenchMARL
    differentiates_game = False  # whether its loss needs the graph of whole episodes

    def __init__(self, cohort: Cohort, table: MarketTable) -> None:
        self.cohort, self.table = cohort, table
        self.actor = network_for(cohort, "actor")
        self.actor_descent = Descent(self.actor.stack, cohort, self.actor_loss)
        self.descents = [self.actor_descent]

    @property
    def is_compiled(self) -> bool:
        """Whether kernels do all the heavy work."""
        return all(descent.stack.tokens for descent in self.descents[:2])  # the actor's and any critic's

    @abstractmethod
    def act(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        """The actions for the actor's outputs. They explore by standard normal `noise`, if there is any."""

    @abstractmethod
    def update(self, played: Played, chance: Chance) -> Figures:
        """Train on a batch."""

    def recorded(self, played: Played) -> dict[str, Tensor]:
        """What BenchMARL's policy would leave in a batch beside the actions."""
        return {}


def by_update(updates: Iterable[dict[str, Tensor]]) -> Figures:
    """Each update's figures, stacked."""
    rows = list(updates)
    return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
