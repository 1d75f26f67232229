"""Finished runs as one long table: a row for each run, or for each of its years, bars, assets and so on."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.hierarchy.off_policy import ESTIMATORS
from benchmarl_pm.portfolio import similarity
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.results.learner_figures import CURVE, team_weights
from benchmarl_pm.results.performance_figures import while_solvent
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.wording import setting
from benchmarl_pm.studies import measures
from benchmarl_pm.studies.cases import SEED, Case
from benchmarl_pm.studies.definition import Exhibit

PORTFOLIO, HEADLINE, AGENTS = "portfolio", "headline", "agents"
# Columns that no axis can be named like. A row's bars are those of the test period that its value was measured on.
VALUE, RUN, BOOK, BARS = "<value>", "<run>", "<book>", "<bars>"

Finished = Mapping[Case, Run]


@dataclass(frozen=True)
class Unit:
    """A value of `per`: what one observation is."""

    read: Callable[[Run, str, str, Exhibit], pd.DataFrame]  # a run's observations of a portfolio and a measure
    measures: tuple[str, ...]
    keys: tuple[str, ...] = ()  # the further axes that tell a run's observations apart
    filters: tuple[str, ...] = ()  # and those that only describe them


def _per_run(run: Run, portfolio: str, measure: str, exhibit: Exhibit) -> pd.DataFrame:
    return pd.DataFrame({VALUE: [measures.of_run(run, portfolio, measure, exhibit.trials)], BARS: [slice(None)]})


def _per_span(run: Run, portfolio: str, measure: str, key: str, spans: Mapping[Any, np.ndarray]) -> pd.DataFrame:
    rows = [(label, measures.of_span(run, portfolio, measure, bars), bars) for label, bars in spans.items()]
    return pd.DataFrame(rows, columns=[key, VALUE, BARS])


def _per_year(run: Run, portfolio: str, measure: str, exhibit: Exhibit) -> pd.DataFrame:
    return _per_span(run, portfolio, measure, "year", measures.years(run))


def _per_decade(run: Run, portfolio: str, measure: str, exhibit: Exhibit) -> pd.DataFrame:
    spans = {f"{first}s": bars for first, bars in measures.years(run, 10).items()}
    return _per_span(run, portfolio, measure, "decade", spans)


def _per_regime(run: Run, portfolio: str, measure: str, exhibit: Exhibit) -> pd.DataFrame:
    """The test bars in two halves, by the trailing volatility at the decision before each."""
    if not run.has("decisions"):
        return pd.DataFrame()
    decisions = run.table("decisions")
    known = decisions["volatility"].to_numpy()[decisions["date"].searchsorted(run.returns().index) - 1]
    high = known > np.median(known)
    spans = {"high volatility": np.flatnonzero(high), "low volatility": np.flatnonzero(~high)}
    return _per_span(run, portfolio, measure, "regime", {label: bars for label, bars in spans.items() if len(bars)})


def _per_training(run: Run, portfolio: str, measure: str, exhibit: Exhibit) -> pd.DataFrame:
    """Every seed of the last window, whether or not validation chose it."""
    if portfolio != run.headline or not run.learner:
        return pd.DataFrame()
    if not run.has("windows"):
        return pd.DataFrame({VALUE: [measures.of_run(run, portfolio, measure)]})
    table = run.table("windows")
    last = table[table["window"] == table["window"].max()]
    return pd.DataFrame({SEED: last["seed"], VALUE: last[measure]})


def _per_bar(run: Run, portfolio: str, measure: str, exhibit: Exhibit) -> pd.DataFrame:
    net = measures.net_returns(run, portfolio)
    if measure in ("agent_correlation", "agent_distance"):
        if len(run.agents) < 2:
            return pd.DataFrame()
        held = team_weights(run)
        pairs = (
            abs(similarity.correlation(held)) if measure == "agent_correlation" else similarity.total_variation(held)
        )
        values = similarity.mean_over_others(pairs).mean(1)
    else:
        wealth, yardstick = (1 + net).cumprod(), (1 + run.returns()[EQUAL_WEIGHT]).cumprod()
        values = {"return": net, "wealth": wealth, "lead": wealth / yardstick.replace(0, np.nan)}[measure].to_numpy()
    return pd.DataFrame({"date": net.index, "year": net.index.year, VALUE: values})


def _per_holding(run: Run, portfolio: str, measure: str, exhibit: Exhibit) -> pd.DataFrame:
    held = while_solvent(run, portfolio).fillna(0)
    dates = run.returns().index[: len(held)].repeat(held.shape[1])
    assets = np.tile(held.columns, len(held))
    return pd.DataFrame({"date": dates, "year": dates.year, "asset": assets, VALUE: held.to_numpy().ravel()})


def _per_batch(run: Run, portfolio: str, measure: str, exhibit: Exhibit) -> pd.DataFrame:
    if not run.has("learning_curve") or measure not in run.table("learning_curve"):
        return pd.DataFrame()
    means = run.table("learning_curve").groupby("frames")[measure].mean().dropna()  # over windows and their seeds
    return means.rename(VALUE).reset_index()


def _per_split(run: Run, portfolio: str, measure: str, exhibit: Exhibit) -> pd.DataFrame:
    if not run.has("off_policy"):
        return pd.DataFrame()
    return run.table("off_policy")[["split", "horizon", "mode", measure]].rename(columns={measure: VALUE})


def _per_estimator(run: Run, portfolio: str, measure: str, exhibit: Exhibit) -> pd.DataFrame:
    found, suffix = run.metrics.get("hierarchy", {}).get("off_policy", {}), measure.removeprefix("calibration")
    horizons = [horizon for horizon in ("same", "next") if horizon in found]
    rows = [(horizon, *each) for horizon in horizons for each in found[horizon + suffix].items()]
    return pd.DataFrame(rows, columns=["horizon", "estimator", VALUE]).astype({VALUE: float})


UNITS = {
    "run": Unit(_per_run, measures.OF_RUN),
    "year": Unit(_per_year, measures.OF_SPAN, ("year",)),
    "decade": Unit(_per_decade, measures.OF_SPAN, ("decade",)),
    "regime": Unit(_per_regime, measures.OF_SPAN, ("regime",)),
    "training": Unit(_per_training, ("total_return", "sharpe", "volatility", "max_drawdown", "weight_change")),
    "bar": Unit(_per_bar, ("wealth", "lead", "return", "agent_correlation", "agent_distance"), ("date",), ("year",)),
    "holding": Unit(_per_holding, ("weight",), ("date", "asset"), ("year",)),
    "batch": Unit(_per_batch, tuple(CURVE), ("frames",)),
    "split": Unit(_per_split, ("realised", *ESTIMATORS), ("split", "horizon", "mode")),
    "estimator": Unit(_per_estimator, ("calibration", "calibration_within_split"), ("horizon", "estimator")),
}


def wanted(exhibit: Exhibit) -> dict[str, set[str]]:
    """The labels that `where` lets through, as text, with the reference of `versus` among them."""
    labels = {axis: set(map(label_text, values)) for axis, values in exhibit.where.items()}
    return labels | {axis: labels[axis] | {label_text(each)} for axis, each in exhibit.versus.items() if axis in labels}


def label_text(label: Any) -> str:
    """0 and 0.0 are one label."""
    if isinstance(label, list | dict | bool | None):
        return setting(label)
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def selects(exhibit: Exhibit, case: Case) -> bool:
    """Whether `where` lets the run through. Its conditions on a run's own years, bars or seeds come later."""
    unit = UNITS[exhibit.per]
    later = [PORTFOLIO, *unit.keys, *unit.filters, *[SEED] * (exhibit.per == "training" or SEED not in case.labels)]
    conditions = {axis: labels for axis, labels in wanted(exhibit).items() if axis not in later}
    return all(axis in case.labels and label_text(case.labels[axis]) in labels for axis, labels in conditions.items())


