"""What the env costs: stepped by hand, and as a share of BenchMARL's own loop."""

import time
from pathlib import Path
from unittest import mock

import numpy as np
from benchmarks.peers.plain_env import Sectors
from benchmarks.processes import rate, row
from torchrl.envs import TransformedEnv

from benchmarl_pm import launch, parallel_env

STOCK = "data=synthetic", "learner.loop=stock", "experiment.max_n_frames=16160"


def measure(scratch: Path) -> list[dict]:
    ours = parallel_env("data=synthetic", "task.episode_length=null")
    by_hand = row("A PettingZoo step by hand", "µs", _step_time(ours), "plain NumPy env", _step_time(Sectors()))
    metrics, seconds = _with_env_time(*STOCK, folder=scratch / "stock")
    return [
        by_hand,
        row("IPPO, stock loop", "frames/s", rate(metrics)),
        row("IPPO, stock loop, the env's share", "%", 100 * seconds / metrics["training"]["seconds"]),
    ]


def _step_time(env: Sectors, steps: int = 2000) -> float:
    times = []
    for _ in range(5):
        env.reset(seed=0)
        actions = np.random.default_rng(0).uniform(-1, 1, (steps, 2, 11)).astype("f4")
        start = time.perf_counter()
        for first, second in actions:
            env.step({"agent_0": first, "agent_1": second})
        times.append(time.perf_counter() - start)
    return 1e6 * min(times) / steps


def _with_env_time(*overrides: str, folder: Path) -> tuple[dict, float]:
    """Counts every step and reset that the collector makes, with TorchRL's transforms around them."""
    step, spent = TransformedEnv.step_and_maybe_reset, []

    def timed_step(env: TransformedEnv, tensordict: object) -> object:
        start = time.perf_counter()
        result = step(env, tensordict)
        spent.append(time.perf_counter() - start)
        return result

    with mock.patch.object(TransformedEnv, "step_and_maybe_reset", timed_step):
        return launch(*overrides, "experiment.evaluation=false", folder=folder), sum(spent)
