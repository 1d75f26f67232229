"""Timing whole processes."""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # the peak
    output: str


def row(work: str, unit: str, ours: float, peer: str | None = None, theirs: float | None = None) -> dict:
    return {"work": work, "unit": unit, "ours": ours, "peer": peer, "theirs": theirs}


def timed(*command: object, cores: list[int] | None = None, env: dict[str, str] | None = None) -> Timing:
    """Memory is sampled, since a child's own high-water mark includes its parent's."""
    pin = None if cores is None else lambda: psutil.Process().cpu_affinity(cores)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors, env=env, preexec_fn=pin)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
        return Timing(seconds, peak / 1e6, output.read())


def run(folder: Path, *overrides: str, env: dict[str, str] | None = None) -> tuple[Timing, dict]:
    """One run from the command line, and its metrics."""
    timing = timed(sys.executable, "-m", "benchmarl_pm.run", *overrides, f"hydra.run.dir='{folder}'", env=env)
    return timing, json.loads((folder / "metrics.json").read_bytes())


def sweep(folder: Path, *overrides: str, cores: list[int] | None = None) -> Timing:
    """A grid of runs from the command line."""
    return timed(sys.executable, "-m", "benchmarl_pm.run", "-m", *overrides, f"hydra.sweep.dir='{folder}'", cores=cores)


def rate(metrics: dict) -> float:
    return metrics["training"]["frames"] / metrics["training"]["seconds"]
