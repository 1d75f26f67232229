"""Yardsticks, costs by asset, and books that short, hold cash or are ruined."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import benchmarl_pm as pm
from benchmarl_pm.results import learner_figures, performance_figures, wording
from benchmarl_pm.results.comparison import comparison
from benchmarl_pm.results.report import report
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.terms import NO_COSTS, terms_of
from benchmarl_pm.results.writer import finished_run
from benchmarl_pm.studies import measures
from benchmarl_pm.studies.cases import Case
from benchmarl_pm.studies.definition import Exhibit
from benchmarl_pm.studies.estimates import estimates
from benchmarl_pm.studies.observations import observe
from tests.results.backtests import SIGNED, SIXTY_FORTY, TEST, constant, prices, ruined, sharpe
from tests.results.outcomes import market, outcome

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
RETURNS = prices().pct_change().loc[TEST[0] :]


@pytest.fixture(scope="module")
def lost():
    return ruined()


def test_a_run_is_judged_against_its_yardstick():
    run = constant({"C": 1}, SIXTY_FORTY)
    found, yardstick = run.metrics["statistics"]["custom"], RETURNS @ [0.6, 0.4, 0, 0]
    edge = sharpe(RETURNS["C"]) - sharpe(yardstick)
    assert found["over_fixed"]["estimate"] == pytest.approx(edge)
    assert found["over_equal_weight"]["estimate"] == pytest.approx(sharpe(RETURNS["C"]) - sharpe(RETURNS.mean(axis=1)))
    assert "the fixed yardstick" in run.metrics["verdict"] and "equal weight" not in run.metrics["verdict"]
    assert f"Sharpe difference {edge:+.2f}" in run.metrics["verdict"]

    charged = constant({"C": 1}, SIXTY_FORTY, "task.cost_bps=5").metrics["statistics"]["custom"]
    assert found["over_fixed_at_5_bps"] == pytest.approx(charged["over_fixed"])
    lead = performance_figures.wealth(run).axes[1].lines[0].get_ydata()[-1]
    assert lead == pytest.approx((1 + RETURNS["C"]).prod() / (1 + yardstick).prod())
    luck = next(table for table in report(run).tables if table.name == "luck")
    assert luck.rows[0]["Less the fixed yardstick's"].startswith(f"{edge:+.3f}")


def test_the_break_even_fee_is_that_against_the_yardstick():
    result = outcome(skill=3)
    found = finished_run(result).metrics["test"]
    weaker, stronger = sorted(["agent_0", "agent_1"], key=lambda name: found[name]["sharpe"])
    statistics = finished_run(replace(result, yardstick=stronger)).metrics["statistics"]
    assert (
        statistics[weaker]["break_even_bps"] == 0 < finished_run(result).metrics["statistics"][weaker]["break_even_bps"]
    )
    assert "break_even_bps" not in statistics[stronger]


def test_equal_weight_gets_a_verdict_against_another_yardstick():
    run = pm.backtest("equal_weight", prices(), SIXTY_FORTY, test=TEST)
    edge = sharpe(RETURNS.mean(axis=1)) - sharpe(RETURNS @ [0.6, 0.4, 0, 0])
    for verdict in run.metrics["verdict"], comparison([run]).verdict:
        assert "the fixed yardstick" in verdict and f"Sharpe difference {edge:+.2f}" in verdict


def test_fees_by_asset_are_repriced(tmp_path, no_reports):
    (tmp_path / "costs.csv").write_text("ticker,cost_bps\nA,80\n")
    book = {"A": 0.5, "B": 0.5}
    constant(book, "task.cost_bps=2", f"task.asset_costs='{tmp_path}/costs.csv'", folder=tmp_path / "run")
    run, flat = Run.open(tmp_path / "run"), constant(book, "task.cost_bps=7")
    assert run.fees()["custom"].iloc[0] == pytest.approx(0.25 * 80e-4 + 0.75 * 2e-4)  # from a quarter in each
    np.testing.assert_allclose(run.excess(bps=7), flat.excess(), atol=1e-14)
    assert not flat.has("fees")
    assert "after costs by asset (otherwise 2 bp)" in run.metrics["verdict"]


def test_costs_by_asset_are_known_by_their_figures():
    def recorded(tickers, fees):
        result = outcome(market(bars=110, tickers=tickers), agents=0)
        return terms_of(replace(result, asset_costs=np.column_stack([fees, [np.nan] * 2])))["asset_costs"]

    assert recorded("AB", [1, 2]) == recorded("BA", [2, 1]) != recorded("AB", [2, 1])
    assert recorded("AB", [np.nan] * 2) is None


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ({"cost_bps": 5, "impact": 1}, "costs of 5 bp plus market impact"),
        ({"borrow_bps": 50}, "50 bp a year on shorts"),
        (
            {"cost_bps": 1, "volume_impact": 1, "capital": 2e6, "financing_bps": 30},
            "costs of 1 bp plus volume impact on a capital of 2,000,000 and 30 bp a year on borrowed cash",
        ),
    ],
)
def test_costs_in_words(costs, expected):
    assert wording.costs(NO_COSTS | costs | {"free": False}) == expected


def test_a_short_counts_by_its_size_and_looks_like_a_short():
    run = constant({"A": 0.5, "D": -1.5}, *SIGNED)
    entropy = -0.25 * np.log(0.25) - 0.75 * np.log(0.75)
    assert run.metrics["statistics"]["custom"]["weight_entropy"] == pytest.approx(entropy)
    axes, _ = performance_figures.weights(run, ["custom"]).axes
    assert [label.get_text() for label in axes.get_yticklabels()][:2] == ["D", "A"]
    assert axes.images[0].get_clim() == pytest.approx((-1.75, 1.75))  # from the yardstick's quarter
    assert "50% of wealth is long, 150% short and 200% in cash" in run.report()
    assert measures.of_run(run, "custom", "tilt") == pytest.approx((0.25 + 0.25 + 0.25 + 1.75 + 2) / 2)


def test_opposite_books_are_not_drawn_as_alike():
    result = outcome(market(bars=130))
    book = np.tile([0.5, -0.5, 0, 0], (30, 1))
    ledgers = {
        name: replace(result.test.ledgers[name], weights=sign * book)
        for name, sign in [("agent_0", 1), ("agent_1", -1)]
    }
    run = finished_run(replace(result, test=replace(result.test, ledgers=result.test.ledgers | ledgers)))
    drawn = [line.get_ydata().mean() for line in learner_figures.similarity(run).axes[0].lines]
    assert drawn == pytest.approx([1, 1, -1])


def test_a_book_of_cash_has_no_sharpe_ratio_even_after_paying_to_sell():
    run = constant({"A": 0}, "task.cost_bps=10", "task.rate=3")
    found = run.metrics["statistics"]["custom"]
    assert run.returns()["custom"].iloc[0] == pytest.approx(0.03 / 252 - 10e-4)
    assert run.metrics["test"]["custom"]["sharpe"] is found["weight_entropy"] is found["effective_bets"] is None
    assert run.table("by_year").query("portfolio == 'custom'")["sharpe"].isna().all()
    assert "a Sharpe ratio is undefined" in run.report()


def test_a_ruined_book_beats_nothing(lost):
    returns, found = lost.returns(), lost.metrics["test"]["custom"]
    assert sharpe(returns["custom"]) > 3 + sharpe(returns["equal_weight"])
    assert (found["total_return"], found["cagr"], found["max_drawdown"]) == (-1, -1, -1)
    assert {found["sharpe"], found["sortino"], *found["sharpe_at_bps"].values()} == {None}
    assert lost.terms["free"]
    for page in report(lost), comparison([lost]):
        assert "was ruined on 2020-11-02" in page.verdict and "beat" not in page.verdict
    years = lost.table("by_year").query("portfolio == 'custom'")[["total_return", "sharpe", "max_drawdown"]]
    np.testing.assert_array_equal(years, [[-1, np.nan, -1], [np.nan] * 3])
    assert lost.metrics["statistics"]["custom"]["effective_bets"] >= 1
    assert performance_figures.wealth(lost).axes[0].get_yscale() == "log"
    cells = performance_figures.weights(lost, ["custom"]).axes[0].images[0].get_array()
    share_after = (pd.Timestamp(TEST[1]) - pd.Timestamp("2020-11-02")) / pd.Timedelta(days=364)
    assert cells.mask.mean() == pytest.approx(share_after, abs=0.01)


def test_a_ruined_yardstick_is_not_beaten_either():
    frame, short = prices(jump=0.3), "task.yardstick={name:fixed,weights:{C:-4}}"
    run = constant({"A": 1}, *SIGNED, short, frame=frame)
    assert "the fixed yardstick was ruined on 2020-11-02" in run.report()
    assert np.isnan(performance_figures.wealth(run).axes[1].lines[0].get_ydata()[-1])


def test_a_ruin_on_validation_leaves_no_objective():
    result = outcome(agents=0)
    ledger = result.validation.ledgers["momentum"]
    ledgers = result.validation.ledgers | {"momentum": replace(ledger, net=np.append(ledger.net[:-1], -1))}
    assert (
        finished_run(replace(result, validation=replace(result.validation, ledgers=ledgers))).metrics["objective"]
        is None
    )


def test_a_ruined_seed_is_not_left_out_of_the_mean(lost):
    survivor = constant({"A": 1}, *SIGNED, frame=prices(jump=0.3))
    same = {key: lost.metrics[key] for key in ("terms", "data")}
    runs = [lost, replace(survivor, metrics=survivor.metrics | same, settings=lost.settings | {"seed": 1})]
    page = comparison(runs)
    assert "was ruined in 1 of 2 seeds" in page.verdict
    assert next(table for table in page.tables if table.name == "pooled").rows[0]["Sharpe"] == "n/a"
    finished = {Case({"group": "all", "seed": seed}, {}): run for seed, run in enumerate(runs)}
    exhibit = Exhibit(kind="table", name="t", caption="", values=("sharpe",), rows=("group",))
    assert estimates(exhibit, observe(exhibit, finished, "sharpe"), "sharpe")["estimate"].isna().all()
    assert all(not np.isinf(measures.of_run(lost, "custom", name)) for name in measures.OF_RUN)
