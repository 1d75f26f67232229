"""The package as users get it: built, installed elsewhere, and run from another folder."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.making import MARKET, SHORT

ROOT = Path(__file__).parent.parent
PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"
OFFLINE = "--no-index", "--no-deps", "--no-build-isolation"
# The commands that import torch, and then BenchMARL's own Hydra app, in one process: the import is most of their time.
IN_ONE = """
import json, sys, hydra
from benchmarl_pm.cli import main

for sys.argv[1:] in json.loads(sys.argv[1]):
    main()
    print(end="\\0")
with hydra.initialize_config_module("benchmarl.conf", version_base=None):
    print(hydra.compose("config", ["algorithm=ippo", "task=portfolio/sample_pm"]).task.benchmark)
"""


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy, so that building leaves nothing in the checkout."""
    copy = tmp_path / "source"
    for folder in "benchmarl_pm", "conf", "hydra_plugins":
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / file, copy)
    return copy


def install(requirement, source):
    """Returns the options that run a command on the installed copy alone, from an empty folder."""
    site, work = source.parent / "site", source.parent / "work"
    call(*PIP, "install", *OFFLINE, "--target", site, requirement)
    shutil.rmtree(source)
    work.mkdir()
    options = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(site)}}
    conf = call(sys.executable, "-c", "from benchmarl_pm.core.configuration import CONF; print(CONF)", **options)
    assert Path(conf.strip()) == site / "benchmarl_pm" / "conf"
    for shipped, kept in (site / "benchmarl_pm/conf", ROOT / "conf"), (site / "benchmarl_pm", ROOT / "benchmarl_pm"):
        assert all((shipped / p.relative_to(kept)).exists() for p in kept.rglob("*.*") if "__pycache__" not in p.parts)
    return options


def test_a_wheel_serves_every_command(source):
    call(*PIP, "wheel", *OFFLINE, "--wheel-dir", source / "dist", source)
    options = install(next((source / "dist").glob("*.whl")), source)
    work, tool = options["cwd"], source.parent / "site/bin/benchmarl-pm"
    job = (
        "task=sample_pm",
        "task.test=[2015-01-01,2015-06-30]",
        "learner.loop=stock",
        *SHORT,
    )  # with no kernels to compile
    call(sys.executable, "-m", "benchmarl_pm.run", *job, "hydra.run.dir=first", **options)
    run = (work / "first").rename(work / "moved run")
    held = (run / "weights.csv").read_bytes()
    (run / "metrics.json").unlink()

    commands = [
        ["resume", str(run)],
        ["evaluate", str(run), "task.cost_bps=15", "--out", "dear"],
        ["predict", str(run), "--format", "json"],
    ]
    resumed, evaluated, predicted, tasks = call(sys.executable, "-c", IN_ONE, json.dumps(commands), **options).split(
        "\0"
    )
    assert "combined" in resumed and (run / "weights.csv").read_bytes() == held
    assert "15 bp" in evaluated
    assert json.loads(predicted)["date"] == "2022-12-28"
    assert tasks.strip() == "SP500"
    assert "AAPL" in call(tool, "data", "task=sample_pm", **options)
    call(tool, "report", run, "dear", "--out", "both", **options)
    assert "off_policy" in subprocess.run([tool, "study", "unknown"], capture_output=True, text=True, **options).stderr
    grid = yaml.safe_load((ROOT / "sweeps/diversity.yaml").read_text())
    (work / "grid.yaml").write_text(yaml.dump(grid | {"parameters": {"algorithm": {"values": ["hrp", "momentum"]}}}))
    call(tool, "sweep", "grid.yaml", *job[:2], "--out", "grid", **options)
    assert (work / "both/report.html").exists()
    assert len(list(work.glob("grid/*/metrics.json"))) == 2


def test_a_git_url_runs_the_main_job(source):
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "All"],
    ):
        call("git", *words, cwd=source)
    options = install(f"git+{source.as_uri()}", source)
    assert "hrp" in call(sys.executable, "-m", "benchmarl_pm.run", *MARKET, "algorithm=hrp", **options)
