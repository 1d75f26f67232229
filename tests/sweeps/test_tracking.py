import pandas as pd
import pytest
import yaml

from tests.sweeps.commands import BRIEF, PYTHON, RUN, SMALL, SWEEPS, call, finished, metrics, settings
from tests.sweeps.wandb_server import Server

WANDB = [PYTHON, "-m", "wandb"]


@pytest.fixture
def server():
    with Server() as server:
        yield server
        server.shutdown()


def online(server):
    return {"WANDB_MODE": "online", "WANDB_BASE_URL": server.url, "WANDB_API_KEY": "0" * 40}


def serve_trials(server, home, name, words, trials):
    """A shipped sweep, on other data by extra words in its command, through `wandb sweep` and `wandb agent`."""
    sweep = yaml.safe_load((SWEEPS / f"{name}.yaml").read_text())
    sweep["command"][-1:-1] = words
    (home / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    server.trials = list(trials)
    assert "me/benchmarl_pm/s1" in call([*WANDB, "sweep", "sweep.yaml"], home, **online(server)).stderr
    call([*WANDB, "agent", "--count", len(trials), "me/benchmarl_pm/s1"], home, **online(server))
    assert list(server.runs) == trials
    assert [run["sweep"] for run in server.runs.values()] == ["s1"] * len(trials)
    (folder,) = finished(home / "runs" / name)
    return folder


def curve(run, name):
    return [row[name] for row in run["history"] if name in row]


def assert_has_results(run, folder):
    found, headline = metrics(folder), metrics(folder)["headline"]
    assert run["exits"] == [0]
    assert run["summary"]["objective"] == found["objective"]
    assert run["summary"][f"test/{headline}/sharpe"] == found["test"][headline]["sharpe"]
    assert run["summary"]["synthetic"] is True
    assert run["config"]["settings"]["value"]["task"]["name"] == "bigtech6"
    wealth = curve(run, f"validation_wealth/{headline}")
    assert wealth[-1] == pytest.approx(1 + found["validation"][headline]["total_return"])
    figures = {key.removeprefix("figures/"): value for key, value in run["summary"].items() if "figures/" in key}
    assert figures.keys() == {path.stem for path in (folder / "figures").iterdir()} != set()
    assert all(run["files"][figure["path"]].startswith(b"\x89PNG") for figure in figures.values())


def test_each_trial_of_a_learner_is_one_run_even_if_its_folder_was_finished(server, tmp_path):
    folder = serve_trials(server, tmp_path, "hyperparameters", [*SMALL, *BRIEF], ["trained", "repeated"])
    assert settings(folder)["model"]["num_cells"] == settings(folder)["critic_model"]["num_cells"] == [128, 128, 128]
    for run in server.runs.values():
        assert_has_results(run, folder)
    assert curve(server.runs["trained"], "counters/total_frames") == [160, 320, 480]
    assert len(curve(server.runs["trained"], "eval/reward/episode_reward_mean")) == 3
    *during, final = curve(server.runs["trained"], "objective")
    assert len(set(during)) == 3 and during[-1] == final == metrics(folder)["objective"]
    rewards = pd.read_csv(folder / "learning_curve.csv")["train_reward"]
    assert curve(server.runs["repeated"], "learning_curve/train_reward") == pytest.approx(list(rewards))


def test_a_hierarchical_trial_is_one_run_and_the_local_sweep_finds_it_finished(server, tmp_path):
    folder = serve_trials(server, tmp_path, "hierarchy", SMALL, ["trial"])
    assert_has_results(server.runs["trial"], folder)
    parameters = yaml.safe_load(server.sweep)["parameters"]
    pinned = [f"{key}={each['values'][-1]}" for key, each in parameters.items()]
    local = call([PYTHON.with_name("benchmarl-pm"), "sweep", SWEEPS / "hierarchy.yaml", *SMALL, *pinned], tmp_path)
    assert "1 of 1 runs already finished" in local.stderr


def test_a_finished_grid_is_sent_once(server, tmp_path):
    grid = [*RUN, "-m", *SMALL, "algorithm=equal_weight", "hydra.sweep.dir=out"]
    call(grid, tmp_path, **online(server))
    assert not server.runs
    for _ in range(2):
        call([*grid, "wandb.enabled=true"], tmp_path, **online(server))
    (run,) = server.runs.values()
    assert_has_results(run, *finished(tmp_path / "out"))


def test_offline_wandb_and_tensorboard_in_a_reused_process(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    loggers = "experiment.loggers=[wandb,tensorboard]"
    call([*RUN, "-m", *SMALL, *BRIEF, loggers, "learner.loop=auto,stock", "hydra.sweep.dir=out"], tmp_path)
    assert len(finished(tmp_path / "out")) == 2
    for folder in finished(tmp_path / "out"):
        (record,) = folder.glob("**/offline-run-*/*.wandb")
        assert all(key in record.read_bytes() for key in (b"counters/total_frames", b"objective", b"figures/wealth"))
        board = events.EventAccumulator(str(min(folder.rglob("events.out.*"), key=lambda p: len(p.parts)).parent))
        assert [event.value for event in board.Reload().Scalars("counters_total_frames")] == [160, 320, 480]
