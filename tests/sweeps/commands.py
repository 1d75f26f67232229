"""The command lines, run as a user runs them, and what their sweep folders hold."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

SWEEPS = Path(__file__).parents[2] / "sweeps"
PYTHON = Path(sys.executable)
RUN = [PYTHON, "-m", "benchmarl_pm.run"]
SMALL = ["task=bigtech6", "data=synthetic"]
BRIEF = [  # three batches of training
    "experiment.max_n_frames=480",
    "experiment.on_policy_collected_frames_per_batch=160",
    "experiment.evaluation_interval=160",
]


def call(command, cwd, code=0, **env):
    """No W&B process can reach beyond this machine, whatever the user's own environment holds."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("WANDB_", "OMP_"))}
    defaults = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_BASE_URL": "http://127.0.0.1:9"}
    defaults |= {f"WANDB_{kind}_DIR": cwd / ".wandb" for kind in ("CONFIG", "CACHE", "DATA")}
    defaults["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}"
    env = {name: str(value) for name, value in (inherited | defaults | env).items()}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def finished(out):
    return sorted(path.parent for path in out.glob("*/metrics.json"))


def settings(folder):
    return yaml.safe_load((folder / "config.yaml").read_text())


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())
