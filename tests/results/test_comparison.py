import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.results.comparison import compare
from benchmarl_pm.results.intervals import pool
from benchmarl_pm.results.page import Page, Picture, Section
from benchmarl_pm.results.pooling import cohorts, groups
from benchmarl_pm.results.publishing import publish
from benchmarl_pm.results.ranking import Ranking
from benchmarl_pm.results.run import find_runs
from benchmarl_pm.spreadsheet import read_csv
from tests.results.outcomes import market, outcome, save
from tests.results.test_report import is_marked_synthetic

pytestmark = pytest.mark.usefixtures("no_reports")
SHORT = market(bars=160)


def saved(folder, *results):
    for index, result in enumerate(results):
        save(folder / f"run{index:02}", result)
    return find_runs([folder])[0]


def test_pooling_agrees_with_scipy():
    values = np.random.default_rng(0).standard_t(3, 10)
    found = pool([*values, None, np.nan])
    assert (found.count, found.mean, found.iqm) == pytest.approx((10, values.mean(), stats.trim_mean(values, 0.25)))
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 9, values.mean(), stats.sem(values)))
    middle = stats.bootstrap([values], partial(stats.trim_mean, proportiontocut=0.25), method="percentile", rng=0)
    assert (found.iqm_low, found.iqm_high) == pytest.approx(tuple(middle.confidence_interval), abs=0.08)
    assert np.isnan([pool([1.0]).low, pool([1.0]).iqm_low]).all()


def test_a_sweep_is_pooled_and_its_best_is_chosen_on_validation(tmp_path, capsys):
    prices, sharpes = market(source="synthetic"), {0: [], 0.9: []}
    for weight, skill, objective in (0, 20, 0.1), (0.9, 0, 0.2):
        for seed in range(3):
            result = outcome(prices, 1, seed=seed, skill=skill, diversity={"weight": weight})
            found = save(tmp_path / "runs" / str(weight) / str(seed), replace(result, objective=objective + seed / 100))
            sharpes[weight].append(found["test"]["combined"]["sharpe"])
    assert min(sharpes[0]) > max(sharpes[0.9])
    shutil.copytree(tmp_path / "runs/0/1", tmp_path / "runs/copy")
    shutil.copytree(tmp_path / "runs/0/1", tmp_path / "runs/killed", ignore=shutil.ignore_patterns("metrics.json"))
    (tmp_path / "runs/killed/run.json").write_text("{}")

    out = tmp_path / "out"
    compare([tmp_path / "runs", tmp_path / "runs/0"], out)

    ranking = read_csv(out / "ranking.csv")
    assert list(ranking["group"]) == ["ippo diversity.weight=0.9", "ippo diversity.weight=0"]
    assert list(ranking["seeds"]) == [3, 3]
    assert list(ranking["source"]) == ["synthetic"] * 2
    assert list(ranking["sharpe.estimate"]) == pytest.approx([np.mean(sharpes[0.9]), np.mean(sharpes[0])])
    assert list(ranking["over_equal_weight.low"] > 0) == [False, True]
    pooled = read_csv(out / "pooled.csv").query("metric == 'test.sharpe'")
    assert list(pooled["mean"]) == pytest.approx(list(ranking["sharpe.estimate"]))
    assert read_csv(out / "improvement.csv")["estimate"][1] == 1
    ((_, algorithms),) = json.loads((out / "marl_eval.json").read_text())["portfolio"].items()
    assert {name: len(runs) for name, runs in algorithms.items()} == dict.fromkeys(ranking["group"], 3)
    selection = read_csv(out / "selection.csv")
    assert (selection["best_run"][0], selection["trials"][0]) == (str(tmp_path / "runs/0.9/2"), 6)
    assert [is_marked_synthetic(path) for path in out.glob("*.png")] == [True] * 6
    for text in capsys.readouterr().out, (out / "report.html").read_text():
        assert "Synthetic prices" in text
        assert f"unfinished: {tmp_path / 'runs/killed'}" in text
        assert f"copies of other runs: {tmp_path / 'runs/copy'}" in text
        assert "ippo diversity.weight=0.9 (mean of 3 seeds)" in text


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        ({"cost_bps": 5}, "costs."),
        ({"task": {"execution_lag": 1}}, "costs."),
        ({"split": 90}, "dates."),
        ({"prices": market(bars=160, seed=1)}, "data."),
        ({"prices": market(bars=160, rate=2)}, "data."),
        ({"task": {"borrow_bps": 50}}, "costs."),
        ({"task": {"financing_bps": 50}}, "costs."),
        ({"task": {"volume_impact": 1, "capital": 1e6}}, "costs."),
    ],
)
def test_unlike_runs_are_not_ranked_together(tmp_path, capsys, other, difference):
    saved(tmp_path / "runs", outcome(SHORT, 0), outcome(**{"prices": SHORT, "agents": 0, "seed": 1} | other))
    compare([tmp_path / "runs"], tmp_path / "out")
    assert f"cannot be ranked together: they differ in {difference}" in capsys.readouterr().out
    assert [len(read_csv(path)) for path in (tmp_path / "out").glob("*ranking.csv")] == [1, 1]


