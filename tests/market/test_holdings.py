"""Brokers' tables of positions: cash, totals, currencies and short sales."""

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.holdings import read_holdings as read_account
from tests.market.cases import closes, load, saved
from tests.market.positions import read_holdings
from tests.market.reading import written

PRICES = pd.Series({"A": 10.0, "B": 20.0})


def holdings(text, folder):
    return read_holdings(written(f"ticker,{text}\n".replace("|", "\n"), folder), PRICES).to_dict()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("value|A,50|SPAXX**,50", {"A": 0.5, "cash": 0.5}),
        ("value|A,50|Cash & Cash Investments,50|Account Total,100", {"A": 0.5, "cash": 0.5}),
        ("value|A,50|USD,20|Money Market,30", {"A": 0.5, "cash": 0.5}),
        ("value|A,30|B,20|NAV,50|Total,100", {"A": 0.3, "B": 0.2, "NAV": 0.5}),
        ("value|A,30|B,20|Subtotal,50|cash,50|Subtotal,50", {"A": 0.3, "B": 0.2, "cash": 0.5}),
        ("value|A,$60|B,40 CAD", {"A": 0.6, "B": 0.4}),
        ("Value (USD),currency|A,60,USD|B,40,JPY", {"A": 0.6, "B": 0.4}),
        ("value|A,150|B,(50)", {"A": 1.5, "B": -0.5}),
        ("shares|A,10|B,-5|cash,200", {"A": 0.5, "B": -0.5, "cash": 1}),
        ("weight,quantity,value|A,0.9,10,90|GLD,,1,200|cash,0.1,,100", {"A": 0.25, "GLD": 0.5, "cash": 0.25}),
        ("shares,price|A,10,9|GLD,2,150", {"A": 0.25, "GLD": 0.75}),
        ("weight|A,0.5|B,-0.5", {"A": 0.5, "B": -0.5, "cash": 1}),
        ("weight|A,1.5|cash,-0.5", {"A": 1.5, "cash": -0.5}),
        ("shares,Value (USD)|A,5,|USD,20,20|JPY,4500,30", {"A": 0.5, "cash": 0.5}),
        ("shares|A,5|USD,50|JPY,0", {"A": 0.5, "cash": 0.5}),
        ("Side,shares|A,Long,10|B,Short,5|cash,,200", {"A": 0.5, "B": -0.5, "cash": 1}),
        ("Long/Short,shares,value|A,L,15,150|B,S,2.5,-50|Total,,,100", {"A": 1.5, "B": -0.5}),
        ("Term,shares|A,Long,10|B,Short,5", {"A": 0.5, "B": 0.5}),
        ("value|A,50|Settled Cash,30|Unsettled Cash,20|Total,100", {"A": 0.5, "cash": 0.5}),
    ],
)
def test_holdings_as_shares_of_net_wealth(text, expected, tmp_path):
    assert holdings(text, tmp_path) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("value,currency|A,60,USD|B,4000,THB", "line 3: B is in THB, but A is in USD"),
        ("value|A,€60|B,$40", "line 3: B is in"),
        ("value|A,60|B,40|SUMA,100", "line 4: SUMA is the sum"),
        ("value|NAV,100|A,60|B,40", "line 2: NAV is the sum"),
        ("value|A,601.25|B,400.10|YHT,1001.35", "line 4: YHT is the sum"),
        ("value|A,30|B,30|Equities,60|cash,40|Total,100", "line 4: Equities is the sum"),
        ("value|A,60|B,30|Total,100", "line 4: the total is 100, but the rows sum to 90"),
        ("shares,value|A,10,100|B,10,400", "line 3: the shares of B are worth 200.00 .* given as 400.00.*split"),
        ("shares,value|A,10,-100|cash,,400", "line 2: the shares of A"),
        ("shares|A,5|USD,10|JPY,5000", "line 4: JPY is in JPY, but USD is in USD"),
        ("shares,Value (USD)|A,5,50|Cash (JPY),5000,", r"line 3: Cash \(JPY\) is in JPY, but A is in USD"),
        ("side,shares|A,long,-5|cash,,200", "line 2: A has -5 and the side 'long'"),
        ("side,shares|A,both,5", "line 2: A has 5 and the side 'both'"),
        ("Type,shares|A,Margin,10|B,Short,1", "line 3: B has a positive amount, but its Type says short"),
        ("shares|A,5|Cash,50|Settled Cash,40", "line 4: Settled Cash may be the same money as Cash"),
        ("value|A,9950|USD,50|Cash,50|Total,10000", "line 4: Cash may be the same money as USD"),
        ("weight|A,1.5", "sums to 1.5.*negative row `cash`"),
        ("weight|A,50|B,-50", "100 times the wealth"),
    ],
)
def test_holdings_that_do_not_add_up_are_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        holdings(text, tmp_path)


def test_shares_are_priced_as_they_traded_before_a_split(tmp_path):
    paid = closes(["A"])["A"]
    paid[100:] /= 4
    table = pd.DataFrame({"ticker": "A", "close": paid, "split_factor": np.where(np.arange(len(paid)) == 100, 4, 1)})
    market = load(saved(table, tmp_path), latest=True).take(slice(100))
    assert market.share_prices["A"] == pytest.approx(paid.iloc[99]) == pytest.approx(4 * market.close[-1, 0])


def test_cash_must_be_in_the_currency_that_the_prices_name(tmp_path):
    table = pd.DataFrame({"ticker": "A", "close": closes(["A"])["A"], "currency": "USD"})
    market = load(saved(table, tmp_path), latest=True)
    assert read_account({"A": 1, "USD": 500}, market).cash == 500
    with pytest.raises(InputError, match="JPY is in JPY, but each of the run's prices is in USD"):
        read_account({"A": 1, "JPY": 500}, market)


def test_an_adjusted_close_does_not_stand_in_for_a_plain_one_that_differs(tmp_path):
    paid = closes(["A", "B"])
    plain = paid.copy()
    plain.iloc[-1] = np.nan
    table = pd.DataFrame({"close": plain.stack(), "adj_close": (paid * [0.9, 1]).stack()})
    market = load(saved(table.rename_axis(["date", "ticker"]).reset_index("ticker"), tmp_path), latest=True)
    assert read_account({"B": 1}, market).values["B"] == pytest.approx(paid["B"].iloc[-1])
    with pytest.raises(InputError, match=r"no traded price for A.*plain close"):
        read_account({"A": 1}, market)
