"""Studies from start to finish, on synthetic prices."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarl_pm.cli import main
from benchmarl_pm.core.configuration import CONF
from benchmarl_pm.results import wording
from benchmarl_pm.results.run import Run
from benchmarl_pm.studies.definition import read_study
from benchmarl_pm.studies.measures import MEASURES
from benchmarl_pm.studies.observations import UNITS
from benchmarl_pm.studies.study import run_study

pytestmark = pytest.mark.usefixtures("no_reports", "blank_figures")

# The exhibits whose groups the small setting leaves out.
NOT_WHEN_SMALL = {
    "single_agent": {"over_optimiser", "weights"},
    "edges": {"over_one_agent"},
    "diversity": {"distance_over_time"},
    "operating_points": {"structure", "policy_gain"},
    "sensitivity": {
        "window",
        "window_gain",
        "concentration_gain",
        "costs",
        "sharpe_by_cost",
        "stress",
        "stress_effect",
    },
}

MINE = """
title: <b>Mine</b>
question: Does it pay?
set:
  data: synthetic
  task: stocks
  task.tickers: [A, B, C]
  task.benchmark: INDEX
  task.test: [2024-01-01, 2024-03-31]
groups:
  classical:
    set: {algorithm: risk_parity}
    vary: {task.rebalance: [daily, monthly]}
  learned:
    set: {task.lookback: 2, experiment.on_policy_collected_frames_per_batch: 80}
    vary: {task.rebalance: daily, seed: [0, 1]}
labels: {task.rebalance: Schedule}
sections:
  Results:
    - A paragraph.
    - kind: table
      name: edges
      caption: Edges.
      values: [sharpe, over_equal_weight, over_benchmark, turnover]
      rows: [group, task.rebalance]
"""


@pytest.mark.parametrize("path", sorted((CONF / "study").glob("*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_study_runs_small_and_draws_its_exhibits(path, tmp_path, monkeypatch, no_launcher):
    monkeypatch.chdir(tmp_path)
    main(["study", path.stem, "--small"])
    out = tmp_path / "runs" / f"{path.stem}_small"
    page = (out / "report.html").read_text(encoding="utf-8")
    assert wording.SYNTHETIC in page
    drawn = {file.stem.removesuffix("_1") for file in out.glob("*.*")}
    missing = {exhibit.name for exhibit in read_study(path).exhibits} - drawn
    assert missing == NOT_WHEN_SMALL.get(path.stem, set())
    assert page.count("Left out, since") == len(missing)
    for table in out.glob("*.csv"):
        assert pd.read_csv(table).get("estimate", pd.Series([0])).notna().any(), table.name


def test_a_users_own_study_runs_resumes_and_reports_its_runs(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/mine.yaml").write_text(MINE)
    budget = ["experiment.max_n_frames=80"]
    out = run_study("mine", [*budget, "seed=0"], tmp_path / "out", config_dir=tmp_path)
    before = {file: file.stat().st_mtime_ns for file in out.glob("runs/*/metrics.json")}
    run_study("mine", budget, out, config_dir=tmp_path)
    assert len(before) == 3
    assert before == {file: file.stat().st_mtime_ns for file in before}

    listed = pd.read_csv(out / "runs.csv")
    learned = [Run.open(out / "runs" / name) for name in listed.query("group == 'learned'")["folder"]]
    assert [run.settings["seed"] for run in learned] == [0, 1]
    cells = pd.read_csv(out / "edges.csv").set_index(["group", "task.rebalance", "measure"])["estimate"]
    edges = [run.metrics["statistics"]["combined"]["over_benchmark"]["estimate"] for run in learned]
    assert cells["learned", "daily", "over_benchmark"] == pytest.approx(np.mean(edges))
    assert cells["classical", "daily", "turnover"] > cells["classical", "monthly", "turnover"]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("&lt;b&gt;Mine", "A paragraph.", ">Schedule<", budget[0]))


def test_foresight_is_measured_against_the_best_asset_of_each_day(tmp_path, no_launcher):
    out = run_study("foresight", ["task.action_scale=300"], tmp_path, small=True)
    run = Run.open(next(out.glob("runs/*/metrics.json")).parent)
    closes = pd.read_parquet(run.folder / "prices.parquet").pivot(index="date", columns="ticker", values="close")
    best = np.log(closes[run.terms["tickers"]]).diff().max(axis=1)[run.returns().index].sum()
    share = pd.read_csv(out / "results.csv").set_index("measure").at["share_of_best", "estimate"]
    assert share == pytest.approx(np.log1p(run.metrics["test"]["combined"]["total_return"]) / best)


def test_the_manuals_example_runs_and_its_list_of_values_is_complete(tmp_path, no_launcher):
    manual = (CONF.parent / "docs/studies.md").read_text(encoding="utf-8")
    (tmp_path / "example.yaml").write_text(manual.split("```yaml")[1].split("```")[0], encoding="utf-8")
    out = run_study(str(tmp_path / "example.yaml"), ["task.test=[2015-01-01,2015-03-31]"], tmp_path, small=True)
    assert set(pd.read_csv(out / "edges.csv")["group"]) == {"learners", "baselines"}
    assert [name for name in MEASURES if f"`{name}`" not in manual] == []
    assert {name for unit in UNITS.values() for name in unit.measures} == set(MEASURES)


def test_decades_double_fees_and_the_deflated_ratio_against_pandas(tmp_path, no_launcher):
    settings = {"data": "synthetic", "algorithm": "momentum", "task.test": ["2019-01-01", "2020-12-31"]}
    shared = {"kind": "table", "caption": "", "rows": "task.cost_bps"}
    exhibits = [
        shared | {"name": "decades", "per": "decade", "columns": "decade", "values": "sharpe"},
        shared | {"name": "whole", "values": ["sharpe", "sharpe_at_double_fees", "deflated_sharpe"], "trials": 50},
    ]
    groups = {"rule": {"set": settings, "vary": {"task.cost_bps": [10, 20]}}}
    content = {"title": "", "question": "", "groups": groups, "sections": {"All": exhibits}}
    (path := tmp_path / "study.yaml").write_text(json.dumps(content))
    out = run_study(str(path), [], tmp_path / "out")
    excess = Run.open(out / "runs" / pd.read_csv(out / "runs.csv")["folder"][0]).excess()["momentum"]
    decades = pd.read_csv(out / "decades.csv").set_index(["task.cost_bps", "decade"])["estimate"]
    assert decades[10, "2020s"] == pytest.approx(252**0.5 * excess["2020":].mean() / excess["2020":].std())

    whole = pd.read_csv(out / "whole.csv").set_index(["task.cost_bps", "measure"])["estimate"]
    assert whole[10, "sharpe_at_double_fees"] == pytest.approx(whole[20, "sharpe"])
    luck = np.random.default_rng(0).standard_normal((20_000, 50)).max(1).mean()
    score = excess.mean() / excess.sem()
    assert stats.norm.ppf(whole[10, "deflated_sharpe"]) == pytest.approx(score - luck, abs=0.06)
