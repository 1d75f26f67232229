"""A policy's deterministic decisions over a period."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
import torch
from benchmarl.utils import _add_rnn_transforms
from torchrl.envs import ExplorationType, set_exploration_type, step_mdp

from benchmarl_pm.env.game import Game
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.env.torchrl_env import BatchedMarketEnv
from benchmarl_pm.training.config import Recipe
from benchmarl_pm.training.experiment import PortfolioExperiment, Weights
from benchmarl_pm.training.fast.learner import FastLearner


class Player:
    """Holds a recipe's networks on the CPU, to play `task` with any weights trained by that recipe."""

    def __init__(self, recipe: Recipe, task: PortfolioClass, bars: range) -> None:
        """`bars` is any period that can be played: the data need not cover the task's own."""
        self.task = PortfolioClass(task.name, task.config, task.arena)
        self.task.only = bars
        cpu = dict.fromkeys(("sampling_device", "train_device", "buffer_device"), "cpu")
        small = {
            f"{kind}_policy_{key}": 1
            for kind in ("on", "off")
            for key in ("n_envs_per_worker", "collected_frames_per_batch")
        }
        config = dataclasses.replace(
            recipe.experiment, loggers=[], create_json=False, off_policy_memory_size=1, **cpu, **small
        )
        learner = dataclasses.replace(recipe.learner, keep_best=False)
        with tempfile.TemporaryDirectory() as unused:
            self.experiment = PortfolioExperiment(
                self.task, recipe.algorithm, recipe.model, 0, config, recipe.critic_model, None, learner, Path(unused)
            )

    def targets(self, weights: Weights, bars: range) -> np.ndarray:
        """The target weights at each decision, (decisions, agents, assets)."""
        self.experiment.load_weights(weights)
        game = self.task.arena.game(bars)
        if self.experiment.loop == "fast":
            assert isinstance(self.experiment.learner, FastLearner)
            return self.experiment.learner.play(game).targets[:, 0]
        return self._step_through(game)

    @torch.no_grad()
    def _step_through(self, game: Game) -> np.ndarray:
        experiment = self.experiment
        market = experiment.task.make_env(game, 1, 0, "cpu")
        if game.task.env is not None:
            market.reset()
            if not market.ours.agents:  # the user's env does not wrap ours, so it cannot stand for these dates
                market = BatchedMarketEnv(game, experiment.group_map, 1, False, 0, "cpu")
        env = (
            _add_rnn_transforms(lambda: market, experiment.group_map, experiment.model_config)()
            if experiment.model_config.is_rnn
            else market
        )
        experiment.policy.eval()
        with set_exploration_type(ExplorationType.DETERMINISTIC):
            now = env.reset()
            while len(market.decisions) < game.length:
                now = step_mdp(env.step(experiment.policy(now)))
        return np.concatenate(market.decisions)
