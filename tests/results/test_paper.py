"""What a paper takes from a comparison: the aggregates, LaTeX, PDF and the marl-eval file."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarl_pm.results.aggregates import (
    Scores,
    interquartile_mean,
    performance_profile,
    probability_of_improvement,
    with_dates,
)
from benchmarl_pm.results.comparison_aggregates import across_sets
from benchmarl_pm.results.latex import escaped, latex
from benchmarl_pm.results.marl_eval import marl_eval
from benchmarl_pm.results.page import Page, Section, Table
from benchmarl_pm.results.pooling import cohorts
from benchmarl_pm.results.publishing import publish
from benchmarl_pm.results.ranking import Ranking
from benchmarl_pm.results.run import find_runs
from benchmarl_pm.results.wording import SYNTHETIC
from benchmarl_pm.spreadsheet import read_csv
from tests.making import without_reports
from tests.results.outcomes import market, outcome, save

# (tasks, runs)
X = [[0.04, 0.03, 0.39, -0.38, -0.7], [0.46, 0.34, 0.78, 0.31, 0.43], [-0.01, -0.09, -0.41, -0.19, -0.57]]
Y = [[0.1, -0.39, -0.16, 0.09, -0.22], [0.55, 0.57, 0.47, 0.31, 0.25], [-0.1, -0.07, -0.09, -0.04, -0.34]]
AWKWARD = r'[a]_b & 5% $x^2$ #1 {\input{x}} ~<|>` "é" --out -0.5 ± Δ ÷ λ'


def test_the_aggregates_are_those_of_rliable():
    """The expected figures are from rliable 1.2.0, whose resamples are not ours."""
    iqm, chance = interquartile_mean(Scores.of(X)), probability_of_improvement(Scores.of(X), Scores.of(Y))
    assert (iqm.estimate, chance.estimate) == pytest.approx((0.04888889, 0.44))
    assert (iqm.low, iqm.high) == pytest.approx((-0.1233, 0.1833), abs=0.01)
    assert (chance.low, chance.high) == pytest.approx((0.2133, 0.6667), abs=0.02)
    profile = performance_profile(Scores.of(X), np.array([-0.2, 0, 0.3]))
    assert 15 * np.array(profile) == pytest.approx(np.array([[11, 8, 6], [8, 6, 5], [14, 10, 8]]))


def test_a_task_with_more_runs_counts_no_more():
    few, many = [1.0, 9.0], [2.0, 3.0, 5.0]
    expected = stats.trim_mean(3 * few + 2 * many, 0.25)
    assert interquartile_mean(Scores.of([few, many])).estimate == pytest.approx(expected)
    assert performance_profile(Scores.of([few, many]), np.array([4]))[0] == pytest.approx([(1 / 2 + 1 / 3) / 2])


def test_a_ruined_run_ranks_last():
    assert interquartile_mean(Scores.of([[None, 1, 2, 6]])).estimate == 1.5
    assert np.isnan(interquartile_mean(Scores.of([[None, None, 2, 6]])).estimate)
    assert probability_of_improvement(Scores.of([[None, 1]]), Scores.of([[-9, -8]])).estimate == 0.5


def test_one_run_is_certain_about_seeds_only_if_it_has_none():
    rule, one_seed = (Scores.of([[1], [2]], is_trained, [0.3, np.nan]) for is_trained in (False, True))
    assert np.isnan([interquartile_mean(each).low for each in (rule, one_seed)]).all()
    assert with_dates(interquartile_mean(rule), rule).low == pytest.approx(1.2)
    assert np.isnan(with_dates(interquartile_mean(one_seed), one_seed).low)
    seeds = Scores.of([[0, 3], [0, 3]])
    assert np.isnan(probability_of_improvement(seeds, one_seed).low)
    assert probability_of_improvement(seeds, rule).low == 0


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Two learning rates by two seeds on each of two costs, which are eight runs of one algorithm; then a rule."""
    root, prices = tmp_path_factory.mktemp("sweep"), market(bars=160)
    with without_reports():
        for cost in 0, 5:
            for lr, skill in (1, 0), (2, 30):
                for seed in 0, 1:
                    result = outcome(prices, 1, cost, seed, skill, experiment={"lr": lr, "cells": [8, 8 * lr]})
                    save(root / f"{cost}_{lr}_{seed}", result)
            save(root / f"{cost}_rule", outcome(prices, 0, cost, seed=7))
    return {run.folder.name: run for run in find_runs([root])[0]}


def sharpe(run, portfolio=None):
    return run.metrics["test"][portfolio or run.headline]["sharpe"]


