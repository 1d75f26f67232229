"""Tables of weights as people really have them. No way of dating a row may trade it before it was chosen."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import benchmarl_pm as pm
from tests.market.cases import closes

TICKERS = ["CCC", "AAA", "BBB"]
PRICES = closes(TICKERS, pd.bdate_range("2018-01-01", "2019-12-31"))
HOURS = pd.DatetimeIndex([day + pd.Timedelta(hours=hour) for day in PRICES.index[:30] for hour in range(10, 16)])
HOURLY = closes(TICKERS, HOURS)


def winners(prices):
    """All in the asset that has just risen most, so that trading a row early earns a fortune."""
    returns = prices.pct_change().iloc[1:]
    return returns.eq(returns.max(axis=1), axis=0).astype(float)


def net(table, prices=PRICES, *overrides):
    return pm.backtest(table, prices, "data.adjusted=true", *overrides).returns()["custom"]


MONTHLY = winners(PRICES.resample("ME").last())


@pytest.mark.parametrize(
    "table",
    [
        MONTHLY.to_period("M"),
        MONTHLY.set_axis(MONTHLY.index.strftime("%Y-%m")),
        MONTHLY.set_axis(MONTHLY.index.strftime("%Y%m%d").astype(int)),
        MONTHLY.tz_localize("Asia/Tokyo"),
        MONTHLY.rename_axis(index="date", columns="ticker").stack().loc[lambda held: held > 0].reset_index(),
        MONTHLY.assign(cash=0).iloc[::-1, ::-1],
    ],
    ids=["periods", "months", "integers", "zoned", "long", "reversed"],
)
def test_every_form_earns_the_same(table):
    pd.testing.assert_series_equal(net(table), net(MONTHLY))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (MONTHLY.tz_localize("Asia/Tokyo").tz_convert("UTC"), "stamped in UTC"),
        (MONTHLY.set_axis(MONTHLY.index.strftime("%d/%m/%Y")), "its index starts 28/02/2018"),
        (MONTHLY.reset_index(drop=True), "needs dates"),
        (MONTHLY.set_axis([pd.NaT, *MONTHLY.index[1:]]), "a row has no date"),
        (pd.concat({"weight": MONTHLY}, axis=1), "several levels"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(table, message):
    with pytest.raises(pm.InputError, match=message):
        net(table)


@pytest.mark.parametrize("zone", ["UTC", "America/Chicago", "America/New_York"])
def test_intraday_rows_are_moved_to_the_prices_clock_or_refused(zone):
    table = winners(HOURLY)
    zoned = table.tz_localize("America/New_York").tz_convert(zone)
    expected = net(table, HOURLY, "task.rebalance=1")
    for clock in "America/New_York", "UTC":
        prices = HOURLY.tz_localize("America/New_York").tz_convert(clock)
        pd.testing.assert_series_equal(net(zoned, prices, "task.rebalance=1"), expected)
    with pytest.raises(pm.InputError, match="may not be the prices' clock"):
        net(zoned, HOURLY, "task.rebalance=1")


@pytest.mark.parametrize(
    "prices", [PRICES, PRICES.groupby(PRICES.index.to_period("M")).tail(1)], ids=["days", "months"]
)
def test_a_row_on_the_weekend_after_a_decision_is_refused_and_the_advice_works(prices):
    with pytest.raises(pm.InputError, match="2018-03-31, just after the decision of 2018-03-30"):
        net(MONTHLY, prices, "task.rebalance=monthly")
    table = MONTHLY.set_axis(prices.index[prices.index.searchsorted(MONTHLY.index, "right") - 1])
    expected = (MONTHLY.shift() * PRICES.resample("ME").last().pct_change()).sum(axis=1).iloc[1:]
    assert np.prod(1 + net(table, prices, "task.rebalance=monthly")) == pytest.approx(np.prod(1 + expected))


def test_rows_that_are_never_traded_are_counted():
    notes = pm.backtest(winners(PRICES), PRICES, "task.rebalance=5").metrics["notes"]
    assert any(note.startswith("412 of the table's 515 rows were never traded") for note in notes), notes
    early = MONTHLY.set_axis(MONTHLY.index - pd.DateOffset(years=10))
    assert any("ends on 2009-12-31, before" in note for note in pm.backtest(early, PRICES).metrics["notes"])


def test_constant_weights_may_be_a_dictionary_a_series_or_an_array_in_the_frame_s_order():
    expected = (0.6 * PRICES["CCC"].pct_change() + 0.3 * PRICES["AAA"].pct_change()).iloc[1:]
    named = {"AAA": 0.3, "CCC": 0.6, "cash": 0.1}
    for strategy in named, pd.Series(named), lambda past, holdings: np.array([0.6, 0.3, 0]):
        assert_allclose(net(strategy), expected, atol=1e-12)
