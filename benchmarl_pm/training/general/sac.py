"""Soft actor-critic (Haarnoja et al., 2018), as BenchMARL's ISAC and MASAC compute it."""

import torch
from torch import Tensor

from benchmarl_pm.training.general.algorithm import Played
from benchmarl_pm.training.general.chance import Chance
from benchmarl_pm.training.general.cohort import Cohort, Figures
from benchmarl_pm.training.general.descent import Descent
from benchmarl_pm.training.general.frames import Transitions
from benchmarl_pm.training.general.gaussian import Gaussian
from benchmarl_pm.training.general.market_table import MarketTable
from benchmarl_pm.training.general.networks import Seen
from benchmarl_pm.training.general.off_policy import OffPolicy
from benchmarl_pm.training.general.stack import Stack


class Sac(OffPolicy):
    q_name = "qvalue"

    def __init__(self, cohort: Cohort, table: MarketTable) -> None:
        super().__init__(cohort, table)
        self.policy, loss = Gaussian(cohort), cohort.groups[0].loss
        self.temperatures = Stack([{"log": [group.loss.log_alpha]} for group in cohort.groups], {"log": ()}, 1, 1)
        self.log_alpha = self.temperatures.leaf("log").detach()
        self.alpha_descent = None if loss.fixed_alpha else Descent(self.temperatures, cohort, "loss_alpha")
        self.descents += filter(None, [self.alpha_descent])

    def act(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        return self.policy.act(outputs, noise)

    def recorded(self, played: Played) -> dict[str, Tensor]:
        return self.policy.recorded(played.outputs, played.noise)

    def update(self, played: Played, chance: Chance) -> Figures:
        self.temperatures.adopt()
        self.target_entropy = self.cohort.setting(lambda group: group.loss.target_entropy)
        return super().update(played, chance)

    def _step(self, frames: Transitions, chance: Chance) -> dict[str, Tensor]:
        cohort, log_alpha = self.cohort, self._bounded_log_alpha()
        alpha = log_alpha.exp()
        with torch.no_grad():
            market = self.table[frames.turns + 1]
            actions, log_prob = self._sample(self.actor(Seen(market, frames.next_holdings)), chance)
            soft_value = self.target_q(Seen(market, frames.next_holdings), actions).amin(2) - alpha * log_prob
            targets = torch.addcmul(frames.rewards, self.gamma, soft_value)

        market = self.table[frames.turns]
        actions, log_prob = self._sample(self.actor(Seen(market, frames.holdings, frames.starts)), chance)
        seen = Seen(market, frames.holdings, frames.starts)
        taken = self.q(seen, frames.actions[:, cohort.agents])
        chosen = self.q(seen, actions)
        q_loss = self._error(taken, targets)
        actor_loss = alpha * log_prob - chosen.min(2).values

        # Both gradients are taken before either network moves.
        cohort.differentiate(actor_loss, self.actor.stack)
        cohort.differentiate(q_loss, self.q.stack)
        entropy = -log_prob.detach().mean(-1)
        step = {"loss_actor": actor_loss.detach(), "loss_qvalue": q_loss.detach(), "entropy": entropy}
        step["log_alpha"] = log_alpha[..., 0]
        step["grad_norm_loss_actor"] = self.actor_descent.step()
        step["grad_norm_loss_qvalue"] = self.q_descent.step()
        if self.alpha_descent:  # its loss is log α × (entropy − target)
            surplus = entropy - self.target_entropy[..., 0]
            self.temperatures.leaf_gradients[0].copy_(surplus.view(-1, cohort.group_size).mean(1))
            step["grad_norm_loss_alpha"] = self.alpha_descent.step()
        return step

    def _sample(self, outputs: Tensor, chance: Chance) -> tuple[Tensor, Tensor]:
        """Reparametrised actions, and their log densities."""
        _, agents, frames, size = outputs.shape
        return self.policy.sample(outputs, chance.normal(agents, frames, size // 2))[:2]

    def _bounded_log_alpha(self) -> Tensor:
        loss = self.cohort.groups[0].loss
        if loss.min_log_alpha is not None or loss.max_log_alpha is not None:
            self.log_alpha.clamp_(loss.min_log_alpha, loss.max_log_alpha)
        return self.cohort.by_agent(self.log_alpha.clone())

    def _figures(self, steps: dict[str, Tensor]) -> Figures:
        log_alpha = steps.pop("log_alpha")
        surplus = steps["entropy"] - self.target_entropy[..., 0]
        steps |= {"loss_actor": steps["loss_actor"].mean(-1), "loss_qvalue": steps["loss_qvalue"].mean(-1).sum(-1)}
        return steps | {"alpha": log_alpha.exp(), "loss_alpha": log_alpha * surplus}