def test_a_comparison_sums_up_each_method_over_its_sets(sweep, tmp_path):
    parts = across_sets([Ranking(cohort) for cohort in cohorts(sweep.values())])
    publish(Page("", "", "", [], [Section("", parts)]), tmp_path)
    iqm = read_csv(tmp_path / "all_iqm.csv")
    for row, lr in zip(iqm.itertuples(), "21", strict=False):
        leads = [sharpe(run) - sharpe(run, "equal_weight") for name, run in sweep.items() if name[2] == lr]
        assert (row.runs, row.estimate) == pytest.approx((4, stats.trim_mean(leads, 0.25)))
        assert row.low_with_dates < row.low < row.estimate < row.high < row.high_with_dates
    rule = iqm.set_index("method").loc["momentum"]
    assert np.isnan(rule["low"]) and rule["low_with_dates"] < rule["estimate"]
    assert read_csv(tmp_path / "all_improvement.csv")["estimate"][0] == 1
    pairs = read_csv(tmp_path / "all_pairs.csv").set_index(["method", "rival"])["estimate"]
    assert pairs[iqm["method"][0], iqm["method"][1]] == 1

    for name in "iqm", "profiles", "improvement":
        pdf = (tmp_path / f"all_{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/FontFile2" in pdf and b"/Subtype /Image" not in pdf
    assert f"{iqm['estimate'][0]:+.3f}" in (tmp_path / "all_iqm.tex").read_text(encoding="utf-8")


def test_the_marl_eval_file_keeps_every_runs_test_result(sweep):
    tasks = json.loads(marl_eval(sweep.values()))["portfolio"]
    assert list(tasks) == ["toy cost_bps=0", "toy cost_bps=5"]
    for cost, algorithms in zip((0, 5), tasks.values(), strict=True):
        found = {
            name: [runs[f"run_{seed}"]["absolute_metrics"]["sharpe"] for seed in (0, 1)]
            for name, runs in algorithms.items()
        }
        assert found == {
            "ippo experiment.cells=[8; 8] experiment.lr=1": [[sharpe(sweep[f"{cost}_1_{seed}"])] for seed in (0, 1)],
            "ippo experiment.cells=[8; 16] experiment.lr=2": [[sharpe(sweep[f"{cost}_2_{seed}"])] for seed in (0, 1)],
            "momentum": [[sharpe(sweep[f"{cost}_rule"])]] * 2,
        }


def test_the_marl_eval_file_joins_no_runs_that_differ_and_repeats_no_seed(sweep):
    def with_model(name, model):
        return replace(sweep[name], settings=sweep[name].settings | {"model": model})

    runs = [with_model("0_1_0", "a"), with_model("0_1_1", "a"), with_model("0_2_0", "b"), with_model("5_1_0", "A")]
    environments = json.loads(marl_eval(runs)).values()
    (dear,), (free,) = sorted((list(tasks.values()) for tasks in environments), key=lambda tasks: len(tasks[0]))
    assert [len(runs) for runs in free.values()] == [1, 2]  # readers take the first's runs to be everyone's
    assert not dear.keys() & free.keys()


def test_text_stays_text_in_latex():
    assert escaped("a_b & 5% #1 {$x^2$}") == r"a\_b \& 5\% \#1 \{\$x\textasciicircum{}2\$\}"
    assert escaped("\\input\n\n[x] --out") == r"\textbackslash{}input {[}x{]} -{}-out"
    assert escaped("-0.5 (-1 to 2), 2015-01 Δ") == r"$-$0.5 ($-$1 to 2), 2015-01 $\Delta$"
    lines = latex(Table("t", AWKWARD, [{AWKWARD: AWKWARD, "B": "1"}, {"B": "2"}])).splitlines()
    assert [len(re.findall(r"(?<!\\)&", line)) for line in lines if line.endswith(r"\\")] == [1, 1, 1]


def test_a_table_of_synthetic_prices_says_so_wherever_it_goes(tmp_path):
    publish(Page("", "", "", [SYNTHETIC], [Section("", [Table("t", "C.", [{"A": "1"}])])]), tmp_path)
    assert rf"\caption{{C. {SYNTHETIC}}}" in (tmp_path / "t.tex").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_tables_compile(tmp_path):
    row = {AWKWARD: AWKWARD, "*": "1"}
    tables = latex(Table("a_b", AWKWARD, [row] * 2)) + latex(Table("long", AWKWARD, [row] * 90))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{tables}\\end{{document}}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-1000:]
