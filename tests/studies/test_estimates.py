"""A study's figures against independent sums on the same runs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse
from benchmarl_pm.results import report
from benchmarl_pm.results.page import Page
from benchmarl_pm.results.pooling import Group
from benchmarl_pm.results.run import Run
from benchmarl_pm.studies.cases import Case
from benchmarl_pm.studies.definition import Study
from benchmarl_pm.studies.presentation import presentation
from benchmarl_pm.studies.tables import explained
from tests.results.outcomes import market, outcome, save, with_routing

SEEDS, SKILLS = range(3), (0, 4)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Two-agent teams with and without skill, then a classical run on the same dates and one on later dates."""
    root, prices = tmp_path_factory.mktemp("runs"), market(bars=700)
    made = [
        ({"group": "team", "skill": skill, "seed": seed}, outcome(prices, seed=seed, skill=skill))
        for skill in SKILLS
        for seed in SEEDS
    ]
    made.append(({"group": "rule"}, with_routing(outcome(prices, agents=0, seed=9))))
    made.append(({"group": "later"}, outcome(prices, agents=0, split=200)))
    windows = pd.DataFrame({"window": [0, 0, 1, 1], "seed": [5, 6, 5, 6], "sharpe": [0.1, 0.2, 0.3, 0.5]})
    made.append(({"group": "rolled"}, replace(outcome(prices), tables={"windows": windows})))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "report", lambda run: Page("", "", "", [], []))
        for number, (_, result) in enumerate(made):
            save(root / str(number), result)
    return {Case(labels, {}): Run.open(root / str(number)) for number, (labels, _) in enumerate(made)}


def shown(finished, kind, **keys):
    exhibit = {"kind": kind, "name": "it", "caption": "C.", "where": {"group": "team"}} | keys
    study = parse(Study, {"title": "", "question": "", "groups": {"g": {}}, "sections": {"S": [exhibit]}}, "")
    return presentation(study, finished).sections[0].parts


def drawn(finished, kind="table", **keys):
    (part,) = shown(finished, kind, **keys)
    return part


def runs(finished, **labels):
    return [run for case, run in finished.items() if labels.items() <= case.labels.items()]


def by_agent(finished, skill, metric):
    """(seeds, agents)"""
    found = runs(finished, skill=skill)
    return np.array([[run.metrics["test"][agent][metric] for agent in run.agents] for run in found])


def ratio(returns):
    return returns.mean() / returns.std() * 252**0.5


def test_a_runs_agents_are_one_sample_for_the_interval_and_two_for_the_deviation(finished):
    table = drawn(finished, values="total_return", rows="skill", portfolios="agents")
    for cell in table.data.itertuples():
        totals = by_agent(finished, cell.skill, "total_return")
        expected = stats.ttest_1samp(totals.mean(1), 0).confidence_interval()
        assert (cell.estimate, cell.low, cell.high) == pytest.approx((totals.mean(), *expected))
        assert (cell.seeds, cell.deviation) == pytest.approx((3, totals.std(ddof=1)))
    assert "taking these dates as given" in table.caption


def test_versus_pairs_each_seed_with_itself(finished):
    table = drawn(finished, values="cagr", rows="skill", portfolios="agents", versus={"skill": 0.0})
    skilled, plain = (by_agent(finished, skill, "cagr").mean(1) for skill in (4, 0))
    ((low, high),) = table.data[["low", "high"]].to_numpy()
    assert (low, high) == pytest.approx(tuple(stats.ttest_rel(skilled, plain).confidence_interval()))


def test_versus_a_single_run_keeps_the_spread_of_the_other_sides_seeds(finished):
    among = {case: run for case, run in finished.items() if case.labels.get("skill") != 0}
    table = drawn(among, values="cagr", rows="group", where={"group": "team"}, versus={"group": "rule"})
    own = [run.metrics["test"]["combined"]["cagr"] for run in runs(finished, skill=4)]
    rival = runs(finished, group="rule")[0].metrics["test"]["momentum"]["cagr"]
    expected = stats.ttest_1samp(np.array(own) - rival, 0).confidence_interval()
    assert tuple(table.data[["low", "high"]].iloc[0]) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("measure", "rival", "bps"),
    [("sharpe", None, None), ("over_benchmark", "benchmark", None), ("over_equal_weight_at_5_bps", "equal_weight", 5)],
)
def test_sharpe_intervals_are_those_of_the_report_command(finished, measure, rival, bps):
    table = drawn(finished, values=measure, rows="skill")
    for cell in table.data.to_dict("records"):
        expected = Group("", {}, runs(finished, skill=cell["skill"])).edge(rival, bps)
        assert {key: cell[key] for key in expected} == pytest.approx(expected)
    assert "both dates and seeds" in table.caption


def test_a_paired_sharpe_difference_finds_skill_that_separate_intervals_hide(finished):
    plain, skilled = drawn(finished, values="sharpe", rows="skill").data.itertuples()
    (gain,) = drawn(finished, values="sharpe", rows="skill", versus={"skill": 0}).data.itertuples()
    assert skilled.low < plain.high
    assert gain.low > 0
    assert gain.estimate == pytest.approx(skilled.estimate - plain.estimate)


def test_versus_a_portfolio_of_the_same_run(finished):
    table = drawn(
        finished, values="sharpe", rows="group", where={"group": "rule"}, versus={"portfolio": "equal_weight"}
    )
    expected = runs(finished, group="rule")[0].metrics["statistics"]["momentum"]["over_equal_weight"]
    assert table.data.iloc[0][["estimate", "low", "high"]].tolist() == pytest.approx(list(expected.values())[:3])


