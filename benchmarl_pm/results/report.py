"""One run's report.html."""

from collections.abc import Callable, Iterator
from pathlib import Path

from matplotlib.figure import Figure

from benchmarl_pm.core import integrity
from benchmarl_pm.portfolio.record import LEAST_POSITION
from benchmarl_pm.results import hierarchy_figures, learner_figures, performance_figures, tables, wording
from benchmarl_pm.results.figures import render
from benchmarl_pm.results.page import Page, Picture, Section, Table
from benchmarl_pm.results.run import FIGURES, Run, edge_key

Parts = Iterator[str | Table | Picture]


def report(run: Run) -> Page:
    contents = {
        "Results": _results,
        "Skill or luck": _luck,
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
    return Page(title, subtitle, run.metrics["verdict"], run.metrics["notes"], sections)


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


def _weights(run: Run) -> Parts:
    agents, held = run.agents, performance_figures.positions(run, run.headline)
    caption = "Weights held through the test period."
    if len(shown := performance_figures.largest(held)) < held.shape[1]:
        sizes = held.abs().mean()
        share = sizes.iloc[shown].sum() / (sizes.sum() or 1)
        caption += (
            f" These are the largest {len(shown)} of {held.shape[1]:,} holdings, {share:.0%} of the book by size."
        )
    assets = held.iloc[:, : len(run.terms["tickers"])].dropna()
    long, short = assets.clip(lower=0).sum(axis=1).mean(), abs(assets.clip(upper=0).sum(axis=1).mean())
    if short + abs(long - 1) > LEAST_POSITION:
        caption += f" On average, {long:.0%} of wealth is long, {short:.0%} short and {1 - long + short:z.0%} in cash."
    if run.headline in run.ruined:
        caption += " Nothing is held after the ruin."
    if len(agents) > 2:
        caption += f" weights.csv has all {len(agents)} agents."
    yield _picture(run, performance_figures.weights, caption, [run.headline, *(agents[:2] if len(agents) > 1 else [])])
    if len(agents) > 1:
        caption = f"Similarity of the agents' weights, on sampled bars and smoothed. {wording.diversity(run.metrics)}"
        yield _picture(run, learner_figures.similarity, caption)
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
