"""Cells into dates on the exchange's wall clock."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarl_pm.market.files.cells import Sheet, distinct, matches, rewritten
from benchmarl_pm.market.source import Reading

_MONTH, _YEAR, _MM = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", r"((?:18|19|20)\d\d)", "(0[1-9]|1[0-2])"
_PART, _GAP = rf"(\d{{4}}|\d\d?|{_MONTH})", "(?:st|nd|rd|th|[a-z]*)[-/., 年月]+"
_RESPELL = (  # into a day, a bar and a time, as in 31-jan-2024|9:30 am
    (r"\pZ+", " "),
    (r"^'|^=\"?|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+| ([ecmp][sd]?t|[a-z]+/[a-z_]+)\b", ""),
    (rf"^{_YEAR}{_MM}([0-3]\d)(?:$|[t ](.*)|(\d{{4}}|\d{{6}})$)|^(\d\d?)({_MONTH})(\d+)", r"\1\6-\2\7-\3\8 \4\5"),
    (rf"^{_PART}{_GAP}(\d\d?|{_MONTH}){_GAP}(\d{{4}}|\d\d?)[.日]?(?:$|t|,? +)", r"\1-\2-\3|"),
    (rf"^{_YEAR}[-/m]?{_MM}$|^({_MONTH}|\d\d?)[a-z]*[-/ ]{_YEAR}$", r"\1\4-\2\3|"),
)
_RESPELL_TIME = (r" ?(?:utc|gmt) ?([-+])|[.,]\d+", r"\1"), (r"^(\d{3}|\d{5})\b", r"0\1")  # 930 is 09:30
_DATE = r"^(?P<day>[-\w]+)\|(?P<time>\d\d?:?\d\d[\d:.,]* ?(?:[ap]m)? ?(?:z|utc|gmt)? ?(?:[-+][\d:]+)?)?$"
_COUNT = r"^([2-6]\d{4}|\d{9,10}(\d{3}){0,3})(\.\d*)?$"  # Excel's days, or Unix time in any unit
_ORDERS = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}


def is_date(column: pa.ChunkedArray, *, counted: bool = True) -> np.ndarray:
    """Which cells are written like a date. With `counted`, a count of days or seconds is one too."""
    if pa.types.is_timestamp(column.type):
        return np.asarray(column.is_valid())
    cells, positions = distinct(column)
    return matches(rewritten(pc.utf8_lower(cells), _RESPELL), f"{_DATE}|{_COUNT}" if counted else _DATE)[positions]


def read_dates(body: Sheet, column: int, clock: int | None, reading: Reading) -> tuple[np.ndarray, np.ndarray | None]:
    """The dates in `column`, at the times of day in the column `clock`, and any local offsets from UTC, in hours."""
    cells = body.columns[column]
    if clock is not None:
        day = pc.replace_substring_regex(cells.cast(pa.string()), r" 00:00:00\S*$", "")
        cells = pc.binary_join_element_wise(day, body.columns[clock].cast(pa.string()), " ")
    if pa.types.is_timestamp(cells.type) and not cells.type.tz:
        return cells.cast(pa.timestamp("us"), safe=False).to_numpy(), None
    text, positions = distinct(cells)
    with suppress(pa.ArrowInvalid):
        return np.asarray(text.cast(pa.timestamp("us")))[positions], None
    written, offsets = _parse(body, text, positions, reading.date_order)
    dates = _wall_clock(body, written, offsets, reading.timezone).as_unit("us").to_numpy()
    hours = np.asarray(offsets / pd.Timedelta(hours=1))
    return dates[positions], hours[positions] if np.nan_to_num(hours).any() else None


def _parse(body: Sheet, text: pa.Array, positions: np.ndarray, order: str | None) -> tuple[pd.Index, pd.Index]:
    """Each of the distinct cells `text` as written, and its offset from UTC (NaT if it has none)."""
    cells = rewritten(pc.utf8_lower(text), _RESPELL)
    if matches(cells, _COUNT).all():
        count = np.asarray(cells.cast(pa.float64()))
        is_excel = count < 1e5  # days from 1900; otherwise each cell's length tells its unit
        seconds = np.where(is_excel, np.round((count - 25569) * 86400), count / 1000 ** (np.log10(count / 1e8) // 3))
        return pd.to_datetime(seconds, unit="s").round("ms"), pd.to_timedelta(np.where(is_excel, np.nan, 0))
    body.refuse(~matches(cells, _DATE), text, positions, "{} is not written like the other dates. Correct it")
    (days, day_of), (times, time_of) = map(distinct, pc.extract_regex(pa.chunked_array([cells]), _DATE).flatten())

    readings = {each: _days(days, each)[day_of] for each in ([order] if order else _orders(days))}
    best = min(readings, key=lambda each: readings[each].isna().sum())
    hint = "" if matches(days, r"^\d{4}").all() else f" when read {_ORDERS[best]} (data.date_order={best})"
    body.refuse(readings[best].isna(), text, positions, f"{{}} is not a date{hint}. Correct it")
    valid = [each for each, dates in readings.items() if not dates.hasnans]
    doubt = f"{{}} could be {' or '.join(map(_ORDERS.__getitem__, valid))}, like every date. Set data.date_order="
    for other in valid:
        body.refuse(readings[other] != readings[best], text, positions, doubt + " or ".join(valid))

    clocks = "1970-01-01 " + pc.utf8_upper(rewritten(times, _RESPELL_TIME)).to_pandas()
    in_utc = pd.to_datetime(clocks, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    body.refuse(in_utc.isna().to_numpy()[time_of], text, positions, "{} is not a time of day. Correct it")
    zoneless = clocks.str.replace(r"(:?\d\d ?([AP]M)?) ?(Z|UTC|GMT|[-+][\d:]+)$", r"\1", regex=True)
    local = pd.to_datetime(zoneless, format="mixed")
    offsets = (local - in_utc).where(zoneless != clocks)
    return readings[best] + (local - pd.Timestamp(0)).to_numpy()[time_of], pd.Index(offsets)[time_of]


def _orders(days: pa.Array) -> list[str]:
    """The orders worth trying. With two-digit years, the day is the end of the date that takes more values."""
    first, last = (len(pc.replace_substring_regex(days, rest, "").unique()) for rest in ("-.*", ".*-"))
    if matches(days, r"\d{4}").any() or matches(days, "-[a-z]").all() or first > last:
        return ["dmy", "mdy"]
    return ["mdy", "ymd"] if last > max(first, 12) else list(_ORDERS)


def _days(days: pa.Array, order: str) -> pd.DatetimeIndex:
    """The dates under `order`, NaT where impossible. A month's name or a leading four-digit year overrules it."""
    shapes = rewritten(days, (("[a-z]+", "%b"), (r"\d{4}", "%Y"), (r"\d+", "%{}")))
    found = []
    for shape, cells in days.to_pandas().groupby(shapes.to_pandas()):
        units = {"%Y": "ymd", "%b": "mdy"}.get(shape[:2], order)
        form = shape.format(*(unit for unit in units if unit not in shape.lower().replace("b", "m")), "d")
        dates = pd.to_datetime(cells, format=form, errors="coerce")
        if "%y" in form:
            dates = dates.mask(dates.dt.year > pd.Timestamp.now().year + 1, dates - pd.DateOffset(years=100))
        found.append(dates if "%d" in form else dates + pd.offsets.MonthEnd(0))
    return pd.DatetimeIndex(pd.concat(found).sort_index())


def _wall_clock(body: Sheet, written: pd.DatetimeIndex, offsets: pd.TimedeltaIndex, timezone: str) -> pd.DatetimeIndex:
    """Local times stay as written. Times in UTC, or in several zones, move to the exchange's."""
    one_zone = offsets.max() - offsets.min() <= pd.Timedelta(hours=1) and offsets.dropna().to_numpy().any()
    if offsets.isna().all() or written.is_normalized or one_zone:
        return written
    local = (written - offsets).tz_localize("UTC").tz_convert(timezone).tz_localize(None)
    local = local.where(offsets.notna(), written)
    if {0, 1, 2, 3, 6} == set(local.day_of_week):
        message = f"in {timezone}, these UTC stamps fall on Sundays and never on Fridays"
        raise body.fault(0, f"{message}. Name the exchange's time zone, as in data.timezone=Asia/Tokyo")
    return local
