"""The thesis's game as one would first write it: a NumPy PettingZoo env on made-up returns."""

from typing import ClassVar

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

ASSETS, WINDOW, DAYS = 11, 60, 2020


class Sectors(ParallelEnv):
    metadata: ClassVar = {"name": "sectors"}

    def __init__(self, agents=2):
        rng = np.random.default_rng(0)
        self.returns = rng.normal(3e-4, 0.01, (DAYS + WINDOW + 1, ASSETS)).astype("f4")
        self.signals = rng.normal(size=(DAYS + WINDOW + 1, 3)).astype("f4")
        self.possible_agents = [f"agent_{k}" for k in range(agents)]
        self.spaces = gym.spaces.Box(-np.inf, np.inf, (ASSETS * (WINDOW + 1) + 3,)), gym.spaces.Box(-1, 1, (ASSETS,))

    def observation_space(self, agent):
        return self.spaces[0]

    def action_space(self, agent):
        return self.spaces[1]

    def observe(self):
        window = self.returns[self.day - WINDOW : self.day][::-1].ravel()
        held = zip(self.agents, self.weights, strict=True)
        return {agent: np.concatenate([weights, window, self.signals[self.day]]) for agent, weights in held}

    def reset(self, seed=None, options=None):
        self.agents, self.day = list(self.possible_agents), WINDOW
        self.weights = np.full((len(self.agents), ASSETS), 1 / ASSETS, "f4")
        self.a, self.b = np.zeros(len(self.agents)), np.full(len(self.agents), 1e-4)
        return self.observe(), {agent: {} for agent in self.agents}

    def step(self, actions):
        powers = np.exp(np.stack([actions[agent] for agent in self.agents]))
        self.weights = powers / powers.sum(1, keepdims=True)
        earned = self.weights @ self.returns[self.day]
        da, db = earned - self.a, earned * earned - self.b
        reward = (self.b * da - 0.5 * self.a * db) / (self.b - self.a**2) ** 1.5
        self.a, self.b = self.a + da / 252, self.b + db / 252
        if len(self.agents) > 1:
            penalty = 0.5 * abs(np.corrcoef(self.weights)[0, 1])
            reward = reward * np.where(reward >= 0, 1 - penalty, penalty)
        self.day += 1
        ended, over = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, self.day == DAYS + WINDOW)
        rewards = dict(zip(self.agents, reward, strict=True))
        return self.observe(), rewards, ended, over, {agent: {} for agent in self.agents}


class OneAgent(gym.Env):
    def __init__(self):
        self.env = Sectors(agents=1)
        self.observation_space, self.action_space = self.env.spaces

    def reset(self, seed=None, options=None):
        return self.env.reset()[0]["agent_0"], {}

    def step(self, action):
        return tuple(part["agent_0"] for part in self.env.step({"agent_0": action}))
