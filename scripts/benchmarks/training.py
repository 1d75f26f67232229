"""Training speed beside the peers, at the same hyperparameters."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import psutil
from benchmarks.processes import rate, row, run, sweep, timed

PEERS = Path(__file__).parent / "peers"
RATE = "frames/s"
SPREAD = "rejax, tuned"
GRID_RUNS, GRID_FRAMES = 8, 90 * 8080


def peers_python(home: Path) -> Path:
    """The peers' own environment, which is made on first use."""
    python, wanted, installed = (
        home / "bin" / "python",
        (PEERS / "requirements.txt").read_text(),
        home / "installed.txt",
    )
    if not installed.exists() or installed.read_text() != wanted:
        venv.create(home, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", PEERS / "requirements.txt"], check=True)
        installed.write_text(wanted)
    return python


def peer(python: object, script: str, *arguments: object) -> tuple[float, float]:
    """Frames a second, and the seconds of start-up and compilation that this leaves out."""
    timing = timed(python, PEERS / script, *arguments)
    frames, seconds = map(float, timing.output.split()[-2:])
    return frames / seconds, timing.seconds - seconds


def _rejax(python: Path, runs: int, *how: str) -> tuple[float, float]:
    return max(peer(python, "rejax_peer.py", runs, envs, *how) for envs in (4, 96))  # its better batch


def single(scratch: Path, python: Path) -> list[dict]:
    cold = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "compiled")}
    first, second = (
        run(scratch / name, "data=synthetic", "experiment.max_n_frames=8080", env=cold)[0] for name in "ab"
    )
    timing, ippo = run(scratch / "ippo", "data=synthetic", env=cold)
    mappo = run(scratch / "mappo", "data=synthetic", "algorithm=mappo", "experiment.max_n_frames=484800", env=cold)[1]
    ppo_timing, ppo = run(
        scratch / "ppo", "data=synthetic", "algorithm=ppo", "experiment.max_n_frames=453600", env=cold
    )
    rejax, stack, sb3 = _rejax(python, 1, "plain"), peer(sys.executable, "thesis_stack.py"), peer(python, "sb3_peer.py")
    return [
        row("One IPPO run", RATE, rate(ippo), "rejax", rejax[0]),
        row("One IPPO run", RATE, rate(ippo), SPREAD, _rejax(python, 1)[0]),
        row("One IPPO run", RATE, rate(ippo), "the thesis's stack", stack[0]),
        row("Single-agent PPO", RATE, rate(ppo), "Stable-Baselines3", sb3[0]),
        row("One MAPPO run", RATE, rate(mappo)),
        row("The default run, whole process", "s", timing.seconds),
        row("The default run, all but training", "s", timing.seconds - ippo["training"]["seconds"], "rejax", rejax[1]),
        row(
            "Single-agent PPO, all but training",
            "s",
            ppo_timing.seconds - ppo["training"]["seconds"],
            "Stable-Baselines3",
            sb3[1],
        ),
        row("Compiling the kernels, once after installing", "s", first.seconds - second.seconds),
        row("The default run, peak memory", "MB", timing.megabytes),
    ]


def training_seconds(folder: Path) -> float:
    """The sum over a grid's runs."""
    return sum(json.loads(path.read_bytes())["training"]["seconds"] for path in folder.glob("*/metrics.json"))


def grid_seconds(folder: Path) -> float:
    """The time that a grid spent training, with its runs spread over the cores."""
    return training_seconds(folder) / min(len(psutil.Process().cpu_affinity()), GRID_RUNS)


def grid(scratch: Path, python: Path) -> list[dict]:
    cores = psutil.Process().cpu_affinity()
    runs = "data=synthetic", f"seed=range({GRID_RUNS})", f"experiment.max_n_frames={GRID_FRAMES}"
    parallel = sweep(scratch / "parallel", *runs, "hydra/launcher=joblib")
    serial = sweep(scratch / "serial", *runs, "threads=1", cores=cores[:1])
    training, rejax = grid_seconds(scratch / "parallel"), _rejax(python, GRID_RUNS, "plain")
    work = f"A grid of {GRID_RUNS} runs"
    return [
        row(work, RATE, GRID_RUNS * GRID_FRAMES / training, "rejax, vmapped", rejax[0]),
        row(work, RATE, GRID_RUNS * GRID_FRAMES / training, SPREAD, _rejax(python, GRID_RUNS)[0]),
        row(f"{work}, all but training", "s", parallel.seconds - training, "rejax, vmapped", rejax[1]),
        row(f"{work}, whole process", "s", parallel.seconds, "ours on one core", serial.seconds),
    ]
