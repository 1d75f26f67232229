"""`training/experiment.py` leans on private parts of BenchMARL. These tests fail when the library changes them."""

import ast
import hashlib
import inspect
import textwrap
from pathlib import Path

import pytest
from benchmarl.experiment import Experiment
from benchmarl.models import ModelConfig

from benchmarl_pm.training import experiment

# A digest of each method's code. When one differs, check ours against the new method, and then record the new digest.
RELIED_ON = {
    "_collection_loop": "f0864f07",
    "_evaluation_loop": "9a401ebb",
    "_grad_clip": "6c50f604",
    "_on_batch_collected": "c8067050",
    "_on_evaluation_end": "87461a71",
    "_on_load_state_dict": "9e5fc1d9",
    "_on_setup": "32db34d3",
    "_on_state_dict": "aa3ca3b0",
    "_on_train_end": "2bdce809",
    "_optimizer_loop": "9d70e408",
    "_save_experiment": "8c8abd46",
    "_setup": "d95120d8",
    "_setup_algorithm": "f3e86eb8",
    "_setup_collector": "e3670ef9",
    "_setup_logger": "1840935d",
    "_setup_name": "362130d4",
    "_setup_task": "804912da",
}


def private_names(path):
    """Those that the file defines as functions, or reads as attributes."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    return {name for name in names if name.startswith("_") and not name.startswith("__")}


def digest(method):
    """Of its words, so that spacing does not count."""
    words = textwrap.dedent(inspect.getsource(method)).split()
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:8]


def test_one_module_uses_them_and_all_that_it_uses_are_watched():
    module, theirs = Path(experiment.__file__), {*dir(Experiment), *dir(ModelConfig)}
    used = {path: private_names(path) & theirs for path in module.parents[1].rglob("*.py")}
    assert {path: names for path, names in used.items() if names} == {module: set(RELIED_ON)}


@pytest.mark.parametrize("name", RELIED_ON)
def test_the_method_is_the_one_that_ours_was_written_against(name):
    assert digest(getattr(Experiment, name)) == RELIED_ON[name]
