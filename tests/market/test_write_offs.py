"""A loss is not escaped by taking a halted asset for delisted."""

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from tests.market.cases import closes, load, saved


def halted(share_left, days=40):
    """BBB is halted for `days`, and comes back on 2023-11-20 at `share_left` of its price."""
    panel = closes()
    panel.iloc[230:, 1] *= share_left
    panel.iloc[230 - days : 230, 1] = np.nan
    return panel


def test_a_total_loss_needs_no_volume(tmp_path):
    table = halted(0, days=0).stack().rename_axis(["date", "ticker"]).to_frame("close")
    table["volume"] = np.random.default_rng(0).integers(1000, 9000, len(table)) * (table["close"] > 0)
    assert load(saved(table, tmp_path)).returns[230, 1] == -1


@pytest.mark.parametrize("days", [21, 40, 90])
@pytest.mark.parametrize("share_left", [0, 0.3, 0.55])
def test_the_refusal_names_the_setting_that_books_the_loss(share_left, days, tmp_path):
    panel = halted(share_left, days)
    path = saved(panel, tmp_path)
    with pytest.raises(InputError, match=rf"BBB.*max_stale_days={days} .*accept_jumps.*BBB@2023-11-20"):
        load(path)
    market = load(path, max_stale_days=days, accept_jumps=["BBB"])
    assert market.frozen[229, 1]
    assert market.returns[230, 1] == pytest.approx(panel.iloc[230, 1] / panel.iloc[229 - days, 1] - 1)
    assert not load(path, accept_jumps=["BBB@2023-11-20"]).listed[229, 1]


def test_adjusted_prices_excuse_a_reused_ticker_but_not_a_close_of_zero(tmp_path):
    data = {"source": "files", "path": str(saved(halted(0.3), tmp_path)), "adjusted": True}
    assert "set task.max_stale_days=40" in " ".join(load(data).notes)
    saved(halted(0), tmp_path)
    with pytest.raises(InputError, match="max_stale_days=40"):
        load(data, accept_jumps=["BBB"])


def test_an_ordinary_reopening_and_a_loss_in_training_pass(tmp_path):
    assert load(saved(halted(0.95), tmp_path)).tradable[230, 1]
    late = {"validation": ["2023-12-01", "2023-12-15"], "test": ["2023-12-16", "2023-12-31"]}
    assert load(saved(halted(0), tmp_path), **late).dates[-1] == pd.Timestamp("2023-12-29")
