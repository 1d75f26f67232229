"""One run's report.html."""

from collections.abc import Callable, Iterator
from pathlib import Path

from matplotlib.figure import Figure

from benchmarl_pm.core import integrity
from benchmarl_pm.portfolio.record import LEAST_POSITION
from benchmarl_pm.results import (
    analysis,
    book_tables,
    hierarchy_figures,
    learner_figures,
    performance_figures,
    risk_tables,
    summary,
    tables,
    wording,
)
from benchmarl_pm.results.figures import render
from benchmarl_pm.results.page import Page, Picture, Section, Summary, Table
from benchmarl_pm.results.run import FIGURES, Run, edge_key
from benchmarl_pm.results.verdicts import notes_of

Parts = Iterator[str | Table | Picture]


def report(run: Run) -> Page:
    contents = {
        "Results": _results,
        "Skill or luck": _luck,
        "Factors": _factors,
        "Risk": _risk,
        "Contributions": _contributions,
        "Weights": _weights,
        "Training": _training,
        "Routing": _routing,
        "Settings": _settings,
    }
    sections = [Section(title, parts) for title, fill in contents.items() if (parts := list(fill(run)))]
    named, data = run.flat_settings, run.metrics["data"]
    algorithm = str(named.get("algorithm.strategy") or named.get("algorithm.name", run.headline))
    title = f"{algorithm.partition(',')[0]} on {named.get('task.name', 'a task')}"
    subtitle = (
        f"{len(run.terms['tickers']):,} assets · seed {named.get('seed')} · data: {data['source']}, "
        f"{data['span'][0][:10]} to {data['span'][1][:10]}, hash {data['hash']}"
    )
    overview = _picture(run, performance_figures.overview, "Growth of wealth.", summary.portfolios(run))
    notes = notes_of(run)
    caveats = [note for note in notes if note in (named.get("task.caveat"), wording.SYNTHETIC, wording.FORESIGHT)]
    opening = Summary(summary.key_figures(run), overview, summary.findings(run), caveats)
    return Page(title, subtitle, run.metrics["verdict"], notes, sections, opening)


def figures_of(folder: Path) -> dict[str, bytes]:
    """The figures of a finished run's report, as PNG by name."""
    figures = {}
    Run.open(folder)  # refuses one that is unfinished
    for path in sorted((Path(folder) / FIGURES).glob("*.png")):
        with integrity.reading(path, Path(folder)):
            figures[path.stem] = path.read_bytes()
    return figures


def _picture(run: Run, draw: Callable[..., Figure], caption: str, *arguments: object) -> Picture:
    return render(draw.__name__, caption, lambda: draw(run, *arguments), run.synthetic)


def _results(run: Run) -> Parts:
    yield tables.performance(run, "test")
    rival = wording.yardstick(run.yardstick)
    caption = f"Growth of wealth on the test period, its lead over {rival}, and its drawdown, net of any costs."
    yield _picture(run, performance_figures.wealth, caption)
    yield tables.years(run)
    yield tables.months(run)
    if not run.has_validation:
        yield "This run has no validation period, so no sweep or comparison can rank it."
        return
    yield tables.performance(run, "validation")
    yield f"The validation objective, which sweeps maximise, is {wording.number(run.metrics['objective'], '.4g')}."


def _luck(run: Run) -> Parts:
    yield tables.luck(run)
    edge = run.metrics["statistics"][run.headline].get(edge_key(run.yardstick))
    if edge and wording.defined(edge["estimate"]):
        caption = "Left: an interval that crosses zero cannot be told from luck. Right: the same trades at other fees."
        yield _picture(run, performance_figures.edges, caption)
        yield (
            "These intervals treat the run as the only one tried. If it was picked from several, compare them all "
            "with benchmarl-pm report, which counts the trials."
        )


def _factors(run: Run) -> Parts:
    if not run.has("regression"):
        yield (
            "To see whether this run has only found the market, size, value or momentum, set report.factors=french, "
            "or name a file of your own factors' returns."
        )
        return
    yield from filter(None, [summary.factors(run)])
    yield risk_tables.loadings(run)


