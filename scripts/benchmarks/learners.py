"""The other learners beside their peers and BenchMARL's own loop, at the same hyperparameters."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.breadth import assets, compile_kernels
from benchmarks.processes import rate, row, run, sweep
from benchmarks.training import GRID_RUNS, RATE, SPREAD, peer, training_seconds


@dataclass(frozen=True)
class Race:
    overrides: str
    frames: int
    stock: str | None = None  # what shortens the run in BenchMARL's loop; None leaves that loop out
    peers: dict[str, str] = field(default_factory=dict)  # each one's script and arguments


def _frames(count: int) -> str:
    return f"experiment.max_n_frames={count}"


COMMON = "data=synthetic", "experiment.evaluation=false", "task.test=[2015-01-01,2015-12-31]"
SHARED = "experiment.share_policy_params=true algorithm.share_param_critic=true"
SMALL_BATCH = f"{_frames(2560)} experiment.on_policy_collected_frames_per_batch=2560"  # as many updates for each frame
OFF_POLICY = "rejax_off_policy_peer.py"
RACES = {
    "ISAC": Race(
        "algorithm=isac",
        100_000,
        _frames(4000),
        {"rejax SAC": f"{OFF_POLICY} sac plain", "rejax SAC, tuned": f"{OFF_POLICY} sac"},
    ),
    "IDDPG": Race(
        "algorithm=iddpg",
        160_000,
        _frames(8000),
        {"rejax TD3": f"{OFF_POLICY} td3 plain", "rejax TD3, cut down and tuned": f"{OFF_POLICY} ddpg"},
    ),
    "IPPO with a GRU": Race("model=layers/gru", 129_280, SMALL_BATCH, {"jitted JAX": "jax_recurrent_peer.py gru"}),
    "IPPO with an LSTM": Race(
        "model=layers/lstm",
        129_280,
        SMALL_BATCH,
        {"jitted JAX": "jax_recurrent_peer.py lstm", "sb3-contrib": "sb3_recurrent_peer.py"},
    ),
    "Asset-wise IPPO, 50 assets": Race(
        f"model=layers/asset_wise {assets(50)}", 200_000, _frames(8000), {"rejax": "rejax_asset_wise_peer.py 50 20"}
    ),
    "Asset-wise IPPO, 500 assets": Race(
        f"model=layers/asset_wise {assets(500)}", 40_000, _frames(2000), {"rejax": "rejax_asset_wise_peer.py 500 2"}
    ),
    "IPPO with shared parameters": Race(SHARED, 323_200, _frames(16_160)),
    "IPPO with an MLP, in the general learner": Race(
        "learner.loop=general", 242_400, peers={SPREAD: "rejax_peer.py 1 96"}
    ),
    "MASAC": Race("algorithm=masac", 60_000, _frames(4000)),
    "MADDPG": Race("algorithm=maddpg", 80_000, _frames(8000)),
}
DIRECT_FRAMES = 160_000  # for each seed
# One update a batch, since only the buffer matters. 100,000 frames fill it.
FULL_BUFFER = "algorithm=isac", assets(50), _frames(100_000), "experiment.off_policy_n_optimizer_steps=1"


def measure(scratch: Path, python: Path) -> list[dict]:
    compile_kernels(scratch)
    rows = []
    for number, (work, race) in enumerate(RACES.items()):
        overrides = *COMMON, *race.overrides.split()
        ours = rate(run(scratch / f"ours_{number}", *overrides, _frames(race.frames))[1])
        for name, command in race.peers.items():
            rows.append(row(work, RATE, ours, name, peer(python, *command.split())[0]))
        if race.stock:
            stock = run(scratch / f"stock_{number}", *overrides, "learner.loop=stock", *race.stock.split())[1]
            rows.append(row(work, RATE, ours, "BenchMARL's loop", rate(stock)))
    memory = run(scratch / "memory", *COMMON, *FULL_BUFFER)[0].megabytes
    return [*rows, _direct(scratch / "direct", python), row("ISAC, 50 assets, full buffer, peak memory", "MB", memory)]


def _direct(folder: Path, python: Path) -> dict:
    sweep(folder, *COMMON, "algorithm=direct", _frames(DIRECT_FRAMES), f"seed=range({GRID_RUNS})")
    ours = GRID_RUNS * DIRECT_FRAMES / training_seconds(folder)  # the seeds train as one batch, and share its time
    theirs = peer(python, "jax_direct_peer.py", GRID_RUNS)[0]
    return row(f"Direct, {GRID_RUNS} seeds", RATE, ours, "JAX, vmapped", theirs)
