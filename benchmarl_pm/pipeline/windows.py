"""The windows of a walk-forward protocol, past the end of a run's test."""

from dataclasses import replace
from datetime import date, timedelta

from benchmarl_pm.market import Period
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.portfolio.protocol import Protocol, Rolling, WalkForward, Window


def goes_on(protocol: Protocol) -> bool:
    """Whether a longer test has more windows."""
    return isinstance(protocol, WalkForward) and not (isinstance(protocol, Rolling) and protocol.long_test)


def windows_due(plan: Plan) -> list[Window]:
    """All from the first to the one that trades the bar after the last close."""
    return _started_by(plan, plan.market.next_date(len(plan.market) - 1).date())


def next_window(plan: Plan) -> Window:
    """The one after those of the test."""
    own = plan.protocol.plan(plan.task.universe)
    return _started_by(plan, own[-1].test.last + _longest_test(plan.protocol))[len(own)]


def _started_by(plan: Plan, day: date) -> list[Window]:
    protocol, universe = plan.protocol, plan.task.universe
    if not isinstance(protocol, WalkForward) or not goes_on(protocol):
        return protocol.plan(universe)
    far_enough = Period(universe.test.first, max(day, universe.test.last) + _longest_test(protocol))
    first, *others = replace(protocol, windows=None).plan(replace(universe, test=far_enough))
    return [first, *(window for window in others if window.test.first <= day)]


def _longest_test(protocol: Protocol) -> timedelta:
    assert isinstance(protocol, WalkForward)
    return timedelta(31 * protocol.test_months)
