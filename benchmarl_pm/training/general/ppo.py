"""Proximal policy optimisation (Schulman et al., 2017), as BenchMARL's IPPO and MAPPO compute it."""

from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torchrl.objectives import distance_loss

from benchmarl_pm.training.general.algorithm import Algorithm, Played, by_update
from benchmarl_pm.training.general.chance import Chance
from benchmarl_pm.training.general.cohort import Cohort, Figures
from benchmarl_pm.training.general.descent import Descent
from benchmarl_pm.training.general.frames import minibatches
from benchmarl_pm.training.general.gaussian import Gaussian, log_density
from benchmarl_pm.training.general.market_table import MarketTable
from benchmarl_pm.training.general.networks import Seen, network_for


class Experience(NamedTuple):
    turns: Tensor
    starts: Tensor
    holdings: Tensor
    draws: Tensor
    log_density: Tensor  # of the draws. The tanh's slope cancels in the ratio
    advantages: Tensor
    returns: Tensor


class Coefficients(NamedTuple):
    """By (seed, agent, 1)."""

    least_log_ratio: Tensor
    most_log_ratio: Tensor
    entropy: Tensor
    critic: Tensor


class Ppo(Algorithm):
    actor_loss = "loss_objective"

    def __init__(self, cohort: Cohort, table: MarketTable) -> None:
        super().__init__(cohort, table)
        self.policy, self.critic = Gaussian(cohort), network_for(cohort, "critic")
        self.descents.append(Descent(self.critic.stack, cohort, "loss_critic"))

    def act(self, outputs: Tensor, noise: Tensor | None) -> Tensor:
        return self.policy.act(outputs, noise)

    def recorded(self, played: Played) -> dict[str, Tensor]:
        return self.policy.recorded(played.outputs, played.noise)

    def update(self, played: Played, chance: Chance) -> Figures:
        experience, setting = self._experience(played), self.cohort.setting
        epsilon = setting(lambda group: group.loss.clip_epsilon)
        entropy, critic = (
            setting(lambda group: group.loss.entropy_coeff),
            setting(lambda group: group.loss.critic_coeff),
        )
        coefficients = Coefficients((-epsilon).log1p(), epsilon.log1p(), entropy, critic)
        chosen = self._shuffled(experience.turns.shape[2], chance)
        batches = minibatches(experience, chosen, self.cohort.sequence)
        steps = [self._step(frames, coefficients, chance) for frames in batches]
        alike = groupby(steps, key=lambda step: step["log_ratio"].shape)  # an epoch's last minibatch may be short
        figures = [_figures(by_update(run), coefficients) for _, run in alike]
        return {name: torch.cat([run[name] for run in figures]) for name in figures[0]}

    def _step(self, frames: Experience, coefficients: Coefficients, chance: Chance) -> dict[str, Tensor]:
        market, loss = self.table[frames.turns], self.cohort.groups[0].loss
        outputs, shape = self.actor(Seen(market, frames.holdings, frames.starts)), frames.draws.shape
        # A normal's entropy is minus its log density one deviation from the mean. Under tanh, one draw estimates it.
        noise = chance.normal(*shape[1:]) if self.policy.squashed else outputs.new_ones(shape)
        sample = self.policy.sample(outputs, noise, frames.draws)
        log_ratio = sample.earlier_density - frames.log_density
        advantages = _standardised(frames.advantages) if loss.normalize_advantage else frames.advantages
        gain = _clipped(log_ratio, advantages, coefficients).exp() * advantages

        values = self.critic(Seen(market, frames.holdings, frames.starts)).squeeze(2)
        error = distance_loss(values, frames.returns, loss.loss_critic_type)
        losses = coefficients.critic * error + coefficients.entropy * sample.log_prob - gain
        self.cohort.differentiate(losses, self.actor.stack, self.critic.stack)
        actor_norm, critic_norm = (descent.step() for descent in self.descents)
        terms = {"log_ratio": log_ratio, "gain": gain, "log_prob": sample.log_prob, "values": values, "error": error}
        norms = {"actor_norm": actor_norm, "critic_norm": critic_norm}
        return {name: term.detach() for name, term in terms.items()} | norms | {"returns": frames.returns}

    @torch.no_grad()
    def _experience(self, played: Played) -> Experience:
        assert played.noise is not None, "a batch for training explores"
        frames, own, setting = played.transitions, self.cohort.agents, self.cohort.setting
        values = self._values(frames.turns, frames.holdings, frames.starts)
        next_values = self._values(frames.turns + 1, frames.next_holdings, frames.starts)
        gamma = setting(lambda group: group.loss.value_estimator.gamma)
        lmbda = setting(lambda group: group.loss.value_estimator.lmbda)
        # Episodes end only by truncation, so the next value always counts.
        errors = frames.rewards[:, own] + gamma * next_values - values
        advantages = _discounted(errors, gamma * lmbda, played.ends)

        (loc, scale), noise = self.policy.loc_and_scale(played.outputs[:, own]), played.noise[:, own]
        draws, density = torch.addcmul(loc, scale, noise), log_density(noise, scale)
        return Experience(frames.turns, frames.starts, frames.holdings, draws, density, advantages, advantages + values)

    def _values(self, turns: Tensor, holdings: Tensor, starts: Tensor) -> Tensor:
        size = max(1, self.critic.frames_at_once // self.cohort.sequence) * self.cohort.sequence
        parts = zip(*(field.split(size, 2) for field in (turns, holdings, starts)), strict=True)
        return torch.cat([self.critic(Seen(self.table[at], held, new)) for at, held, new in parts], -1).squeeze(2)

    def _shuffled(self, frames: int, chance: Chance) -> list[Tensor]:
        """BenchMARL counts its minibatches in frames, even where it must round each up to whole sequences."""
        config, sequence = self.cohort.experiment.config, self.cohort.sequence
        size = config.on_policy_minibatch_size
        count = config.on_policy_n_minibatch_iters * -(-frames // size)
        chosen: list[Tensor] = []
        while len(chosen) < count:
            chosen += chance.permutation(frames // sequence).split(-(-size // sequence), 1)
        return chosen[:count]


def _clipped(log_ratio: Tensor, advantages: Tensor, coefficients: Coefficients) -> Tensor:
    """The log ratio or its clipped value, whichever gains less."""
    free = log_ratio.detach()
    clipped = free.clamp(coefficients.least_log_ratio, coefficients.most_log_ratio)
    return torch.where(free * advantages <= clipped * advantages, log_ratio, clipped)


def _discounted(errors: Tensor, decay: Tensor, ends: list[bool]) -> Tensor:
    """Generalised advantage estimation: the sums of later errors, up to the end of the episode or the batch."""
    by_step = list(errors.unflatten(2, (-1, len(ends))).unbind(3))
    for step in reversed(range(len(ends) - 1)):
        if not ends[step]:
            by_step[step] = by_step[step] + decay * by_step[step + 1]
    return torch.stack(by_step, 3).flatten(2)


def _standardised(advantages: Tensor) -> Tensor:
    """Agent by agent."""
    if advantages.shape[-1] == 1:
        return advantages
    deviation, mean = torch.std_mean(advantages, -1, keepdim=True)
    return (advantages - mean) / deviation.clamp_min(1e-6)


def _figures(steps: dict[str, Tensor], coefficients: Coefficients) -> Figures:
    """Those that TorchRL logs, for many minibatches at once."""
    log_ratio, returns = steps["log_ratio"], steps["returns"]
    ratio, unexplained = log_ratio.exp(), (returns - steps["values"]).var(-1, correction=0)
    is_clipped = (log_ratio < coefficients.least_log_ratio) | (log_ratio > coefficients.most_log_ratio)
    return {
        "loss_objective": -steps["gain"].mean(-1),
        "loss_entropy": (coefficients.entropy * steps["log_prob"]).mean(-1),
        "loss_critic": (coefficients.critic * steps["error"]).mean(-1),
        "entropy": -steps["log_prob"].mean(-1),
        "clip_fraction": is_clipped.float().mean(-1),
        "kl_approx": -log_ratio.mean(-1),
        "ESS": ratio.mean(-1).square() / ratio.square().mean(-1),
        "explained_variance": 1 - unexplained / (returns.var(-1, correction=0) + 1e-7),
        "grad_norm_loss_objective": steps["actor_norm"],
        "grad_norm_loss_critic": steps["critic_norm"],
    }
