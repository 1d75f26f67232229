import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from benchmarl_pm.hierarchy import ridge
from benchmarl_pm.hierarchy.information import Information, Stress
from benchmarl_pm.hierarchy.messages import messages
from benchmarl_pm.hierarchy.regime import Regime, RegimeRule, measure, routing_signal
from benchmarl_pm.hierarchy.ridge import ridge_forecasts
from benchmarl_pm.market.features import BASE, feature_panel
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.past import History
from tests.market.cases import market_of, random_market

CALM = Stress(noise=0, dropout=0, mean_scale=1)
MARKET = random_market()


@pytest.mark.parametrize("block", [ridge.BLOCK, 100])
def test_ridge_agrees_with_scikit_learn_on_the_pairs_complete_at_the_close(monkeypatch, block):
    monkeypatch.setattr(ridge, "BLOCK", block)
    panel = feature_panel(MARKET, BASE)[116:301]  # the 180 pairs start on rows 116 to 295; the close is row 300
    scores = (panel - panel.mean(1, keepdims=True)) / panel.std(1, keepdims=True)
    targets = MARKET.close[121:301] / MARKET.close[116:296] - 1
    model = Ridge(alpha=50).fit(scores[:180].reshape(-1, len(BASE)), targets.ravel())
    forecasts = ridge_forecasts(Information(MARKET, 5, 180, CALM, 0), BASE, 50)
    assert_allclose(forecasts[300], model.predict(scores[-1]), atol=1e-10)


def test_a_message_is_measured_from_the_experts_record():
    close = np.cumprod(np.tile([1.02, 0.99], 50))[:, None]  # even rows gain 2%, odd rows lose 1%
    market = market_of(close, volume=1000 / close)
    steady, seer = np.full(100, 0.01), np.tile([-0.01, 0.02], 50)
    heard = messages(np.stack([steady, seer, -seer], -1)[:, None], Information(market, 1, 40, CALM, 0), 10)
    assert np.isnan(heard.variance[19]).all()
    last = heard.at(99)
    assert_allclose(last.variance[0], [(0.01**2 + 0.02**2) / 2, 0, (0.04**2 + 0.02**2) / 2], atol=1e-12)
    assert_allclose(last.confidence[0], [0, 1, 0])
    assert_allclose(last.cost[0], [0, 1e-3, 1e-3])
    assert_allclose(last.capacity[0], [40_000, 1000, 1000])


def test_stress_has_the_stated_size_and_follows_the_seed():
    def stressed(seed=0, noise=0, dropout=0):
        stress = Stress(noise=noise, dropout=dropout, mean_scale=1)
        return Information(MARKET, 5, 180, stress, seed).feature("momentum_5")[5:]

    assert ((stressed(noise=0.5) - stressed()) / stressed().std(1, keepdims=True)).std() == pytest.approx(0.5, rel=0.05)
    assert np.isnan(stressed(dropout=0.1)).mean() == pytest.approx(0.1, abs=0.02)
    assert (stressed(0, noise=1) == stressed(0, noise=1)).all()
    assert (stressed(0, noise=1) != stressed(1, noise=1)).all()


@pytest.mark.parametrize(
    ("correlation", "dispersion", "persistence", "signal", "mode"),
    [
        (0.38, 0.52, 0.22, 0.322, "consensus"),
        (0.41, 0.18, 0.31, 0.106, "consensus"),
        (0.72, 0.34, 0.68, 0.095, "consensus"),
        (0.55, 0.11, 0.45, 0.049, "optimizer"),
        (0.34, 0.27, 0.70, 0.179, "consensus"),
    ],
)
def test_table_7(correlation, dispersion, persistence, signal, mode):
    found = routing_signal(dispersion, correlation)
    assert found == pytest.approx(signal, abs=1e-3)
    rule = RegimeRule(signal=0.1, momentum_autocorrelation=0.5)
    assert rule.choose(Regime(0, dispersion, correlation, found, persistence)) == mode


def test_regime_statistics_agree_with_pandas():
    prices = pd.DataFrame(MARKET.close[120:301])
    returns, found = prices.pct_change()[1:], measure(History(Inputs.of(MARKET)).until(300), 180)
    assert found.volatility == pytest.approx(returns[-20:].mean(axis=1).std() * 252**0.5)
    assert found.dispersion == pytest.approx(returns.std(axis=1).mean() * 252**0.5)
    assert found.correlation == pytest.approx(returns.corr().to_numpy()[np.triu_indices(8, 1)].mean())
    assert found.momentum_autocorrelation == pytest.approx(
        prices.pct_change(20).apply(pd.Series.autocorr, lag=5).mean()
    )
