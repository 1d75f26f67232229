"""A CUDA device beside the CPU. These skip on a machine that has none."""

import json

import numpy as np
import pytest
import torch

from tests.making import TINY, command, weights
from tests.training import test_checkpoints as checkpoints
from tests.training import test_devices as devices
from tests.training.test_checkpoints import assert_identical, distance, finished, interrupt, resumed, team, tensors

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

RESUMED = {name: case for name, case in checkpoints.CASES.items() if name != "compiled ppo"}
COMPARED = {name: case for name, case in devices.CASES.items() if "own" not in name}
COMPARED |= {
    f"{name}, {kind}": f"algorithm={kind} {rules}"
    for name, rules in devices.MANDATES.items()
    for kind in ("ippo", "direct")
}


def on(device, case):
    return f"device={device} learner.loop=general {case}"


def weights_of(training):
    return {name: each.cpu() for name, each in tensors(training.weights()).items()}


def assert_alike(training, expected, start):
    assert distance(weights_of(training), weights_of(expected)) < 0.02 * distance(start, weights_of(expected))


@pytest.mark.parametrize("case", COMPARED.values(), ids=COMPARED)
def test_a_seed_trains_as_it_does_on_the_cpu(tmp_path, case):
    (expected,) = team(tmp_path / "cpu", on("cpu", case), seeds=(4,))
    start = weights_of(expected)
    expected.run()
    _, found = finished(tmp_path / "gpu", on("cuda", case), seeds=(3, 4))
    assert all(each.is_cuda for each in found.policy.parameters())
    assert_alike(found, expected, start)


@pytest.mark.parametrize("case", RESUMED.values(), ids=RESUMED)
def test_an_interrupted_training_ends_as_an_uninterrupted_one(tmp_path, case):
    (whole,) = finished(tmp_path / "whole", on("cuda", case))
    interrupt(tmp_path / "parts", on("cuda", case))
    assert_identical(*resumed(tmp_path / "parts", on("cuda", case)), whole)


@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu")])
@pytest.mark.parametrize("name", ["ppo, gru", "sac, wrapped replay", "direct"])
def test_a_checkpoint_moves_between_devices(tmp_path, name, first, second):
    (whole,) = team(tmp_path / "whole", on(first, RESUMED[name]))
    start = weights_of(whole)
    whole.run()
    interrupt(tmp_path / "parts", on(first, RESUMED[name]))
    assert_alike(*resumed(tmp_path / "parts", on(second, RESUMED[name])), whole, start)


@pytest.mark.parametrize("case", ["algorithm=ippo", "algorithm=isac", "model=layers/gru", "algorithm=maddpg"])
def test_benchmarls_loop_runs_there(tmp_path, case):
    (training,) = team(tmp_path, f"device=cuda learner.loop=stock {case}")
    start = weights_of(training)
    training.run()
    assert all(each.is_cuda for each in training.policy.parameters())
    assert 0 < distance(start, weights_of(training)) < np.inf


def test_a_grid_from_the_command_line_holds_what_it_does_on_the_cpu(tmp_path):
    held = {}
    for device in "cpu", "cuda":
        folder = tmp_path / device
        done = command("-m", *TINY, *on(device, "seed=0,1").split(), f"hydra.sweep.dir={folder}")
        assert done.returncode == 0, done.stderr
        assert "one at a time" not in done.stdout + done.stderr
        runs = sorted(path.parent for path in folder.glob("*/metrics.json"))
        assert [json.loads((run / "metrics.json").read_text())["training"]["frames"] for run in runs] == [200, 200]
        held[device] = [weights(run) for run in runs]
    np.testing.assert_allclose(held["cuda"], held["cpu"], atol=1e-4)
