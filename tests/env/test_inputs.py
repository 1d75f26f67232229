"""The user's groups, factors and series."""

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.env.specialists import specialties
from tests.making import MARKET
from tests.market.cases import closes, saved
from tests.market.reading import CASES, written

END = pd.Timestamp("2015-04-30")


def load(*overrides):
    loaded = LoadedTask.from_overrides(*overrides)
    return loaded.inputs, loaded.task


def test_groups_match_whatever_their_case():
    groups = "task.specialists=[Tech,Staples]", f"task.asset_groups='{CASES / 'groups_case.csv'}'"
    inputs, task = load("task=sample_pm", *groups)
    assert specialties(task.rules, inputs.market.tickers) == [["AAPL", "AMD", "MSFT"], ["KO", "PEP"]]


def test_assets_and_tickers_that_match_nothing_are_noted(tmp_path):
    path = written("My groups\n\nName,Symbol,Sector\nAl,a,X\nBe,B,y\nCe,C,z\nDe,DD,x\n", tmp_path)
    inputs, task = load(*MARKET, "task.specialists=[x,Y]", f"task.asset_groups='{path}'")
    assert specialties(task.rules, inputs.market.tickers) == [["A"], ["B"]]
    assert inputs.market.notes[-2:] == (
        "In no specialist's group, so never held: C, D, E.",
        "In task.asset_groups, but not among the task's assets: DD.",
    )


@pytest.mark.parametrize("setting", ["factors", "series"])
@pytest.mark.parametrize(("spacing", "lost"), [("B", 8), ("W-FRI", 3), ("ME", 2), ("MS", 2), ("QE", 2)])
def test_a_file_or_a_column_that_ends_early_is_refused(setting, spacing, lost, tmp_path):
    values = closes("ABCDE", pd.date_range("2011-01-01", END, freq=spacing))
    overrides = *MARKET, f"task.{setting}=['{saved(values, tmp_path)}']", "task.publication_lag_days=0"
    assert getattr(load(*overrides)[0], setting)[-1].ravel().tolist() == values.iloc[-1].tolist()
    saved(values[:-lost], tmp_path)
    with pytest.raises(InputError, match=f"prices.csv: A ends on {values.index[-lost - 1]:%Y-%m-%d}.*Add the later"):
        load(*overrides)
    values.iloc[-lost:, 2] = np.nan
    saved(values, tmp_path)
    with pytest.raises(InputError, match="C ends on"):
        load(*overrides)
    saved(values.assign(C=np.nan), tmp_path)
    with pytest.raises(InputError, match="has no values for C"):
        load(*overrides)


def test_a_factor_may_end_with_its_asset(tmp_path):
    panel = closes("ABCDE", pd.bdate_range("2011-01-03", END))
    panel.loc["2014-06-01":, "C"] = np.nan
    path = saved(panel, tmp_path)
    inputs, _ = load(*MARKET[1:], "task=stocks", "data=files", f"data.path='{path}'", f"task.factors=['{path}']")
    assert inputs.factors[-1, 2, 0] == panel.loc["2014-05-30", "C"]


def test_a_column_of_returns_does_not_rescale_the_factor_beside_it(tmp_path):
    market = load(*MARKET)[0].market
    rng, index = np.random.default_rng(0), pd.MultiIndex.from_product([market.dates, market.tickers])
    table = pd.DataFrame({"value": rng.uniform(1, 2, len(index)), "ret": rng.normal(0, 0.01, len(index))}, index)
    table.to_csv(tmp_path / "factor.csv", index_label=["date", "ticker"])
    factors = load(*MARKET, f"task.factors=['{tmp_path / 'factor.csv'}']", "task.publication_lag_days=0")[0].factors
    np.testing.assert_allclose(factors.ravel(), table["value"])
