"""Cells into dates on the exchange's wall clock."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarl_pm.market.files.grid import Grid, distinct, matches
from benchmarl_pm.market.source import Reading

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_GAP = r"(?:st|nd|rd|th)?[-/., 年月]+"
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[ecmp][sd]?t|[a-z]+/[a-z_]+)? ?(?P<offset>[-+]\d\d(?::?\d\d)?)?)?"
)
_DATE = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?(?P<a>\d{{4}}|\d\d?|{_MONTH}){_GAP}(?P<b>\d\d?|{_MONTH})"
    rf"{_GAP}(?P<c>\d{{4}}|\d\d?)[.日]?{_CLOCK}$"
)
_YEAR, _MM = r"((?:18|19|20)\d\d)", r"(0[1-9]|1[0-2])"
_MONTH_END = 99  # in place of the day, where a file names only the month
_RESPELL = (
    (r"^'|^=\"?", ""),
    (r"\pZ+", " "),
    (rf"^{_YEAR}{_MM}([0-3]\d)($|[t ])", r"\1-\2-\3\4"),
    (rf"^(\d\d?)({_MONTH})(\d)", r"\1-\2-\3"),
    (rf"^{_YEAR}[-/m]?{_MM}$", rf"\1-\2-{_MONTH_END}"),
    (rf"^({_MONTH}|\d\d?)[-/ ]{_YEAR}$", rf"\2-\1-{_MONTH_END}"),
)
_SERIAL, _EPOCH = r"^[2-6]\d{4}(\.\d+)?$", r"^(\d{9,10}|\d{12,13})(\.0*)?$"  # Excel's days; Unix seconds or ms
_ISO = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?$"
_ORDERS = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}


def is_date(column: pa.ChunkedArray, *, counted: bool = True) -> np.ndarray:
    """Which cells are written like a date. With `counted`, a count of days or seconds is one too."""
    if _is_typed(column):
        return np.asarray(column.is_valid())
    cells, positions = distinct(column)
    found = matches(cells, _ISO)
    if not found.all():
        found = matches(_respell(cells), f"{_DATE}|{_SERIAL}|{_EPOCH}" if counted else _DATE)
    return found[positions]


def read_dates(body: Grid, column: int, clock: int | None, reading: Reading) -> np.ndarray:
    """The dates in `column`, at the times of day in the column `clock` if there is one."""
    cells = body.columns[column]
    if clock is not None:
        day = pc.replace_substring_regex(cells.cast(pa.string()), r" 00:00:00\S*$", "")
        cells = pc.binary_join_element_wise(day, body.columns[clock].cast(pa.string()), " ")
    if _is_typed(cells):
        if getattr(cells.type, "tz", None) is None:
            return cells.cast(pa.timestamp("us"), safe=False).to_numpy()
        positions, aware = pd.factorize(cells.to_pandas())
        written = aware.tz_localize(None)
        offsets = written - aware.tz_convert(None)
    else:
        text, positions = distinct(cells)
        with suppress(pa.ArrowInvalid):
            return np.asarray(text.cast(pa.timestamp("us")))[positions]
        written, offsets = _parse(body, text, positions, reading.date_order)
    return _wall_clock(body, written, offsets, reading.timezone).as_unit("us").to_numpy()[positions]


def _is_typed(column: pa.ChunkedArray) -> bool:
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def _respell(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_lower(cells)
    for pattern, replacement in _RESPELL:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _parse(
    body: Grid, text: pa.Array, positions: np.ndarray, order: str | None
) -> tuple[pd.DatetimeIndex, pd.TimedeltaIndex]:
    """Each of the distinct cells `text` as written, and its offset from UTC (NaT if it has none)."""

    def fault(wrong: np.ndarray, message: str) -> Exception:
        return body.fault(int(wrong[positions].argmax()), f"{text[wrong.argmax()]} {message}")

    cells = _respell(text)
    if matches(cells, _SERIAL).all():
        serial = pd.to_datetime(np.asarray(cells.cast(pa.float64())), unit="D", origin="1899-12-30").round("s")
        return serial, pd.to_timedelta(np.full(len(cells), np.nan))
    if matches(cells, _EPOCH).all():
        count = np.asarray(cells.cast(pa.float64()))
        return pd.to_datetime(count / np.where(count > 1e11, 1e3, 1), unit="s"), pd.to_timedelta(np.zeros(len(cells)))
    if not (dated := matches(cells, _DATE)).all():
        raise fault(~dated, "is not written like the other dates. Correct it")
    extracted = pc.extract_regex(cells, _DATE)
    parts = {field.name: extracted.field(field.name) for field in extracted.type}

    readings = {each: _days(parts, each) for each in ([order] if order else _orders(parts))}
    valid = {each: days for each, days in readings.items() if not np.isnat(days).any()}
    if not valid:
        best = min(readings, key=lambda each: np.isnat(readings[each]).sum())
        hint = "" if matches(parts["a"], r"^\d{4}").all() else f" when read {_ORDERS[best]} (data.date_order={best})"
        raise fault(np.isnat(readings[best]), f"is not a date{hint}. Correct it")
    days, *others = valid.values()
    if (differs := np.any([days != other for other in others], axis=0)).any():
        choices = " or ".join(f"data.date_order={each}" for each in valid)
        raise fault(differs, f"could be {' or '.join(_ORDERS[each] for each in valid)}, like every date. Set {choices}")

    hour, minute, second = (_values(parts[name], int, 0) for name in ("hour", "minute", "second"))
    if (late := (hour > 24) | (minute > 59) | (second > 60)).any():
        raise fault(late, "is not a time of day. Correct it")
    hour = np.where(matches(parts["half"], "m"), hour % 12 + 12 * matches(parts["half"], "p"), hour)
    seconds = (3600 * hour + 60 * minute + second).astype("timedelta64[s]")
    offsets = _values(parts["offset"], _minutes_ahead, np.nan)
    offsets[np.isnan(offsets) & matches(parts["zone"], "^(z|utc|gmt)$")] = 0
    return pd.DatetimeIndex(days + seconds), pd.to_timedelta(offsets, unit="min")


def _values(part: pa.Array, convert: Callable[[str], int], blank: float) -> np.ndarray:
    cells, positions = distinct(pa.chunked_array([part]))
    return np.array([convert(cell) if cell else blank for cell in cells.to_pylist()], type(blank))[positions]


def _minutes_ahead(offset: str) -> int:
    return int(f"{offset[0]}1") * (60 * int(offset[1:3]) + int(offset[3:].lstrip(":") or 0))


def _number(part: str) -> int:
    return int(part) if part.isdigit() else _MONTHS.index(part[:3]) + 1


def _orders(parts: dict[str, pa.Array]) -> list[str]:
    """The orders worth trying. With two-digit years, the day is the end of the date that takes more values."""
    first, last = (len(parts[end].unique()) for end in "ac")
    if matches(parts["c"], r"^\d{4}").any() or matches(parts["b"], "[a-z]").all() or first > last:
        return ["dmy", "mdy"]
    return ["mdy", "ymd"] if last > first > 0 and last > 12 else list(_ORDERS)


def _days(parts: dict[str, pa.Array], order: str) -> np.ndarray:
    """The dates under `order`, NaT where impossible. A month's name or a leading four-digit year overrules it."""
    a, b, c = (_values(parts[name], _number, 0) for name in "abc")
    named_first, named_second = matches(parts["a"], "[a-z]"), matches(parts["b"], "[a-z]")
    year_first = (a > 99) | ((order == "ymd") & (c < 100) & ~named_first)
    month_first = ~year_first & ~named_second & (named_first | (order == "mdy"))
    year, month = np.where(year_first, a, c), np.where(month_first, a, b)
    day = np.where(year_first, c, np.where(month_first, b, a))
    year = np.where(year > 99, year, year + np.where(2000 + year > date.today().year + 1, 1900, 2000))
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    start, end = months.astype("datetime64[D]"), (months + 1).astype("datetime64[D]") - 1
    days = np.where((day == _MONTH_END) & (a > 99), end, start + day - 1)
    return np.where((month >= 1) & (month <= 12) & (day >= 1) & (days <= end), days, np.datetime64("NaT"))


def _wall_clock(body: Grid, written: pd.DatetimeIndex, offsets: pd.TimedeltaIndex, timezone: str) -> pd.DatetimeIndex:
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