def test_prices_outside_both_periods_part_groups_but_not_cohorts(tmp_path):
    longer = market(bars=200)
    result = outcome(longer.take(slice(160)), 0)
    other = replace(
        result, validation=replace(result.validation, market=longer), test=replace(result.test, market=longer)
    )
    (cohort,) = cohorts(saved(tmp_path, result, other))
    assert [group.label.split("=")[0] for group in groups(cohort)] == ["momentum data.hash"] * 2


def test_groups_are_named_by_what_tells_them_apart(tmp_path):
    learner, rule = outcome(SHORT, 1), outcome(SHORT, 0)
    variants = [
        (learner, {"model": {"name": "mlp", "cells": 64}, "experiment": {"lr": 1, "loggers": ["csv"]}}),
        (learner, {"model": {"name": "mlp", "cells": 64}, "experiment": {"lr": 1.0, "loggers": ["wandb"]}, "seed": 1}),
        (learner, {"model": {"name": "gru", "hidden": 8}, "experiment": {"lr": 1}}),
        (learner, {"model": {"name": "gru", "hidden": 8}, "experiment": {"lr": 1}, "extra": True}),
        (rule, {}),
        (rule, {"diversity": {"weight": 0}, "seed": 1}),
    ]
    runs = saved(tmp_path, *(replace(result, settings=result.settings | changes) for result, changes in variants))
    assert {group.label: len(group.runs) for group in groups(runs)} == {
        "ippo model.name=mlp": 2,
        "ippo model.name=gru": 1,
        "ippo model.name=gru extra=true": 1,
        "momentum": 2,
    }
    assert len(Ranking(runs[-2:]).trials) == 1


def test_long_labels_drop_the_prefixes_that_they_can_spare(tmp_path):
    rule = outcome(SHORT, 0)
    varied = [{"a": {"lr": value, "name": value, "top": value}, "b": {"lr": value}} for value in (1, 2)]
    runs = saved(tmp_path, *(replace(rule, settings=rule.settings | each) for each in varied))
    assert groups(runs)[1].label == "momentum a.lr=2 a.name=2 top=2 b.lr=2"


def test_an_evaluation_is_not_pooled_with_runs_trained_under_its_settings(tmp_path):
    runs = saved(tmp_path, outcome(SHORT, 1), outcome(SHORT, 1, seed=1))
    (runs[1].folder / "run.json").write_text('{"origin": "evaluation of another"}')
    assert [group.label for group in groups(runs)] == ["ippo", "ippo evaluation=true"]


def test_equal_weight_can_be_the_winner(tmp_path, capsys):
    rule = outcome(SHORT, 0)
    yardstick = replace(rule, headline="equal_weight", objective=9.0, settings={"algorithm": {"name": "equal_weight"}})
    saved(tmp_path / "runs", rule, yardstick)
    compare([tmp_path / "runs"], tmp_path / "out")
    assert "Equal weight is the yardstick" in capsys.readouterr().out
    assert read_csv(tmp_path / "out/selection.csv")["deflated_sharpe_over_equal_weight"].isna().all()


def test_a_reward_is_never_ranked_against_a_sharpe_ratio(tmp_path):
    learner, rule = outcome(SHORT, 1, skill=30), outcome(SHORT, 0)
    ranking = Ranking(saved(tmp_path, replace(rule, objective=2.0), replace(learner, objective=0.01)))
    assert [group.label for group in ranking.groups] == ["ippo", "momentum"]
    named = Ranking([replace(run, settings=run.settings | {"objective": "calmar"}) for run in ranking.runs])
    assert [group.label for group in named.groups] == ["momentum", "ippo"]


def test_seeds_that_disagree_widen_the_interval(tmp_path):
    (group,) = groups(saved(tmp_path, outcome(agents=0, skill=40), outcome(agents=0, skill=5, seed=1)))
    assert all(run.metrics["statistics"]["momentum"]["over_equal_weight"]["low"] > 0 for run in group.runs)
    assert group.edge("equal_weight")["low"] < 0


def test_a_rising_market_is_not_taken_for_skill(tmp_path):
    rising = replace(SHORT, close=SHORT.close * 1.006 ** np.arange(160)[:, None])
    ranking = Ranking(saved(tmp_path, *(outcome(rising, 0, seed=seed) for seed in range(12))))
    assert ranking.deflated("validation") > 0.95 > ranking.deflated("validation", "equal_weight")


def test_nothing_to_compare_is_an_error(tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        compare([tmp_path / "missing"], tmp_path / "out")
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(InputError, match=r"no finished run.*resume"):
        compare([tmp_path], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_publishing_replaces_its_own_files_and_no_others(tmp_path):
    def page(*names):
        return Page("", "", "", [], [Section("", [Picture(name, "", name.encode()) for name in names])])

    (tmp_path / "notes.txt").write_text("mine")
    publish(page("stale", "retouched", "kept"), tmp_path)
    (tmp_path / "retouched.png").write_text("mine")
    with pytest.raises(InputError, match=r"already holds retouched\.png"):
        publish(page("new", "retouched"), tmp_path)
    publish(page("kept"), tmp_path)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"notes.txt", "retouched.png", "kept.png", "report.html"}
    assert (tmp_path / "retouched.png").read_text() == "mine"


def test_a_runs_own_report_is_not_replaced(tmp_path):
    save(tmp_path, outcome(SHORT, 0))
    with pytest.raises(InputError, match=r"already holds report\.html"):
        compare([tmp_path], tmp_path)
