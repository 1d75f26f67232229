"""The game of one agent as a Gymnasium env."""

from pathlib import Path

import gymnasium
import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.loaded_task import PeriodName
from benchmarl_pm.env.pettingzoo_env import MarketEnv, parallel_env


def gym_env(*overrides: str, period: PeriodName = "train", config_dir: str | Path | None = None) -> SingleAgentEnv:
    """The Gymnasium env for command-line `overrides`, such as `gym_env("task=sample_pm", "task.cash=true")`."""
    return SingleAgentEnv(parallel_env("task.n_agents=1", *overrides, period=period, config_dir=config_dir))


class SingleAgentEnv(gymnasium.Env):
    def __init__(self, env: MarketEnv) -> None:
        if len(env.possible_agents) != 1:
            raise InputError("a Gymnasium env has one agent: use parallel_env for more")
        self.parallel, self.agent = env, env.possible_agents[0]
        self.observation_space, self.action_space = env.observation_space(self.agent), env.action_space(self.agent)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        observations, infos = self.parallel.reset(int(self.np_random.integers(2**63)))
        return observations[self.agent], infos[self.agent]

    def step(self, action: np.ndarray) -> tuple:
        return tuple(part[self.agent] for part in self.parallel.step({self.agent: action}))
