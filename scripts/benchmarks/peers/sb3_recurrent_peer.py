"""sb3-contrib's RecurrentPPO on the plain env, one process for each agent. Prints frames, and their seconds."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

import torch
from plain_env import OneAgent
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import DummyVecEnv

AGENTS, ENVS, STEPS = 2, 101, 80
SETTINGS = {"batch_size": 64, "learning_rate": 6e-4, "gamma": 0.9, "gae_lambda": 0.9, "ent_coef": 0.035}
SETTINGS |= {"max_grad_norm": 5, "normalize_advantage": False, "device": "cpu"}


def train(seed, together):
    """The seconds and the CPU seconds of one batch."""
    torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) // AGENTS))
    envs, network = DummyVecEnv([OneAgent] * ENVS), {"lstm_hidden_size": 64, "net_arch": [64]}
    model = RecurrentPPO("MlpLstmPolicy", envs, n_steps=STEPS, n_epochs=2, policy_kwargs=network, seed=seed, **SETTINGS)
    # A batch in which episodes start takes a much slower path, a step at a time, so the first is collected untimed.
    _, callback = model._setup_learn(ENVS * STEPS)
    model.collect_rollouts(model.env, callback, model.rollout_buffer, STEPS)
    together.wait()
    start, cpu_start = time.perf_counter(), time.process_time()
    model.learn(ENVS * STEPS, reset_num_timesteps=False)
    return time.perf_counter() - start, time.process_time() - cpu_start


if __name__ == "__main__":
    with multiprocessing.Manager() as manager, ProcessPoolExecutor(AGENTS) as pool:
        seconds, cpu_seconds = zip(*pool.map(train, range(AGENTS), [manager.Barrier(AGENTS)] * AGENTS), strict=True)
    print(f"{sum(cpu_seconds):.2f} CPU seconds")
    print(ENVS * STEPS, max(seconds))
