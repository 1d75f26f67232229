"""A newcomer beside a study's published scores."""

import shutil

import pytest
from pandas.testing import assert_frame_equal

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.spreadsheet import read_csv
from benchmarl_pm.studies.cases import cases_of
from benchmarl_pm.studies.definition import find_study, read_study
from benchmarl_pm.studies.study import run_study
from tests.making import without_reports

pytestmark = pytest.mark.usefixtures("no_reports", "blank_figures", "no_launcher")
STUDY = """
title: T
question: Q
set: {data: synthetic, task.tickers: [A, B, C], task.train: null, task.validation: null,
  task.test: [2015-01-01, 2015-03-31]}
newcomer: algorithm
groups:
  rules:
    vary: {task.cost_bps: [0, 20], algorithm: [equal_weight, momentum]}
sections:
  S:
    - {kind: table, name: table, caption: C, values: [sharpe, turnover], rows: algorithm, columns: task.cost_bps}
    - {kind: iqm, name: iqm, caption: C, values: over_equal_weight, rows: algorithm, over: task.cost_bps}
    - {kind: improvement, name: wins, caption: C, values: sharpe, rows: algorithm, over: task.cost_bps,
      versus: {algorithm: equal_weight}}
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory, blank_figures):
    """The file of a study that has been run in the folder `whole` beside it, and published."""
    path = tmp_path_factory.mktemp("study") / "mine.yaml"
    path.write_text(STUDY)
    with without_reports():
        out = run_study(str(path), [], path.with_name("whole"))
    shutil.copy(out / "scores.csv", path.with_suffix(".csv"))
    return path


def test_a_copy_of_a_published_algorithm_gets_its_figures_and_leaves_the_others_as_they_were(study, tmp_path):
    run_study(str(study), ["algorithm=momentum"], tmp_path, new="my_copy")
    assert len(list(tmp_path.glob("runs/*/metrics.json"))) == 2
    assert "The newcomer" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    for name in "table.csv", "iqm.csv", "wins.csv":
        whole, beside = read_csv(study.with_name("whole") / name), read_csv(tmp_path / name)
        whole, beside = (table.set_index(table.columns[0]) for table in (whole, beside))
        assert_frame_equal(beside.drop("my_copy"), whole)
        assert_frame_equal(beside.loc[["my_copy"]].rename({"my_copy": "momentum"}), whole.loc[["momentum"]])


def test_other_prices_are_noted_and_a_task_may_be_left_out(study, tmp_path):
    run_study(str(study), ["algorithm=hrp", "data.seed=1", "~task.cost_bps=0"], tmp_path, new="hrp")
    assert "prices are not the same as the published" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert read_csv(tmp_path / "iqm.csv")[["method", "runs"]].to_numpy().tolist() == [["momentum", 1], ["hrp", 1]]


@pytest.mark.parametrize(
    ("new", "override", "message"),
    [
        ("hrp", "task.execution_lag=1", "published scores are for trading with .* lag of 0"),
        ("hrp", "task.test=[2015-01-01,2015-01-31]", "published scores are for the test period 2015-01-0. to 2015-03"),
        ("momentum", "task.impact=0", "have that name already"),
        ("learner", "algorithm=ippo", "no group of this study is for an algorithm that learns"),
    ],
)
def test_a_newcomer_on_other_terms_is_refused(study, tmp_path, new, override, message):
    with pytest.raises(InputError, match=message):
        run_study(str(study), ["algorithm=hrp", "task.cost_bps=20", override], tmp_path, new=new)
    assert not (tmp_path / "report.html").exists()


def test_scores_that_are_missing_or_are_no_scores_are_refused(tmp_path):
    (path := tmp_path / "mine.yaml").write_text(STUDY)
    with pytest.raises(InputError, match=r"mine\.csv, cannot be read.*copy its scores\.csv"):
        run_study(str(path), ["algorithm=hrp"], tmp_path / "out", new="hrp")
    path.with_suffix(".csv").write_text("algorithm,sharpe\nhrp,1\n")
    with pytest.raises(InputError, match="lack the column seed"):
        run_study(str(path), ["algorithm=hrp"], tmp_path / "out", new="hrp")


def test_the_benchmarks_published_scores_are_of_the_study_as_it_stands():
    path = find_study("benchmark")
    cases, scores = cases_of(read_study(path)), read_csv(path.with_suffix(".csv")).query("measure == 'sharpe'")
    assert set(scores[["task", "algorithm", "seed", "frames"]].itertuples(index=False)) == {
        (labels["task"], labels["algorithm"], labels.get("seed", 0), settings.get("experiment.max_n_frames", 0))
        for labels, settings in ((case.labels, case.settings) for case in cases)
    }
