"""`benchmarl-pm report`: any set of finished runs on one page."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.results import comparison_figures, comparison_tables, marl_eval, verdicts, wording
from benchmarl_pm.results.comparison_aggregates import across_sets, over_seeds
from benchmarl_pm.results.figures import render
from benchmarl_pm.results.page import Page, Picture, Section, Table
from benchmarl_pm.results.pooling import Group, cohorts, conditions, without_copies
from benchmarl_pm.results.publishing import publish
from benchmarl_pm.results.ranking import Ranking
from benchmarl_pm.results.run import Run, find_runs
from benchmarl_pm.results.terminal import print_comparison
from benchmarl_pm.results.verdicts import notes_of, run_verdict
from benchmarl_pm.results.wording import counted, number


def compare(dirs: list[Path], out: Path) -> None:
    """Compare the finished runs in or under `dirs`, write the page and its files to `out`, and print the ranking."""
    runs, unfinished = find_runs(dirs)
    left_out = [f"Left out as unfinished: {', '.join(map(str, unfinished))}."] if unfinished else []
    if not runs:
        hint = f"{left_out[0]} Finish a run with: benchmarl-pm resume RUN" if left_out else "Name a run's folder"
        raise InputError(f"no finished run in {', '.join(map(str, dirs))}. {hint}")
    page = comparison(runs, left_out)
    publish(page, out, {marl_eval.FILE: marl_eval.marl_eval(runs)})
    print_comparison(page, out)


def comparison(runs: Sequence[Run], notes: Sequence[str] = ()) -> Page:
    """The page for `runs`. Cohorts with other test dates, prices or costs get a section each, and no common winner."""
    runs, copies = without_copies(runs)
    notes = [*notes, *shared_notes(runs)]
    if copies:
        notes.append(f"Left out as copies of other runs: {', '.join(run.place for run in copies)}.")
    rankings = [Ranking(cohort) for cohort in cohorts(runs)]
    title = f"Comparison of {counted(len(runs), 'run')}"
    if len(rankings) == 1:
        (ranking,) = rankings
        sections = [Section(name, parts) for name, parts in _contents(ranking, "").items() if parts]
        return Page(title, _terms(ranking), _verdict(ranking), notes, sections)

    sections = []
    for index, ranking in enumerate(rankings, 1):
        parts = [part for each in _contents(ranking, f"set{index}_").values() for part in each]
        sections.append(Section(f"Set {index}", [_terms(ranking), _verdict(ranking), *parts]))
    if parts := across_sets(rankings):
        sections.append(Section("Across the sets", parts))
    faced = [conditions(ranking.runs[0]) for ranking in rankings]
    differing = [key for key in faced[0] if any(each[key] != faced[0][key] for each in faced)]
    if "dates" in differing and len({run.metrics["data"]["hash"] for run in runs}) == 1:
        differing.remove("data")  # other rows of the same prices
    verdict = (
        f"These runs cannot be ranked together: they differ in {wording.listed(differing)}. "
        f"They form {len(rankings)} sets, each compared by itself."
    )
    return Page(title, "", verdict, notes, sections)


def shared_notes(runs: Sequence[Run]) -> list[str]:
    """The runs' own notes, such as that prices are synthetic, each once."""
    counts = Counter(note for run in runs for note in notes_of(run))
    return [note if count == len(runs) else f"{note} ({count} of {len(runs)} runs)" for note, count in counts.items()]


def _terms(ranking: Ranking) -> str:
    runs, terms = ranking.runs, ranking.terms
    tasks = ", ".join(dict.fromkeys(str(run.flat_settings.get("task.name", "a task")) for run in runs))
    sources = wording.listed(list(dict.fromkeys(run.metrics["data"]["source"] for run in runs)))
    lag = f", trades {counted(terms['execution_lag'], 'bar')} late" if terms["execution_lag"] else ""
    periods = f"Validation {wording.span(terms['validation'])}, test" if ranking.is_ranked else "Test"
    return (
        f"{counted(len(runs), 'run')} on {tasks}: {counted(len(terms['tickers']), 'asset')}, "
        f"{sources} data (test hash {runs[0].price_hashes['test'][:8]}), {wording.costs(terms)}{lag}. "
        f"{periods} {wording.span(terms['test'])}."
    )


