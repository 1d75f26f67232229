import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext

import pandas as pd
import pytest
import torch

from benchmarl_pm import InputError, RunError
from benchmarl_pm.pipeline.job import resume
from benchmarl_pm.spreadsheet import read_csv
from benchmarl_pm.training import checkpoint
from tests.making import TINY, command, launch_bare
from tests.market.cases import closes

# Episodes run across batches, so a checkpoint falls in the middle of one.
LONGER = (
    *TINY,
    "experiment.max_n_frames=1200",
    "experiment.checkpoint_interval=200",
    "experiment.evaluation_interval=200",
)
LONGER += ("task.episode_length=17", "experiment.on_policy_n_envs_per_worker=10", "learner.lr_final=0.0001")

# Runs the job, and sends it a signal at the nth time that a file with the given name is written but not yet in place.
SABOTAGE = """
import os, pathlib, runpy, signal, sys
name, nth, number = sys.argv.pop(1), int(sys.argv.pop(1)), int(sys.argv.pop(1))
signal.signal(signal.SIGINT, signal.default_int_handler)
replace = pathlib.Path.replace
def replace_or_die(self, target):
    global nth
    nth -= target.name.startswith(name)
    if not nth:
        os.kill(os.getpid(), number)
    return replace(self, target)
pathlib.Path.replace = replace_or_die
runpy.run_module("benchmarl_pm.run", run_name="__main__", alter_sys=True)
"""


def same_results(folder, other):
    return all(
        (folder / name).read_bytes() == (other / name).read_bytes() for name in ("weights.csv", "learning_curve.csv")
    )


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    launch_bare(*LONGER, folder=folder)
    return folder


@pytest.mark.parametrize(
    ("name", "nth", "number"),
    [
        ("prices", 1, signal.SIGKILL),
        ("checkpoint", 3, signal.SIGKILL),
        ("checkpoint", 2, signal.SIGINT),
        ("checkpoint", 5, signal.SIGTERM),
        ("metrics", 1, signal.SIGKILL),
    ],
)
def test_a_killed_run_moved_and_resumed_ends_the_same(uninterrupted, tmp_path, name, nth, number):
    words = [sys.executable, "-c", SABOTAGE, name, str(nth), str(int(number)), *LONGER, "hydra.run.dir=run"]
    killed = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path)
    assert killed.returncode == (130 if number == signal.SIGINT else -number)
    assert "Traceback" not in killed.stderr
    assert ("benchmarl-pm resume" in killed.stderr) == (number == signal.SIGINT)
    assert not (tmp_path / "run/metrics.json").exists()
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    resume(moved)
    assert same_results(moved, uninterrupted)
    assert not list(moved.rglob("*.partial"))


def interrupted(folder, monkeypatch, nth, *overrides):
    """Stops as by Ctrl-C just after the nth checkpoint, and returns the frames that are collected from then on."""
    add, frames = checkpoint.add, []

    def add_and_stop(content, place, count, keep):
        add(content, place, count, keep)
        frames.append(count)
        if len(frames) == nth:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "add", add_and_stop)
    with pytest.raises(KeyboardInterrupt):
        launch_bare(*overrides, folder=folder)
    return frames


@pytest.mark.parametrize(
    ("nth", "variant"),
    [
        (2, "algorithm=mappo learner.keep_best=true experiment.lr=0.01"),
        (2, "algorithm=direct model=layers/asset_wise learner.keep_best=true experiment.lr=0.01"),
        (15, "protocol=rolling protocol.windows=2 protocol.seeds=2 protocol.train_months=6 protocol.test_months=6"),
    ],
)
def test_other_learners_resume_exactly(tmp_path, monkeypatch, nth, variant):
    launch_bare(*LONGER, *variant.split(), folder=tmp_path / "whole")
    interrupted(tmp_path / "run", monkeypatch, nth, *LONGER, *variant.split())
    launch_bare(*LONGER, *variant.split(), folder=tmp_path / "run")  # the same command resumes too
    assert same_results(tmp_path / "run", tmp_path / "whole")


