"""Weekly bars that are dated on Sundays, which some vendors take for a week's first day and others for its last."""

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import place, some
from benchmarl_pm.market.sessions import DAY

SUNDAY = 6
CLEAR = 4  # standard errors that a correlation must reach, and twice what the other reading does
FEWEST_WEEKS = 12
WITNESSES = 10  # series of known dating that each doubtful one is compared with


def settle_sundays(bars: pd.DataFrame, spacing: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """Move to Friday the Sundays that start their week, where the series in `spacing` are dated in several ways.

    A series must clearly move with the others under one reading and not under the other. Further bars can turn a
    refusal into an answer, but they tell nothing about any bar's price.
    """
    if not (spacing == "weekly").any():
        return bars, []
    named = bars[bars["ticker"].isin(spacing.index[spacing != "monthly"])]
    on_sundays = (named["date"].dt.day_of_week == SUNDAY).groupby(named["ticker"], observed=True).mean()
    doubtful = [ticker for ticker, share in on_sundays.items() if share > 0.5 and spacing[ticker] == "weekly"]
    if len(doubtful) in (0, len(on_sundays)):
        return bars, []

    moves = _weekly_moves(named)
    witnesses = moves.drop(columns=doubtful).iloc[:, :WITNESSES]
    other, starting = witnesses.columns[0], []
    while doubtful:
        as_end = _agreement(moves[doubtful], witnesses)
        as_start = _agreement(moves[doubtful].shift(), witnesses)
        ends = list(as_end.index[as_end > np.maximum(CLEAR, 2 * as_start)])
        starts = list(as_start.index[as_start > np.maximum(CLEAR, 2 * as_end)])
        if not ends and not starts:
            raise InputError(
                f"{place(named[named['ticker'] == doubtful[0]].iloc[0])}the weekly bars of {some(doubtful)} are dated "
                f"on Sundays, unlike those of {other}, and the prices do not show whether a Sunday starts its week "
                "or ends it. Date each bar on its Friday: 5 days later if the Sunday starts the week, as at "
                "Investing.com, or 2 days earlier if it ends it, as after pandas' resample('W')"
            )
        starting += starts
        witnesses = pd.concat([moves[ends], moves[starts].shift()], axis=1).iloc[:, :WITNESSES]
        doubtful = [ticker for ticker in doubtful if ticker not in ends + starts]

    early = bars["ticker"].isin(starting) & (bars["date"].dt.day_of_week == SUNDAY)
    note = f"The Sundays of {some(starting)} start their weeks, as the other series show, so each bar closes on Friday."
    return bars.assign(date=bars["date"].mask(early, bars["date"] + 5 * DAY)), [note] if starting else []


def _weekly_moves(bars: pd.DataFrame) -> pd.DataFrame:
    """Log returns, with a row for every week from Monday to Sunday and a column for each series."""
    logs = np.log(bars["close"].where(bars["close"].between(0, np.inf, "neither")))
    weekly = logs.groupby([bars["date"].dt.to_period("W"), bars["ticker"].astype(str)]).last().unstack()
    return weekly.reindex(pd.period_range(weekly.index[0], weekly.index[-1] + 1)).diff()


def _agreement(moves: pd.DataFrame, witnesses: pd.DataFrame) -> pd.Series:
    """Each series' strongest correlation with any witness, in standard errors. That with a VIX is negative."""
    strongest = pd.Series(0.0, moves.columns)
    for _, witness in witnesses.items():
        weeks = moves[witness.notna()].count()
        with np.errstate(divide="ignore", invalid="ignore"):
            correlation = moves.loc[:, weeks >= FEWEST_WEEKS].corrwith(witness).abs().clip(upper=0.999)
        score = np.arctanh(correlation.astype(float)) * np.sqrt((weeks - 3).clip(lower=0))
        strongest = np.maximum(strongest, score.reindex(moves.columns).fillna(0))
    return strongest
