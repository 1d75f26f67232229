"""The analyses of one or more factors, as figures to work with and as one page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from benchmarl_pm.market import Period
from benchmarl_pm.portfolio.factor_analysis.analysis import Analysis
from benchmarl_pm.portfolio.factor_analysis.correlations import mean_interval
from benchmarl_pm.results import factor_figures, wording
from benchmarl_pm.results.factor_verdicts import (
    adjusted_p_value,
    finding,
    interval,
    page_verdict,
    ruin,
    spread_name,
    verdict,
)
from benchmarl_pm.results.figures import render
from benchmarl_pm.results.page import Page, Picture, Section, Table, framed
from benchmarl_pm.results.wording import counted, number

Part = str | Table | Picture


@dataclass(frozen=True, eq=False, repr=False)
class FactorReport:
    """What `benchmarl_pm.factor` returns. `report[name]` is one factor's `Analysis`, and a notebook shows the page."""

    analyses: Sequence[Analysis]
    periods: Mapping[str, Period]  # those of the task that were analysed
    terms: str  # the assets, dates and lags, as sentences
    costs: str
    notes: Sequence[str]  # to read before the verdict
    data_notes: Sequence[str]  # on how the prices were read, and what they lack

    def __getitem__(self, name: str) -> Analysis:
        return {analysis.name: analysis for analysis in self.analyses}[name]

    def __repr__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        return framed(self.page.html())

    @property
    def verdict(self) -> str:
        return page_verdict(self.analyses, self.costs)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each factor. `p_value` allows for their number, and returns are the spread's, yearly."""
        tried = len(self.analyses)
        rows = {each.name: _summary_row(each, tried) for each in self.analyses}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("factor")

    @cached_property
    def page(self) -> Page:
        sections = [Section("Summary", [self._summary_table()])]
        if len(self.analyses) == 1:
            title = f"Analysis of {self.analyses[0].name}"
            sections += [Section(*content) for content in self._contents(self.analyses[0], "").items()]
        else:
            title = f"Analysis of {len(self.analyses)} factors"
            for index, analysis in enumerate(self.analyses, 1):
                parts = [part for each in self._contents(analysis, f"factor{index}_").values() for part in each]
                sections.append(Section(analysis.name, [verdict(analysis, len(self.analyses), self.costs), *parts]))
        if self.data_notes:
            sections.append(Section("Notes on the prices", self.data_notes))
        return Page(title, self.terms, self.verdict, self.notes, sections)

    def _summary_table(self) -> Table:
        rows = [
            {
                "Factor": each.name,
                "Finding": found["finding"],
                "Rank correlation": interval(each.mean_ic, "+.3f"),
                "p": _p_value(found["p_value"]),
                "Spread before costs": number(found["gross_return"], "+.1%"),
                "After costs": number(found["net_return"], "+.1%"),
                "Turnover": number(found["turnover"], ".1f"),
                "Coverage": number(found["coverage"], ".0%"),
            }
            for each, (_, found) in zip(self.analyses, self.summary.iterrows(), strict=True)
        ]
        caption = (
            f"The mean rank correlation of each decision's values with the return over "
            f"{counted(self.analyses[0].holding, 'bar')}, with its 95% interval. p is how often noise does as well. "
            "The spread is long one outer quantile and short the other; its return and turnover are yearly."
        )
        return Table("summary", caption, rows, self.summary.reset_index())

    def _contents(self, analysis: Analysis, prefix: str) -> dict[str, list[Part]]:
        def picture(draw: Callable[[Analysis], Figure], caption: str) -> Picture:
            return render(prefix + draw.__name__, caption, partial(draw, analysis), wording.SYNTHETIC in self.notes)

        return {
            "Rank correlation": [
                picture(
                    factor_figures.ic_over_time,
                    "The rank correlation of each decision's values with the holding period's returns.",
                ),
                _period_table(analysis, self.periods, prefix),
            ],
            "Decay": [
                picture(
                    factor_figures.decay,
                    "Left: with the whole return up to each horizon. Right: with the return of one holding period that "
                    "starts so many bars late, which shows how fast the factor goes stale. Lines are 95% intervals; "
                    "a hollow point rests on too few separate returns to have one.",
                ),
                _decay_table(analysis, prefix),
            ],
            "Quantiles": [
                picture(
                    factor_figures.quantile_returns,
                    f"Equal weights of each quantile, traded at each decision with {self.costs}. Left: against all the "
                    "assets that have a value, which pay nothing. Right: the spread, long and short the whole capital.",
                ),
                _quantile_table(analysis, prefix),
                _spread_sentence(analysis),
            ],
            "Turnover and coverage": [
                picture(factor_figures.turnover_and_coverage, "Turnover is a moving mean over a tenth of the dates."),
                _decision_table(analysis, prefix),
            ],
        }