def test_sharpe_ratios_of_different_dates_are_not_paired(finished):
    with pytest.raises(InputError, match="different dates"):
        drawn(finished, values="sharpe", rows="group", where={"group": "later"}, versus={"group": "rule"})


def test_a_yardstick_is_one_row_beside_the_others(finished):
    table = drawn(finished, values="cagr", rows="skill", beside=["equal_weight", "benchmark"])
    test = runs(finished)[0].metrics["test"]
    assert [row["skill"] for row in table.rows] == ["0", "4", "equal weight", "benchmark"]
    assert table.data["estimate"][2:].tolist() == [test["equal_weight"]["cagr"], test["benchmark"]["cagr"]]


def test_yearly_means_are_of_calendar_years_and_the_drawdown_is_the_worst(finished):
    (run,) = runs(finished, group="rule")
    years = run.table("by_year").query("portfolio == 'momentum'")
    table = drawn(finished, values=["yearly_sharpe", "worst_yearly_drawdown"], rows="group", where={"group": "rule"})
    assert table.data["estimate"].tolist() == pytest.approx([years["sharpe"].mean(), years["max_drawdown"].min()])
    table = drawn(finished, values="total_return", per="year", rows="year", where={"group": "rule", "year": 2020})
    assert table.data["estimate"].tolist() == pytest.approx(years.query("year == 2020")["total_return"].tolist())


def test_a_bars_regime_is_the_one_known_at_the_decision_before_it(finished):
    (run,) = runs(finished, group="rule")
    returns = run.returns()["momentum"].reset_index()
    known = pd.merge_asof(returns, run.table("decisions"), on="date", allow_exact_matches=False)
    high = known["volatility"] > known["volatility"].median()
    table = drawn(finished, values="sharpe", per="regime", rows="regime", where={"group": "rule"})
    assert table.data["regime"].tolist() == ["high volatility", "low volatility"]
    assert table.data["estimate"].tolist() == pytest.approx([ratio(known["momentum"][half]) for half in (high, ~high)])


def test_per_training_gives_every_seed_of_the_last_window(finished):
    table = drawn(finished, values="sharpe", per="training", rows="seed", where={"group": "rolled"})
    assert table.data[["seed", "estimate"]].to_numpy().tolist() == [[5, 0.3], [6, 0.5]]


def test_likeness_by_bar_is_that_of_the_two_agents_weights(finished):
    where = {"group": "team", "skill": 0, "seed": 1, "year": 2021}
    table = drawn(finished, values=["agent_correlation", "agent_distance"], per="bar", rows="date", where=where)
    first, second = (runs(finished, skill=0, seed=1)[0].weights(agent).iloc[-1] for agent in ("agent_0", "agent_1"))
    last = table.data.groupby("measure")["estimate"].last()
    assert last.tolist() == pytest.approx([abs(first.corr(second)), abs(first - second).sum() / 2])


def test_the_share_of_variance_is_that_of_a_one_way_anova():
    values, labels = pd.Series(np.random.default_rng(0).normal(size=12)), pd.Series([0, 1, 2] * 4)
    f = stats.f_oneway(*(values[labels == label] for label in range(3))).statistic
    expected = {"share": 2 * f / (2 * f + 9), "chance": 2 / 11, "correlation": stats.pearsonr(values, labels)[0]}
    assert explained(values, labels) == pytest.approx(expected)


def test_the_iqm_pools_the_tasks_and_leaves_out_a_method_that_lacks_one(finished):
    partial = {Case({"group": "rule", "skill": 0}, {}): runs(finished, group="rule")[0]}
    keys = {"values": "cagr", "rows": "group", "over": "skill", "where": {"skill": [0, 4]}}
    table, _, note = shown(finished | partial, "iqm", **keys)
    assert note.endswith("lack runs on some task: rule.")
    growth = [run.metrics["test"]["combined"]["cagr"] for run in runs(finished, group="team")]
    assert table.data["estimate"].tolist() == pytest.approx([stats.trim_mean(growth, 0.25)])


def test_improvement_counts_the_pairs_of_runs_that_are_won(finished):
    table, _ = shown(finished, "improvement", values="sharpe", rows="skill", versus={"skill": 0})
    plain, skilled = ([run.metrics["test"]["combined"]["sharpe"] for run in runs(finished, skill=n)] for n in SKILLS)
    assert table.data["estimate"].tolist() == pytest.approx([stats.mannwhitneyu(skilled, plain).statistic / 9])


def test_an_exhibit_without_results_says_so(finished):
    assert drawn(finished, "lines", values="sharpe", per="regime", x="regime").startswith("Left out")


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("lines", {"values": "sharpe", "x": "group", "colour": "skill", "where": {"group": ["team", "rule"]}}),
        ("lines", {"values": "cagr", "x": "skill", "beside": "benchmark", "versus": {"skill": 0}}),
        ("intervals", {"values": ["sharpe", "signal"], "rows": "skill", "beside": "equal_weight"}),
        ("boxes", {"values": "return", "per": "bar", "x": "skill", "beside": "benchmark"}),
        ("heat_map", {"values": "weight", "per": "holding", "rows": "asset", "panels": "skill"}),
        ("scatter", {"values": ["validation_sharpe", "sharpe"], "colour": "skill"}),
    ],
)
def test_each_kind_of_figure_shows_the_runs_that_it_is_given(finished, kind, keys):
    fewer = {case: run for case, run in finished.items() if case.labels.get("seed") != 2}
    assert drawn(finished, kind, **keys).png != drawn(fewer, kind, **keys).png
