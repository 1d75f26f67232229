"""Orders in whole lots, for any book, targets and terms."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarl_pm.portfolio.limits import Exposure, Limits
from benchmarl_pm.portfolio.mandate import Mandate
from benchmarl_pm.portfolio.rounding import Rebalancing

LONG = Limits(min_weight=0, net=(1, 1))
MANDATES = [
    LONG,
    replace(LONG, max_weight=0.55),
    replace(LONG, max_turnover=0.1),
    replace(LONG, net=(0, 1), exposures=(Exposure(tickers=("0",), max=0.2),)),
    Limits(min_weight=-0.5, net=(0, 0), max_gross=2),
    Limits(min_weight=-0.5, net=(-1, 1)),
]


def rebalancing(shares, cash, prices, targets, limits=LONG, lot=1, min_trade=0, fee=0, impact=0):
    """With the targets as the mandate fills them."""
    shares, prices, targets = (np.array(each, float) for each in (shares, prices, targets))
    mandate, every = Mandate(limits, tuple(map(str, range(len(prices))))), np.ones(len(prices), bool)
    holdings = shares * prices / (shares @ prices + cash)
    targets = mandate.fill(targets[None], holdings[None], every[None], ~every[None])[0]

    def cost(positions, wealth, trades):
        return fee * abs(trades).sum(1) + impact / 2 * (trades**2).sum(1) / wealth

    targets *= abs(targets) > 1e-6
    return Rebalancing(
        shares, cash, prices, targets, lot * np.ones(len(prices)), min_trade, every, every, mandate, cost
    )


@st.composite
def books(draw):
    assets, limits = draw(st.integers(2, 5)), draw(st.sampled_from(MANDATES))

    def each(values):
        return np.array(draw(st.lists(values, min_size=assets, max_size=assets)))

    prices = each(st.integers(50, 90_000)) / 100
    shares = each(st.integers(0 if limits.min_weight == 0 else -300, 900)) / draw(st.sampled_from([1, 4]))
    cash = draw(st.integers(1, 200_000)) + 2 * (-shares).clip(0) @ prices
    terms = {
        "lot": draw(st.sampled_from([1, 100, 0.001])),
        "min_trade": draw(st.sampled_from([0, 250, 5000])),
        "fee": draw(st.sampled_from([0, 0.002])),
        "impact": draw(st.sampled_from([0, 0.01])),
    }
    return rebalancing(shares, cash, prices, each(st.integers(-50, 100)) / 100, limits, **terms)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(books())
def test_orders_are_affordable_allowed_and_final(book):
    orders, limits = book.orders(), book.mandate.limits
    money, shares = orders * book.prices, book.shares + orders
    cash = book.cash - money.sum() - book.cost(None, book.wealth, money[None])[0]
    assert cash >= -1e-6
    assert not ((shares < 0) & (orders < 0) & (book.targets >= 0)).any()
    assert limits.min_weight < 0 or (shares >= 0).all()
    lots = orders / book.lots
    assert (np.isclose(lots, lots.round(), rtol=0, atol=1e-5) | (shares == 0)).all()
    assert (abs(money[orders != 0]) >= book.min_trade - 1e-5).all()

    weights = shares * book.prices / (shares @ book.prices + cash)
    broken = {
        "max_weight": weights.max() > (limits.max_weight or np.inf) + 1e-6,
        "min_weight": weights.min() < limits.min_weight - 1e-6,
        "max_gross": abs(weights).sum() > (limits.max_gross or np.inf) + 1e-6,
        "max_turnover": abs(money).sum() / book.wealth > (limits.max_turnover or np.inf) + 1e-6,
        "exposures": bool(limits.exposures) and weights[0] > 0.2 + 1e-6,
        "net": not limits.net[0] - 0.001001 <= weights.sum() <= limits.net[1] + 0.001001,
    }
    assert {name for name in broken if broken[name]} <= set(book.missed(orders))
    if book.lots[0] < 1 and not book.min_trade:
        np.testing.assert_allclose(weights, book.targets, atol=2e-3)
    if not limits.max_turnover:  # which a second rebalance would have anew
        assert not replace(book, shares=shares, cash=cash).orders().any()


def test_the_nearest_lots_that_the_cash_pays_for():
    # Half of 1,000 is 16.67 and 7.14 shares. 17 and 7 cost exactly 1,000, which leaves nothing for a fee.
    assert list(rebalancing([0, 0], 1000, [30, 70], [0.5, 0.5]).orders()) == [17, 7]
    assert list(rebalancing([0, 0], 1000, [30, 70], [0.5, 0.5], fee=0.001).orders()) == [16, 7]


def test_a_cap_is_kept_where_the_nearest_lot_would_break_it():
    book = rebalancing([0, 0], 1000, [30, 1], [0.5, 0.1], replace(LONG, net=(0, 1), max_weight=0.5))
    assert list(book.orders()) == [16, 100]
    assert not book.missed(book.orders())


def test_a_limit_that_no_lots_can_meet_is_named():
    book = rebalancing([0, 0], 1000, [300, 300], [0.5, 0.5], replace(LONG, max_weight=0.5))
    assert list(book.orders()) == [1, 1]
    assert book.missed(book.orders()) == pytest.approx({"net": 0.399})


def test_a_position_is_closed_whatever_its_size_but_a_small_trade_is_skipped():
    book = rebalancing([150.5, 1000, 495], 0, [10, 10, 10], [0, 0.7, 0.3], lot=100, min_trade=500)
    assert list(book.orders()) == [-150.5, 100, 0]


def test_a_withdrawal_is_raised_though_each_share_of_it_is_below_the_smallest_trade():
    book = rebalancing([100] * 4, -400, [10] * 4, [0.25] * 4, min_trade=500)
    assert sorted(book.orders()) == [-50, 0, 0, 0]