@pytest.mark.parametrize(
    "variant",
    [
        "algorithm=ippo",
        "algorithm=masac",
        "algorithm=iddpg experiment.exclude_buffer_from_checkpoint=false experiment.off_policy_memory_size=500",
    ],
)
def test_the_stock_loop_resumes_from_its_checkpoint(tmp_path, no_reports, monkeypatch, variant):
    words = *LONGER, "learner.loop=stock", "experiment.max_n_frames=600", *variant.split()
    frames = interrupted(tmp_path, monkeypatch, 2, *words)
    before = checkpoint.load(tmp_path / "training/checkpoints/checkpoint_400.pt")
    resume(tmp_path)
    after = checkpoint.load(tmp_path / "training/checkpoints/checkpoint_600.pt")
    assert frames[:3] == [200, 400, 600]
    assert list(read_csv(tmp_path / "learning_curve.csv")["frames"]) == list(range(100, 700, 100))
    assert after["optimizers"][0]["state"][0]["step"] == 1.5 * before["optimizers"][0]["state"][0]["step"]


def test_resume_reads_nothing_outside_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "groups.csv").write_text("ticker,group\nA,x\nB,x\nC,y\nD,y\n")
    (tmp_path / "cpi.csv").write_text("date,cpi\n2011-01-03,1\n2013-01-03,2\n")
    assert command("data", *TINY[:5], "--export", "prices.csv", module="benchmarl_pm").returncode == 0
    own = (
        *LONGER,
        "data=files",
        "data.path=prices.csv",
        "task.series=[cpi.csv]",
        "task.asset_groups=groups.csv",
        "task.specialists=[x,y]",
    )
    launch_bare(*own, folder="whole")
    interrupted(tmp_path / "run", monkeypatch, 1, *own)
    for path in tmp_path.glob("*.csv"):
        path.unlink()
    resume(tmp_path / "run")
    assert same_results(tmp_path / "run", tmp_path / "whole")


def test_a_full_disk_is_named_and_loses_nothing(uninterrupted, tmp_path, monkeypatch):
    interrupted(tmp_path, monkeypatch, 2, *LONGER)
    kept = tmp_path / "training/checkpoints/checkpoint_400.pt"
    content = kept.read_bytes()

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(content) // 2,) * 2)

    failed = command("resume", tmp_path, module="benchmarl_pm", preexec_fn=fill_disk)
    assert failed.returncode == 1
    assert "cannot write" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert sorted(kept.parent.iterdir()) == [kept.with_name("checkpoint_200.pt"), kept]
    assert kept.read_bytes() == content
    resume(tmp_path)
    assert same_results(tmp_path, uninterrupted)


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(RunError, match=r"cannot write .*file"):
        launch_bare(*TINY[:5], "algorithm=equal_weight", folder=tmp_path / "file/run")
    failed = command(*TINY[:5], "algorithm=equal_weight", "hydra.run.dir=file/run", cwd=tmp_path)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert "file/run" in failed.stderr


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"format": 1, "weights": Trap()}, tmp_path / "policy.pt")
    with pytest.raises(InputError, match="more than tensors"):
        checkpoint.load(tmp_path / "policy.pt")
    assert not (tmp_path / "sprung").exists()


def test_a_later_format_is_refused(uninterrupted, tmp_path):
    folder = shutil.copytree(uninterrupted, tmp_path / "run")
    (folder / "run.json").write_text('{"format": 2}')
    (folder / "checksums.json").unlink()
    with pytest.raises(InputError, match="has format 2"):
        resume(folder)


@pytest.mark.parametrize(("factor", "is_same"), [(1 + 4e-16, True), (1 + 1e-9, False)])
def test_prices_that_differ_in_their_last_bits_are_the_same_data(tmp_path, factor, is_same):
    prices = closes(dates=pd.bdate_range("2014-01-01", "2015-01-30"))
    first = launch_bare("algorithm=equal_weight", "task=custom", prices=prices, folder=tmp_path)
    assert not prices.equals(prices * factor)
    with nullcontext() if is_same else pytest.raises(InputError, match="other data"):
        again = launch_bare("algorithm=equal_weight", "task=custom", prices=prices * factor, folder=tmp_path)
        assert again["data"] == first["data"]
