"""The `device` setting, with no GPU: a GPU's run is one whose stored settings say so."""

import json

import pytest
import torch
import yaml

from benchmarl_pm import InputError, evaluate, predict
from benchmarl_pm.cli import main
from benchmarl_pm.core import integrity
from benchmarl_pm.core.configuration import compose
from benchmarl_pm.pipeline.job import resume
from benchmarl_pm.results import folder as run_folder
from benchmarl_pm.sweeps.grid import run_grid
from benchmarl_pm.training import planning
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.resources import with_buffer_device
from tests.making import MARKET, TINY, launch_bare, weights
from tests.pipeline.test_resume import interrupted

pytestmark = pytest.mark.usefixtures("no_reports")

ABSENT = "cuda:99"
CHECKPOINTED = (*TINY, "experiment.checkpoint_interval=100")


def store_device(folder, device):
    """As if the run had begun on `device`."""
    settings = yaml.safe_load((folder / "config.yaml").read_text()) | {"device": device}
    settings["experiment"] |= {"sampling_device": device, "train_device": device}
    identity = json.loads((folder / "run.json").read_text()) | {"settings": run_folder._digest(settings)}
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))
    (folder / "run.json").write_text(json.dumps(identity))
    integrity.record(folder, [folder / "config.yaml", folder / "run.json"])


@pytest.mark.parametrize(
    ("override", "loop", "devices"),
    [
        ("seed=0", "general", ("cuda:1", "cuda:1", "cuda:1")),
        ("seed=0", "stock", ("cuda:1", "cuda:1", "cpu")),
        ("experiment.buffer_device=cuda:0", "stock", ("cuda:1", "cuda:1", "cuda:0")),
        ("experiment.sampling_device=cpu", "general", ("cpu", "cuda:1", "cuda:1")),
    ],
)
def test_benchmarl_s_devices_follow_it_unless_set(override, loop, devices):
    config = TrainingConfig.from_settings(compose(["algorithm=isac", "device=cuda:1", override]))
    experiment = with_buffer_device(config.experiment, loop)
    assert (experiment.sampling_device, experiment.train_device, experiment.buffer_device) == devices


@pytest.mark.parametrize("device", [ABSENT, "gpu", *["mps"] * (not torch.backends.mps.is_available())])
def test_a_device_that_is_not_there_is_named_before_anything_is_written(tmp_path, device):
    with pytest.raises(InputError, match=rf"^device={device}\b.{{,250}}$"):
        launch_bare(*TINY, f"device={device}", folder=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_it_changes_neither_a_classical_run_nor_its_folder(tmp_path):
    words = [*MARKET, "algorithm=equal_weight"]
    assert run_grid([[f"device={ABSENT}"]], words, tmp_path) == run_grid([[]], words, tmp_path)
    (metrics,) = tmp_path.glob("*/metrics.json")
    assert "device has no effect" in metrics.read_text()


def test_a_gpu_s_run_is_resumed_evaluated_and_predicted_from_without_one(tmp_path, monkeypatch):
    words, run = (*CHECKPOINTED, "algorithm=isac"), tmp_path / "run"
    whole = launch_bare(*words, folder=tmp_path / "whole")
    frames = interrupted(run, monkeypatch, 1, *words)
    store_device(run, ABSENT)
    with pytest.raises(InputError, match="--device cpu"):
        resume(run)
    monkeypatch.setattr("benchmarl_pm.cli.own_process", lambda: None)
    main(["resume", str(run), "--device", "cpu"])
    assert frames == [100, 200]
    assert weights(run).equals(weights(tmp_path / "whole"))
    assert evaluate(run, out=tmp_path / "again")["test"] == whole["test"]
    assert predict(run, "device=cpu", date="2015-03-02").weights.equals(
        predict(tmp_path / "whole", date="2015-03-02").weights
    )


@pytest.mark.parametrize("begins_compiled", [True, False])
def test_ppo_moves_between_the_cpu_s_learner_and_the_gpu_s(tmp_path, monkeypatch, begins_compiled):
    words = *CHECKPOINTED, "experiment.on_policy_minibatch_size=50"
    monkeypatch.setattr(planning, "compiled_covers", lambda *_: begins_compiled)
    frames = interrupted(tmp_path, monkeypatch, 1, *words)
    store_device(tmp_path, ABSENT)
    monkeypatch.setattr(planning, "compiled_covers", lambda *_: not begins_compiled)
    launch_bare(*words, "device=cpu", folder=tmp_path)
    last = torch.load(tmp_path / "training/checkpoints/checkpoint_200.pt")
    assert frames == [100, 200]
    assert last["optimizers"][0]["state"][0]["step"] == 8  # two batches of two epochs of two minibatches
