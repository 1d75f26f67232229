"""Learners over several seeds and walk-forward windows."""

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm import InputError, evaluate
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.spreadsheet import read_csv
from tests.making import TINY, launch_bare, weights

LEARNER = (*TINY, "experiment.lr=0.02")
MONTHLY = (*LEARNER, "protocol=expanding", "protocol.validation_months=2", "protocol.test_months=1")


def test_the_best_seeds_are_kept_and_their_weights_averaged(tmp_path):
    # One decision, so that every seed's agents see the same holdings alone as they do together.
    words = *LEARNER, "task.test=[2015-01-01,2015-01-20]", "task.rebalance=monthly"
    alone = {seed: launch_bare(*words, f"seed={seed}", folder=tmp_path / str(seed)) for seed in range(3)}
    ranked = sorted(alone, key=lambda seed: -alone[seed]["objective"])
    first_weights = np.array([weights(tmp_path / str(seed), "agent_1").iloc[0] for seed in ranked])
    assert first_weights.std(0).max() > 0.01
    for keep in 1, 2:
        folder = tmp_path / f"keep_{keep}"
        launch_bare(*words, "protocol.seeds=3", f"protocol.keep={keep}", folder=folder)
        np.testing.assert_allclose(weights(folder, "agent_1").iloc[0], first_weights[:keep].mean(0), atol=1e-9)
        assert set(read_csv(folder / "windows.csv").query("chosen")["seed"]) == set(ranked[:keep])
    with pytest.raises(InputError, match=r"protocol\.keep=4"):
        launch_bare(*words, "protocol.seeds=3", "protocol.keep=4", folder=tmp_path / "too_many")


def test_holdings_and_orders_carry_over_the_seams_and_every_trade_is_charged(tmp_path):
    words = *MONTHLY, "task.cost_bps=30", "task.rebalance=weekly", "task.execution_lag=2"
    launch_bare(*words, folder=tmp_path)
    windows = read_csv(tmp_path / "windows.csv")
    last_trained = pd.date_range("2014-10", periods=4, freq="ME").date
    assert list(windows["train"]) == [f"2012-01-01 to {last}" for last in last_trained]

    loaded = LoadedTask.from_overrides(*words)
    moves, returns = loaded.market.returns[loaded.bars("test")], read_csv(tmp_path / "returns.csv")
    for name in "agent_0", "combined":
        held = weights(tmp_path, name)
        grown = held.to_numpy() * (1 + moves)
        before = np.vstack([np.full(5, 0.2), (grown / grown.sum(1, keepdims=True))[:-1]])
        traded = (held - before).abs().sum(axis=1)
        np.testing.assert_allclose(returns[name], (held * moves).sum(axis=1) - 0.003 * traded, atol=1e-12)
        # Fridays' orders fill on Tuesdays, across a month's end too, and nothing trades at a seam itself.
        fills = traded.index[traded > 1e-9]
        assert list(fills[1:]) == list(pd.date_range("2015-01-06", "2015-04-28", freq="W-TUE"))


def test_a_window_s_agents_take_over_at_its_first_bar(tmp_path):
    for windows in 1, 2:
        launch_bare(*MONTHLY, f"protocol.windows={windows}", folder=tmp_path / str(windows))
    evaluate(tmp_path / "1", "task.test=[2015-01-01,2015-02-28]", out=tmp_path / "stale")
    stale, renewed = (weights(tmp_path / name, "agent_0") for name in ("stale", "2"))
    differs = (stale - renewed).abs().max(axis=1) > 1e-6
    assert list(differs) == list(renewed.index >= "2015-01-30")


@pytest.mark.parametrize("warm_start", [True, False])
def test_without_a_warm_start_a_window_trains_as_if_it_were_the_first(tmp_path, warm_start):
    words = *MONTHLY, "task.n_agents=1", "task.test=[2015-01-01,2015-02-28]", f"protocol.warm_start={warm_start}"
    launch_bare(*words, folder=tmp_path / "both")
    alone = launch_bare(*words, "task.test=[2015-02-01,2015-02-28]", folder=tmp_path / "second")["objective"]
    second = read_csv(tmp_path / "both/windows.csv")
    assert (second["objective"].iloc[1] == pytest.approx(alone)) != warm_start
