"""What vendors call their columns. Within each tuple, an earlier word wins."""

import re

DATES = (
    *("datetime", "date", "tradedate", "datadate", "pricedate", "timestamp", "time", "day", "dt", "month"),
    *("observationdate", "effectivedate", "opentime", "datum", "fecha", "data", "dates"),
)
CLOCKS = ("time", "uhrzeit")
TICKERS = (
    *("ticker", "symbol", "tickers", "symbols", "tic", "ric", "code", "asset", "instrument", "security", "stock"),
    *("permno", "isin", "name"),
)
FIELDS = {
    "adjusted": (
        *("adjclose", "adjustedclose", "closeadj", "closeadjusted", "adjusted", "adjcloseprice"),
        *("adjustedcloseprice", "adjustedclosingprice", "adjprice", "adjustedprice"),
    ),
    "close": (
        *("close", "closelast", "closeprice", "closingprice", "closing", "pxlast", "lastprice", "price", "prc"),
        *("schlusskurs", "schluss", "zuletzt", "clôture", "dernier", "cierre", "último"),
    ),
    "open": ("open", "openprice", "pxopen", "eröffnung", "ouverture", "apertura"),
    "high": ("high", "highprice", "pxhigh", "hoch", "plushaut", "máximo"),
    "low": ("low", "lowprice", "pxlow", "tief", "plusbas", "mínimo"),
    "volume": ("volume", "vol", "pxvolume", "totalvolume", "volumen"),
}
# Also tickers, so they name the close only where the table is plainly not one column per ticker.
OTHER_CLOSES = ("last", "settle", "nav", "value")
FIELD_NAMES = {word for words in FIELDS.values() for word in words} | {
    "dividends",
    "stocksplits",
    "capitalgains",
    "change",
}


def key(name: str) -> str:
    """A column's name without case, punctuation, units, remarks or a leading number, as in `4. Close (USD)`."""
    return re.sub(r"^\d+[a-z]?\. |(?<=.)[(\[](?!adj).*| (adjusted )?close price adjusted.*|[\W_]", "", name.lower())