def _summary_row(analysis: Analysis, tried: int) -> dict[str, Any]:
    return {
        "finding": finding(analysis, tried),
        "ic": analysis.mean_ic.estimate,
        "ic_low": analysis.mean_ic.low,
        "ic_high": analysis.mean_ic.high,
        "p_value": adjusted_p_value(analysis, tried),
        "direction": analysis.direction,
        "gross_return": analysis.spread_returns["gross"].estimate,
        "net_return": analysis.spread_returns["net"].estimate,
        "net_sharpe": analysis.spread_sharpe.estimate,
        "break_even_bps": analysis.break_even_bps,
        "turnover": analysis.spread_turnover,
        "coverage": analysis.by_decision["coverage"].mean(),
    }


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, ".3f")


def _period_table(analysis: Analysis, periods: Mapping[str, Period], prefix: str) -> Table:
    ic, rows = analysis.ic[analysis.holding].dropna(), []
    for name, period in periods.items():
        own = ic[str(period.first) : str(period.last)]
        rows.append(
            {
                "Period": f"{name.capitalize()}, {period}",
                "Decisions": f"{len(own):,}",
                "Rank correlation": interval(mean_interval(own.to_numpy()), "+.3f"),
                "Deviation": number(own.std(), ".3f"),
                "Above zero": number((own > 0).mean(), ".0%"),
            }
        )
    data = analysis.ic.add_prefix("bars_").reset_index()
    return Table(f"{prefix}ic", "By the period in which each decision falls.", rows, data)


def _decay_table(analysis: Analysis, prefix: str) -> Table:
    rows = [
        {
            "Bars": f"{bars:,}",
            "Held so long": interval(found, "+.3f"),
            "Traded so late": interval(analysis.by_delay[bars], "+.3f"),
        }
        for bars, found in analysis.by_horizon.items()
    ]
    kinds = {"horizon": analysis.by_horizon, "delay": analysis.by_delay}
    data = [{"kind": kind, "bars": bars, **asdict(found)} for kind, own in kinds.items() for bars, found in own.items()]
    return Table(f"{prefix}decay", "The same in figures", rows, pd.DataFrame(data), folded=True)


def _quantile_table(analysis: Analysis, prefix: str) -> Table:
    def returns(found: pd.Series, kind: str) -> str:
        bounds = {"estimate": found[kind], "low": found[f"{kind}_low"], "high": found[f"{kind}_high"]}
        return wording.interval(bounds, "+.1%")

    rows = [
        {
            "Quantile": str(quantile),
            "Before costs": returns(found, "gross"),
            "After costs": returns(found, "net"),
            "Turnover": number(found["turnover"], ".1f"),
            "New at a decision": number(found["replaced"], ".0%"),
        }
        for quantile, found in analysis.quantiles.iterrows()
    ]
    spread = {
        "Quantile": spread_name(analysis).capitalize(),
        "Before costs": interval(analysis.spread_returns["gross"], "+.1%"),
        "After costs": interval(analysis.spread_returns["net"], "+.1%"),
        "Turnover": number(analysis.spread_turnover, ".1f"),
    }
    caption = "Mean yearly returns with 95% intervals, and the multiple of the capital that is traded in a year."
    return Table(f"{prefix}quantiles", caption, [*rows, spread], analysis.quantiles.reset_index(), spread["Quantile"])


def _spread_sentence(analysis: Analysis) -> str:
    if analysis.ruined_on is not None:
        return ruin(analysis)
    sharpe = f"After costs, the spread's Sharpe ratio is {interval(analysis.spread_sharpe, '.2f')}."
    if not analysis.break_even_bps > 0:
        return f"{sharpe} It earned nothing even before fees."
    return f"{sharpe} Fees of {wording.break_even(analysis.break_even_bps)} bp would take all that it earned."


def _decision_table(analysis: Analysis, prefix: str) -> Table:
    table = analysis.by_decision
    statistics = {"Least": "min", "Mean": "mean", "Most": "max"}
    figures = {
        "Assets with a value": ("assets", ".0f"),
        "Share of those that can be bought": ("coverage", ".0%"),
        "Bars since the median asset's value changed": ("age", ".0f"),
        "Rank correlation with the decision before": ("autocorrelation", ".2f"),
    }
    rows = [
        {"At a decision": title}
        | {heading: number(table[column].agg(how), style) for heading, how in statistics.items()}
        for title, (column, style) in figures.items()
    ]
    return Table(f"{prefix}decisions", "A value holds until the next, however old it is.", rows, table.reset_index())
