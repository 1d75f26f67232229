"""Stable-Baselines3's PPO with Sood et al.'s settings on the plain env. Prints frames, and the seconds they took."""

import time

import gymnasium as gym
from plain_env import Sectors
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

BATCH, BATCHES, ENVS = 7560, 10, 90  # as many envs as ours, which is faster than Sood et al.'s 10


class One(gym.Env):
    def __init__(self):
        self.env = Sectors(agents=1)
        self.observation_space, self.action_space = self.env.spaces

    def reset(self, seed=None, options=None):
        return self.env.reset()[0]["agent_0"], {}

    def step(self, action):
        return tuple(part["agent_0"] for part in self.env.step({"agent_0": action}))


settings = {"batch_size": 1260, "n_epochs": 16, "gamma": 0.9, "gae_lambda": 0.9, "clip_range": 0.25, "seed": 0}
model = PPO("MlpPolicy", DummyVecEnv([One] * ENVS), n_steps=BATCH // ENVS, device="cpu", **settings)
start = time.perf_counter()
model.learn(BATCH * BATCHES)
print(BATCH * BATCHES, time.perf_counter() - start)
