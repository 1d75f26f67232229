"""The report's first screen: the few figures and findings that a reader decides from."""

from typing import Any

import pandas as pd

from benchmarl_pm.market.bars import stamp
from benchmarl_pm.portfolio.record import BENCHMARK
from benchmarl_pm.results import book_tables, risk_tables, wording
from benchmarl_pm.results.benchmark import lacks_dividends
from benchmarl_pm.results.contributions import ASSET, COST, OTHER
from benchmarl_pm.results.factor_regression import ALPHA, LEAD
from benchmarl_pm.results.page import Table
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.tables import METRICS
from benchmarl_pm.results.wording import defined, number

_LARGEST = 3  # assets or factors that a finding names
_PART_MONTHS = pd.Timedelta(days=62)  # what monthly factors may leave out at either end of the test


def portfolios(run: Run) -> list[str]:
    return list(dict.fromkeys(name for name in (run.headline, run.yardstick, BENCHMARK) if name in run.metrics["test"]))


def key_figures(run: Run) -> Table:
    test, tails = run.metrics["test"], run.table("tail_risk").set_index("portfolio")["conditional_value_at_risk"]
    styles = METRICS | {"sharpe": ("Sharpe", ".2f"), "cvar": ("CVaR per bar (95%)", ".2%")}
    found = {run.label(name): test[name] | {"cvar": tails[name]} for name in portfolios(run)}
    rows = []
    for key in "cagr", "volatility", "sharpe", "max_drawdown", "cvar", "turnover":
        heading, style = styles[key]
        rows.append({"": heading} | {label: number(figures[key], style) for label, figures in found.items()})
    return Table("summary", f"{wording.period(run.terms, 'test')}.", rows, highlight="Sharpe")


def findings(run: Run) -> dict[str, str]:
    """A sentence or two under each heading that applies."""
    found = {
        "Alpha": _alpha(run),
        "Factors": factors(run),
        "Worst fall": _worst_fall(run),
        "Sources": _sources(run),
        "Holdings": _holdings(run),
    }
    return {heading: text for heading, text in found.items() if text}


def _alpha(run: Run) -> str:
    rival = run.yardstick if run.yardstick != run.headline else BENCHMARK
    rows = run.table("relative").set_index(["portfolio", "against"]).to_dict("index")
    found = rows.get((run.headline, rival))
    if found is None or not defined(found["alpha"]) or (rival == BENCHMARK and lacks_dividends(run)):
        return ""
    years = run.table("by_year").pivot(index="year", columns="portfolio", values="total_return")
    ahead = f" Ahead in {(years[run.headline] > years[rival]).sum()} of {len(years)} years." if len(years) > 2 else ""
    return (
        f"{_yearly(risk_tables.alpha_of(found))} against "
        f"{run.benchmark if rival == BENCHMARK else wording.yardstick(rival)}, at a beta of {number(found['beta'])} "
        f"and a tracking error of {number(found['tracking_error'], '.1%')}.{ahead}"
    )


def factors(run: Run) -> str:
    """How much of the lead the factors explain; or of the excess return, if the run is its own yardstick."""
    if not run.has("regression"):
        return ""
    table, is_lead = run.regression(), run.yardstick != run.headline
    terms = table[table["portfolio"] == (LEAD if is_lead else run.headline)].set_index("term")
    alpha, loadings = terms.loc[ALPHA], terms.drop(index=ALPHA)
    if not defined(alpha["estimate"]):
        return ""
    whole = f"a lead over {wording.yardstick(run.yardstick)}" if is_lead else "an excess return"
    text = (
        f"Of {whole} of {number(terms['explained'].sum(), '+.1%')} a year, the factors explain "
        f"{number(loadings['explained'].sum(), '+.1%')}"
    )
    clear = loadings.loc[(loadings["low"] > 0) | (loadings["high"] < 0), "explained"]
    if named := [f"{factor} {number(part, '+.1%')}" for factor, part in _largest(clear).items()]:
        text += f" ({', '.join(named)})"
    luck = "" if alpha["low"] > 0 or alpha["high"] < 0 else ", which cannot be told from zero"
    text += f". That leaves {_yearly(alpha)}{luck}."
    own = table[table["portfolio"] == run.headline]
    text += f" The factors account for {number(own['r_squared'].iloc[0], '.0%')} of the book's variance."
    if max(alpha["first"] - run.closes[1], run.closes[-1] - alpha["last"]) > _PART_MONTHS:
        text += f" The factors cover only {stamp(alpha['first'])} to {stamp(alpha['last'])}."
    return text


def _worst_fall(run: Run) -> str:
    if not (falls := risk_tables.falls(run)):
        return ""
    worst = falls[0]
    recovery = "not recovered" if pd.isna(worst["recovery"]) else f"recovered by {stamp(worst['recovery'])}"
    return f"{number(worst['depth'], '.1%')} from {stamp(worst['peak'])} to {stamp(worst['trough'])}, {recovery}."


def _sources(run: Run) -> str:
    if not run.has("contributions"):
        return ""
    parts = book_tables.contributed(run)[run.headline]
    earned = pd.concat([parts.xs(ASSET).droplevel("group"), parts.xs(OTHER).droplevel("group").filter(["interest"])])
    named = [f"{source} ({number(part, '+.1%')})" for source, part in _largest(earned).items() if abs(part) > 1e-9]
    if not named:
        return ""
    whole = "a CAGR" if book_tables.measure(run) == "cagr" else "a total return"
    costs = "" if run.terms["free"] else f" Costs took {number(-parts.xs(COST).sum(), '.2%')}."
    return f"The largest parts of {whole} of {number(parts.sum(), '.1%')} came from {wording.listed(named)}.{costs}"


def _holdings(run: Run) -> str:
    held, exposure = book_tables.latest(run), run.table("exposure").iloc[-1]
    if held.empty:
        return "None at the end of the test."
    named = [f"{each.ticker} ({number(each.weight, '.1%')})" for each in held.head(_LARGEST).itertuples()]
    return (
        f"{wording.counted(len(held), 'position')} at the end, {exposure['gross']:.0%} gross and "
        f"{exposure['net']:z.0%} net, led by {wording.listed(named)}."
    )


def _largest(parts: pd.Series) -> pd.Series:
    return parts.sort_values(key=abs, ascending=False).head(_LARGEST)


def _yearly(alpha: Any) -> str:
    estimate, low, high = (number(alpha[key], "+.1%") for key in ("estimate", "low", "high"))
    return f"{estimate} a year (95% interval {low} to {high})"