def observe(exhibit: Exhibit, finished: Finished, measure: str) -> pd.DataFrame:
    """The observations of one measure, with a column for each axis that the exhibit names. It may be empty."""
    rival = measures.SHARPES.get(measure, measures.Contrast()).rival  # which has no edge over itself
    found = [
        part.assign(**{column: value for column, value in labels.items() if column not in part})
        for run, book, labels in _books(exhibit, finished)
        if book != rival and not (part := UNITS[exhibit.per].read(run, book, measure, exhibit)).empty
    ]
    if not found:
        return pd.DataFrame()
    frame = pd.concat(found, ignore_index=True)
    for axis, labels in wanted(exhibit).items():
        kept = [label for label in frame[axis].unique() if label_text(label) in labels]
        frame = frame[frame[axis].isin(kept) | frame[BOOK].isin(exhibit.beside) & (axis == _series(exhibit))]
    return frame


def _books(exhibit: Exhibit, finished: Finished) -> Iterator[tuple[Run, str, dict[str, Any]]]:
    """Each run and portfolio to read, with the columns that describe it."""
    runs = {case: run for case, run in finished.items() if selects(exhibit, case)}
    named = dict.fromkeys([*exhibit.shown, *exhibit.where, *exhibit.versus], "")

    def described(case: Case, run: Run, book: str) -> dict[str, Any]:
        return named | {SEED: run.settings["seed"]} | case.labels | {PORTFOLIO: book, BOOK: book, RUN: run}

    reference = [exhibit.versus[PORTFOLIO]] if PORTFOLIO in exhibit.versus else []
    for case, run in runs.items():
        meanings = {HEADLINE: [run.headline], AGENTS: run.agents}
        books = [book for name in (*exhibit.portfolios, *reference) for book in meanings.get(name, [name])]
        yield from ((run, book, described(case, run, book)) for book in dict.fromkeys(books) if book in _held(run))

    # A yardstick stands in for a label of the series' axis, and comes from the first run beside which it is shown.
    seen = set()
    for book in exhibit.beside:
        for case, run in runs.items():
            labels = described(case, run, book) | {_series(exhibit): book}
            place = tuple(labels[axis] for axis in exhibit.shown)
            if place not in seen and (book in _held(run) or (book, exhibit.per) == (measures.BEST_ASSET, "bar")):
                seen.add(place)
                yield run, book, labels


def _held(run: Run) -> list[str]:
    return list(run.metrics["test"])


def _series(exhibit: Exhibit) -> str:
    return (PORTFOLIO, *exhibit.x * (exhibit.kind == "boxes"), *exhibit.rows, *exhibit.colour)[-1]
