"""Learning by the exact gradient of an episode's net Sharpe ratio.

Actions do not move later prices, so an episode is a differentiable function of the policy: no critic or exploration.
"""

import math

import torch
from torch import Tensor

from benchmarl_pm.env.game import Result
from benchmarl_pm.training.general.algorithm import Algorithm, Played
from benchmarl_pm.training.general.chance import Chance
from benchmarl_pm.training.general.cohort import Cohort, Figures
from benchmarl_pm.training.general.market_table import MarketTable
from benchmarl_pm.training.general.stack import differentiate


class DirectAscent(Algorithm):
    """A batch is one episode in each env, and makes one update."""

    actor_loss = "loss_objective"
    differentiates_game = True

    def __init__(self, cohort: Cohort, table: MarketTable) -> None:
        super().__init__(cohort, table)
        self.may_buy = torch.from_numpy(cohort.game.actions.counted(cohort.game.closes)).to(cohort.device)  # by turn

    def act(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        return outputs.tanh()

    def differentiate(self, played: Played) -> None:
        """Of the team's summed loss. The game keeps an agent's gradient to its own, unless the reward is shared."""
        counted = slice(self.cohort.experiment.algorithm.burn_in, None)
        may_buy = self.may_buy[played.transitions.turns[:, 0]].transpose(1, 2)
        *results, outputs, may_buy = (
            field.unflatten(2, (-1, len(played.ends)))[:, :, :, counted]
            for field in (*played.results, played.outputs, may_buy)
        )
        losses = self._losses(Result(*results), outputs.tanh(), may_buy)
        differentiate(losses, 1, self.actor.stack)
        self.losses = losses.detach()

    def update(self, played: Played, chance: Chance) -> Figures:
        norms = self.actor_descent.step()
        return {"loss_objective": self.losses[None, :, self.cohort.agents], "grad_norm_loss_objective": norms[None]}

    def _losses(self, results: Result, actions: Tensor, may_buy: Tensor) -> Tensor:
        """By (seed, agent), from results by (seed, agent, episode, step).

        Agents rewarded by the DSR maximise the Sharpe ratio that it approximates.
        """
        game, rules, options = self.cohort.game, self.cohort.game.rules, self.cohort.experiment.algorithm
        gains = self._gains(results)
        gain = gains.mean(-1)
        if options.pooled:
            gain = self._gains(Result(*(field.flatten(2, 3)[:, :, None] for field in results)))[..., 0]
        if options.worst:
            gain = gain + options.worst * _soft_minimum(gains, options.worst_temperature)
        if not options.anchor:
            return -gain
        assets, targets = may_buy.sum(-1).clip(1), results.targets
        if game.actions.prior is None:  # the mean of (N w − 1)², among the N assets that an agent may buy
            squared_tilt = assets * targets.square().sum(-1) - 2 * targets.sum(-1) + 1
        else:
            squared_tilt = (rules.action_scale * actions * may_buy).square().sum(-1) / assets
        return options.anchor * squared_tilt.mean((2, 3)) - gain

    def _gains(self, results: Result) -> Tensor:
        """By (seed, agent, episode)."""
        game, rules, excess = self.cohort.game, self.cohort.game.rules, results.excess_return
        if rules.shared_reward:
            excess = excess.mean(1, keepdim=True).expand_as(excess)
        steps_a_year = game.simulator.market.bars_per_year * game.turns / len(game.bars)
        sharpe = steps_a_year**0.5 * excess.mean(-1) / (excess.var(-1) + 1e-12).sqrt()
        sharpe = rules.reward_scale * sharpe - game.diversity.weight * results.penalty.mean(-1)
        gains = [
            sharpe[:, agent] if reward == "dsr" else results.reward[:, agent].mean(-1)
            for agent, reward in enumerate(rules.per_agent(rules.reward))
        ]
        return torch.stack(gains, 1)


def _soft_minimum(values: Tensor, temperature: float) -> Tensor:
    """Over the last axis: −τ log mean exp(−x / τ), as in DeePM (Wood, Roberts and Zohren, 2026)."""
    return -temperature * ((-values / temperature).logsumexp(-1) - math.log(values.shape[-1]))
