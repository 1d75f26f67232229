"""A file as columns of cells, before anything is known about what they mean."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import python_calamine

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.bars import some
from benchmarl_pm.market.limits import MAX_BYTES, MAX_ROWS, check_size

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", *PARQUET, *WORKBOOKS, "_csv.zip")  # other zips are a folder's leftovers
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)  # the last for a password or an unknown method
_DELIMITERS = "\t;|,"  # the comma last, since it also occurs inside numbers and dates


@dataclass(frozen=True)
class Sheet:
    """Columns hold trimmed text, except that Parquet's keep their types."""

    path: Path
    columns: list[pa.ChunkedArray]
    lines: np.ndarray  # each row's number in the file, from 1
    names: list[str] | None = None  # where the format keeps them apart from the rows
    sheet: str | None = None
    delimiter: str | None = None
    is_snapshot: bool = False  # of a run's prices, which were checked then
    unended: int = 0  # cells in the last line, if no line break follows it

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: slice | np.ndarray) -> Sheet:
        columns = [column[rows] if isinstance(rows, slice) else column.take(rows) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def rows(self) -> list[list[str]]:
        cells = [["" if cell is None else str(cell) for cell in column.to_pylist()] for column in self.columns]
        return [list(row) for row in zip(*cells, strict=True)]

    def fault(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {message}")

    def refuse(self, wrong: np.ndarray, cells: pa.Array, positions: np.ndarray, message: str) -> None:
        """Stop at the first row that holds a `wrong` one of the `cells` from `distinct`, which fills `message`."""
        if wrong.any():
            raise self.fault(int(wrong[positions].argmax()), message.format(cells[wrong.argmax()].as_py()))


def read_sheets(path: Path, encoding: str | None) -> list[Sheet]:
    """The file's one grid, or one for each sheet of a workbook."""
    try:
        if path.suffix.lower() in PARQUET:
            return [_parquet(path)]
        return _workbook(path) if path.suffix.lower() in WORKBOOKS else [_delimited(path, encoding)]
    except (OSError, csv.Error, pa.ArrowException, python_calamine.CalamineError, *ZIP_ERRORS) as error:
        fix = "If it is cut off, download it again; otherwise save it as CSV, Parquet or Excel"
        raise InputError(f"{path} cannot be read as a table ({error}). {fix}") from error


def distinct(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """A column's distinct values as text, in order of appearance, and each row's position among them."""
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.string()).fill_null("")), encoded.indices.to_numpy()


def matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern, ignore_case=True).fill_null(False), bool)


def rewritten(cells: pa.Array, rules: Iterable[tuple[str, str]]) -> pa.Array:
    for pattern, replacement in rules:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _parquet(path: Path) -> Sheet:
    file = pq.ParquetFile(path)
    check_size(path, file.metadata.num_rows, MAX_ROWS, "rows")
    table = file.read()
    columns, lines = [_simple(column) for column in table.columns], np.arange(1, len(table) + 1, dtype=np.int32)
    is_snapshot = b"benchmarl_pm.market" in (table.schema.metadata or {})
    return Sheet(path, columns, lines, table.column_names, is_snapshot=is_snapshot)


def _simple(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers, dates and text as they are; a type that holds none of them as a blank column."""
    kind = column.type
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or pa.types.is_null(kind):
        return pa.chunked_array([pa.nulls(len(column), pa.string())])
    if pa.types.is_dictionary(kind):
        return column.cast(kind.value_type)
    return column.cast(pa.string()) if pa.types.is_boolean(kind) or pa.types.is_binary(kind) else column


def _workbook(path: Path) -> list[Sheet]:
    book = python_calamine.CalamineWorkbook.from_path(path)
    grids = []
    for sheet in book.sheet_names:
        rows = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
        table = _table([[f"{c:.0f}" if isinstance(c, float) and c.is_integer() else str(c) for c in r] for r in rows])
        grids.append(Sheet(path, _trimmed(table), np.arange(1, len(rows) + 1, dtype=np.int32), sheet=sheet))
    return grids


def _delimited(path: Path, encoding: str | None) -> Sheet:
    content = _utf8(path, encoding)
    if not content:
        return Sheet(path, [], np.arange(0))
    last = content[max(content.rfind(b"\n"), content.rfind(b"\r", -(2**20))) + 1 :].decode()
    if b"\0" in content or re.fullmatch(r'(?:[^"]*"[^"]*")*[^"]*[,;|\t]"[^"]*', last):
        raise InputError(f"{path} holds NUL bytes or stops inside quotes, as a cut-off file does. Download it again")
    head = [re.sub(rb'"[^"]*"', b"", line).decode(errors="ignore") for line in content[: 2**20].splitlines()[:100]]
    counts = {mark: [line.count(mark) for line in head if mark in line] for mark in _DELIMITERS}
    delimiter = next((mark for mark in counts if 2 * len(counts[mark]) > max(map(len, counts.values()))), ",")

    def split(line: str) -> list[str]:
        return next(csv.reader(io.StringIO(line, newline=""), delimiter=delimiter, skipinitialspace=True))

    # Arrow is fast but takes rows of one width, so titles, footers and ragged rows are set aside and put back.
    names = [str(i) for i in range(1 + int(np.median(counts[delimiter] or 0)))]
    ragged: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = split(row.text)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    lines = np.arange(1, len(table) + len(ragged) + 1, dtype=np.int32)
    if ragged:
        order = np.argsort(np.r_[np.delete(lines, np.array(list(ragged)) - 1), list(ragged)], kind="stable")
        table = pa.concat_tables([table, _table(list(ragged.values()))], promote_options="default").take(order)
    return Sheet(path, _trimmed(table), lines, delimiter=delimiter, unended=len(split(last)) if last else 0)


def _utf8(path: Path, encoding: str | None) -> bytes:
    from bs4 import UnicodeDammit  # slow to import

    content = _unpacked(path)
    check_size(path, len(content), MAX_BYTES, "bytes or more")
    text = UnicodeDammit(content, [encoding] if encoding else [], user_encodings=["utf-8", "windows-1252"])
    return (text.unicode_markup or "").encode()


def _unpacked(path: Path) -> bytes:
    """The file's bytes, up to one more than the limit."""
    if path.suffix.lower() != ".zip":
        with pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None) as stream:
            return stream.read(MAX_BYTES + 1)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1 or not names[0].lower().endswith((".csv", ".tsv", ".txt")):
            raise InputError(f"{path} holds {some(names) or 'nothing'}, not one CSV file. Unpack it, and read that")
        with archive.open(names[0]) as member:
            return member.read(MAX_BYTES + 1)


def _table(rows: list[list[str]]) -> pa.Table:
    width = max(map(len, rows), default=0)
    return pa.table({str(i): [row[i] if i < len(row) else "" for row in rows] for i in range(width)})


def _trimmed(table: pa.Table) -> list[pa.ChunkedArray]:
    return [pc.utf8_trim(column.fill_null(""), ' \t\r\n"\xa0\u202f\u200b\ufeff\x1a') for column in table.columns]
