"""Whether prices are fit to trade on: recent, complete, and the ones that the run was tested on."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import DataError, InputError, RunError
from benchmarl_pm.market import Market, Source, sessions
from benchmarl_pm.market.bars import some, stamp

Doubt = Literal["stale", "old", "revised"]

GRACE_DAYS = 4  # beyond a bar's length: a long weekend
MOST_SKIPPED = 2  # sessions in a row without a bar, which may be holidays that `data.calendar` does not know
# Adjusting again for dividends moves a few returns a little. Another series moves them all, or one by a split.
LARGEST_REVISION, TYPICAL_REVISION, MOST_MISSING = 0.15, 0.3, 0.05


@contextmanager
def as_bad_data() -> Iterator[None]:
    """Whatever keeps the block from getting its prices or holdings is a DataError."""
    try:
        yield
    except RunError as error:
        raise DataError(str(error)) from None
    except OSError as error:
        raise DataError(f"cannot use {error.filename}: {error.strerror}") from None


def doubts_about(
    market: Market, kept: Market | None, source: Source, end: pd.Timestamp | None, held: Collection[str]
) -> dict[Doubt, str | None]:
    """Of the prices for trading at `end`, or now. `kept` are the run's own, or None if `market` is a part of those."""
    doubts: dict[Doubt, str | None] = {}
    if kept is not None:
        since_the_run = min(int(market.dates.searchsorted(kept.dates[-1])), len(market) - 1)
        could_be_held = (market.listed & market.members)[since_the_run:].any(0)
        stale = stale_feeds(market, [*held, *np.array(market.tickers)[could_be_held]])
        hole = hole_in_feed(market, max(min(since_the_run, len(market) - 2), 0), source.calendar)
        doubts["stale"] = " ".join(filter(None, [stale, hole]))
        doubts["revised"] = revised_history(kept, market)
    if source.source not in ("sample", "synthetic"):  # which have nothing newer to give
        doubts["old"] = old_close(market, end or sessions.now(source.timezone))
    return doubts


def objections(found: dict[Doubt, str | None], allow: Collection[str]) -> list[str]:
    """Stop on whatever was `found`, unless it is allowed. What is allowed comes back as notes."""
    if unknown := set(allow) - set(get_args(Doubt)):
        raise InputError(f"--allow {min(unknown)}: choose among {', '.join(get_args(Doubt))}")
    raised = {doubt: message for doubt, message in found.items() if message}
    if stops := [
        f"{message} To go on anyway, add --allow {doubt}" for doubt, message in raised.items() if doubt not in allow
    ]:
        raise DataError("\n".join(stops))
    return list(raised.values())


def stale_feeds(market: Market, held: Iterable[str]) -> str | None:
    """Of the assets `held`, those with no price at the last close. They would be sold as delisted, or traded blind."""
    unpriced = np.isin(market.tickers, list(held)) & ~market.tradable[-1]
    listing = []
    for asset in np.flatnonzero(unpriced):
        priced_on = market.dates[market.tradable[:, asset]]
        listing.append(f"{market.tickers[asset]} (last priced {stamp(priced_on[-1]) if len(priced_on) else 'never'})")
    if not listing:
        return None
    return f"The feed may be stale: there is no price on {stamp(market.dates[-1])} for {some(listing, 30)}."


def hole_in_feed(market: Market, since: int, calendar: str) -> str | None:
    """The first after the row `since`. A decision in it would be made late, and its move taken for one bar's."""
    days = market.dates[since:].normalize().unique()
    frequency = sessions.Frequency.of(market.dates)
    for before, after in pairwise(days):
        if frequency.spacing in ("weekly", "monthly"):
            is_hole = (after - before).days > 1.5 * 365 / frequency.bars_per_year
        else:
            skipped = pd.date_range(before + sessions.DAY, after - sessions.DAY)
            if frequency.sessions != sessions.CALENDAR_DAYS and len(skipped) > MOST_SKIPPED:
                skipped = sessions.due_among(skipped, calendar, at_least=MOST_SKIPPED + 1)
            is_hole = len(skipped) > MOST_SKIPPED
        if is_hole:
            return (
                f"The feed has a hole: there are no prices between {stamp(before)} and {stamp(after)}. Fill it or, if "
                "the exchange was closed, name its calendar, as in data.calendar=XSHG."
            )
    return None


def old_close(market: Market, today: pd.Timestamp) -> str | None:
    age = (today.normalize() - market.dates[-1].normalize()).days
    if age <= np.ceil(366 / market.bars_per_year) + GRACE_DAYS:
        return None
    return (
        f"The latest close is that of {stamp(market.dates[-1])}, {age:,} days before {today:%Y-%m-%d}. "
        "Give newer prices, or ask for that close with --date."
    )


def revised_history(kept: Market, market: Market) -> str | None:
    """Compare the series that both have, over the dates of the run's own prices, `kept`."""
    old, new = _closes(kept), _closes(market)
    old = old.loc[: new.index[-1], old.columns.intersection(new.columns)]
    new = new.reindex_like(old)
    missing = (old.notna() & new.isna()).sum() / old.count()
    revisions = np.log(new / old).ffill().diff()
    volatility = np.log(old).ffill().diff().std()
    changed = (revisions.abs().max() > LARGEST_REVISION) | (revisions.std() > TYPICAL_REVISION * volatility)
    faults = {"are other prices": changed, "have bars missing": (missing > MOST_MISSING) & ~changed}
    listing = [f"{some(list(old.columns[found]), 30)} {fault}" for fault, found in faults.items() if found.any()]
    if not listing:
        return None
    return f"The history is not the one that the run was tested on: {'; '.join(listing)}. Check the source."


def _closes(market: Market) -> pd.DataFrame:
    closes = pd.DataFrame(np.where(market.tradable, market.close, np.nan), market.dates, list(market.tickers))
    if market.benchmark is not None:
        closes[market.references["benchmark"]] = market.benchmark
    return closes
