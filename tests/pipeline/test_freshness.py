"""`predict` stops rather than trade on prices that are stale, old or not the run's."""

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm import InputError, launch, predict
from benchmarl_pm.cli import main
from tests.making import MARKET
from tests.market.cases import closes

PRICES = closes(list("ABCDE"), pd.bdate_range("2010-10-01", "2015-09-30"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("freshness")
    PRICES.assign(E=PRICES["E"][:"2014-01-31"])[:"2015-04-30"].to_csv(root / "prices.csv")
    words = "task=stocks", "algorithm=risk_parity", "data=files", f"data.path='{root}/prices.csv'"
    launch(*words, *MARKET[2:], folder=root / "run")
    return root / "run"


@pytest.fixture
def newer(tmp_path, monkeypatch):
    """Saves the run's prices through September, as the test has changed them. E was delisted before the test."""
    monkeypatch.setattr("benchmarl_pm.market.sessions.now", lambda zone: pd.Timestamp("2015-10-01 09:00"))

    def save(prices):
        prices.assign(E=prices["E"][:"2014-01-31"]).to_csv(tmp_path / "newer.csv")
        return f"data.path='{tmp_path}/newer.csv'"

    return save


def test_notes_about_the_data_are_passed_on(run, newer):
    prices = PRICES.copy()
    prices.loc["2015-08-03":"2015-08-05", "B"] = np.nan
    assert "B 3" in " ".join(predict(run, newer(prices)).notes)


@pytest.mark.parametrize("seed", range(4))
def test_a_stale_feed_stops_it(run, newer, seed):
    rng, prices = np.random.default_rng(seed), PRICES.copy()
    stale = sorted(rng.choice(list("ABCD"), rng.integers(1, 3), replace=False))
    prices.loc[prices.index[-rng.integers(5, 100) :], stale] = np.nan
    path = newer(prices.ffill() if seed % 2 else prices)
    with pytest.raises(InputError, match=f"for {'.*, '.join(stale)} .*--allow stale"):
        predict(run, path)
    assert "may be stale" in " ".join(predict(run, path, allow=["stale"]).notes)


def test_so_does_holding_an_asset_that_the_run_took_for_delisted(run, newer, tmp_path):
    (tmp_path / "mine.csv").write_text("ticker,value\nA,50\nE,50\n")
    words = ["predict", str(run), newer(PRICES), "--holdings", str(tmp_path / "mine.csv")]
    with pytest.raises(SystemExit, match=r"E \(last priced 2014-01-31\)"):
        main(words)
    main([*words, "--allow", "stale"])


def test_a_hole_since_the_run_stops_it(run, newer):
    path = newer(PRICES.drop(PRICES.index[-9:-1]))
    with pytest.raises(InputError, match=r"no prices between 2015-09-17 and 2015-09-30.*--allow stale"):
        predict(run, path)
    around_labor_day = PRICES.drop(PRICES["2015-09-04":"2015-09-08"].index)  # two sessions, and a holiday
    assert predict(run, newer(around_labor_day), cash=1e5).orders.wealth == 1e5


def test_an_old_close_stops_it_unless_it_is_asked_for(run, newer):
    path = newer(PRICES[:"2015-09-18"])
    for date in None, "2015-09-30":
        with pytest.raises(InputError, match=r"latest close is that of 2015-09-18.*--allow old"):
            predict(run, path, date=date)
    assert predict(run, path, allow=["old"]).weights.equals(predict(run, path, date="2015-09-18").weights)


@pytest.mark.parametrize("seed", range(2))
def test_adjusting_again_for_dividends_is_ordinary(run, newer, seed):
    rng = np.random.default_rng(seed)
    dividends = np.where(rng.random(PRICES.shape) < 1 / 63, 0.993, 1)
    assert predict(run, newer((PRICES * dividends[::-1].cumprod(0)[::-1] / 4).round(2))).date == PRICES.index[-1]


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        (PRICES.rename(columns={"A": "B", "B": "A"}), "A, B are other prices"),
        (PRICES.assign(C=PRICES["C"].shift().bfill()), "C are other prices"),
        (PRICES.assign(D=PRICES["D"] * np.where(PRICES.index < "2015-02-01", 1.2, 1)), "D are other prices"),
        (PRICES["2013":], "have bars missing"),
    ],
)
def test_another_history_stops_it(run, newer, prices, message):
    with pytest.raises(InputError, match=f"{message}.*--allow revised"):
        predict(run, newer(prices))
    assert predict(run, newer(prices), allow=["revised"]).weights.sum() == pytest.approx(1)
