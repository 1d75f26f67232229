"""A run in memory beside the same in a folder, and runs of different kinds on one page."""

import html
import re
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

import benchmarl_pm as pm
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.pipeline.tracking import log_results
from benchmarl_pm.results.comparison import compare, comparison
from benchmarl_pm.results.pooling import cohorts
from benchmarl_pm.results.ranking import Ranking
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.writer import finished_run
from benchmarl_pm.spreadsheet import read_csv
from tests.results.backtests import SIXTY_FORTY, TEST, constant, prices, sharpe
from tests.results.outcomes import market, outcome

BOOK, TERMS = {"A": 0.3, "B": 0.2}, ("task.cost_bps=5", "task.rate=2")


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    return constant(BOOK, *TERMS), constant(BOOK, *TERMS, folder=tmp_path_factory.mktemp("kept"))


def test_memory_and_folder_give_the_same(twins):
    memory, kept = twins
    assert memory.metrics == kept.metrics
    for name in memory.metrics["tables"]:
        pd.testing.assert_frame_equal(memory.table(name), kept.table(name))
    for method in Run.weights, Run.returns, Run.excess, Run.fees:
        pd.testing.assert_frame_equal(method(memory), method(kept))
    assert memory.weights().iloc[-1].to_dict() == pytest.approx(BOOK | {"C": 0, "D": 0, "cash": 0.5})


def test_what_a_run_lacks_is_named(twins):
    for run in twins:
        for ask, message in [
            (lambda run: run.returns("validation"), "no validation period"),
            (lambda run: run.table("windows"), "no table windows"),
            (lambda run: run.weights("mine"), "choose one of custom, equal_weight"),
        ]:
            with pytest.raises(pm.InputError, match=message):
                ask(run)


def test_changing_a_table_leaves_the_run_alone(twins):
    table = twins[0].table("returns")
    table.loc[0, "custom"] = 9.0
    assert twins[0].returns()["custom"].max() < 1


def test_a_notebook_shows_the_report_in_a_sandbox(twins):
    memory, kept = twins
    ratio = sharpe(memory.returns()["custom"] - 0.02 / 252)
    assert repr(memory) == f"<Run custom, test 2020-03-02 to 2021-02-26, Sharpe {ratio:.2f}, in memory>"
    for run in twins:
        frame = re.fullmatch(r'<iframe sandbox [^<>]*srcdoc="([^"<>]*)"></iframe>', run._repr_html_())
        page = html.unescape(frame[1]).replace('<base href="about:srcdoc">', "")
        assert page == (kept.folder / "report.html").read_text(encoding="utf-8")


def test_a_run_without_validation_is_logged_to_wandb(twins):
    pytest.importorskip("wandb")
    tracker = Mock(summary={})
    log_results(tracker, twins[1].folder)
    ((logged,),) = (call.args for call in tracker.log.call_args_list)
    assert logged["test/custom/sharpe"] == twins[1].metrics["test"]["custom"]["sharpe"]
    assert "figures/wealth" in logged and tracker.summary["objective"] is None


def test_a_backtest_imports_nothing_that_draws():
    code = (
        "import sys; from tests.results.backtests import constant; repr(constant({'A': 1}));"
        "print({'matplotlib', 'scipy.stats', 'jinja2', 'torch'} & set(sys.modules))"
    )
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert found.stdout == "set()\n", found.stderr


def test_any_runs_on_the_same_test_share_a_page(tmp_path, no_reports, capsys):
    runs, frame = tmp_path / "runs", prices()
    frame.to_csv(tmp_path / "prices.csv")
    constant({"A": 1}, folder=runs / "a")
    constant({"B": 1}, folder=runs / "b")
    constant({"C": 1}, SIXTY_FORTY, "task.rebalance=monthly", frame=frame[list("DCBA")] * 3, folder=runs / "c")
    periods = (
        "task.train=[2019-07-01,2019-12-31]",
        "task.validation=[2020-01-01,2020-02-28]",
        f"task.test=[{','.join(TEST)}]",
    )
    pm.launch("algorithm=equal_weight", *periods, prices=tmp_path / "prices.csv", folder=runs / "d")
    constant({"D": 1}, "task.benchmark=INDEX", frame=frame.assign(INDEX=frame.sum(axis=1)), folder=runs / "e")
    compare([runs], tmp_path / "out")
    assert "These 5 groups faced the same test but do not all share a validation period" in capsys.readouterr().out

    table = read_csv(tmp_path / "out/ranking.csv")
    returns = frame.pct_change().loc[TEST[0] :]
    assert sorted(table["sharpe.estimate"]) == pytest.approx(sorted([*sharpe(returns), sharpe(returns.mean(axis=1))]))
    assert table["rank"].isna().all() and sorted(table["yardstick"]) == [*["equal_weight"] * 4, "fixed"]
    assert not (tmp_path / "out/selection.csv").exists()
    assert "Equal weight differs between these groups" in (tmp_path / "out/report.html").read_text()


def test_groups_are_ranked_only_within_a_validation_period():
    def named(name, objective, validation=range(1, 100), skill=0):
        result = outcome(market(bars=160), agents=0, skill=skill, algorithm={"name": name})
        shorter = outcome(market(bars=160), agents=0, split=validation.stop).validation if validation else None
        return finished_run(replace(result, objective=objective, validation=shorter))

    runs = [
        named("z", 0, None, skill=50),
        named("y", 0, None),
        named("x", 9, range(1, 50)),
        named("a", 1),
        named("b", 2),
    ]
    ranking = Ranking(runs)
    assert [(group.label, ranking.rank(group)) for group in ranking.groups] == [
        ("b", 1),
        ("a", 2),
        ("x", None),
        ("y", None),
        ("z", None),
    ]
    page = comparison(runs)
    assert "listed unranked" in page.verdict and "the best by validation objective is b." in page.html()
    assert Ranking(runs[3:]).is_ranked


def test_a_run_of_the_first_release_compares_with_a_backtest(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "compatibility/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, [entry for entry in archive if entry.name.startswith("yahoo/")], filter="data")
    old, stored = Run.open(tmp_path / "yahoo"), Inputs.open(tmp_path / "yahoo").market
    frame = pd.DataFrame(stored.close, stored.dates, stored.tickers).iloc[:, ::-1]
    test = old.terms["test"]["first"], old.terms["test"]["last"]
    new = pm.backtest("equal_weight", frame, f"task.cost_bps={old.terms['cost_bps']}", test=test)
    assert (old.yardstick, old.terms["borrow_bps"]) == ("equal_weight", 0)
    assert len(cohorts([old, new])) == 1
