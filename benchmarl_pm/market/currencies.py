"""Which currency a piece of text names, and whether several such names can all be one currency."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

CODES = "USD|EUR|GB[PXp]|JPY|CHF|CAD|AUD|NZD|HKD|SGD|CNY|TWD|KRW|INR|SEK|NOK|DKK|PLN|CZK|HUF|TRY|ILS|ZAR|BRL|MXN"
_SIGNS = {"€": "EUR", "£": "GBP", "GBX": "GBP", "GBp": "GBP", "₹": "INR", "₩": "KRW", "zł": "PLN", "US$": "USD"}
_SIGNS |= {"HK$": "HKD", "CA$": "CAD", "C$": "CAD", "A$": "AUD", "R$": "BRL"}
_SHARED_SIGNS = {
    "$": {"USD", "CAD", "AUD", "NZD", "HKD", "SGD", "TWD", "BRL", "MXN", "ARS", "CLP", "COP"},
    "¥": {"JPY", "CNY", "CNH"},
    "kr": {"SEK", "NOK", "DKK", "ISK"},
}
_CERTAIN = re.compile(rf"(?<![A-Za-z])({CODES}|{'|'.join(map(re.escape, _SIGNS))})(?![A-Za-z])")
_SHARED = re.compile(r"([$¥]|\bkr\b)")
_ANY_CODE = re.compile(r"^(?!NAN|NIL|INF)([A-Z]{3})$")


def currency_in(text: str) -> str | None:
    """The code of the first currency in `text`, or else a sign that several share: `$`, `¥` or `kr`."""
    found = _CERTAIN.search(text) or _SHARED.search(text) or _ANY_CODE.search(text)
    return _SIGNS.get(found[1], found[1]) if found else None


def could_be_one(currencies: Iterable[str]) -> bool:
    """`$` may be the Canadian dollar, but never the euro."""
    meanings = [_SHARED_SIGNS.get(currency, {currency}) for currency in currencies]
    return not meanings or bool(set.intersection(*meanings))


def row_currencies(series: Sequence[tuple[pa.ChunkedArray | None, str | None]], rows: int) -> pd.Categorical | None:
    """The currency of every row of each series in turn, from its cells that may name one, or else its default."""
    if all(cells is None and default is None for cells, default in series):
        return None
    names: list[str | None] = []
    positions = []
    for cells, default in series:
        texts, text_of_row = ([""], np.zeros(rows, np.int32)) if cells is None else _without_numbers(cells)
        positions.append(len(names) + text_of_row)
        names += [currency_in(text) or default for text in texts]
    return pd.Categorical(names)[np.concatenate(positions)] if any(names) else None


def _without_numbers(cells: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The few distinct texts that are left of `cells` without their numbers, and each row's position among them."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    distinct = encoded.dictionary.cast(pa.string()).fill_null("")
    words = pc.dictionary_encode(pc.replace_substring_regex(distinct, r"[\d.,]+", " "))
    return words.dictionary.to_pylist(), words.indices.to_numpy()[encoded.indices.to_numpy()]
