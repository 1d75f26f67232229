"""`evaluate`, `predict`, and a trained policy inside the hierarchy."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm import InputError, evaluate, predict
from benchmarl_pm.cli import main
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.spreadsheet import read_csv
from tests.making import MARKET, TINY, launch_bare, weights

pytestmark = pytest.mark.usefixtures("no_reports")


@pytest.fixture(autouse=True)
def the_morning_after_the_last_close(monkeypatch):
    monkeypatch.setattr("benchmarl_pm.market.sessions.now", lambda zone: pd.Timestamp("2015-10-01 09:00"))


@pytest.fixture(scope="module")
def closes():
    market = LoadedTask.from_overrides(*MARKET, "task.test=[2015-01-01,2015-09-30]").inputs.market
    table = pd.DataFrame(market.close, market.dates.rename("date"), market.tickers)
    return table.assign(**{"^GSPC": market.benchmark, "^VIX": market.vix})


@pytest.fixture(scope="module")
def run(tmp_path_factory, closes):
    root = tmp_path_factory.mktemp("reuse")
    closes.to_csv(root / "prices.csv")
    launch_bare(*TINY, "data=files", f"data.path='{root}/prices.csv'", "experiment.lr=0.01", folder=root / "first")
    return (root / "first").rename(root / "run")


def test_evaluating_at_another_cost_trades_the_same(run, tmp_path):
    main(["evaluate", str(run), "--out", str(tmp_path), "task.cost_bps=10"])
    old, new = (json.loads((folder / "metrics.json").read_text()) for folder in (run, tmp_path))
    assert new["test"]["combined"]["sharpe"] == pytest.approx(old["test"]["combined"]["sharpe_at_bps"]["10"])
    pd.testing.assert_frame_equal(weights(tmp_path), weights(run))
    assert predict(tmp_path).weights.equals(predict(run).weights)


def test_predicting_and_evaluating_import_neither_benchmarl_nor_torchrl(run, tmp_path):
    script = f"""
import gc, sys
from benchmarl_pm.cli import main
main(["predict", {str(run)!r}, "--date", "2015-03-31"])
main(["evaluate", {str(run)!r}, "--out", {str(tmp_path)!r}])
print({{"torch", "benchmarl", "torchrl", "tensordict", "numba"}} & set(sys.modules))
print(gc.isenabled(), any(each is sys.modules["torch"] for each in gc.get_objects()))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    # The collector is at work again, and torch is out of its sight.
    assert done.stdout.splitlines()[-2:] == ["{'torch'}", "True False"], done.stderr


