"""The funds that stand in for the S&P 500 sector indices, most of whose history Yahoo no longer serves."""

from typing import Any

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.schema import parse, parse_share
from benchmarl_pm.market.bars import some
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.universe import Universe
from benchmarl_pm.market.yahoo import lacks_history

SECTOR_FUNDS = {
    "^GSPE": "XLE",
    "^SP500-15": "XLB",
    "^SP500-20": "XLI",
    "^SP500-25": "XLY",
    "^SP500-30": "XLP",
    "^SP500-35": "XLV",
    "^SP500-40": "XLF",
    "^SP500-45": "XLK",
    "^SP500-50": "VOX",  # XLC starts only in 2018
    "^SP500-55": "XLU",
    "^SP500-60": "VNQ",  # XLRE starts only in 2015
}
MARKET_INDEX, MARKET_FUND = "^GSPC", "SPY"


def with_available_sectors(settings: Settings, *, refresh: bool = False) -> Settings:
    """`settings`, with a fund in place of every sector index if Yahoo lacks the history of any."""
    task = settings["task"]
    if settings["data"].get("source") != "yahoo" or not isinstance(task["tickers"], list):
        return settings
    indices = [ticker for ticker in SECTOR_FUNDS if ticker in task["tickers"]]
    if not indices:
        return settings
    source, universe = parse(Source, settings["data"], "data"), parse_share(Universe, task, "task")
    indices += [MARKET_INDEX] * (universe.benchmark == MARKET_INDEX)
    lacking = next((index for index in indices if lacks_history(index, source, universe, refresh=refresh)), None)
    if lacking is None:
        return settings

    funds = SECTOR_FUNDS | {MARKET_INDEX: MARKET_FUND}
    notice = (
        f"Yahoo lacks the history of {lacking}, so funds stand in for all the indices: "
        f"{some([funds[index] for index in indices], len(funds))}. Unlike the indices, they include dividends."
    )
    task, algorithm = _renamed(task, funds), _renamed(settings["algorithm"], funds)
    task["name"] = "sector_funds" if task["name"] == "sector_pm" else task["name"]
    caveat = " ".join(filter(None, [notice, task.pop("caveat")]))
    others = {key: value for key, value in settings.items() if key != "task"}
    return {"task": {"caveat": caveat} | task} | others | {"algorithm": algorithm}  # the notice leads config.yaml


def _renamed(value: Any, names: dict[str, str]) -> Any:
    """Specialists and limits name tickers too."""
    if isinstance(value, dict):
        return {names.get(key, key): _renamed(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, names) for item in value]
    return names.get(value, value) if isinstance(value, str) else value
