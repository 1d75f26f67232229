"""A run is not reused once the user's code that it names has changed."""

import sys

import pytest

from benchmarl_pm import InputError, evaluate, launch, predict
from benchmarl_pm.pipeline.job import resume
from benchmarl_pm.pipeline.user_modules import fingerprints
from benchmarl_pm.results.pooling import cohorts, groups
from benchmarl_pm.results.run import Run
from tests.making import MARKET, TINY, launch_bare
from tests.pipeline.test_resume import interrupted

REWARD = "def pay(bar):\n    return 100 * bar.excess\n"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("own_pay", None)


def test_neither_a_finished_nor_a_half_finished_run_is_reused(home, monkeypatch):
    words = (*TINY, "task.reward=own_pay.pay", "experiment.checkpoint_interval=100")
    (home / "own_pay.py").write_text(REWARD)
    interrupted(home / "run", monkeypatch, 1, *words)
    (home / "own_pay.py").write_text(REWARD.replace("100", "-100"))
    with pytest.raises(InputError, match="own_pay has changed"):
        resume(home / "run")

    (home / "own_pay.py").write_text(f"# Comments and layout do not count.\n\n{REWARD}")
    finished = resume(home / "run")
    (home / "own_pay.py").write_text(REWARD.replace("100", "-100"))
    for command in lambda: launch(*words, folder="run"), lambda: evaluate("run", out="new"), lambda: predict("run"):
        with pytest.raises(InputError, match="own_pay has changed"):
            command()
    (home / "run/modules.json").unlink()
    assert launch(*words, folder="run") == finished


def test_any_setting_counts_and_so_does_what_its_module_imports(home):
    files = {
        "own/__init__.py": "",
        "own/rules/best.py": "import numpy, pandas, own_sums\nfrom ..sizes import SIZE\nraise SystemExit",
        "own/sizes.py": "SIZE = 1",
        "own/unrelated.py": "",
        "own_sums.py": "",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    settings = {"not_invented_yet": [{"name": "own.rules.best.Rule"}], "layer": "torch.nn.Linear", "ticker": "BRK.B"}
    before = fingerprints(settings)
    assert list(before) == ["own", "own.rules.best", "own.sizes", "own_sums"]
    (home / "own/sizes.py").write_text("SIZE = 2")
    assert [name for name, now in fingerprints(settings).items() if now != before[name]] == ["own.sizes"]


def test_runs_of_a_cost_that_was_edited_between_them_are_not_set_side_by_side(home):
    for name, charge in {"a": 0.0001, "b": 0.0001, "c": 0.005}.items():
        (home / "own_pay.py").write_text(f"def cost(books):\n    return {charge}\n")
        sys.modules.pop("own_pay", None)
        launch_bare(*MARKET, "algorithm=equal_weight", "task.extra_cost=own_pay.cost", folder=name)
    runs = [Run.open(name) for name in "abc"]
    assert cohorts(runs) == [runs[:2], runs[2:]]
    assert [len(group.runs) for group in groups(runs)] == [2, 1]
