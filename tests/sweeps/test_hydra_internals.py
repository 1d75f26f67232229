"""What we rely on in Hydra's private parts, so that a new release which changes one fails here first."""

import re
from pathlib import Path

import pytest
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import RunMode

import benchmarl_pm
from benchmarl_pm.sweeps import hydra_internals
from benchmarl_pm.sweeps.launching import Multirun, parsed


def test_no_other_module_reaches_into_hydra():
    package = Path(benchmarl_pm.__file__).parent
    private = re.compile(r"hydra\._|\b_return_value")
    assert [path.name for path in package.rglob("*.py") if private.search(path.read_text())] == ["hydra_internals.py"]


def test_the_command_line_gives_only_the_options_that_were_typed():
    found = hydra_internals.command_line(["-m", "--config-dir", "mine", "seed=0,1"])
    given = {name: value for name, value in vars(found).items() if value}
    assert given == {"multirun": True, "config_dir": "mine", "overrides": ["seed=0,1"]}


def test_a_grid_varies_its_last_setting_fastest():
    runs = hydra_internals.combinations(parsed(["a=1,2", "b=x", "c=range(2)"]))
    assert [" ".join(run) for run in runs] == ["a=1 b=x c=0", "a=1 b=x c=1", "a=2 b=x c=0", "a=2 b=x c=1"]


def test_the_loader_finds_the_users_files_and_the_context_calls_back(tmp_path):
    for name in "ours", "theirs/size":
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "ours/config.yaml").write_text("seed: 1")
    (tmp_path / "theirs/size/big.yaml").write_text("cells: 9")
    Multirun.of([], tmp_path, None)  # sets Hydra's version, as every sweep does
    loader = hydra_internals.config_loader(tmp_path / "ours", tmp_path / "theirs")
    config = loader.load_configuration("config", ["+size=big"], RunMode.MULTIRUN)
    assert (config.seed, config.size.cells) == (1, 9)
    context = hydra_internals.context_of(loader, config)
    assert context.config_loader is loader
    context.callbacks.on_multirun_start(config=config, config_name="config")
    context.callbacks.on_multirun_end(config=config, config_name="config")


def test_a_jobs_result_carries_its_value_or_its_error():
    assert hydra_internals.completed(0.5).return_value == 0.5
    failed, error = JobReturn(status=JobStatus.FAILED), ValueError("no")
    failed.return_value = error
    assert hydra_internals.error_of(failed) is error


def test_a_search_launches_through_the_launcher_that_it_is_given(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")

    class Refusing:
        def launch(self, job_overrides, initial_job_idx):
            raise LookupError(list(job_overrides[0]))

    sweeper = Multirun.of(["hydra/sweeper=optuna", "hydra.sweeper.n_trials=1"], tmp_path, None).sweeper()
    hydra_internals.replace_launcher(sweeper, Refusing())
    with pytest.raises(LookupError, match="seed=7"):
        sweeper.sweep(["seed=choice(7)"])
