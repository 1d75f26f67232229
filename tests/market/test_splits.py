import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from tests.market.cases import closes, load, saved

RATIOS = (3 / 2, 5 / 3, 7 / 4, 2, 5 / 2, 3, 4, 7, 20, 2 / 3, 1 / 2, 1 / 10)
MONTHS = {"train": ["2010-01-01", "2021-12-31"], "validation": ["2022-01-01", "2022-12-31"]}


def walk(rng, dates, volatility):
    steps = rng.normal(0, volatility, (len(dates), 4))
    return pd.DataFrame(100 * np.exp(steps.cumsum(0)), dates.rename("date"), ["AAA", "BBB", "CCC", "IDX"])


@pytest.mark.parametrize("seed", range(60))
def test_a_split_of_any_ratio_on_any_bar_and_series_is_refused(seed, tmp_path):
    rng, monthly = np.random.default_rng(seed), seed % 3 == 0
    dates = pd.date_range("2010", "2023-12-31", freq="ME") if monthly else pd.bdate_range("2023-01-02", "2023-12-29")
    panel = walk(rng, dates, rng.uniform(0.02, 0.05) if monthly else rng.uniform(0.002, 0.035))
    task = {"benchmark": "IDX"} | (MONTHS if monthly else {})
    load(saved(panel, tmp_path), **task)

    column, row = rng.integers(4), rng.choice([1, len(dates) - 1, *rng.integers(1, len(dates), 6)])
    panel.iloc[:row, column] *= RATIOS[seed % len(RATIOS)]
    path, key = saved(panel, tmp_path), f"{panel.columns[column]}@{dates[row]:%F}"
    with pytest.raises(InputError, match=f"line {row + 2}: .* split.*data.adjusted=true.*accept_jumps=.*{key}"):
        load(path, **task)
    load(path, accept_jumps=[key], **task)


def test_the_user_may_vouch_for_a_series_or_for_the_file(tmp_path):
    panel = closes()
    panel.loc["2023-05-02":, "BBB"] /= 2
    path = saved(panel, tmp_path)
    with pytest.raises(InputError, match="2:1 split"):
        load(path, accept_jumps=["BBB@2023-05-03", "AAA"])
    assert "BBB -49%" in load(path, accept_jumps=["BBB"]).notes[-1]
    assert "BBB -49%" in load({"source": "files", "path": str(path), "adjusted": True}).notes[-1]


def test_a_smaller_candidate_is_listed(tmp_path):
    panel = closes()
    panel.loc["2023-05-02":, "BBB"] /= 1.25
    assert "small unadjusted splits: BBB -18%" in load(saved(panel, tmp_path)).notes[-1]


def test_a_move_that_volatility_explains_passes(tmp_path):
    panel = walk(np.random.default_rng(0), pd.bdate_range("2023-01-02", "2023-12-29"), 0.2)
    assert load(saved(panel, tmp_path)).returns.min() < -0.4
