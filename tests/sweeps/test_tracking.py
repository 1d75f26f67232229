import os
from contextlib import contextmanager
from unittest import mock

import pandas as pd
import pytest
import wandb
import yaml
from benchmarl.experiment import Callback

import benchmarl_pm as pm
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.pipeline.job import resume
from tests.making import MARKET, TINY, launch_bare, weights, without_reports
from tests.sweeps.commands import PYTHON, SMALL, SWEEPS, call, finished, metrics
from tests.sweeps.wandb_server import Server

WANDB = [PYTHON, "-m", "wandb"]
THREE_BATCHES = (
    *TINY,
    "task.validation=[2014-11-01,2014-11-20]",
    "task.benchmark=null",
    "task.vix=null",
    "experiment.max_n_frames=300",
    "experiment.evaluation_interval=100",
)
INTERRUPTED = f"learner.callbacks=[{__name__}.Interrupter]", "experiment.checkpoint_interval=200"


@pytest.fixture
def server():
    with Server() as server:
        yield server
        server.shutdown()


def online(server):
    return {"WANDB_MODE": "online", "WANDB_BASE_URL": server.url, "WANDB_API_KEY": "0" * 40}


@pytest.fixture
def session(server, tmp_path):
    """W&B as a new process would find it, with these variables. It reaches nothing but `server`."""

    @contextmanager
    def start(**variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
        own = {f"WANDB_{kind}_DIR": str(tmp_path / ".wandb") for kind in ("CONFIG", "CACHE", "DATA")}
        own |= {"WANDB_ERROR_REPORTING": "false", "WANDB_CONSOLE": "off", "WANDB_SILENT": "true"}
        own |= {"WANDB__DISABLE_STATS": "true", "WANDB__DISABLE_META": "true", "WANDB_DISABLE_GIT": "true"}
        wandb.teardown()
        with mock.patch.dict(os.environ, inherited | own | online(server) | variables, clear=True), without_reports():
            try:
                yield
            finally:
                wandb.teardown()

    return start


class Interrupter(Callback):
    """Stops a training in its fourth batch, once for each folder: two batches after its checkpoint."""

    def on_batch_collected(self, batch):
        mark = self.experiment.folder_name / "interrupted"
        if self.experiment.total_frames == 400 and not mark.exists():
            mark.touch()
            raise KeyboardInterrupt


def curve(run, name):
    return [row[name] for row in run["history"] if name in row]


def assert_has_curve(run, table, section="learning_curve"):
    rows = [row for row in run["history"] if f"{section}/train_reward" in row]
    sent = pd.DataFrame({column: [row.get(f"{section}/{column}") for row in rows] for column in table})
    assert sent["frames"].is_monotonic_increasing
    sent = sent.drop_duplicates("frames", keep="last", ignore_index=True)
    pd.testing.assert_frame_equal(sent, table.reset_index(drop=True), check_dtype=False)
    assert {"entropy", "kl", "train_likeness", "validation_turnover"} < set(table)


def assert_has_results(run, folder):
    found, headline = metrics(folder), metrics(folder)["headline"]
    assert run["exits"][-1] == 0
    assert run["summary"]["objective"] == found["objective"]
    assert run["summary"][f"test/{headline}/sharpe"] == found["test"][headline]["sharpe"]
    assert run["summary"]["synthetic"] is True
    assert run["config"]["settings"]["value"]["data"]["source"] == "synthetic"
    wealth = curve(run, f"validation_wealth/{headline}")
    assert wealth[-1] == pytest.approx(1 + found["validation"][headline]["total_return"])


def test_an_agent_s_trial_is_one_run_and_the_local_sweep_finds_it_finished(server, tmp_path):
    sweep = yaml.safe_load((SWEEPS / "hierarchy.yaml").read_text())
    sweep["command"][-1:-1] = SMALL
    (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    server.trials = ["trial"]
    assert "me/benchmarl_pm/s1" in call([*WANDB, "sweep", "sweep.yaml"], tmp_path, **online(server)).stderr
    call([*WANDB, "agent", "--count", 1, "me/benchmarl_pm/s1"], tmp_path, **online(server))

    (folder,), (run,) = finished(tmp_path / "runs/hierarchy"), server.runs.values()
    assert (list(server.runs), run["sweep"], run["exits"], server.artifacts) == (["trial"], "s1", [0], {})
    assert_has_results(run, folder)
    figures = {key.removeprefix("figures/"): value for key, value in run["summary"].items() if "figures/" in key}
    assert figures.keys() == {path.stem for path in (folder / "figures").iterdir()} != set()
    assert all(run["files"][figure["path"]].startswith(b"\x89PNG") for figure in figures.values())

    pinned = [f"{key}={each['values'][-1]}" for key, each in sweep["parameters"].items()]
    local = call([PYTHON.with_name("benchmarl-pm"), "sweep", SWEEPS / "hierarchy.yaml", *SMALL, *pinned], tmp_path)
    assert "1 of 1 runs already finished" in local.stderr


def test_each_trial_of_a_learner_gets_every_curve_even_if_its_folder_was_finished(server, session, tmp_path):
    folder = tmp_path / "run"
    for trial in "trained", "repeated":
        with session(WANDB_SWEEP_ID="s1", WANDB_RUN_ID=trial):
            pm.launch(*THREE_BATCHES, "protocol.seeds=2", folder=folder)
    assert list(server.runs) == ["trained", "repeated"]
    table = pd.read_csv(folder / "learning_curve.csv")
    for run in server.runs.values():
        assert_has_results(run, folder)
        for seed, own in table.groupby("seed"):
            assert_has_curve(run, own.drop(columns=["window", "seed"]), f"learning_curve/window_0_seed_{seed}")
    assert curve(server.runs["trained"], "counters/total_frames") == [100, 200, 300] * 2
    *during, final = curve(server.runs["trained"], "objective")
    assert len(set(during)) == 6 and max(during[2], during[5]) == final


def test_a_resumed_trial_continues_its_run_and_leaves_a_policy_that_trades(server, session, tmp_path):
    folder = tmp_path / "run"
    with session(WANDB_SWEEP_ID="s1", WANDB_RUN_ID="trial"), pytest.raises(KeyboardInterrupt):
        pm.launch(*THREE_BATCHES, *INTERRUPTED, "experiment.max_n_frames=500", folder=folder)
    with session():
        resume(folder)
    assert list(server.runs) == ["trial"]
    assert_has_results(server.runs["trial"], folder)
    assert_has_curve(server.runs["trial"], pd.read_csv(folder / "learning_curve.csv"))

    artifact, download = server.artifacts["trial"], tmp_path / "download"
    assert (artifact["artifactTypeName"], artifact["artifactCollectionName"]) == ("model", "policy-trial")
    assert artifact["committed"] and "prices.parquet" not in artifact["files"]
    download.mkdir()
    for name, content in artifact["files"].items():
        (download / name).write_bytes(content)
    market = Inputs.open(folder).market
    prices = pd.DataFrame(market.close, market.dates, market.tickers)
    traded = pm.backtest(pm.load_policy(download), prices, test=("2015-01-01", "2015-04-30"))
    assert traded.weights("combined").to_numpy() == pytest.approx(weights(folder, "combined").to_numpy(), abs=1e-5)


def test_finished_runs_are_sent_once_and_grouped_by_all_but_their_seed(server, session, tmp_path):
    runs = {"a": [], "b": ["seed=1"], "c": ["task.cost_bps=7"], "d": ["wandb.name=mine", "wandb.tags=[x,2024]"]}
    with session(WANDB_TAGS="inherited"):
        launch_bare(*MARKET, "algorithm=equal_weight", folder=tmp_path / "a")
        assert not server.runs
        for name in [*runs, "a"]:
            launch_bare(*MARKET, "algorithm=equal_weight", "wandb.enabled=true", *runs[name], folder=tmp_path / name)
    a, b, c, d = server.runs.values()
    assert a["exits"] == [0]
    assert_has_results(a, tmp_path / "a")
    assert a["groupName"] == b["groupName"] == d["groupName"] != c["groupName"]
    assert a["groupName"].startswith("equal_weight-sector_pm-")
    assert [run["displayName"] for run in (b, d)] == [f"{a['groupName']}-seed1", "mine"]
    assert d["tags"] == ["algorithm=equal_weight", "task=sector_pm", "data=synthetic", "inherited", "x", "2024"]


def test_a_tag_that_wandb_would_refuse_is_named(tmp_path):
    with pytest.raises(pm.InputError, match=r"wandb\.tags\.0="):
        pm.launch(*MARKET, "algorithm=equal_weight", f"wandb.tags=[{'x' * 65}]", folder=tmp_path)


def test_offline_parts_of_a_run_share_its_id_in_the_stock_loop_with_tensorboard(session, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    folder, words = tmp_path / "run", ["experiment.loggers=[wandb,tensorboard]", "learner.loop=stock"]
    with session(WANDB_MODE="offline"):
        with pytest.raises(KeyboardInterrupt):
            pm.launch(*THREE_BATCHES, *INTERRUPTED, *words, "experiment.max_n_frames=400", folder=folder)
        resume(folder)
    first, second = sorted(folder.glob("wandb/offline-run-*/*.wandb"), key=lambda path: path.stat().st_mtime)
    assert first.name == second.name
    assert all(key in second.read_bytes() for key in (b"learning_curve/kl", b"objective", b"policy.pt"))
    board = events.EventAccumulator(str(min(folder.rglob("events.out.*"), key=lambda p: len(p.parts)).parent))
    assert [event.value for event in board.Reload().Scalars("counters_total_frames")][-2:] == [300, 400]
