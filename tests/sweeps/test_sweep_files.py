import math
from pathlib import Path

import pytest
import yaml

from benchmarl_pm.core.configuration import compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.pipeline.plan import Plan, learns
from benchmarl_pm.pipeline.strategies import strategy_of
from benchmarl_pm.results.folder import flatten
from benchmarl_pm.sweeps.launching import parsed
from benchmarl_pm.sweeps.sweep import run_sweep
from benchmarl_pm.sweeps.sweep_file import read_sweep
from tests.sweeps.commands import SMALL, SWEEPS, finished, metrics, settings

RUNS = {"bayesian": 40, "diversity": 80, "hierarchy": 864, "hyperparameters": 96}
COMMAND = ["${interpreter}", "-m", "benchmarl_pm.run", *SMALL, "algorithm=momentum", "${args_no_hyphens}"]


def written(folder, **changes):
    sweep = {"method": "grid", "metric": {"name": "objective", "goal": "maximize"}, "command": COMMAND}
    sweep["parameters"] = {"algorithm.top_k": {"values": [1, "null"]}}
    (folder / "mine.yaml").write_text(yaml.safe_dump(sweep | changes))
    return folder / "mine.yaml"


@pytest.mark.parametrize("file", sorted(SWEEPS.glob("*.yaml")), ids=lambda file: file.stem)
def test_a_shipped_file_states_its_size(file):
    sweep = yaml.safe_load(file.read_text())
    swept = [override for override in parsed(read_sweep(file)) if override.is_sweep_override()]
    runs = sweep.get("run_cap") or math.prod(len(list(override.sweep_iterator())) for override in swept)
    assert runs == RUNS[file.stem]
    assert sweep["description"].startswith(f"{runs} runs")


@pytest.mark.parametrize("file", sorted(SWEEPS.glob("*.yaml")), ids=lambda file: file.stem)
def test_every_value_of_a_shipped_file_is_valid_as_an_agent_passes_it(file):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

    from benchmarl_pm.training.config import TrainingConfig

    sweep = yaml.safe_load(file.read_text())
    choices = {
        key: each.get("values") or [each[end] for end in ("value", "min", "max") if end in each]
        for key, each in sweep["parameters"].items()
    }
    for turn in range(max(map(len, choices.values()))):
        trial = {key: values[turn % len(values)] for key, values in choices.items()}
        words = create_sweep_command_args({"args": {key: {"value": value} for key, value in trial.items()}})
        found = compose([*sweep["command"][4:-1], *words["args_no_hyphens"], "data=synthetic"])
        flat = flatten(found) | {"diversity": found["diversity"]["measure"]}
        assert {key: flat[key] for key in trial} == {key: yaml.safe_load(str(value)) for key, value in trial.items()}
        plan = Plan.of(found)
        if learns(found):
            training = TrainingConfig.from_settings(found)
            assert training.model.num_cells == training.critic_model.num_cells
        else:
            strategy_of(plan)


def test_a_grid_runs_under_the_files_name_and_the_command_line_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "conf/task").mkdir(parents=True)
    (tmp_path / "conf/task/own.yaml").write_text("defaults: [bigtech6]")
    parameters = {"algorithm.top_k": {"values": [1, "null"]}, "seed": {"min": 0, "max": 3}}
    file = written(tmp_path, parameters=parameters, command=[*COMMAND[:3], "--config-dir=conf", *COMMAND[3:]])
    best = run_sweep(file, ["seed=9", "task=own"])
    runs = finished(Path("runs/mine").absolute())
    found = [(each["algorithm"]["top_k"], each["seed"], each["task"]["name"]) for each in map(settings, runs)]
    assert found == [(1, 9, "own"), (None, 9, "own")]
    assert best == max(runs, key=lambda folder: metrics(folder)["objective"])


@pytest.mark.parametrize("method", ["bayes", "random"])
def test_a_search_draws_within_its_ranges(method, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    parameters = {
        "algorithm.lookback": {"min": 20, "max": 90},
        "task.cost_bps": {"min": 1.0, "max": 2.0},
        "task.impact": {"min": 1e-6, "max": 1e-5, "distribution": "log_uniform_values"},
        "task.tickers": {"values": [["A", "B", "C"], ["D", "E", "F"]]},
    }
    run_sweep(written(tmp_path, method=method, run_cap=2, parameters=parameters), [], tmp_path / "out")
    runs = [flatten(settings(folder)) for folder in finished(tmp_path / "out")]
    assert len(runs) == 2
    for run in runs:
        assert run["task.tickers"] in parameters["task.tickers"]["values"]
        assert all(each["min"] < run[key] < each["max"] for key, each in parameters.items() if "min" in each)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metric": {"name": "test/momentum/sharpe", "goal": "maximize"}}, "select on validation"),
        ({"metric": {"name": "objective"}}, "goal: maximize"),
        ({"method": "bayes"}, "needs `run_cap`"),
        ({"run_cap": 3}, "remove `run_cap`"),
        ({"method": "hyperband"}, "grid, bayes or random"),
        ({"command": ["python", "train.py"]}, "must list"),
        ({"command": [*COMMAND, "--config-dir", "conf"]}, "as one word"),
        ({"parameters": None}, "needs `parameters`"),
        ({"parameters": {"seed": {"values": [1, None]}}}, "in quotes"),
        ({"parameters": {"seed": {"min": 0.0, "max": 1.0}}}, "seed cannot be swept here"),
        ({"parameters": {"task": {"parameters": {"cost_bps": {"value": 1}}}}}, "task cannot be swept here"),
    ],
)
def test_a_file_that_cannot_run_here_says_why(changes, message, tmp_path):
    with pytest.raises(InputError, match=f"mine.yaml: .*{message}"):
        read_sweep(written(tmp_path, **changes))
