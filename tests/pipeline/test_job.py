import hashlib
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarl_pm import InputError, RunError
from benchmarl_pm.core import storage
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.spreadsheet import read_csv
from tests.making import MARKET, TINY, command, launch_bare, weights

CLASSICAL = (*MARKET, "algorithm=equal_weight")


def contents(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def test_the_main_job_from_the_command_line(tmp_path):
    done = command(*TINY, "task.cost_bps=10", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "training" in done.stderr
    assert "Warning" not in done.stderr
    (folder,) = (tmp_path / "runs").iterdir()
    metrics = json.loads((folder / "metrics.json").read_text(), parse_constant=pytest.fail)
    names = ["agent_0", "agent_1", "combined", "equal_weight", "benchmark"]
    assert list(metrics["validation"]) == list(metrics["test"]) == names
    assert all(done.stdout.count(f"\n{name} ") == 2 for name in names)
    assert (metrics["format"], metrics["training"]["frames"], metrics["data"]["source"]) == (1, 200, "synthetic")
    assert not list(folder.rglob("*.pkl"))

    # The files agree with each other and with the prices.
    held, returns = weights(folder), read_csv(folder / "returns.csv").set_index("date")
    made = LoadedTask.from_overrides(*MARKET)
    moves, book = made.inputs.market.returns[made.bars("test")], held.loc["combined"].to_numpy()
    np.testing.assert_allclose(book, (held.loc["agent_0"] + held.loc["agent_1"]) / 2)
    grown = book * (1 + moves)
    before = np.vstack([np.full(5, 0.2), (grown / grown.sum(1, keepdims=True))[:-1]])
    np.testing.assert_allclose(returns["combined"], (book * moves).sum(1) - 0.001 * abs(book - before).sum(1))
    assert list(held.loc["combined"].index[1:]) == list(returns.index[:-1])
    assert metrics["test"]["combined"]["sharpe"] == pytest.approx(
        returns["combined"].mean() / returns["combined"].std() * 252**0.5
    )


# Each kind of actor (Gaussian, deterministic, direct) meets each kind of model, and every algorithm appears.
PAIRS = "ippo/mlp mappo/gru isac/lstm masac/asset_wise iddpg/gru maddpg/mlp maddpg/asset_wise direct/lstm direct/mlp"


@pytest.mark.parametrize(("algorithm", "model"), [pair.split("/") for pair in f"{PAIRS} direct/asset_wise".split()])
def test_a_learner_s_saved_policy_earns_what_it_did_in_validation(tmp_path, algorithm, model):
    batch = "experiment.evaluation_interval=100"
    found = launch_bare(
        *TINY,
        f"algorithm={algorithm}",
        f"model=layers/{model}",
        batch,
        "task.test=[2015-01-01,2015-01-20]",
        "task.validation=[2014-12-10,2014-12-31]",
        folder=tmp_path,
    )
    first, last = read_csv(tmp_path / "learning_curve.csv")["validation_reward"]
    assert first != last
    # Validation in training and the backtest of the saved weights are two ways to one figure.
    assert found["objective"] == pytest.approx(last, abs=2e-5)
    assert found["diversity"]["tv"] > 0


@pytest.mark.parametrize("loop", ["auto", "stock"])
def test_the_same_seed_gives_the_same_weights(tmp_path, loop):
    for name, seed in ("a", 5), ("b", 5), ("c", 6):
        launch_bare(*TINY, f"seed={seed}", f"learner.loop={loop}", folder=tmp_path / name)
    a, b, c = ((tmp_path / name / "weights.csv").read_bytes() for name in "abc")
    assert a == b != c


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task.cots_bps=5", "task.cots_bps.*no such setting"),
        ("+task.cots_bps=5", "task.cots_bps is not a setting"),
        ("+experiment.gama=1", "experiment.gama is not a setting"),
        ("+sed=1", "sed is not a setting"),
        ("task=nothing", "Available options"),
        ("data=sample task.tickers=[AAPL,MSFTT,KO] task.benchmark=null task.vix=null", "MSFTT.*did you mean MSFT"),
        ("task.tickers=[true,A,B]", "put it in quotes"),
        ("task.validation=[2014-01-01,2014-12-31]", "task.train.*overlap"),
        ("task.history_days=20", "too little history"),
        ("task.rebalance=wekly", "task.rebalance='wekly'"),
        ("task.rate=^IRX", "needs quotes"),
        ("task.cost_bps=-1", "task.cost_bps"),
        ("task.n_agents=17", "task.n_agents=17.*16"),
        ("task.reward=[dsr]", "lists 1 agents"),
        ("task.reward=sharp", "choose one of dsr, log_return"),
        ("task.features=[rsi]", "rsi"),
        ("diversity.weight=1.5", "diversity.weight"),
        ("algorithm=qmix", "needs discrete actions"),
        ("experiment.on_policy_minibatch_size=0", "above 0"),
        ("experiment.on_policy_n_envs_per_worker=7", "not a multiple"),
        ("experiment.evaluation_interval=7", "not a multiple"),
        ("experiment.loggers=[cvs]", "cvs"),
        ("experiment.train_device=cuda:7", "cuda:7"),
        ("model.num_cells=[0]", "num_cells"),
        ("algorithm=isac learner.normalize_advantage=true", "PPO alone"),
        ("algorithm=isac experiment.off_policy_memory_size=100000000000", "needs about .* GB"),
        ("protocol=rolling", "only 0 fit"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        launch_bare(*TINY, *overrides.split(), folder=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("loop", ["auto", "stock"])
def test_a_loss_that_is_not_finite_stops_the_run(tmp_path, loop):
    with pytest.raises(RunError, match=r"diverged: .* is not finite"):
        launch_bare(*TINY, "experiment.lr=1e30", f"learner.loop={loop}", folder=tmp_path)
    assert not (tmp_path / "metrics.json").exists()


@pytest.mark.parametrize("override", ["task.cots=1", "task.test=[2014-01-01,2015-01-01]", "a b"])
def test_the_command_line_fails_briefly(tmp_path, override):
    done = command(*CLASSICAL, override, cwd=tmp_path)
    assert done.returncode == 1
    assert "Error: " in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.glob("runs/*"))


def test_help_and_classical_runs_never_import_torch(tmp_path):
    script = "import runpy, sys\ntry: runpy.run_module('benchmarl_pm.run', run_name='__main__', alter_sys=True)\n"
    script += "finally: print('loaded:', {'torch', 'wandb', 'numba'} & set(sys.modules))"
    for words in ["--help"], [*MARKET, "algorithm=hierarchical"]:
        done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, cwd=tmp_path)
        assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "loaded: set()"), done.stderr


def test_a_folder_keeps_to_one_run(tmp_path):
    first = launch_bare(*CLASSICAL, folder=tmp_path)
    before = contents(tmp_path)
    assert launch_bare(*CLASSICAL, "threads=1", folder=tmp_path) == first
    with pytest.raises(InputError, match=r"other settings: task\.cost_bps was 0"):
        launch_bare(*CLASSICAL, "task.cost_bps=1", folder=tmp_path)
    with pytest.raises(InputError, match="other data"):
        launch_bare(*CLASSICAL, "data.seed=1", folder=tmp_path)
    assert contents(tmp_path) == before


def test_a_folder_of_the_user_s_files_is_left_alone(tmp_path):
    (tmp_path / "returns.csv").write_text("mine")
    with pytest.raises(InputError, match="not a run folder"):
        launch_bare(*CLASSICAL, folder=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_locked_folder_is_refused(tmp_path):
    with storage.locked(tmp_path / ".lock", wait=False):
        done = command(*CLASSICAL, f"hydra.run.dir='{tmp_path}'")
    assert "in use by another process" in done.stderr
    assert not (tmp_path / "run.json").exists()


def test_the_objective_can_be_any_validation_metric(tmp_path):
    found = launch_bare(*CLASSICAL, "objective=calmar", folder=tmp_path)
    assert found["objective"] == found["validation"]["equal_weight"]["calmar"]


ROLLING = (*TINY, "protocol=rolling", "protocol.seeds=3", "protocol.windows=3", "protocol.train_months=12")
ROLLING += ("protocol.validation_months=6", "protocol.test_months=6", "experiment.lr=0.01")


def test_rolling_windows(tmp_path):
    found = launch_bare(*ROLLING, folder=tmp_path)
    windows, returns = read_csv(tmp_path / "windows.csv"), read_csv(tmp_path / "returns.csv").set_index("date")
    chosen = windows[windows["chosen"]]
    assert list(chosen.index) == list(windows.groupby("window")["objective"].idxmax())
    assert list(chosen["test"]) == ["2013-07-01 to 2013-12-31", "2014-01-01 to 2014-06-30", "2014-07-01 to 2014-12-31"]
    stitched = [(1 + returns.loc[slice(*span.split(" to ")), "combined"]).prod() - 1 for span in chosen["test"]]
    # The table tests each seed from equal weights. In the run, later windows' agents observe the holdings left to them.
    assert stitched[0] == pytest.approx(chosen["total_return"].iloc[0])
    misses = (windows["total_return"] - np.repeat(stitched, 3)).abs()
    assert misses[windows["chosen"]].max() < 1e-4 < misses[~windows["chosen"]].min()
    assert found["windows"]["mean"]["sharpe"] == pytest.approx(chosen["sharpe"].mean())
    assert found["training"]["frames"] == 9 * 200
    # Later windows validate on dates that are reported as test, so they have no say in the objective.
    assert found["objective"] == pytest.approx(chosen["objective"].iloc[0])

    def actor(window, seed):
        stored = torch.load(tmp_path / f"training/window_{window}_seed_{seed}/checkpoints/checkpoint_200.pt")
        return torch.cat([v.flatten() for v in stored["weights"]["agent_0"].values() if torch.is_tensor(v)])

    for seed in range(3):
        assert np.argmin([(actor(1, seed) - actor(0, parent)).norm() for parent in range(3)]) == chosen["seed"].iloc[0]


def test_rolling_windows_that_stop_for_a_long_test(tmp_path):
    found = launch_bare(*ROLLING, "protocol.long_test=true", "protocol.seeds=1", folder=tmp_path)
    terms = found["terms"]
    assert (terms["validation"]["last"], terms["test"]["first"], terms["test"]["last"]) == (
        "2014-06-30",
        "2015-01-01",
        "2015-04-30",
    )
    assert found["objective"] == pytest.approx(pd.read_csv(tmp_path / "windows.csv")["objective"].iloc[-1])
