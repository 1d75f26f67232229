"""Figures as text, and the plain sentences that open every summary."""

import json
import math
from collections.abc import Mapping
from typing import Any

from benchmarl_pm.market import loading
from benchmarl_pm.portfolio.statistics import HIGHEST_BPS

SYNTHETIC = loading.SYNTHETIC
UNDEFINED = "n/a"


def defined(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def number(value: float | None, style: str = ".2f") -> str:
    if value is None or not defined(value):
        return UNDEFINED
    if abs(value) >= 1e4:  # such as the return of an agent with foresight
        return f"{100 * value:.1e}%" if style.endswith("%") else f"{value:.1e}"
    return format(value, "+z" + style[1:] if style[0] == "+" else "z" + style)  # z: no minus sign on a zero


def interval(found: Mapping[str, Any] | None, style: str = ".2f") -> str:
    """An estimate and its bounds; blank where the comparison does not apply."""
    if found is None:
        return ""
    estimate = number(found["estimate"], style)
    if not defined(found["low"]):
        return estimate
    return f"{estimate} ({number(found['low'], style)} to {number(found['high'], style)})"


def break_even(bps: float | None) -> str:
    if bps == 0:
        return "no edge"
    return f"over {HIGHEST_BPS:,.0f}" if bps == HIGHEST_BPS else number(bps, ".1f")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def setting(value: Any) -> str:
    """A setting's value as the command line would take it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def span(dates: Mapping[str, Any]) -> str:
    return f"{dates['first'][:10]} to {dates['last'][:10]}"


def period(terms: Mapping[str, Any], name: str) -> str:
    return f"{name.capitalize()}: {span(terms[name])}, {terms[name]['bars']:,} bars, {costs(terms)}"


def costs(terms: Mapping[str, Any]) -> str:
    if terms["free"]:
        return "no costs"
    return f"costs of {terms['cost_bps']:g} bp" + (" plus market impact" if terms["impact"] else "")


def judgement(edge: Mapping[str, Any], doubt: str = "") -> str:
    """What a Sharpe ratio's difference from equal weight's amounts to, as the predicate of a sentence.

    `doubt` is a reason not to take it for skill, whatever its interval.
    """
    estimate, low, high = edge["estimate"], edge["low"], edge["high"]
    if not defined(estimate):
        return "cannot be compared with equal weight, since a Sharpe ratio is undefined"
    if estimate == 0:
        return "matched equal weight exactly"
    result = "beat equal weight" if estimate > 0 else "trailed equal weight"
    # Enough decimals to show the sign of the estimate and of each bound, on which the sentence rests.
    smallest = min(abs(value) for value in (estimate, low, high) if defined(value))
    style = f"+.{next((digits for digits in range(2, 8) if smallest >= 5 / 10**digits), 8)}f"
    difference = f"Sharpe difference {number(estimate, style)}"
    if not defined(low):
        return f"{result} ({difference}), on too little data to tell that from luck"
    figures = f"{difference}, 95% interval {number(low, style)} to {number(high, style)}"
    if doubt:
        return f"{result} ({figures}), but that shows no skill: {doubt}"
    luck = "by more than luck explains" if low > 0 or high < 0 else "by a margin that cannot be told from luck"
    return f"{result} {luck} ({figures})"


def diversity(metrics: Mapping[str, Any]) -> str:
    """How alike the agents are; blank unless there are several."""
    found = metrics["diversity"] or {}
    names = {"correlation": "absolute correlation", "tv": "TV distance", "cosine": "cosine similarity"}
    parts = [f"{name} {number(found[key])}" for key, name in names.items() if defined(found.get(key))]
    return f"Between agents' test weights: {', '.join(parts)}." if parts else ""
