"""`task=industries` and `task=futures`. The reference values were computed independently, with pandas."""

import numpy as np
import pandas as pd
import pytest

import benchmarl_pm as pm
from benchmarl_pm.core.configuration import compose, quoted
from benchmarl_pm.pipeline.plan import Plan
from tests.making import launch_bare, weights
from tests.market.cases import closes
from tests.market.french_library import library, serving

DAYS = pd.bdate_range("1963-01-01", "1970-03-31")


def test_industries_are_downloaded_and_judged_against_momentum(tmp_path, monkeypatch):
    files, returns, _ = library(compose(["task=industries"])["task"]["tickers"], DAYS)
    settings = "task=industries", "algorithm=equal_weight", "task.test=[1970-01-01,1970-03-31]"
    with serving(files, monkeypatch):
        launch_bare(*settings, f"data.cache={quoted(tmp_path)}", folder=tmp_path / "run")
    winners = (1 + returns.loc[:"19700130"][-252:-21] / 100).prod().nlargest(6).index
    held = weights(tmp_path / "run", "momentum").loc["1970-02-02"]  # a bar after January's last close
    assert held[winners].tolist() == pytest.approx([1 / 6] * 6)


def test_futures_walk_forward_against_half_passive_and_half_trend(tmp_path):
    prices = closes(dates=pd.bdate_range("2003-01-01", "2015-01-30"))
    prices.to_csv(path := tmp_path / "futures.csv")
    settings = "task=futures", f"data.path={quoted(path)}", "task.test=[2010-01-01,2015-01-30]"
    plan = Plan.new(compose(settings))
    assert [str(window.test.first) for window in plan.protocol.plan(plan.task.universe)] == ["2010-01-01", "2015-01-01"]

    run = pm.backtest("equal_weight", path, *settings)
    sigma = (252 * (prices.pct_change() ** 2).ewm(span=63).mean()) ** 0.5
    wanted = ((1 + np.sign(prices.diff(252))) / 2 * 0.4 / sigma / 3).shift()["2014":"2015-01-29"]
    np.testing.assert_allclose(run.weights("trend").loc[wanted.index, wanted.columns], wanted, atol=1e-6)


def sharpe_ratios(algorithm, path, *settings):
    run = pm.backtest(algorithm, path, *settings)
    return {name: figures["sharpe"] for name, figures in run.metrics["test"].items()}


def test_the_industries_reference_values(shared):
    found = sharpe_ratios("equal_weight", shared / "market/french", "task=industries")
    assert found == pytest.approx({"benchmark": 0.449, "equal_weight": 0.467, "momentum": 0.602}, abs=0.01)


@pytest.mark.parametrize(("passive", "sharpe"), [(1, 0.491), (0, 0.722)])
def test_the_futures_reference_values(shared, passive, sharpe):
    settings = "task=futures", f"task.asset_costs={quoted(shared / 'market/futures_assets.csv')}"
    found = sharpe_ratios("trend", shared / "market/futures.parquet", *settings, f"algorithm.passive={passive}")
    assert [found["trend"], found["yardstick"]] == pytest.approx([sharpe, 0.828], abs=0.01)
