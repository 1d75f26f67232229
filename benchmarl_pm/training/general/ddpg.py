"""Deep deterministic policy gradient (Lillicrap et al., 2016), as BenchMARL's IDDPG and MADDPG compute it."""

import torch
from torch import Tensor
from torchrl.modules import AdditiveGaussianModule

from benchmarl_pm.training.general.chance import Chance
from benchmarl_pm.training.general.cohort import Figures, Group
from benchmarl_pm.training.general.frames import Transitions
from benchmarl_pm.training.general.networks import Seen
from benchmarl_pm.training.general.off_policy import OffPolicy


class Ddpg(OffPolicy):
    q_name = "value"

    def act(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        actions = outputs.tanh() if self.cohort.experiment.algorithm.use_tanh_mapping else outputs.clamp(-1, 1)
        if noise is None:
            return actions
        sigma = self.cohort.setting(lambda group: _exploration(group).sigma)
        return (actions + sigma[..., None] * noise).clamp(-1, 1)

    def _step(self, frames: Transitions, chance: Chance) -> dict[str, Tensor]:
        cohort = self.cohort
        with torch.no_grad():
            market = self.table[frames.turns + 1]
            actions = self.act(self.actor(Seen(market, frames.next_holdings)), None)
            next_value = self.target_q(Seen(market, frames.next_holdings), actions).squeeze(2)
            targets = torch.addcmul(frames.rewards, self.gamma, next_value)

        market = self.table[frames.turns]
        actions = self.act(self.actor(Seen(market, frames.holdings, frames.starts)), None)
        seen = Seen(market, frames.holdings, frames.starts)
        taken = self.q(seen, frames.actions[:, cohort.agents])
        q_loss = self._error(taken, targets)
        actor_loss = -self.q(seen, actions)

        # Both gradients are taken before either network moves.
        cohort.differentiate(actor_loss, self.actor.stack)
        cohort.differentiate(q_loss, self.q.stack)
        return {
            "loss_actor": actor_loss.detach(),
            "loss_value": q_loss.detach(),
            "grad_norm_loss_actor": self.actor_descent.step(),
            "grad_norm_loss_value": self.q_descent.step(),
            "pred_value": taken.detach().squeeze(2),
            "target_value": targets,
        }

    def _figures(self, steps: dict[str, Tensor]) -> Figures:
        values, targets = steps["pred_value"], steps["target_value"]
        figures = steps | {name: steps[name].mean((-2, -1)) for name in ("loss_actor", "loss_value")}
        figures["td_error"] = (values - targets).square().mean(-1)
        for name, by_frame in ("pred_value", values), ("target_value", targets):
            by_group = by_frame.reshape(len(by_frame), len(self.cohort.groups), -1)
            figures |= {name: by_frame.mean(-1), f"{name}_max": by_group.amax(-1)}
        return figures


def _exploration(group: Group) -> AdditiveGaussianModule:
    return group.experiment.group_policies[group.name][-1]
