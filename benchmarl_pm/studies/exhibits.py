"""The kinds of table and figure, and what can be known to be wrong with one before any run starts."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.portfolio.team import is_agent
from benchmarl_pm.studies.cases import GROUP, SEED, Case, cases_of
from benchmarl_pm.studies.definition import Exhibit, Study
from benchmarl_pm.studies.measures import SHARPES
from benchmarl_pm.studies.observations import AGENTS, HEADLINE, PORTFOLIO, UNITS, label_text, selects, wanted

RUNS = "runs"  # the name of the table that every study has
_FIGURES = ("wealth", "edges", "weights", "similarity", "learning", "modes", "experts", "regime")
_YARDSTICKS = ("equal_weight", "benchmark", "best_asset")
_PORTFOLIOS = (HEADLINE, AGENTS, "combined", "optimizer", "consensus", "alpha", "policy", "hierarchical")


class Kind(NamedTuple):
    required: tuple[str, ...]
    optional: tuple[str, ...]
    values: int | None = None  # how many measures it takes, if not any number
    spreads: bool = False  # it draws every observation, not their mean
    ranks: bool = False  # it orders the runs from worst to best


KINDS = {
    "table": Kind(("rows",), ("columns", "beside", "versus")),
    "influence": Kind(("rows",), ("panels",), spreads=True),
    "lines": Kind(("x",), ("colour", "panels", "beside", "versus")),
    "intervals": Kind(("rows",), ("colour", "panels", "beside", "versus")),
    "boxes": Kind(("x",), ("panels", "beside"), values=1, spreads=True),
    "heat_map": Kind(("rows",), ("panels",), values=1),
    "scatter": Kind((), ("colour", "panels"), values=2, spreads=True),
    "from_report": Kind(("panels",), (), values=1),
    "iqm": Kind(("rows",), ("over",), values=1, ranks=True),
    "profiles": Kind(("rows",), ("over",), values=1, ranks=True),
    "improvement": Kind(("rows", "versus"), ("over",), values=1, ranks=True),
}
_LAYOUT = ("rows", "columns", "x", "colour", "panels", "over", "beside", "versus")
_HIGHER_IS_BETTER = (*SHARPES, "total_return", "cagr", "sortino", "calmar", "max_drawdown", "information_ratio")


def check_exhibits(study: Study) -> None:
    cases, names = cases_of(study), [RUNS, *["scores"] * bool(study.newcomer)]
    if study.newcomer and not all(study.newcomer in spec.vary for spec in study.groups.values()):
        raise InputError(f"newcomer: {study.newcomer} must be an axis of every group")
    for exhibit in study.exhibits:
        try:
            if exhibit.name.lower() in names:
                raise InputError("that name is taken: each table and figure needs a file of its own")
            names.append(exhibit.name.lower())
            _check_layout(exhibit)
            _check_names(exhibit, cases)
            _check_pooling(exhibit, cases)
            if study.newcomer and _needs_runs(exhibit):
                raise InputError(
                    "a study with `newcomer` is drawn from one score a run, so its exhibits cannot be from_report, "
                    "or have per, portfolios, beside, trials or, outside improvement, versus"
                )
        except InputError as error:
            raise InputError(f"{exhibit.kind} {exhibit.name}: {error}") from None


def _needs_runs(exhibit: Exhibit) -> bool:
    is_paired = exhibit.versus and exhibit.kind != "improvement"
    is_plain = (exhibit.per, exhibit.portfolios, exhibit.beside, exhibit.trials) == ("run", (HEADLINE,), (), 1)
    return bool(is_paired or not is_plain or exhibit.kind == "from_report")


def _require(names: Collection[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{name} is not {what}: choose among {', '.join(known)}")


def _check_layout(exhibit: Exhibit) -> None:
    kind, given = KINDS[exhibit.kind], [key for key in _LAYOUT if getattr(exhibit, key)]
    _require(given, (*kind.required, *kind.optional), "a key of this kind")
    if missing := [key for key in kind.required if key not in given]:
        raise InputError(f"{missing[0]} is required")
    if not exhibit.values or len(exhibit.values) != (kind.values or len(exhibit.values)):
        raise InputError(f"values must list {kind.values or 'at least 1'}, not {len(exhibit.values)}")
    for key in "x", "versus":
        if len(getattr(exhibit, key)) > 1:
            raise InputError(f"{key} takes one axis")
    if len(set(exhibit.shown)) < len(exhibit.shown):
        raise InputError("an axis is shown twice")
    if exhibit.kind == "improvement" and exhibit.rows != tuple(exhibit.versus):
        raise InputError("rows must be the one axis that versus names")
    if kind.ranks:
        _require(exhibit.values, _HIGHER_IS_BETTER, "a measure of which more is better")
    if exhibit.kind == "heat_map" and exhibit.per not in ("bar", "holding"):
        raise InputError("it runs over dates, so it needs per: bar or per: holding")
    if exhibit.versus and exhibit.per in ("bar", "holding"):
        raise InputError(f"versus does not apply per {exhibit.per}")


def _check_names(exhibit: Exhibit, cases: Sequence[Case]) -> None:
    _require([exhibit.per], UNITS, "a value of per")
    unit = UNITS[exhibit.per]
    if exhibit.kind == "from_report":
        _require(exhibit.values, _FIGURES, "a figure of a run's report")
    else:
        _require(exhibit.values, unit.measures, f"a measure per {exhibit.per}")
    _require(exhibit.beside, _YARDSTICKS, "a yardstick")
    books = [*exhibit.portfolios, *([exhibit.versus[PORTFOLIO]] if PORTFOLIO in exhibit.versus else [])]
    _require([book for book in books if not is_agent(book)], _PORTFOLIOS + _YARDSTICKS[:2], "a portfolio")

    axes = dict.fromkeys(axis for case in cases for axis in case.labels)
    if clash := axes.keys() & {PORTFOLIO, *unit.keys, *unit.filters}:
        raise InputError(f"per {exhibit.per} has an axis {min(clash)} of its own: rename the study's")
    every = dict.fromkeys([*axes, SEED, PORTFOLIO, *unit.keys, *unit.filters])
    _require([*exhibit.shown, *exhibit.where, *exhibit.versus], every, "an axis")
    for axis, labels in (wanted(exhibit) | {a: {label_text(each)} for a, each in exhibit.versus.items()}).items():
        if axis in axes and axis != SEED:
            known = dict.fromkeys(label_text(case.labels[axis]) for case in cases if axis in case.labels)
            _require(sorted(labels), known, f"a label of {axis}")
    if not any(selects(exhibit, case) for case in cases):
        raise InputError("no run meets all the conditions under where")


def _check_pooling(exhibit: Exhibit, cases: Sequence[Case]) -> None:
    """A mean may pool seeds and a run's agents. Anything else that differs must be shown, or chosen."""
    if exhibit.kind == "influence":
        return
    told = {*exhibit.shown, *(axis for axis, labels in exhibit.where.items() if len(labels) == 1)}
    told |= {"date"} if exhibit.kind == "heat_map" else set()
    hidden = [] if KINDS[exhibit.kind].spreads else [key for key in UNITS[exhibit.per].keys if key not in told]
    hidden += [PORTFOLIO] * (len(exhibit.portfolios) > 1 and PORTFOLIO not in told)

    cells: dict[tuple, Case] = {}
    pooled = set() if exhibit.kind == "from_report" else {SEED}
    for case in cases:
        if selects(exhibit, case):
            is_reference = [label_text(case.labels.get(a)) == label_text(each) for a, each in exhibit.versus.items()]
            own = case.labels
            other = cells.setdefault((*is_reference, *map(own.get, exhibit.shown)), case).labels
            hidden += [axis for axis in own | other if axis not in pooled and own.get(axis) != other.get(axis)]
    if hidden:
        axis = next((each for each in hidden if each != GROUP), GROUP)
        raise InputError(f"it would mix results that differ in {axis}: show that axis, or choose one label under where")
