import pytest

from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.sweeps.grid import run_grid
from benchmarl_pm.sweeps.sweep import run_multirun
from tests.sweeps.commands import BRIEF, PYTHON, RUN, SMALL, call, finished, metrics, settings

pytestmark = pytest.mark.usefixtures("no_reports")

MOMENTUM = [*SMALL, "algorithm=momentum"]
STOPPER = """
import os, pathlib, signal
from benchmarl.experiment.callback import Callback

class Stopper(Callback):
    def on_batch_collected(self, batch):
        with pathlib.Path("batches").open("a") as batches:
            print(self.experiment.n_iters_performed, file=batches)
        if self.experiment.n_iters_performed == 2 and not pathlib.Path("stopped").exists():
            pathlib.Path("stopped").touch()
            os.kill(os.getpid(), signal.SIGKILL)
"""


def lines(text, start):
    return [line for line in text.splitlines() if line.startswith(start)]


def test_runs_are_named_by_their_settings_and_launched_once(tmp_path, capsys):
    runs = [
        ["algorithm=momentum", "task.tickers=[A, B, C]", "task.cost_bps=1"],
        ["algorithm=equal_weight"],
        ["task.tickers=[A,B,C]", "threads=1", "algorithm=momentum"],
    ]
    first, second, third = run_grid(runs, [*SMALL, "task.cost_bps=7"], tmp_path / "it's out")
    assert first == third != second
    assert [settings(folder)["algorithm"]["name"] for folder in (first, second)] == ["momentum", "equal_weight"]
    assert metrics(first)["terms"]["cost_bps"] == 7
    printed = capsys.readouterr()
    assert printed.out == ""
    assert len(lines(printed.err, "Done")) == 2


def test_failures_stop_nothing_and_are_listed(tmp_path):
    runs = [["algorithm.lookbak=9"], ["algorithm.lookback=1"], ["algorithm.lookback=9"]]
    with pytest.raises(RunError, match=r"(?s)2 of 3 runs failed.*no such setting.*lookbak=9.*equal to 2.*lookback=1"):
        run_grid(runs, MOMENTUM, tmp_path)
    assert [settings(folder)["algorithm"]["lookback"] for folder in tmp_path.iterdir()] == [9]


def test_a_finished_run_is_refused_once_its_config_file_has_changed(tmp_path):
    task = tmp_path / "mine/task/own.yaml"
    task.parent.mkdir(parents=True)
    task.write_text("defaults: [bigtech6, _self_]\ncost_bps: 1")
    grid = [["task=own", "data=synthetic", "algorithm=equal_weight"]], [], tmp_path / "out", tmp_path / "mine"
    run_grid(*grid)
    task.write_text("defaults: [bigtech6, _self_]\ncost_bps: 2")
    with pytest.raises(RunError, match=r"task\.cost_bps was 1"):
        run_grid(*grid)


@pytest.mark.parametrize(
    ("override", "message"),
    [("seed=1,2", "several values"), ("hydra/launcher=pbs", "hydra/launcher/pbs"), ("threads=0", "threads=0")],
)
def test_what_spoils_every_run_is_refused_at_once(override, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run_grid([MOMENTUM], [override], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_grid_whose_worker_was_killed_resumes_and_then_is_skipped_without_torch(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    (tmp_path / "stopper.py").write_text(STOPPER)
    grid = ["-m", *SMALL, *BRIEF, "learner.callbacks=[stopper.Stopper]", "hydra.sweep.dir=out"]
    killed = call([*RUN, *grid, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], tmp_path, code=1)
    assert "The same command goes on" in killed.stderr
    assert "Traceback" not in killed.stderr
    call([*RUN, *grid], tmp_path)
    assert (tmp_path / "batches").read_text().split() == ["0", "1", "2", "2"]
    again = call([PYTHON, "-X", "importtime", *RUN[1:], *grid], tmp_path)
    assert "1 of 1 runs already finished" in again.stderr
    modules = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert "pandas" in modules
    assert "torch" not in modules


def test_a_multirun_names_its_best_run_on_validation_and_then_its_failures(tmp_path):
    done = call([*RUN, "-m", *MOMENTUM, "algorithm.top_k=0,1,2,5", "hydra.sweep.dir=out"], tmp_path, code=1)
    sharpes = {folder: metrics(folder)["validation"]["momentum"]["sharpe"] for folder in finished(tmp_path / "out")}
    assert len(set(sharpes.values())) == 3
    assert lines(done.stdout, "Its folder") == [f"Its folder: {max(sharpes, key=sharpes.get)}"]
    assert lines(done.stderr, "Error") == ["Error: 1 of 4 runs failed:"]
    assert len(done.stderr.splitlines()) == 8


def test_optuna_maximises_past_failed_trials_and_repeats_no_run(tmp_path, capsys):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    search = [*MOMENTUM, "algorithm.top_k=0,1,5", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=9"]
    for launched in 2, 0:
        with pytest.raises(RunError, match="1 of 3 runs failed"):
            run_multirun(search, out=tmp_path)
        assert len(lines(capsys.readouterr().err, "Done")) == launched
    best = max(metrics(folder)["objective"] for folder in finished(tmp_path))
    assert f"best_value: {best}" in (tmp_path / "optimization_results.yaml").read_text()


def test_a_search_in_which_every_trial_fails_says_why(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    with pytest.raises(RunError, match="no such setting"):
        run_multirun([*MOMENTUM, "top=1,2", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2"], out=tmp_path)


@pytest.mark.parametrize("periods", ["null", "[2015-01-01,2015-03-31],[2015-04-01,2015-06-30]"])
def test_runs_that_share_no_validation_period_have_no_best(tmp_path, capsys, periods):
    dates = "task.train=null", f"task.validation={periods}", "task.test=[2015-07-01,2015-09-30]"
    assert run_multirun([*MOMENTUM, *dates], out=tmp_path) is None
    assert "share no validation period" in capsys.readouterr().out
