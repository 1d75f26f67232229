"""Whether the benchmark is a price index, which assets with dividends beat with no skill."""

import re

from benchmarl_pm.results.run import Run

_INDEX = re.compile(r"(?i)[\^.$].+|(S&?P ?500|SPX|GSPC|NDX|DJIA?|RUT|FTSE ?100|UKX|SX5E|N225|NKY|HSI)( Index)?")
_TOTAL_RETURN = re.compile(r"(?i).*(TR|SPXT|XNDX|XCMP|GDAXI|MDAXI|BVSP|DAX)( Index)?")


def lacks_dividends(run: Run) -> bool:
    """Whether the assets' returns include dividends and the benchmark's do not. Unless a setting says, names tell."""
    if run.benchmark is None:
        return False
    stated = run.flat_settings.get("report.benchmark_lacks_dividends", "auto")
    if stated != "auto":
        return bool(stated)
    is_intraday = run.terms["bars_per_year"] > 366  # such prices come without dividends
    if run.synthetic or is_intraday:
        return False
    return _is_price_index(run.benchmark) and not all(map(_is_price_index, run.terms["tickers"]))


def dividend_notes(run: Run) -> list[str]:
    if not lacks_dividends(run):
        return []
    return [
        f"The benchmark {run.benchmark} leaves out dividends and the assets' returns include them, so a lead over it "
        "shows no skill."
    ]


def _is_price_index(ticker: str) -> bool:
    return bool(_INDEX.fullmatch(ticker)) and not _TOTAL_RETURN.fullmatch(ticker)
