"""A policy's deterministic decisions over a period."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
import torch
from benchmarl.utils import _add_rnn_transforms
from torchrl.envs import ExplorationType, set_exploration_type, step_mdp

from benchmarl_pm.env.game import Game
from benchmarl_pm.env.task import PortfolioClass, UserEnv
from benchmarl_pm.env.torchrl_env import on_device
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.episodes import play_episodes
from benchmarl_pm.training.experiment import PortfolioExperiment, Weights
from benchmarl_pm.training.fast.learner import FastLearner
from benchmarl_pm.training.interrupts import restored_interrupts


class Player:
    """Holds a recipe's networks on the CPU, to play `task` with any weights trained by that recipe."""

    def __init__(self, recipe: TrainingConfig, task: PortfolioClass, bars: range) -> None:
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

    @restored_interrupts()
    def targets(self, weights: Weights, bars: range) -> np.ndarray:
        """The target weights at each decision, (decisions, agents, assets)."""
        experiment, game = self.experiment, self.task.arena.game(bars)
        experiment.load_weights(weights)
        if isinstance(experiment.learner, FastLearner):
            return experiment.learner.play(game).targets[:, 0]
        experiment.policy.eval()
        with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
            if game.task.env is not None and (decisions := self._through_the_user_s_env(game)):
                return np.array(decisions)
            start = torch.zeros(1, dtype=torch.long)
            return play_episodes(experiment, on_device(game, "cpu"), start).results.targets[0].numpy()

    def _through_the_user_s_env(self, game: Game) -> list[np.ndarray]:
        """A wrapper may change observations or actions, so the policy must be tested inside it too.

        Returns nothing if the user's env does not wrap ours, and so cannot stand for these dates.
        """
        experiment = self.experiment
        theirs = env = UserEnv(game, experiment.group_map, False, "cpu")
        if experiment.model_config.is_rnn:
            env = _add_rnn_transforms(lambda: theirs, experiment.group_map, experiment.model_config)()
        now = env.reset()
        while theirs.ours.agents:
            now = step_mdp(env.step(experiment.policy(now)))
        return theirs.ours.decisions
