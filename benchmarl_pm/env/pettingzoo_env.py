"""The game as a PettingZoo `ParallelEnv`: a batch of one, on NumPy."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.core.schema import lookup
from benchmarl_pm.env.game import Game, Result
from benchmarl_pm.env.loaded_task import LoadedTask, PeriodName
from benchmarl_pm.portfolio.team import agent_names


def parallel_env(*overrides: str, period: PeriodName = "train", config_dir: str | Path | None = None) -> MarketEnv:
    """The PettingZoo env for command-line `overrides`, such as `parallel_env("task=sample_pm", "task.n_agents=3")`."""
    return MarketEnv(LoadedTask.from_overrides(*overrides, config_dir=config_dir).game(period))


class MarketEnv(ParallelEnv):
    """Each step's info holds the agent's `net_return` and its target `weights`."""

    metadata: ClassVar[dict[str, Any]] = {"name": "portfolio_v0", "render_modes": []}
    render_mode = None

    def __init__(self, game: Game) -> None:
        self.game = game
        self.possible_agents = agent_names(game.n_agents)
        self.agents: list[str] = []
        self.results: list[Result] = []  # of the episode's steps so far
        self._rng = np.random.default_rng()
        self._state = game.reset(np.zeros(1, int))
        shape = game.observation_shape
        self.observation_spaces = {agent: Box(-np.inf, np.inf, shape) for agent in self.possible_agents}
        self.action_spaces = {agent: Box(-1, 1, (game.n_assets,)) for agent in self.possible_agents}
        self.state_space = Box(-np.inf, np.inf, self.state().shape)

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def state(self) -> np.ndarray:
        return self.game.global_state(self._state)[0]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents, self.results = list(self.possible_agents), []
        self._state = self.game.reset(self.game.first_turns(self._rng, 1))
        return self._by_agent(self.game.observe(self._state)[0]), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, np.ndarray]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise RunError("no episode is running: call reset() first")
        joint = np.array([[actions[agent] for agent in self.agents]], float)
        if joint.shape != (1, self.game.n_agents, self.game.n_assets) or np.isnan(joint.sum()):
            raise InputError(f"each agent's action must be {self.game.n_assets} numbers in [-1, 1]")
        self._state, result = self.game.step(self._state, np.minimum(np.maximum(joint, -1), 1))
        self.results.append(result)
        over = len(self.results) == self.game.length
        earned = zip(result.net_return[0].tolist(), result.targets[0].copy(), strict=True)
        step = (
            self._by_agent(self.game.observe(self._state)[0]),
            self._by_agent(result.reward[0].tolist()),
            dict.fromkeys(self.agents, False),
            dict.fromkeys(self.agents, over),  # a truncation: the market goes on
            self._by_agent([{"net_return": net, "weights": weights} for net, weights in earned]),
        )
        if over:
            self.agents = []
        return step

    def _by_agent(self, values: Any) -> dict:
        return dict(zip(self.possible_agents, values, strict=True))


def users_env(ours: MarketEnv) -> ParallelEnv:
    """The env that the factory `task.env` returns when it is handed ours."""
    name = str(ours.game.rules.env)
    factory: Callable[[MarketEnv], ParallelEnv] = lookup(name, {}, "task.env")
    theirs = factory(ours)
    if not isinstance(theirs, ParallelEnv) or _spaces(theirs) != _spaces(ours):
        raise InputError(f"task.env={name} must return a ParallelEnv with the agents and spaces it was given")
    return theirs


def _spaces(env: ParallelEnv) -> dict[str, tuple]:
    return {agent: (env.observation_space(agent).shape, env.action_space(agent)) for agent in env.possible_agents}