def _risk(run: Run) -> Parts:
    yield from (table for table in (risk_tables.relative(run), risk_tables.drawdowns(run)) if table.rows)
    yield risk_tables.tails(run)
    if run.table("rolling_sharpe")[run.headline].count() > 1:
        caption = f"The Sharpe ratio of the last {analysis.rolling_bars(run):,} bars."
        yield _picture(run, performance_figures.rolling_sharpe, caption, summary.portfolios(run))


def _contributions(run: Run) -> Parts:
    if run.has("contributions"):
        yield book_tables.by_source(run)
        if run.groups:
            yield book_tables.by_group(run)
        yield book_tables.by_asset(run)


def _exposure(run: Run) -> Parts:
    exposure = run.table("exposure").set_index("date")
    if run.headline in run.ruined:
        exposure = exposure[exposure.index < run.ruined[run.headline]]
    if (exposure[["gross", "net"]] - 1).abs().max(axis=None) <= LEAST_POSITION:
        yield "The book is long only and fully invested: its gross and net exposure are 100% throughout."
    else:
        long, short = exposure["long"].mean(), abs(exposure["short"].mean())
        caption = (
            f"Gross and net exposure. On average, {long:.0%} of wealth is long, {short:.0%} short and "
            f"{1 - long + short:z.0%} in cash."
        )
        yield _picture(run, performance_figures.exposure, caption)
    if run.groups:
        yield book_tables.group_exposure(run)
        yield _picture(run, performance_figures.group_weights, f"{_drawn(run)}, by group.")


def _drawn(run: Run) -> str:
    """What the heat maps show."""
    tilts = f"Tilts: weights less {wording.yardstick(run.yardstick)}'s"
    return tilts if performance_figures.is_tilted(run) else "Weights"


def _weights(run: Run) -> Parts:
    agents, held = run.agents, performance_figures.tilts(run, run.headline)
    caption = f"{_drawn(run)}, through the test period."
    if performance_figures.is_tilted(run):
        caption += " Blue is more, and red less. The largest tilts lie beyond the scale."
    if len(shown := performance_figures.largest(held)) < held.shape[1]:
        sizes = held.abs().mean()
        share = sizes.iloc[shown].sum() / (sizes.sum() or 1)
        caption += f" These are the largest {len(shown)} of {held.shape[1]:,}, and {share:.0%} of the whole by size."
    if run.headline in run.ruined:
        caption += " Nothing is held after the ruin."
    if len(agents) > 2:
        caption += f" weights.csv has all {len(agents)} agents."
    yield _picture(run, performance_figures.weights, caption, [run.headline, *(agents[:2] if len(agents) > 1 else [])])
    if len(agents) > 1:
        caption = f"Similarity of the agents' weights, on sampled bars and smoothed. {wording.diversity(run.metrics)}"
        yield _picture(run, learner_figures.similarity, caption)
    yield from _exposure(run)
    if (holdings := book_tables.holdings(run)).rows:
        yield holdings
    yield tables.concentration(run)


def _training(run: Run) -> Parts:
    if training := run.metrics.get("training"):
        yield f"{training['frames']:,} frames in {training['seconds']:,.1f} s on the {training['loop']} loop."
    if _filled(run, "learning_curve"):
        several = ", with a line for each window and seed" if "window" in run.table("learning_curve") else ""
        caption = (
            f"The learning curve{several}. Training figures include any exploration. Only the training reward "
            "includes the diversity penalty."
        )
        yield _picture(run, learner_figures.learning, caption)
    if _filled(run, "windows"):
        yield tables.windows(run)


def _routing(run: Run) -> Parts:
    if _filled(run, "decisions"):
        yield _picture(run, hierarchy_figures.modes, "The mode in force at each rebalance, over rolling volatility.")
        caption = "Regime statistics on the trailing window. The signal is dispersion × (1 − mean correlation)."
        yield _picture(run, hierarchy_figures.regime, caption)
    if _filled(run, "experts"):
        yield _picture(run, hierarchy_figures.experts, "Each expert's share of the routing weight, over all assets.")
    if _filled(run, "off_policy"):
        yield tables.off_policy(run)


def _settings(run: Run) -> Parts:
    yield tables.settings(run)


def _filled(run: Run, table: str) -> bool:
    return run.has(table) and not run.table(table).empty
