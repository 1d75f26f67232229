"""Seeds that train as one batch, in one run and across a grid."""

import resource

import numpy as np
import psutil
import pytest
from benchmarl.experiment import Callback

from benchmarl_pm import RunError
from benchmarl_pm.core import storage
from benchmarl_pm.pipeline.job import resume
from benchmarl_pm.spreadsheet import read_csv
from benchmarl_pm.sweeps.grid import run_grid
from benchmarl_pm.training import checkpoint, resources
from benchmarl_pm.training.experiment import PortfolioExperiment
from tests.making import TINY, launch_bare, weights
from tests.sweeps.commands import finished, settings

pytestmark = pytest.mark.usefixtures("no_reports")

DIRECT = [*TINY, "algorithm=direct", "task.n_agents=1", "experiment.lr=0.02", "experiment.checkpoint_interval=100"]
TWO_WINDOWS = ["protocol=expanding", "protocol.validation_months=2", "protocol.test_months=2"]
SEEDS = [["seed=0"], ["seed=1"], ["seed=2"]]


@pytest.fixture
def batches(monkeypatch):
    """The seeds of each training loop that runs."""
    seen, loop = [], PortfolioExperiment._collection_loop

    def noting(self):
        seen.append([each.seed for each in self.learner.experiments])
        loop(self)

    monkeypatch.setattr(PortfolioExperiment, "_collection_loop", noting)
    return seen


class Idle(Callback):
    pass


def test_a_grid_s_seeds_train_together_through_an_interruption_and_end_as_they_would_alone(
    tmp_path, batches, monkeypatch, capsys
):
    add = checkpoint.add

    def add_and_stop(content, folder, frames, keep):
        add(content, folder, frames, keep)
        if folder.parent.name == "window_1_seed_2" and frames == 100:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "add", add_and_stop)
    with pytest.raises(KeyboardInterrupt):
        run_grid(SEEDS, [*DIRECT, *TWO_WINDOWS], tmp_path / "grid")
    resume(next(folder for folder in (tmp_path / "grid").iterdir() if settings(folder)["seed"] == 0))
    folders = run_grid(SEEDS, [*DIRECT, *TWO_WINDOWS], tmp_path / "grid")
    assert batches == [[0, 1, 2], [0, 1, 2], [0], [1, 2]]
    assert capsys.readouterr().err.count("Done seed=") == 2

    alone = tmp_path / "alone"
    launch_bare(*DIRECT, *TWO_WINDOWS, "seed=1", folder=alone)
    np.testing.assert_allclose(weights(folders[1]), weights(alone), atol=1e-5)
    assert np.abs(weights(folders[2]) - weights(alone)).max(axis=None) > 0.01
    files = [{path.relative_to(folder) for path in folder.rglob("*")} for folder in (folders[1], alone)]
    assert files[0] == files[1]
    series = "training/window_1_seed_1/logs/scalars/counters_total_frames.csv"
    assert (folders[1] / series).read_text() == (alone / series).read_text() == "0,100.0\n1,200.0\n"


def test_a_seed_that_diverges_or_is_locked_fails_alone(tmp_path, batches, monkeypatch):
    words, collected = [*TINY, "learner.loop=general"], PortfolioExperiment.batch_collected

    def seed_one_diverges(self, batch):
        collected(self, batch)
        batch["next", "agent_0", "reward"] *= np.nan if self.seed == 1 else 1

    monkeypatch.setattr(PortfolioExperiment, "batch_collected", seed_one_diverges)
    with pytest.raises(RunError, match="diverged"):
        run_grid([["seed=1"]], words, tmp_path)
    (folder,) = tmp_path.iterdir()
    with storage.locked(folder / ".lock", wait=False), pytest.raises(RunError, match=r"(?s)1 of 3.*in use"):
        run_grid(SEEDS, words, tmp_path)
    with pytest.raises(RunError, match=r"(?s)1 of 2 runs failed.*diverged.*seed=1"):
        run_grid([["seed=1"], ["seed=3"]], words, tmp_path)
    assert batches == [[1], [0, 2], [1, 3], [1], [3]]
    assert sorted(settings(folder)["seed"] for folder in finished(tmp_path)) == [0, 2, 3]


@pytest.mark.parametrize(
    "change", ["experiment.checkpoint_at_end=false", "data.seed=${seed}", f"learner.callbacks=[{__name__}.Idle]"]
)
def test_runs_train_once_and_alone_where_they_cannot_share(tmp_path, batches, change):
    run_grid(SEEDS[:2], [*DIRECT, change], tmp_path)
    assert batches == [[0], [1]]


def test_a_window_s_seeds_share_the_memory_there_is(tmp_path, batches, monkeypatch):
    monkeypatch.setattr(resources, "memory_needed", lambda *_: resources.memory_limit() // 10)
    launch_bare(*DIRECT, "seed=4", "protocol.seeds=3", folder=tmp_path)
    assert batches == [[4, 5], [6]]
    assert list(read_csv(tmp_path / "windows.csv")["seed"]) == [4, 5, 6]


def test_seeds_that_train_together_keep_few_files_open(tmp_path, batches):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    open_now = psutil.Process().num_fds()
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_now + 30, limits[1]))
    try:
        launch_bare(*DIRECT, "protocol.seeds=4", folder=tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert batches == [[0, 1, 2, 3]]
    assert len(list(tmp_path.glob("training/*/logs/scalars/**/*.csv"))) > 60
