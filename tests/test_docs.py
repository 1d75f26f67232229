"""The manual's examples run, its commands compose, and its links lead somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from benchmarl_pm import launch
from benchmarl_pm.cli import parse_arguments
from benchmarl_pm.core.configuration import compose
from tests.making import SHORT, command, weights

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN = "python -m benchmarl_pm.run "
EXTENDING = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
BENCHMARL = (ROOT / "docs/benchmarl.md").read_text(encoding="utf-8")
GAME = (ROOT / "docs/game.md").read_text(encoding="utf-8").partition("## Hooks")[2]
STRATEGIES = (ROOT / "docs/strategies.md").read_text(encoding="utf-8")
EXPERT = (
    (ROOT / "docs/hierarchy.md").read_text(encoding="utf-8").partition("### Your own expert")[2].partition("\n## ")[0]
)


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands(text, start):
    lines = "".join(blocks(text, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line.removeprefix(start), comments=True) for line in lines if line.startswith(start)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The user's own, with each block that opens with a file's name saved under it."""
    for block in blocks(EXTENDING + GAME + EXPERT + STRATEGIES, "(?:python|yaml)"):
        if named := re.match(r"# ([\w/]+\.(?:py|yaml))", block):
            (tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / named[1]).write_text(block, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def test_a_task_from_the_user_s_folder(folder):
    done = command(*commands(EXTENDING, RUN)[0], "hydra.run.dir=run")
    assert done.returncode == 0, done.stderr
    assert list(weights(folder / "run")) == ["AAPL", "JPM", "KO", "XOM"]


@pytest.mark.parametrize("words", commands(EXTENDING + GAME + EXPERT, RUN)[1:], ids=" ".join)
def test_each_of_the_user_s_own_parts_has_an_effect(folder, no_reports, capsys, words):
    own = [word for word in words if not word.startswith(("--", "my_conf", "task=", "algorithm="))]
    base = [word for word in words if word.startswith(("task=", "algorithm="))]
    base += ["task.validation=[2014-12-01,2014-12-31]", "task.test=[2015-01-01,2015-01-31]"]
    base += ["algorithm.mode=consensus"] if "algorithm=hierarchical" in base else SHORT
    launch(*base, *own, folder="all", config_dir="my_conf")
    printed = capsys.readouterr().out
    for number, word in enumerate(own):
        if word.startswith("learner.callbacks"):
            assert "Validated after 100 frames" in printed
            continue
        without = [other for other in own if other != word] + ["algorithm.experts=[trend,ridge]"] * ("experts" in word)
        launch(*base, *without, folder=str(number), config_dir="my_conf")
        assert not weights(folder / "all").equals(weights(folder / str(number)))
    if "task.env" in own[0]:  # the wrapper acts in the backtest too
        assert set(weights(folder / "all", "agent_0").idxmin(axis=1)) == {"AAPL"}


@pytest.mark.parametrize(
    "block",
    [b for b in blocks(EXTENDING + BENCHMARL + STRATEGIES, "python") if not b.startswith("#")],
    ids=["notebook", "envs", "benchmarl", "backtest", "policy"],
)
def test_python_examples(folder, block):
    assert "assert" in block
    exec(block, {})


@pytest.mark.parametrize("words", commands(STRATEGIES, RUN), ids=["custom", "fixed", "yardstick"])
def test_the_user_s_strategies_on_the_command_line(folder, no_reports, words):
    found = launch(*words, "task.test=[2015-01-01,2015-01-31]", "task.validation=null", folder="run")
    own = "custom" if "custom" in found["test"] else "fixed"
    assert (weights(folder / "run", own).iloc[0] > 0).sum() == {"custom": 5, "fixed": 2}[own]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_links(page, folder):
    text = page.read_text(encoding="utf-8")
    for words in commands(text, RUN):
        if not {"-m", "--help"} & set(words):
            assert compose([word for word in words if "=" in word], "my_conf")["algorithm"]["name"]
    for words in commands(text, "benchmarl-pm "):
        assert parse_arguments(words).command == words[0]
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