def test_evaluating_on_later_dates_matches_assets_by_name(run, closes, tmp_path):
    closes[closes.columns[::-1]].to_csv(tmp_path / "reversed.csv")
    later = "task.test=[2015-01-01,2015-09-30]", f"data.path='{tmp_path}/reversed.csv'", "task.tickers=[E,D,C,B,A]"
    assert evaluate(run, *later, out=tmp_path / "new")["terms"]["test"]["last"] == "2015-09-30"
    pd.testing.assert_frame_equal(weights(tmp_path / "new", "agent_1")[:"2015-04-29"], weights(run, "agent_1"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task.test=[2014-12-31,2015-03-01]", "overlap"),
        ("task.validation=null task.test=[2014-12-31,2015-03-01]", "trained or selected on dates up to 2014-12-31"),
        (
            "task.train=[2012-01-01,2012-06-01] task.validation=[2012-07-01,2012-12-01] "
            "task.test=[2013-01-01,2013-12-01]",
            "trained or selected",
        ),
        ("task.tickers=[A,B,C,D]", "cannot trade other assets"),
        ("task.vix=null", "reads 33 values, but here there are 32"),
        ("task.action_scale=3", "task.action_scale is part of what was trained"),
        ("task.cots=3", "no such setting"),
    ],
)
def test_evaluations_that_would_mislead_are_refused(run, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        evaluate(run, *overrides.split(), out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_validation_period_that_was_trained_on_is_refused_however_the_run_was_evaluated(run, tmp_path):
    shorter = "task.train=[2012-01-01,2013-12-31]"
    evaluate(run, shorter, "task.validation=[2014-10-01,2014-12-31]", out=tmp_path / "first")
    for source in run, tmp_path / "first":
        with pytest.raises(InputError, match="trained on dates up to 2014-09-30"):
            evaluate(source, shorter, "task.validation=[2014-09-30,2014-12-31]", out=tmp_path / "second")


def test_an_evaluation_never_overwrites_its_run(run):
    with pytest.raises(InputError, match="holds a run"):
        evaluate(run, out=run)


def test_an_asset_wise_policy_moves_to_another_universe(tmp_path):
    launch_bare(*TINY, "model=layers/asset_wise", "algorithm=direct", folder=tmp_path / "run")
    evaluate(tmp_path / "run", "task=consumer20", out=tmp_path / "new")
    held = weights(tmp_path / "new", "combined")
    assert (held.shape[1], held.index[0].year) == (20, 2023)
    periods = "task.validation=[2015-01-01,2015-12-31]", "task.test=[2016-01-01,2016-03-01]"
    evaluate(tmp_path / "run", "task=sample_pm", "data=sample", *periods, out=tmp_path / "real")
    assert "AAPL" in weights(tmp_path / "real")


def test_a_classical_run_can_be_evaluated_and_predicted(tmp_path):
    launch_bare(*MARKET, "algorithm=momentum", "task.rebalance=weekly", folder=tmp_path / "run")
    found = evaluate(tmp_path / "run", "task.cost_bps=15", out=tmp_path / "new")["test"]["momentum"]
    assert found["sharpe"] == found["sharpe_at_bps"]["15"] < found["sharpe_at_bps"]["0"]
    midweek = predict(tmp_path / "run", date="2015-02-11")
    np.testing.assert_allclose(midweek.weights, weights(tmp_path / "run", "momentum").loc["2015-02-11"])
    assert "No rebalance" in midweek.notes[0]


@pytest.mark.parametrize(("date", "close"), [("2014-12-31", "2014-12-31"), ("2015-03-08", "2015-03-06")])
def test_a_prediction_inside_the_test_agrees_with_the_run(run, date, close):
    found = predict(run, date=date, portfolio="agent_1")
    assert found.date == pd.Timestamp(close)
    np.testing.assert_array_equal(found.weights, weights(run, "agent_1").loc[close])


def test_a_prediction_on_dates_that_were_trained_on_is_refused(run):
    with pytest.raises(InputError, match="predictions start with the test"):
        predict(run, date="2014-06-02")


def test_an_unfinished_day_is_no_close(run, monkeypatch):
    assert predict(run).date == pd.Timestamp("2015-09-30")
    monkeypatch.setattr("benchmarl_pm.market.sessions.now", lambda zone: pd.Timestamp("2015-09-30 13:00"))
    assert predict(run).date == pd.Timestamp("2015-09-29")


def test_without_its_file_a_run_predicts_from_its_own_prices(closes, tmp_path):
    closes.to_csv(tmp_path / "prices.csv")
    launch_bare(*MARKET, "data=files", f"data.path='{tmp_path}/prices.csv'", "algorithm=hrp", folder=tmp_path / "run")
    (tmp_path / "prices.csv").unlink()
    with pytest.raises(InputError, match="latest close is that of 2015-04-30"):
        predict(tmp_path / "run")
    found = predict(tmp_path / "run", allow=["old"])
    assert (found.date, "is gone" in found.notes[0]) == (pd.Timestamp("2015-04-30"), True)


@pytest.mark.parametrize(
    "holdings",
    [
        "ticker,weight\nA,0.25\nNA,0.25\n",
        "\ufeffSymbol;Value\r\nA; 50000\r\nNA;50000\r\nCash;100000\r\n;\r\n",
        "ticker\tweight\nA\t25%\nNA\t25 %\ncash\t50%",
    ],
)
def test_trades_from_the_user_s_holdings(run, tmp_path, capsys, holdings):
    (tmp_path / "mine.csv").write_text(holdings)
    outputs = {}
    for layout in "json", "csv", "table":
        main(["predict", str(run), "--holdings", str(tmp_path / "mine.csv"), "--sell-unknown", "--format", layout])
        outputs[layout] = capsys.readouterr().out
        assert "2015-09-30" in outputs[layout]
    found = json.loads(outputs["json"])
    assert {"NA": found["trades"]["NA"], "cash": found["trades"]["cash"]} == pytest.approx(
        {"NA": -0.25, "cash": -0.5}, abs=0.002
    )
    assert found["trades"]["A"] == pytest.approx(found["weights"]["A"] - 0.25, abs=0.002)
    assert read_csv(io.StringIO(outputs["csv"])).set_index("ticker")["trade"].to_dict() == found["trades"]


def test_holdings_in_shares_are_valued_at_the_close(run, closes, tmp_path, capsys):
    (tmp_path / "mine.csv").write_text("ticker,shares\nA,3\nB,1\n")
    main(["predict", str(run), "--holdings", str(tmp_path / "mine.csv"), "--format", "json"])
    a, b = closes.iloc[-1][["A", "B"]]
    assert json.loads(capsys.readouterr().out)["current"]["A"] == pytest.approx(3 * a / (3 * a + b))


@pytest.mark.parametrize(
    ("holdings", "message"),
    [
        ("ticker,weight\nA,60\nB,40", "sums to 100"),
        ("ticker,weight\nA,0.5\nA,0.5", "A twice"),
        ("ticker,value\nA,lots", "'lots'"),
        ("A,1\nB,2", "headings"),
    ],
)
def test_holdings_that_cannot_be_read_are_named(run, tmp_path, holdings, message):
    (tmp_path / "mine.csv").write_text(holdings)
    with pytest.raises(SystemExit, match=message):
        main(["predict", str(run), "--holdings", str(tmp_path / "mine.csv")])


def test_the_hierarchy_can_follow_a_trained_policy(run, tmp_path):
    host = (*MARKET, "task.tickers=[E,A,B,C,D]", "algorithm=hierarchical", f"algorithm.policy.run='{run}'")
    found = launch_bare(*host, "algorithm.mode=policy", "algorithm.limits.max_weight=1", folder=tmp_path / "mode")
    pd.testing.assert_frame_equal(
        weights(tmp_path / "mode", "hierarchical")[list("ABCDE")], weights(run, "combined"), atol=1e-6
    )
    assert found["validation"]["hierarchical"]["turnover"] == 0  # it was selected on those dates, so it abstains

    launch_bare(*host, "algorithm.mode=consensus", "algorithm.router.kind=pass_all", folder=tmp_path / "expert")
    assert "policy" in set(read_csv(tmp_path / "expert/experts.csv")["expert"])

    with pytest.raises(InputError, match="trained or selected on dates up to 2014-12-31"):
        launch_bare(
            *host,
            "task.validation=[2014-10-01,2014-11-30]",
            "task.test=[2014-12-01,2015-04-30]",
            folder=tmp_path / "leak",
        )
