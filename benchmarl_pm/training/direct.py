"""Learning by the exact gradient of an episode's net Sharpe ratio.

Actions do not move the market, so an episode is a differentiable function of the policy: no critic or exploration.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from benchmarl.algorithms import Algorithm, AlgorithmConfig
from benchmarl.experiment import Experiment
from benchmarl.models import ModelConfig
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.data import Composite, Unbounded
from torchrl.objectives import LossModule

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import NonNegative
from benchmarl_pm.env.game import Game, Result
from benchmarl_pm.env.torchrl_env import on_device
from benchmarl_pm.training.episodes import play_episodes


class Direct(Algorithm):
    """The deterministic policy. Its loss needs the graph of a whole episode, so `DirectLearner` computes it."""

    def __init__(self, anchor: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.anchor = anchor

    def _get_policy_for_loss(self, group: str, model_config: ModelConfig, continuous: bool) -> TensorDictModule:
        shape = self.action_spec[group, "action"].shape
        model = model_config.get_model(
            input_spec=Composite({group: self.observation_spec[group].clone().to(self.device)}),
            output_spec=Composite({group: Composite({"logits": Unbounded(shape)}, shape=shape[:1])}),
            agent_group=group,
            input_has_agent_dim=True,
            n_agents=shape[0],
            centralised=False,
            share_params=self.experiment_config.share_policy_params,
            device=self.device,
            action_spec=self.action_spec,
        )
        return TensorDictSequential(model, TensorDictModule(torch.tanh, [(group, "logits")], [(group, "action")]))

    def _get_policy_for_collection(self, policy_for_loss: TensorDictModule, group: str, continuous: bool) -> Any:
        return policy_for_loss

    def _get_loss(self, group: str, policy_for_loss: TensorDictModule, continuous: bool) -> tuple[LossModule, bool]:
        holder = LossModule()
        holder.actor = policy_for_loss
        return holder, False

    def _get_parameters(self, group: str, loss: LossModule) -> dict[str, Iterable]:
        return {"loss_objective": list(loss.actor.parameters())}

    def process_batch(self, group: str, batch: TensorDictBase) -> TensorDictBase:
        raise InputError("algorithm=direct runs in benchmarl_pm's PortfolioExperiment, not in BenchMARL's own loop")


@dataclass
class DirectConfig(AlgorithmConfig):
    anchor: NonNegative

    @staticmethod
    def associated_class() -> type[Direct]:
        return Direct

    @staticmethod
    def on_policy() -> bool:
        return True

    @staticmethod
    def supports_continuous_actions() -> bool:
        return True

    @staticmethod
    def supports_discrete_actions() -> bool:
        return False


class DirectLearner:
    """A batch is one episode in each env, and makes one update."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.device = experiment, experiment.config.train_device
        self.game = on_device(experiment.task.game("train"), self.device)
        bars_per_year = experiment.task.loaded.market.bars_per_year
        self.annualise = (bars_per_year * self.game.turns / len(self.game.bars)) ** 0.5

    def collect(self) -> TensorDictBase:
        experiment = self.experiment
        rng = np.random.default_rng(experiment.iteration_seed())
        turns = self.game.first_turns(rng, experiment.config.on_policy_n_envs_per_worker)
        self.episodes = play_episodes(
            experiment, self.game, torch.tensor(turns, device=self.device), bool(experiment.callbacks)
        )
        return self.episodes.as_batch(experiment.group_map)

    @torch.no_grad()
    def evaluation(self, game: Game) -> TensorDictBase:
        start, experiment = torch.zeros(1, dtype=torch.long, device=self.device), self.experiment
        episode = play_episodes(experiment, on_device(game, self.device), start, bool(experiment.callbacks))
        return episode.as_batch(experiment.group_map)[0]

    def update(self, batch: TensorDictBase) -> dict[str, TensorDictBase]:
        """The batch is a record for loggers and callbacks: the loss comes from the episodes' own graph."""
        experiment, losses = self.experiment, self._losses(self.episodes.results)
        losses.sum().backward()
        figures = {}
        for group, own in zip(experiment.group_map, losses.detach().chunk(len(experiment.group_map)), strict=True):
            optimizer = experiment.optimizers[group]["loss_objective"]
            if group in experiment.train_group_map:
                norm = experiment.clip_gradients(optimizer)
                optimizer.step()
                figures[group] = TensorDict(loss_objective=own.mean(), grad_norm_loss_objective=norm)[None]
            optimizer.zero_grad()
        return figures

    def _losses(self, results: Result) -> torch.Tensor:
        """One for each agent. Those rewarded by the DSR maximise the Sharpe ratio that it approximates."""
        game, rules, excess = self.game, self.game.rules, results.excess_return
        if rules.shared_reward:
            excess = excess.mean(-1, keepdim=True).expand_as(excess)
        sharpe = self.annualise * excess.mean(1) / (excess.var(1) + 1e-12).sqrt()
        sharpe = rules.reward_scale * sharpe - game.diversity.weight * results.penalty.mean(1)
        by_sharpe = torch.tensor([name == "dsr" for name in rules.per_agent(rules.reward)], device=self.device)
        gain = sharpe.where(by_sharpe, results.reward.mean(1)).mean(0)
        # The mean of (N w − 1)², the squared tilt from equal weight relative to it, among an agent's N assets.
        assets = game.actions.allowed.sum(-1) + rules.bids_for_cash
        squares, net = (results.targets**2).sum(-1), results.targets.sum(-1)
        tilt = (assets * squares - 2 * net + 1).mean((0, 1))
        return self.experiment.algorithm.anchor * tilt - gain

    def state_dict(self) -> dict[str, Any]:
        return {}  # no episode outlasts its batch

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass
