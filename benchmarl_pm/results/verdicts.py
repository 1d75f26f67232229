"""The sentence that says whether a strategy beat its yardstick, and when a lead may be called more than luck.

A lead whose interval excludes zero is still no claim of skill if it is one seed of a learner, or if the task has no
risk-free rate and the lead, or most of it, goes once the rate is 5% a year.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from benchmarl_pm.portfolio.team import COMBINED
from benchmarl_pm.results import wording
from benchmarl_pm.results.benchmark import dividend_notes
from benchmarl_pm.results.pooling import Group, is_trained
from benchmarl_pm.results.run import NOMINAL_BPS, Run, edge_key

TRIAL_RATE = 5  # percent a year: the rate at which a lead must also hold, if the task has none
NO_RATE = "No task.rate is set, so the risk-free rate is taken as zero. That flatters portfolios of low volatility."
MORE_SEEDS = "To judge a learner, train several (-m seed=0,1,2,3,4) and compare them with benchmarl-pm report."


def run_verdict(run: Run) -> str:
    name, metrics = run.headline, run.metrics
    found = metrics["statistics"][name]
    if name != run.yardstick:
        team = "the agents' combined book" if "agent_1" in metrics["test"] else "the agent"
        return verdict(team if name == COMBINED else name, found, [run])
    if name in run.ruined:
        return f"Equal weight is the yardstick for the other algorithms: it was ruined on {run.ruined[name]}."
    sharpe = f"its test Sharpe ratio is {wording.interval(found['sharpe'])} with {wording.costs(run.terms)}"
    if run.terms["free"]:
        sharpe += (
            f", and {wording.number(metrics['test'][name]['sharpe_at_bps'][str(NOMINAL_BPS)])} at {NOMINAL_BPS} bp"
        )
    return f"Equal weight is the yardstick for the other algorithms: {sharpe}."


def verdict(subject: str, found: Mapping[str, Any], runs: Sequence[Run]) -> str:
    """Whether `subject`, the mean of `runs` with the statistics `found`, beat its yardstick, and whether by luck."""
    terms, yardstick = runs[0].terms, runs[0].yardstick
    if ruin := _ruin(runs):
        return f"On the test period, with {wording.costs(terms)}, {subject} {ruin}."
    edges = [found[edge_key(yardstick)]]
    result = _judgement(edges[0], runs, bps=None)
    if not wording.defined(edges[0]["estimate"]) and wording.defined(found["sharpe"]["estimate"]):
        return (
            f"On the test period, with {wording.costs(terms)}, {subject} had a Sharpe ratio of "
            f"{wording.interval(found['sharpe'])}. That of {wording.yardstick(yardstick)} is undefined, as it is for "
            "a book that is ruined or that the mandate keeps in cash: choose another task.yardstick."
        )
    if terms["free"] and not wording.defined(edges[0]["estimate"]):
        return f"On the test period, {subject} {result}."
    if terms["free"]:
        edges.append(found[edge_key(yardstick, NOMINAL_BPS)])
        charged = _judgement(edges[1], runs, NOMINAL_BPS)
        text = f"On the test period, with no costs charged, {subject} {result}. At {NOMINAL_BPS} bp it {charged}."
    else:
        text = f"On the test period, after {wording.costs(terms)}, {subject} {result}."
    return f"{text} {MORE_SEEDS}" if is_one_seed(runs) and any(map(_is_clear_lead, edges)) else text


def notes_of(run: Run) -> list[str]:
    """The run's notes, with those on dividends and on a missing rate even if an earlier release wrote the run."""
    return list(dict.fromkeys([*run.metrics["notes"], *dividend_notes(run), *([] if run.has_rate else [NO_RATE])]))


def is_one_seed(runs: Sequence[Run]) -> bool:
    """Whether `runs` test a single trained policy. Runs that each keep the best of several may keep the same one."""
    if not is_trained(runs[0]):
        return False
    seeds = {run.settings.get("seed") for run in runs}
    results = {json.dumps(run.metrics["test"][run.headline]) for run in runs}
    return len(seeds) == 1 or len(results) == 1


def survives(lead: float, lead_at_rate: float, low_at_rate: float) -> bool:
    """Whether a lead at a rate of zero holds at `TRIAL_RATE`: its interval is above zero, and half of it is left.

    The second matters for a fund of bills. Its Sharpe ratio is its yield less the rate, over almost no risk, so it
    keeps a clear lead at any rate that is a little below its yield.
    """
    return low_at_rate > 0 and lead_at_rate >= lead / 2


def _ruin(runs: Sequence[Run]) -> str:
    """The predicate for runs whose headline or yardstick was ruined, and otherwise blank."""
    rival = wording.yardstick(runs[0].yardstick)
    if own := [run.ruined[run.headline] for run in runs if run.headline in run.ruined]:
        when = f"on {own[0]}" if len(runs) == 1 else f"in {len(own)} of {len(runs)} seeds"
        return f"was ruined {when}: it lost all its wealth, so it has no Sharpe ratio to set against {rival}'s"
    if rivals := [run.ruined[run.yardstick] for run in runs if run.yardstick in run.ruined]:
        return f"stayed solvent, but {rival} was ruined on {rivals[0]}, so their Sharpe ratios cannot be compared"
    return ""


def _judgement(edge: Mapping[str, Any], runs: Sequence[Run], bps: float | None) -> str:
    yardstick = runs[0].yardstick
    if not _is_clear_lead(edge):
        return wording.judgement(edge, rival=yardstick)
    doubts = ["this is one seed of a learner, and even an untrained network can lead"] if is_one_seed(runs) else []
    if not runs[0].has_rate:
        at_rate = Group("", {}, runs).edge(yardstick, bps, TRIAL_RATE)
        if not survives(edge["estimate"], at_rate["estimate"], at_rate["low"]):
            figures = wording.interval(at_rate, "+.2f")
            doubts.append(f"it rests on a risk-free rate of zero, and at {TRIAL_RATE}% a year it is {figures}")
    return wording.judgement(edge, "; also, ".join(doubts), yardstick)


def _is_clear_lead(edge: Mapping[str, Any]) -> bool:
    return wording.defined(edge["low"]) and edge["low"] > 0
