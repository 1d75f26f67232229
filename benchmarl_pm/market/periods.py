"""Spans of dates."""

from datetime import date
from itertools import pairwise
from typing import NamedTuple

from benchmarl_pm.core.errors import InputError


class Period(NamedTuple):
    """The days from `first` to `last`, both included."""

    first: date
    last: date

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"


def check_order(periods: dict[str, Period]) -> None:
    """Each period must run forward and end before the next one begins."""
    for name, period in periods.items():
        if period.last < period.first:
            raise InputError(f"{name} ({period}) ends before it starts")
    for (name, period), (next_name, following) in pairwise(periods.items()):
        if following.first <= period.last:
            raise InputError(
                f"{name} ({period}) and {next_name} ({following}) overlap or are out of order: "
                f"{next_name} must start after {period.last}"
            )
