"""A study's file into its runs, and what is refused before any of them starts."""

from collections import Counter
from pathlib import Path

import pytest
import yaml

from benchmarl_pm.core.configuration import CONF, compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.studies.cases import cases_of, for_newcomer, planned, spelt
from benchmarl_pm.studies.definition import find_study, read_study
from benchmarl_pm.studies.exhibits import check_exhibits
from benchmarl_pm.studies.study import run_study

STUDY = """
title: T
question: Q
set: {data: synthetic, task.cost_bps: 1}
groups:
  learners:
    set: {task.cost_bps: 2}
    vary:
      penalty:
        none: {diversity: none}
        heavy: {diversity.weight: 0.9, task.cost_bps: 3}
      seed: [0, 1, 2]
  classical:
    vary: {algorithm: [momentum, equal_weight]}
small:
  set: {experiment.max_n_frames: 80}
  vary: {seed: 7, penalty: heavy}
sections:
  S:
    - {kind: table, name: t, caption: C, values: sharpe, rows: [penalty, algorithm]}
"""


@pytest.fixture
def file(tmp_path):
    def write(old="", new=""):
        assert old in STUDY
        (tmp_path / "mine.yaml").write_text(STUDY.replace(old, new) if old else STUDY, encoding="utf-8")
        return tmp_path / "mine.yaml"

    return write


def plan(path, *overrides, small=False):
    return {str(case): case.overrides() for case in planned(read_study(path), overrides, small, None)}


def test_a_group_is_its_settings_times_its_axes_and_the_nearest_setting_wins(file):
    runs = plan(file())
    assert len(runs) == 2 * 3 + 2
    assert runs["group=learners penalty=none seed=1"] == [
        "data=synthetic",
        "task.cost_bps=2",
        "diversity=none",
        "seed=1",
    ]
    assert "task.cost_bps=3" in runs["group=learners penalty=heavy seed=2"]
    assert runs["group=classical algorithm=momentum"] == ["data=synthetic", "task.cost_bps=1", "algorithm=momentum"]


def test_an_override_reaches_only_the_runs_that_have_its_setting(file):
    given = "experiment.lr=0.1", "algorithm.top_k=2", "protocol.windows=2", "protocol=rolling", "task.rebalance=weekly"
    runs = plan(file(), *given)
    reached = {name: [word for word in given if word in run] for name, run in runs.items()}
    assert reached["group=learners penalty=none seed=0"] == [given[0], *given[2:]]
    assert reached["group=classical algorithm=momentum"] == list(given[1:])
    assert reached["group=classical algorithm=equal_weight"] == list(given[2:])


def test_a_count_of_trainings_reaches_only_learners(file):
    runs = plan(file(), "protocol.seeds=3")
    assert {name.split()[0] for name, run in runs.items() if "protocol.seeds=3" in run} == {"group=learners"}


def test_an_override_that_names_an_axis_replaces_its_values(file):
    runs = plan(file(), "seed=range(4,6)", "penalty=none", "group=learners")
    assert list(runs) == [f"group=learners penalty=none seed={seed}" for seed in (4, 5)]


def test_an_override_after_a_label_reaches_only_those_runs_and_wins(file):
    runs = plan(file(), "heavy,momentum:task.caveat='a:b=c'", "task.caveat=all", "classical:task.cost_bps=9", "seed=0")
    tasks = [compose(run)["task"] for run in runs.values()]
    assert [(task["caveat"], task["cost_bps"]) for task in tasks] == [
        ("all", 2),
        ("a:b=c", 3),
        ("a:b=c", 9),
        ("all", 9),
    ]


def test_a_tilde_leaves_labels_out(file):
    runs = plan(file(), "~penalty=heavy", "~seed=0,2", "~algorithm=momentum")
    assert list(runs) == ["group=learners penalty=none seed=1", "group=classical algorithm=equal_weight"]


def test_the_benchmark_says_how_to_give_the_futures_their_data():
    with pytest.raises(InputError, match=r"task=futures.*data\.path is required.*LABEL:key=value"):
        plan(find_study("benchmark"), "algorithm=hrp")
    runs = plan(find_study("benchmark"), "algorithm=hrp", "futures:data.path=f.csv")
    assert [compose(run)["data"]["source"] for run in runs.values()] == ["yahoo", "french", "files", "yahoo"]


def test_a_newcomer_that_learns_gets_the_benchmarks_seeds_and_budget():
    study = read_study(find_study("benchmark"))
    mine, overrides = for_newcomer(study, "mine", ["preset=recommended", "task=sectors"], None)
    cases = planned(mine, overrides, False, None)
    assert [str(case) for case in cases] == [f"group=learned task=sectors algorithm=mine seed={n}" for n in range(5)]
    settings, budget = compose(cases[0].overrides()), study.groups["learned"].set["experiment.max_n_frames"]
    assert (settings["algorithm"]["name"], settings["experiment"]["max_n_frames"]) == ("direct", budget)


def test_the_small_setting_narrows_the_grid_and_the_command_line_wins_over_it(file):
    assert "experiment.max_n_frames=80" in plan(file(), small=True)["group=learners penalty=heavy seed=7"]
    runs = plan(file(), "experiment.max_n_frames=160", "seed=1", small=True)
    assert len(runs) == 3
    assert compose(runs["group=learners penalty=heavy seed=1"])["experiment"]["max_n_frames"] == 160


