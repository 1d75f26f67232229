"""The presets find a factor that was planted, and nothing where there is nothing."""

import numpy as np
import pandas as pd
import pytest

import benchmarl_pm as pm
from benchmarl_pm.core.configuration import quoted
from benchmarl_pm.results.run import Run
from tests.making import launch_bare

DAYS = pd.bdate_range("2000-01-03", "2015-12-25", name="date")
TICKERS = [f"S{number}" for number in range(24)]
TASK = "task=custom", "task.cost_bps=10", "task.rebalance=weekly", "task.test=[2010-01-01,2015-12-25]"
RANK_CORRELATION = 0.14


def planted(weeks):
    """Prices, and a factor that is known on a Friday and forecasts the `weeks` that follow."""
    rng, bars = np.random.default_rng(0), 5 * weeks
    factor = rng.standard_normal((-(-len(DAYS) // bars), len(TICKERS)))
    slope = np.tan(np.arcsin(2 * np.sin(np.pi * RANK_CORRELATION / 6))) / bars**0.5
    own = rng.standard_normal((len(DAYS), len(TICKERS))) + slope * factor.repeat(bars, 0)[: len(DAYS)]
    returns = pd.DataFrame(0.01 * own + rng.normal(0.0003, 0.01, (len(DAYS), 1)), DAYS, TICKERS)
    return 100 * (1 + returns).cumprod(), pd.DataFrame(factor, DAYS[::bars] - pd.Timedelta(days=3), TICKERS)


def captured(folder, weeks, *settings):
    """The preset's lead in Sharpe ratio over equal weight, as a share of a top-quartile sort's."""
    prices, factor = planted(weeks)
    ahead = prices.pct_change(5 * weeks).shift(-5 * weeks).reindex(factor.index)
    assert factor.corrwith(ahead, axis=1, method="spearman").mean() == pytest.approx(RANK_CORRELATION, abs=0.02)
    factor.to_csv(path := folder / "factor.csv")
    files = f"task.factors=[{quoted(path)}]", "task.publication_lag_days=0"
    found = launch_bare(*TASK, "preset=recommended", *files, *settings, prices=prices, folder=folder / "run")["test"]

    top = factor.rank(axis=1, ascending=False) <= len(TICKERS) // 4
    sort = pm.backtest(top.div(top.sum(axis=1), axis=0)[DAYS[0] :], prices, *TASK)
    equal = found["equal_weight"]["sharpe"]
    return (found["combined"]["sharpe"] - equal) / (sort.metrics["test"][sort.headline]["sharpe"] - equal)


@pytest.mark.parametrize("weeks", [1, 4])
def test_the_long_only_preset_captures_most_of_a_planted_factor(tmp_path, weeks):
    assert captured(tmp_path, weeks, "protocol.seeds=1") > 0.6


def without_edge(prices):
    """The same days in another order, with each asset's mean return taken out."""
    returns = prices.pct_change().iloc[1:]
    shuffled = (returns - returns.mean()).sample(frac=1, random_state=0).set_axis(returns.index)
    return 100 * (1 + shuffled).cumprod()


@pytest.mark.parametrize("preset", ["recommended", "macro"])
def test_a_preset_finds_a_trend_and_nothing_once_the_days_are_shuffled(tmp_path, preset):
    rng = np.random.default_rng(0)
    drift = pd.DataFrame(rng.standard_normal((len(DAYS), len(TICKERS))), DAYS, TICKERS).ewm(halflife=120).mean()
    prices = 100 * (1 + 0.015 * drift.shift(fill_value=0).clip(-0.2, 0.2) + rng.normal(0, 0.01, drift.shape)).cumprod()
    leads = []
    for number, given in enumerate([prices, without_edge(prices)]):
        launch_bare(
            *TASK,
            f"preset={preset}",
            "protocol.seeds=1",
            "experiment.max_n_frames=20480",
            prices=given,
            folder=tmp_path / str(number),
        )
        leads.append(Run.open(tmp_path / str(number)).metrics["statistics"]["combined"]["sharpe"]["low"])
    assert leads[0] > 0.5
    assert leads[1] < 0
