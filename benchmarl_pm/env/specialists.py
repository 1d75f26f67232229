"""Which assets each agent may hold."""

from pathlib import Path

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.config import Rules
from benchmarl_pm.market.bars import itemised
from benchmarl_pm.market.ticker_table import read_ticker_table


def specialties(rules: Rules, tickers: tuple[str, ...]) -> list[list[str]]:
    """The tickers that each agent may hold."""
    if rules.specialists is None:
        return [list(tickers)] * rules.n_agents
    groups = _named_groups(rules, tickers)
    chosen = []
    for entry in rules.specialists:
        if isinstance(entry, str):
            members = [ticker for ticker in tickers if _folded(groups.get(ticker, "")) == _folded(entry)]
            if not members:
                known = sorted({groups[ticker] for ticker in tickers if ticker in groups})
                raise InputError(f"task.specialists: no asset is in the group {entry!r}; the task's are {known}")
        else:
            members = list(entry)
            if not members or not set(members) <= set(tickers):
                raise InputError(f"task.specialists: {members} must be one or more of the task's tickers")
        chosen.append(members)
    return chosen


def specialist_notes(rules: Rules, tickers: tuple[str, ...]) -> list[str]:
    held = {ticker for own in specialties(rules, tickers) for ticker in own}
    findings = {
        "In no specialist's group, so never held": [ticker for ticker in tickers if ticker not in held],
        "In task.asset_groups, but not among the task's assets": sorted({*_named_groups(rules, tickers)} - {*tickers}),
    }
    return itemised(findings, 20)


def _named_groups(rules: Rules, tickers: tuple[str, ...]) -> dict[str, str]:
    return read_groups(rules, tickers) if any(isinstance(entry, str) for entry in rules.specialists or ()) else {}


def read_groups(rules: Rules, tickers: tuple[str, ...]) -> dict[str, str]:
    """Each ticker's group, from the column `group` or else the one that holds the most specialists' names."""
    path, named = rules.asset_groups, {_folded(entry) for entry in rules.specialists or () if isinstance(entry, str)}
    if path is None or not Path(path).is_file():
        raise InputError(f"task.asset_groups ({path}) must be a CSV of ticker, group")
    table = read_ticker_table(Path(path), tickers)
    columns = [table.text(heading) for heading in (["group"] if table.find("group") else table.headings)]
    if not columns:
        raise InputError(f"{path} (task.asset_groups) has only tickers. Add a column named group")
    groups = max(columns, key=lambda column: len(named & set(column.map(_folded))))
    for column in columns:
        if named <= set(column.map(_folded)) and not column.equals(groups):
            raise InputError(f"{path} has the groups under both {groups.name} and {column.name}. Rename one to group")
    return groups.to_dict()


def _folded(group: str) -> str:
    return " ".join(group.casefold().split())
