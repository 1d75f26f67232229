"""When a lead is called more than luck."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm import launch
from benchmarl_pm.market import Market
from benchmarl_pm.pipeline.rate_check import rate_notes
from benchmarl_pm.results.comparison import comparison
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.verdicts import run_verdict
from benchmarl_pm.studies.cases import Case
from benchmarl_pm.studies.definition import Exhibit
from benchmarl_pm.studies.estimates import doubted_leads
from benchmarl_pm.studies.observations import observe
from tests.results.outcomes import outcome, save

SKILL = "beat equal weight by more than luck explains"
BILLS = (
    "task=stocks",
    "algorithm=hrp",
    "data=files",
    f"data.path='{Path(__file__).parents[1] / 'cases/bill_fund.csv'}'",
    "task.train=[2023-01-02,2023-06-30]",
    "task.test=[2024-01-01,2024-06-28]",
)


def doubts_in_a_study(runs):
    finished = {Case({"group": "all", "seed": run.settings["seed"]}, {}): run for run in runs}
    exhibit = Exhibit(kind="table", name="edges", caption="", values=("over_equal_weight",), rows=("group",))
    observed = observe(exhibit, finished, "over_equal_weight")
    return " ".join(reason for reason, _ in doubted_leads(exhibit, observed, "over_equal_weight"))


def test_a_bill_fund_has_no_skill(tmp_path, capsys):
    metrics = launch(*BILLS, folder=tmp_path)
    assert metrics["statistics"]["hrp"]["over_equal_weight"]["low"] > 0
    run = Run.open(tmp_path)
    for text in capsys.readouterr().out, (tmp_path / "report.html").read_text(), str(metrics), comparison([run]).html():
        assert "taken as zero" in text and "at 5% a year" in text
        assert "more than luck explains" not in text
    assert "5% a year" in doubts_in_a_study([run])
    net = pd.read_csv(tmp_path / "returns.csv")[["hrp", "equal_weight"]] - 0.05 / 252
    own, rival = net.mean() / net.std() * 252**0.5
    assert f"at 5% a year it is {own - rival:+.2f}" in metrics["verdict"]

    earlier = replace(run, metrics=run.metrics | {"verdict": f"hrp {SKILL}", "notes": []})
    page = comparison([earlier])
    assert SKILL not in page.verdict and "taken as zero" in page.notes[0]


def test_skill_takes_several_seeds_of_a_learner(tmp_path):
    for seed in range(3):
        save(tmp_path / str(seed), outcome(skill=20, cost_bps=1, seed=seed))
    runs = [Run.open(tmp_path / str(seed)) for seed in range(3)]
    assert SKILL in comparison(runs).verdict
    assert not doubts_in_a_study(runs)
    kept_the_same_seed = replace(runs[0], settings=runs[0].settings | {"seed": 7})
    for verdict in runs[0].metrics["verdict"], comparison([runs[0], kept_the_same_seed]).verdict:
        assert SKILL not in verdict and "one seed" in verdict and "seed=0,1,2" in verdict
    assert "one seed" in doubts_in_a_study(runs[:1])


def test_a_rule_needs_no_seeds_unless_it_follows_a_trained_policy(tmp_path):
    assert SKILL in save(tmp_path, outcome(agents=0, skill=20, cost_bps=1))["verdict"]
    run = Run.open(tmp_path)
    assert "one seed" in run_verdict(replace(run, settings={"algorithm": {"mode": "policy"}}))


def queried(first, last, low, high, rng):
    dates = pd.bdate_range(first, last)
    rate = rng.uniform(low, high, len(dates))
    return bool(rate_notes(Market(dates, ("A",), np.ones((len(dates), 1)), 252, "files", rate=rate)))


@pytest.mark.parametrize(
    ("first", "last", "low", "high", "is_fraction"),
    [
        ("2022-06-01", "2024-06-28", 0.01, 0.055, True),
        ("2005-01-01", "2023-12-31", -0.0001, 0.053, True),
        ("2012-01-01", "2015-01-01", 0.05, 0.05, True),  # typed in
        ("2022-06-01", "2024-06-28", 1, 5.5, False),
        ("2009-01-01", "2015-06-30", 0.01, 0.2, False),  # Treasury bills, in percent
        ("2020-04-01", "2021-12-31", 0.01, 0.15, False),
        ("2016-01-01", "2023-12-31", -0.3, 0.05, False),  # the yen's
        ("2022-06-01", "2024-06-28", 0, 0, False),
    ],
)
def test_a_rate_that_looks_like_a_fraction_is_queried(first, last, low, high, is_fraction):
    assert queried(first, last, low, high, np.random.default_rng(0)) == is_fraction


def test_a_run_passes_the_query_on(tmp_path):
    pd.read_csv(Path(__file__).parents[1] / "cases/clean.csv").assign(RATE=0.05).to_csv(tmp_path / "p.csv", index=False)
    words = "algorithm=equal_weight", f"data.path='{tmp_path}/p.csv'", "task.rate=RATE"
    notes = " ".join(launch(*BILLS, *words, folder=tmp_path / "run")["notes"])
    assert "If 5% was meant" in notes and "taken as zero" not in notes
