"""Every feature, small and large, through the command line and through Python."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.processes import rate, row, run, sweep, timed

from benchmarl_pm import evaluate, launch, predict
from benchmarl_pm.results.comparison import compare


def assets(count: int) -> str:
    return f"task.tickers=[{','.join(f'S{number}' for number in range(count))}]"


FAST, DIRECT = "experiment.max_n_frames=80800", "preset=recommended protocol.seeds=1"
INTRADAY = "data.interval=15m task.history_days=10 task.train=[2014-01-01,2014-09-30]"
INTRADAY += " task.validation=[2014-10-01,2014-12-31] task.test=[2015-01-01,2015-12-31]"
ASSET_WISE = "model=layers/asset_wise experiment.max_n_frames=20000 task.test=[2015-01-01,2015-12-31]"
WIDE = "model.num_cells=[256,256,100] critic_model.num_cells=[256,256,100]"
SPECIALISTS = "task.specialists=[[S0,S1,S2],[S3,S4,S5]] task.reward=[dsr,log_return] task.lookback=[20,60]"
MANY = "data=synthetic experiment.max_n_frames=8080 diversity=correlation,tv diversity.weight=range(0,1,0.1)"
MANY += " seed=range(4) hydra/launcher=joblib"
CASES = {
    "IPPO: 2 agents, 11 assets, 8 years": FAST,
    "16 agents": "experiment.max_n_frames=24240 task.n_agents=16",
    "6 assets": f"{FAST} {assets(6)}",
    "110 assets": f"experiment.max_n_frames=24240 {assets(110)}",
    "500 assets": f"experiment.max_n_frames=8080 {assets(500)}",
    "3 years": f"{FAST} task.train=[2011-01-01,2013-12-31]",
    "30 years": f"{FAST} task.train=[1984-01-01,2013-12-31]",
    "15-minute bars, hourly decisions": f"{FAST} {INTRADAY} task.rebalance=4",
    "Layers of 256, 256 and 100": f"experiment.max_n_frames=24240 {WIDE}",
    "Monthly decisions, with a lag": f"{FAST} task.rebalance=monthly task.execution_lag=1",
    "Features, cash and partial moves": f"{FAST} task.features=[macd,rsi_14] task.cash=true task.trade_rate=0.2",
    "A mixed team of specialists": f"{FAST} {assets(6)} {SPECIALISTS} task.combine=sharpe",
    "diversity=distance": f"{FAST} diversity=distance",
    "Asset-wise IPPO, 50 assets": f"{ASSET_WISE} {assets(50)}",
    "Asset-wise IPPO, 500 assets": f"{ASSET_WISE} {assets(500)}",
    "Direct, MLP, daily": "algorithm=direct experiment.max_n_frames=80000",
    "Recommended preset, 50 assets": f"{DIRECT} {assets(50)}",
    "Recommended preset, 500 assets": f"{DIRECT} {assets(500)}",
}


def compile_kernels(scratch: Path) -> None:
    """They are cached, so that no later run's time includes this."""
    for model in "mlp", "gru", "asset_wise":
        launch(
            "data=synthetic", f"model=layers/{model}", "experiment.max_n_iters=1", folder=scratch / f"warm-up {model}"
        )


def measure(scratch: Path) -> list[dict]:
    compile_kernels(scratch)
    rows = []
    for number, (work, case) in enumerate(CASES.items()):
        overrides = "data=synthetic", *case.split()
        timing, metrics = run(scratch / f"command_{number}", *overrides)
        python = _seconds(launch, *overrides, folder=scratch / f"python_{number}")
        rows.append(row(work, "frames/s", rate(metrics)))
        rows.append(row(f"{work}, all but training", "s", timing.seconds - metrics["training"]["seconds"]))
        rows += _interfaces(work, timing.seconds, python, timing.megabytes)

    learner = scratch / "command_0"
    sweep(scratch / "many", *MANY.split())
    commands = {
        "evaluate": (
            ["evaluate", learner, "task.cost_bps=5", "--out", scratch / "a"],
            evaluate,
            learner,
            "task.cost_bps=5",
        ),
        "predict": (["predict", learner], predict, learner),
        "report over 80 runs": (
            ["report", scratch / "many", "--out", scratch / "b"],
            compare,
            [scratch / "many"],
            scratch / "c",
        ),
    }
    for work, (words, function, *arguments) in commands.items():
        timing = timed(sys.executable, "-m", "benchmarl_pm", *words)
        options = {"out": scratch / "d"} if function is evaluate else {}
        rows += _interfaces(work, timing.seconds, _seconds(function, *arguments, **options), timing.megabytes)
    return [*rows, row("--help", "s", timed(sys.executable, "-m", "benchmarl_pm.run", "--help").seconds)]


def _interfaces(work: str, command: float, python: float, megabytes: float) -> list[dict]:
    return [
        row(f"{work}, command line", "s", command),
        row(f"{work}, from a running Python", "s", python),
        row(f"{work}, peak memory", "MB", megabytes),
    ]


def _seconds(function: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start
