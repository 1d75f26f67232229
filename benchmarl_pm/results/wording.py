"""Figures as text, and the plain sentences that open every summary."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from benchmarl_pm.market import loading
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.portfolio.statistics import HIGHEST_BPS

SYNTHETIC = loading.SYNTHETIC
FORESIGHT = "task.foresight shows the agents the next bar's returns: these results cannot be earned."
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
    """Such as "costs of 5 bp plus market impact". The terms of an earlier release lack some keys."""
    if terms["free"]:
        return "no costs"
    charged = [f"costs of {terms['cost_bps']:g} bp"] if terms["cost_bps"] else []
    if terms.get("asset_costs"):
        charged = [f"costs by asset (otherwise {terms['cost_bps']:g} bp)" if charged else "costs by asset"]
    if terms["impact"]:
        charged.append("market impact")
    if terms.get("volume_impact"):
        charged.append(f"volume impact on a capital of {terms['capital']:,.0f}")
    if terms.get("extra_cost"):
        charged.append(f"the cost {terms['extra_cost']}")
    if terms.get("borrow_bps"):
        charged.append(f"{terms['borrow_bps']:g} bp a year on shorts")
    if terms.get("financing_bps"):
        charged.append(f"{terms['financing_bps']:g} bp a year on borrowed cash")
    return f"{charged[0]} plus {listed(charged[1:])}" if len(charged) > 1 else listed(charged)


def listed(words: Sequence[str]) -> str:
    return ", ".join([*words[:-2], " and ".join(words[-2:])])


def yardstick(portfolio: str) -> str:
    """A yardstick's name in a sentence."""
    return {EQUAL_WEIGHT: "equal weight", "yardstick": "the yardstick"}.get(portfolio, f"the {portfolio} yardstick")


def judgement(edge: Mapping[str, Any], doubt: str = "", rival: str = EQUAL_WEIGHT) -> str:
    """What a Sharpe ratio's difference from `rival`'s amounts to, as the predicate of a sentence.

    `doubt` is a reason not to take it for skill, whatever its interval.
    """
    estimate, low, high = edge["estimate"], edge["low"], edge["high"]
    if not defined(estimate):
        return f"cannot be compared with {yardstick(rival)}, since a Sharpe ratio is undefined"
    if estimate == 0:
        return f"matched {yardstick(rival)} exactly"
    result = f"{'beat' if estimate > 0 else 'trailed'} {yardstick(rival)}"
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
