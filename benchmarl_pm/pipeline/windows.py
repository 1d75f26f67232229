"""Which of a protocol's windows the prices so far call for."""

from dataclasses import replace
from datetime import date, timedelta

from benchmarl_pm.market import Period
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.portfolio.protocol import Protocol, Rolling, WalkForward, Window


def goes_on(protocol: Protocol) -> bool:
    """Whether a longer test has more windows."""
    return isinstance(protocol, WalkForward) and not (isinstance(protocol, Rolling) and protocol.long_test)


def windows_due(plan: Plan) -> list[Window]:
    """All from the first to the one that trades the bar after the last close, each with its whole test period."""
    protocol, universe, market = plan.protocol, plan.task.universe, plan.market
    if not isinstance(protocol, WalkForward) or not goes_on(protocol):
        return protocol.plan(universe)
    next_day: date = market.next_date(len(market) - 1).date()
    far_enough = Period(universe.test.first, next_day + timedelta(31 * protocol.test_months))
    windows = replace(protocol, windows=None).plan(replace(universe, test=far_enough))
    return [window for window in windows if window.test.first <= next_day]
