"""What SAC and DDPG share: replay, and a Q-function with a target that trails it."""

from abc import abstractmethod

import torch
from torch import Tensor
from torchrl.objectives import SoftUpdate, distance_loss

from benchmarl_pm.training.general.algorithm import Algorithm, Played, by_update
from benchmarl_pm.training.general.chance import Chance
from benchmarl_pm.training.general.cohort import Cohort, Figures
from benchmarl_pm.training.general.descent import Descent
from benchmarl_pm.training.general.frames import Replay, Transitions
from benchmarl_pm.training.general.market_table import MarketTable
from benchmarl_pm.training.general.networks import network_for


class OffPolicy(Algorithm):
    actor_loss = "loss_actor"
    q_name: str  # what BenchMARL's loss calls the Q-function

    def __init__(self, cohort: Cohort, table: MarketTable) -> None:
        super().__init__(cohort, table)
        self.q, self.target_q = (network_for(cohort, name) for name in (self.q_name, f"target_{self.q_name}"))
        self.q_descent = Descent(self.q.stack, cohort, f"loss_{self.q_name}")
        self.descents.append(self.q_descent)
        rows = (network.stack.by_group(network.stack.values) for network in (self.q, self.target_q))
        self.trailing = list(zip(cohort.groups, *rows, strict=True))
        config = cohort.experiment.config
        self.replay = Replay(config.off_policy_memory_size, cohort.sequence, torch.device(config.buffer_device))

    def update(self, played: Played, chance: Chance) -> Figures:
        config, own = self.cohort.experiment.config, self.cohort.agents
        new = played.transitions
        self.replay.extend(new._replace(rewards=new.rewards[:, own]))
        self.target_q.stack.adopt()
        self.gamma = self.cohort.setting(lambda group: group.loss.value_estimator.gamma)
        steps = []
        for frames in self.replay.sample(
            config.off_policy_n_optimizer_steps, config.off_policy_train_batch_size, chance
        ):
            steps.append(self._step(frames, chance))
            self._move_targets()
        return self._figures(by_update(steps))

    @abstractmethod
    def _step(self, frames: Transitions, chance: Chance) -> dict[str, Tensor]:
        """One update of every network. Returns what `_figures` needs."""

    @abstractmethod
    def _figures(self, steps: dict[str, Tensor]) -> Figures:
        """Those that TorchRL logs, for all of a batch's updates at once."""

    def _error(self, values: Tensor, targets: Tensor) -> Tensor:
        """Of each twin's values, which are by (seed, agent, twin, frame)."""
        return distance_loss(values, targets[:, :, None].expand_as(values), self.cohort.groups[0].loss.loss_function)

    def _move_targets(self) -> None:
        for group, own, target in self.trailing:
            updater = group.experiment.target_updaters[group.name]
            if group.trains and isinstance(updater, SoftUpdate) and not self.q.may_have_buffers:
                target.lerp_(own, 1 - updater.eps)
            elif group.trains:
                updater.step()
