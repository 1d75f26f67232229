"""Each launcher for real, against a serial run of the same grid."""

import json
import os
import shutil
import subprocess
import tempfile

import pytest

from benchmarl_pm.core.configuration import compose
from benchmarl_pm.pipeline.data_command import show_data
from tests.sweeps.commands import BRIEF, PYTHON, RUN, SMALL, call, finished

WITNESS = """
import json, os, sys, torch
from benchmarl.experiment.callback import Callback

class Witness(Callback):
    def on_setup(self):
        seen = {"process": os.getpid(), "threads": torch.get_num_threads(), "wandb": "wandb" in sys.modules}
        (self.experiment.folder_name / "witness").write_text(json.dumps(seen))
"""
GRID = f"""
import sys
from pathlib import Path
from benchmarl_pm.core.console import short_errors
from benchmarl_pm.sweeps.grid import run_grid

learner = [*{BRIEF}, "learner.callbacks=[witness.Witness]"]
runs = [["algorithm=hrp", "task.cost_bps=-1"], learner, ["algorithm=hrp"], ["algorithm=momentum"]]
with short_errors():
    run_grid(runs, ["task=own", "data=files", "data.path=prices.csv", *sys.argv[2:]], Path(sys.argv[1]), Path("mine"))
"""
SBATCH = """#!/bin/bash -e
for task in $(seq 0 "$(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' "$1")"); do
    (cd / && SLURM_JOB_ID=$((8 + task)) SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=$task bash "$1")
done > jobs.log 2>&1 &  # submitit puts the jobs in place only after sbatch has answered
cp "$1" submitted.sh
echo "Submitted batch job 7"
"""
SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do [[ $1 == --unbuffered ]] && shift || shift 2; done
exec "$@"
"""
# Switch on the new namespace's loopback, its only interface, and then become the command.
LOOPBACK = """
import fcntl, os, socket, struct, sys
assert [name for _, name in socket.if_nameindex()] == ["lo"]
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
os.execv(sys.argv[1], sys.argv[1:])
"""
ISOLATED = ["unshare", "--map-root-user", "--net", PYTHON, "-c", LOOPBACK]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A user's folder, whose prices, config and module the workers reach by relative paths; and the serial grid."""
    home = tmp_path_factory.mktemp("home")
    show_data(compose(SMALL), refresh=False, export=home / "prices.csv")
    (home / "mine/task").mkdir(parents=True)
    (home / "mine/task/own.yaml").write_text("defaults: [stocks]\n")
    (home / "witness.py").write_text(WITNESS)
    launch(home, "serial")
    return home


def launch(home, name, *overrides, prefix=(), **env):
    done = call([*prefix, PYTHON, "-c", GRID, name, *overrides], home, code=1, **env)
    assert "Error: 1 of 4 runs failed:\ntask.cost_bps=-1: input should be" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr
    return done


def assert_as_serial(home, name):
    serial, found = finished(home / "serial"), finished(home / name)
    assert [folder.name for folder in found] == [folder.name for folder in serial]
    assert len(found) == 3
    for ours, theirs in zip(found, serial, strict=True):
        for table in "weights.csv", "returns.csv":
            assert (ours / table).read_bytes() == (theirs / table).read_bytes(), ours.name
    assert witnessed(home / name, "threads") == [1]


def witnessed(out, fact):
    return [json.loads(path.read_text())[fact] for path in out.glob("*/training/witness")]


def test_default_runs_never_import_wandb(home):
    assert witnessed(home / "serial", "wandb") == [False]


def test_joblib(home):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    done = launch(home, "joblib", "hydra/launcher=joblib", OMP_NUM_THREADS=2)
    assert_as_serial(home, "joblib")
    assert done.stdout == ""
    assert sorted(line.split()[0] for line in done.stderr.splitlines()[:4]) == ["Done", "Done", "Done", "Failed"]


def test_slurm(home):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    (home / "bin").mkdir()
    for name, script in {"sbatch": SBATCH, "srun": SRUN, "sacct": "#!/bin/bash\n"}.items():
        (home / "bin" / name).write_text(script)
        (home / "bin" / name).chmod(0o755)
    options = "hydra/launcher=submitit_slurm", "hydra.launcher.partition=short"
    modules = os.pathsep.join(filter(None, [str(home), os.environ.get("PYTHONPATH")]))
    launch(home, "slurm", *options, PATH=f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}", PYTHONPATH=modules)
    assert_as_serial(home, "slurm")
    script = (home / "submitted.sh").read_text()
    assert all(f"#SBATCH --{option}" in script for option in ("array=0-3", "cpus-per-task=1", "partition=short"))


def test_ray(home):
    pytest.importorskip("hydra_plugins.hydra_ray_launcher")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, PYTHON, "-c", ""], capture_output=True).returncode:
        pytest.skip("Ray is started only in a network namespace of its own, which this system does not allow")
    with tempfile.TemporaryDirectory() as short:  # a socket's path is limited in length
        env = {"RAY_TMPDIR": short, "RAY_USAGE_STATS_ENABLED": 0, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0}
        launch(home, "ray", "hydra/launcher=ray", prefix=ISOLATED, **env)
    assert_as_serial(home, "ray")


def test_submitit_local_runs_no_more_than_fit(home):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    data = ["--config-dir=mine", "task=own", "data=files", "data.path=prices.csv"]
    launcher = ["hydra/launcher=submitit_local", f"threads={os.cpu_count()}", "hydra.sweep.dir=local"]
    call([*RUN, "-m", *data, "algorithm=hrp,momentum", *launcher], home)
    first, second = finished(home / "local")
    assert (first / "weights.csv").read_bytes() == (home / "serial" / first.name / "weights.csv").read_bytes()
    submitted = max(path.stat().st_mtime for path in (home / "local").glob(".submitit/*/*_submitted.pkl"))
    assert (first / "metrics.json").stat().st_mtime < submitted < (second / "metrics.json").stat().st_mtime
