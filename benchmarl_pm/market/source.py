"""Where prices come from, and how to read them."""

import codecs
import re
from dataclasses import dataclass
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from annotated_types import Interval

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, Natural


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a file cannot always say about itself; `conf/data/files.yaml` explains each key."""

    values: Literal["prices", "returns", "percent_returns"] = "prices"
    adjusted: bool = False
    weighting: Literal["value", "equal"] = "value"
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    date_column: str | None = None
    ticker_column: str | None = None
    price_column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    timezone: str = "America/New_York"

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except KeyError, ValueError, OSError:
            raise InputError(f"data.timezone={self.timezone} is no time zone: use a name like Europe/Paris") from None
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"data.encoding={self.encoding} is no encoding: use a name like shift_jis") from None

    @property
    def decimal_mark(self) -> str | None:
        return {"point": ".", "comma": ",", None: None}[self.decimal]


@dataclass(frozen=True, kw_only=True)
class Source(Reading):
    """The `data` group. Each file in `conf/data/` explains its own keys; the other sources never read them."""

    source: Literal["yahoo", "french", "files", "frame", "sample", "synthetic"]
    path: str | None = None
    cache: str | None = None
    dataset: str = "30_Industry_Portfolios_daily"
    factors: str = "F-F_Research_Data_Factors_daily"
    interval: Literal["1d", "1h", "30m", "15m", "5m", "1m"] = "1d"
    close_hour: Annotated[float, Interval(gt=0, le=24)] = 16
    calendar: str = "XNYS"
    seed: Natural = 0
    volatility: Annotated[float, Interval(gt=0, le=0.2)] = 0.01
    signal: Annotated[float, Interval(gt=-1, lt=1)] = 0
    signal_bars: Count = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.source == "files" and not self.path:
            raise InputError("data=files needs data.path=FILE_OR_FOLDER")
        for key, name in ("dataset", self.dataset), ("factors", self.factors):
            if not re.fullmatch(r"[\w-]+(?<!_CSV)", name, re.ASCII):  # it goes into a URL and a path
                raise InputError(f"data.{key}={name}: give a file's name less _CSV.zip, as in 49_Industry_Portfolios")

    def __str__(self) -> str:
        return {"files": str(self.path), "frame": "the table of prices"}.get(self.source, f"data={self.source}")
