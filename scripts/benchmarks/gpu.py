"""The general learner on a CUDA device, beside two of the same machine's cores."""

from pathlib import Path

from benchmarks.breadth import assets
from benchmarks.learners import COMMON
from benchmarks.processes import rate, row, run, sweep
from benchmarks.training import RATE, training_seconds

SEEDS = 32
CASES = {  # with the frames of one seed
    "IPPO with an MLP": ("learner.loop=general", 24_240),
    "IPPO with a GRU": ("model=layers/gru", 16_160),
    "ISAC": ("algorithm=isac", 10_000),
    "Asset-wise IPPO, 500 assets": (f"model=layers/asset_wise {assets(500)}", 20_000),
    "Direct": ("algorithm=direct", 64_000),
}


def measure(scratch: Path) -> list[dict]:
    return [each for work in CASES for each in race(scratch / str(list(CASES).index(work)), work)]


def race(scratch: Path, work: str) -> list[dict]:
    words, frames = CASES[work]
    overrides = *COMMON, *words.split(), f"experiment.max_n_frames={frames}"
    cpu = rate(run(scratch / "cpu", *overrides, "threads=2")[1])
    alone = rate(run(scratch / "alone", *overrides, "device=cuda")[1])
    sweep(scratch / "grid", *overrides, "device=cuda", f"seed=range({SEEDS})")
    together = SEEDS * frames / training_seconds(scratch / "grid")
    return [
        row(f"{work}, on the GPU", RATE, alone, "two cores", cpu),
        row(f"{work}, {SEEDS} seeds on the GPU", RATE, together, "two cores", cpu),
    ]
