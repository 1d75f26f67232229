"""Stable-Baselines3's PPO with Sood et al.'s settings on the plain env. Prints frames, and the seconds they took."""

import time

from plain_env import OneAgent
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

BATCH, BATCHES, ENVS = 7560, 10, 90  # as many envs as ours, which is faster than Sood et al.'s 10

settings = {"batch_size": 1260, "n_epochs": 16, "gamma": 0.9, "gae_lambda": 0.9, "clip_range": 0.25, "seed": 0}
model = PPO("MlpPolicy", DummyVecEnv([OneAgent] * ENVS), n_steps=BATCH // ENVS, device="cpu", **settings)
start = time.perf_counter()
model.learn(BATCH * BATCHES)
print(BATCH * BATCHES, time.perf_counter() - start)