def _verdict(ranking: Ranking) -> str:
    groups = ranking.groups
    if len(groups) == 1:
        return _group_verdict(ranking, groups[0])
    if ranking.is_ranked:
        return f"{_group_verdict(ranking, groups[0])} It is the best of {len(groups)} groups by {ranking.criterion}."
    if not ranking.orders:
        reason = "have no validation period"
    elif ranking.orders[0] == groups:
        reason = f"have no defined {ranking.criterion}"
    else:
        reason = "do not all share a validation period"
    return (
        f"These {len(groups)} groups faced the same test but {reason}, so they are listed unranked and none is called "
        "the best: to choose by the test figures would overstate the winner's."
    )


def _group_verdict(ranking: Ranking, group: Group) -> str:
    first = group.runs[0]
    if first.headline == first.yardstick:
        return run_verdict(first)
    subject = group.label + (f" (mean of {len(group.runs)} seeds)" if len(group.runs) > 1 else "")
    return verdicts.verdict(subject, ranking.statistics[group], group.runs)


def _contents(ranking: Ranking, prefix: str) -> dict[str, list[str | Table | Picture]]:
    return {
        "Ranking" if ranking.is_ranked else "Side by side": list(_ranking(ranking, prefix)),
        "Choosing the best": list(_selection(ranking, prefix)),
        "Over seeds": over_seeds(ranking, prefix),
        "Metrics": [*comparison_tables.pooled(ranking, prefix), comparison_tables.runs(ranking, prefix)],
    }


def _picture(ranking: Ranking, prefix: str, draw: Callable[[Ranking], Figure], caption: str) -> Picture:
    return render(prefix + draw.__name__, caption, partial(draw, ranking), any(run.synthetic for run in ranking.runs))


def _ranking(ranking: Ranking, prefix: str) -> Iterator[str | Table | Picture]:
    for order in [] if ranking.is_ranked else ranking.orders:
        if ranking.rank(order[0]):
            period = wording.span(order[0].runs[0].terms["validation"])
            yield (
                f"Of the {len(order)} groups with the validation period {period}, the best by {ranking.criterion} "
                f"is {order[0].label}. {_group_verdict(ranking, order[0])}"
            )
    yield comparison_tables.standings(ranking, prefix)
    if len(comparison_tables.versions(ranking, EQUAL_WEIGHT)) > 1:
        yield (
            "Equal weight differs between these groups, since each trades it under its own mandate and schedule. "
            "Set their test Sharpe ratios side by side, and not their differences from it."
        )
    if not ranking.one_objective:
        yield "These runs' objectives measure different things, so the validation Sharpe ratio ranks them."
    if len({run.metrics["data"]["hash"] for run in ranking.runs}) > 1:
        yield "These runs share their test prices, but not all the rest of their data."
    for group in ranking.groups:
        if len({run.settings.get("seed") for run in group.runs}) < len(group.runs):
            yield f"{group.label} repeats a seed with other results: its runs differ in more than their settings."
    count = len(comparison_figures.challengers(ranking))
    if count > 1 and not ranking.is_ranked:
        yield "Among intervals of groups with no skill, expect one in twenty to exclude zero by chance."
    elif count > 1:
        yield (
            "Only the first row's interval is a fair test, since validation picked it. Among the others, "
            "expect one in twenty to exclude zero by chance."
        )
    if count and (len(ranking.runs) > 1 or not prefix):
        shown = f" The first {comparison_figures.MOST_ROWS} are shown." if count > comparison_figures.MOST_ROWS else ""
        caption = f"Each group's edge with its 95% interval. Ticks are single seeds.{shown}"
        yield _picture(ranking, prefix, comparison_figures.edges, caption)
        rival, most = comparison_tables.rival(ranking), comparison_figures.MOST_LINES
        caption = f"Each group's test wealth relative to {rival}'s, as a mean over seeds."
        caption += f" The first {most} are shown." if count > most else ""
        yield _picture(ranking, prefix, comparison_figures.wealth, caption)


def _selection(ranking: Ranking, prefix: str) -> Iterator[str | Table | Picture]:
    if not ranking.is_ranked or len(ranking.trials) < 2:
        return
    best = ranking.best_run
    label = next(group.label for group in ranking.groups if best in group.runs)
    yield (
        f"Of {len(ranking.trials)} distinct trials, the best single run by {ranking.criterion} is {best.place} "
        f"({label}, seed {best.settings.get('seed')}). {run_verdict(best)}"
    )
    yield comparison_tables.deflation(ranking, prefix)
    yield (
        f"The probability of backtest overfitting is {number(ranking.overfitting)}: that is how often the run with "
        "the best Sharpe ratio on one half of the test period ranks below the median on the other half. "
        "Near 0.5 or above, the order of these runs is noise."
    )
    caption = "Every run, in its group's colour. If validation predicts the test, the points rise to the right."
    yield _picture(ranking, prefix, comparison_figures.selection, caption)
