"""The user's factors in the hierarchy."""

import numpy as np
import pandas as pd

from benchmarl_pm import predict
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.hierarchy.experts import ExpertView
from benchmarl_pm.hierarchy.information import Information, Stress
from tests.hierarchy.markets import trade
from tests.making import MARKET, launch_bare, weights
from tests.market.cases import random_market


def test_a_factor_that_knows_the_next_return_earns_it_only_if_published_in_time(tmp_path):
    market = LoadedTask.from_overrides(*MARKET).inputs.market
    following = pd.DataFrame(market.returns, market.dates.rename("date"), market.tickers).shift(-1).fillna(0)
    following.to_csv(tmp_path / "oracle.csv")
    words = (*MARKET, "algorithm=hierarchical", "algorithm.mode=optimizer", f"task.factors=['{tmp_path}/oracle.csv']")
    found = {lag: launch_bare(*words, f"task.publication_lag_days={lag}", folder=tmp_path / str(lag)) for lag in (0, 1)}
    edges = {lag: each["statistics"]["hierarchical"]["over_equal_weight"]["estimate"] for lag, each in found.items()}
    assert edges[0] > 5 > 3 > edges[1]
    held = weights(tmp_path / "0", "hierarchical").loc["2015-03-02"]
    np.testing.assert_allclose(predict(tmp_path / "0", date="2015-03-02").weights, held, atol=1e-9)


def test_later_values_change_no_earlier_weight():
    market, rng = random_market(bars=330), np.random.default_rng(0)
    factors = rng.normal(size=(*market.close.shape, 2))
    changed = np.concatenate([factors[:305], rng.normal(size=factors[305:].shape)])
    settings = {"mode": "alpha", "ridge_penalty": 10}
    first, second = (
        trade(market, settings, factors=each).ledgers["hierarchical"].weights for each in (factors, changed)
    )
    np.testing.assert_array_equal(first[:26], second[:26])  # row 25 is held from the close of bar 304
    assert not np.allclose(first[26:], second[26:])


def test_an_expert_reads_the_latest_values():
    market = random_market(bars=50, assets=3)
    factors = np.arange(50 * 3 * 2.0).reshape(50, 3, 2)
    information = Information(market, 5, 30, Stress(noise=0, dropout=0, mean_scale=1), 0, factors)
    assert ExpertView.at(1, information, market.close, 0).factors.tolist() == [[6, 8, 10], [7, 9, 11]]