def test_values_reach_the_run_as_the_file_gives_them():
    tickers = ["^GSPC", "0700", "true", "BRK.B", "a b", "it's", "1e3", "EUR=X", "Ä,B"]
    settings = {"task.tickers": tickers, "task.vix": None, "task.cash": True, "task.impact": 1e-05}
    task = compose(spelt(settings))["task"]
    assert {key: task[key.removeprefix("task.")] for key in settings} == settings


def test_a_run_takes_the_folder_of_the_run_with_its_own_seed():
    cases = cases_of(read_study(find_study("operating_points")))
    case = next(case for case in cases if case.needs and case.labels["seed"] == 2)
    assert case.source("policy", cases).labels == {"group": "policy", "seed": 2}
    folder = Path("my runs").absolute()
    policy = compose(case.overrides({"algorithm.policy.run": folder}))["algorithm"]["policy"]
    assert Path(policy["run"]) == folder


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("question:", "qestion:", "qestion is not a setting"),
        ("    vary:\n", "    varry:\n", "groups.learners.varry is not a setting"),
        ("rows:", "row:", "sections.S.0.row is not a setting"),
        ("kind: table", "kind: tabel", "kind='tabel'"),
        ("name: t", "name: ../t", "name='../t'"),
        ("name: t", "name: runs", "that name is taken"),
        ("title: T", "title: T\ntitle: U", "duplicate key"),
        ("title: T", "title: [T", "cannot be read"),
        ("seed: [0, 1, 2]", "seed: []", "groups.learners.vary.seed"),
        ("seed: [0, 1, 2]", "seed: [0, 1, 1]", "lists 1 twice"),
        ("diversity.weight", "diversity.wieght", "penalty=heavy .*diversity.wieght.*no such setting"),
        ("momentum,", "momentun,", "momentun"),
        ("experiment.max_n_frames", "experiment.max_frames", "experiment.max_frames"),
        ("{seed: 7,", "{seeds: 7,", "small.vary.seeds is not an axis"),
        ("penalty: heavy}", "penalty: hevy}", "penalty=hevy: choose among none, heavy"),
        ("task.cost_bps: 3", "task.caveat: {folder_of: classical}", "one matching run .* classical has 2"),
        ("values: sharpe", "values: sharp", "sharp is not a measure per run"),
        ("values: sharpe", "values: sharpe, per: month", "month is not a value of per"),
        ("values: sharpe", "values: sharpe, x: seed", "x is not a key of this kind"),
        ("values: sharpe", "values: sharpe, beside: index", "index is not a yardstick"),
        ("values: sharpe", "values: sharpe, portfolios: agent", "agent is not a portfolio"),
        ("values: sharpe", "values: sharpe, where: {penalty: light}", "light is not a label of penalty"),
        ("values: sharpe", "values: sharpe, versus: {penalty: light}", "light is not a label of penalty"),
        ("values: sharpe", "values: sharpe, where: {penalty: none, algorithm: momentum}", "no run meets"),
        ("[penalty, algorithm]", "[penalty, algoritm]", "algoritm is not an axis"),
        ("[penalty, algorithm]", "algorithm", "mix results that differ in penalty"),
        ("values: sharpe", "values: sharpe, per: year", "mix results that differ in year"),
        ("values: sharpe", "values: sharpe, portfolios: [headline, benchmark]", "differ in portfolio"),
        ("table, name: t, caption: C, values: sharpe", "iqm, name: t, caption: C, values: turnover", "more is better"),
        ("kind: table", "kind: improvement, versus: {penalty: none}", "rows must be the one axis"),
        ("title: T", "title: T\nnewcomer: penalty", "must be an axis of every group"),
    ],
)
def test_a_faulty_file_is_refused_before_any_run(file, tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"(?s)mine.yaml: .*{message}"):
        run_study(str(file(old, new)), [], tmp_path / "out", small=True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("experiment.max_frames=10", "no run of this study has the setting experiment.max_frames"),
        ("task.rebalanse=weekly", "task.rebalanse.*no such setting"),
        ("diversity.weight=0.5", "set by the axis penalty"),
        ("task.rebalance=daily,weekly", "not an axis"),
        ("group=clasical", "choose among learners, classical"),
        ("hevy:task.impact=1", "names no label of this study"),
        ("classical:experiment.lr=1", "no run of this study has the setting experiment.lr"),
        ("heavy:task.cost_bps=1", "set by the axis penalty"),
        ("heavy:seed=1", "chosen for the whole study"),
        ("~penalty=hevy", "choose among none, heavy"),
        ("~penalty", "names nothing to leave out"),
        ("~group=learners,classical", "leave no run"),
    ],
)
def test_a_faulty_override_is_refused_before_any_run(file, tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        run_study(str(file()), [override], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_study_is_found_by_name_and_the_users_own_comes_first(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/rewards.yaml").write_text(yaml.safe_dump({}))
    assert find_study("rewards", tmp_path).parent == tmp_path / "study"
    assert find_study("diversity", tmp_path).parent == CONF / "study"
    with pytest.raises(InputError, match=r"no study called reward: choose one of .*rewards"):
        find_study("reward")


@pytest.mark.parametrize("path", sorted((CONF / "study").glob("*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_study_is_sound_in_full(path):
    study = read_study(path)
    check_exhibits(study)
    assert len(planned(study, ["data=synthetic"], False, None)) == len(cases_of(study))


def test_the_diversity_study_has_the_thesiss_80_runs_for_each_rule():
    cases = cases_of(read_study(find_study("diversity")))
    assert len({frozenset(case.overrides()) for case in cases}) == 160
    assert Counter(case.settings["diversity.as_printed"] for case in cases) == {True: 80, False: 80}
