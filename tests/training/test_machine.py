"""Signals, limits and caches of the machine that trains."""

import importlib
import os
import subprocess
import sys

import psutil
import pytest
import torch

from benchmarl_pm import InputError
from benchmarl_pm.training.compiled import compilation
from benchmarl_pm.training.memory_limit import memory_limit
from tests.making import experiment


@pytest.mark.parametrize("stop", [SystemExit(3), KeyboardInterrupt()], ids=repr)
def test_a_request_to_stop_inside_a_forward_pass_arrives_unchanged(tmp_path, monkeypatch, stop):
    training = experiment(tmp_path, "learner.loop=stock")

    def forward(self, values):
        raise stop

    monkeypatch.setattr(torch.nn.Tanh, "forward", forward)
    with pytest.raises(type(stop)) as raised:
        training.run()
    assert raised.value is stop


def test_prioritised_replay_trains_or_is_refused(tmp_path):
    words = "algorithm=isac", "experiment.off_policy_use_prioritized_replay_buffer=true"
    try:
        importlib.import_module("torchrl._torchrl")
    except ImportError:
        with pytest.raises(InputError, match="set it to false"):
            experiment(tmp_path, *words)
    else:
        experiment(tmp_path, *words).run()


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/job/step", {"job/memory.max": 4096, "job/step/memory.max": "max"}, 4096),
        ("0::/", {"memory.max": 2048}, 2048),
        ("3:cpu:/x\n4:memory:/docker/id\n0::/", {"memory/memory.limit_in_bytes": 1024}, 1024),
        ("0::/job", {"job/memory.max": "max", "other/memory.max": 1}, None),
    ],
)
def test_the_memory_limit_is_the_control_group_s(tmp_path, membership, files, limit):
    texts = {f"sys/fs/cgroup/{name}": value for name, value in files.items()} | {"proc/self/cgroup": membership}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory_limit(tmp_path) == (limit or psutil.virtual_memory().total)


def test_a_training_over_that_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarl_pm.training.resources.memory_limit", lambda: 1000)
    with pytest.raises(InputError, match="mem_gb"):
        experiment(tmp_path)


def double(value):
    return 2 * value


def test_kernels_compile_where_no_cache_can_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(compilation, "_candidates", lambda chosen: (tmp_path / "file/cache",))
    kernel = compilation.cached_njit()(double)
    assert (kernel(4), kernel.stats.cache_path) == (8, None)


def test_each_kind_of_processor_has_a_cache_of_its_own(tmp_path):
    script = "from benchmarl_pm.training.compiled.compilation import cached_njit\ncached_njit()(lambda x: x + 1)(1)\n"
    (tmp_path / "script.py").write_text(script)
    for processor in {}, {"NUMBA_CPU_NAME": "generic"}:
        variables = os.environ | processor | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        subprocess.run([sys.executable, tmp_path / "script.py"], env=variables, check=True)
    assert len(list(tmp_path.glob("cache/**/*.nbi"))) == 2
