"""A stand-in for Yahoo. The real yfinance runs against it; only its HTTP client's `request` is replaced."""

import json
from collections import Counter
from types import SimpleNamespace

import pandas as pd
import yfinance
from curl_cffi import requests

from benchmarl_pm.market import downloads, sessions
from tests.market.cases import closes, load

ZONE = "America/New_York"
TICKERS = ["ZZZ", "^VIX", "EURUSD=X"]


class Yahoo:
    def __init__(self, cache):
        self.data = {"source": "yahoo", "cache": str(cache)}
        self.prices = closes(TICKERS, pd.bdate_range("2022-06-01", "2024-03-06") + pd.Timedelta("9.5h"))
        self.last_trade = self.prices.index[-1]
        self.downloads, self.statuses, self.pauses = Counter(), [], []
        self.online, self.about = True, {}  # by ticker, changes to what Yahoo says about it

    def request(self, method, url, params=None, **_):
        if not self.online:
            raise requests.exceptions.DNSError("Could not resolve host")
        ticker, params = url.rpartition("/")[2], params or {}
        if "/chart/" not in url:
            return reply(url, 200, "{}" if "/finance/quote" in url else "crumb")
        if ticker not in self.prices:
            error = {"code": "Not Found", "description": "No data found, symbol may be delisted"}
            return reply(url, 404, json.dumps({"chart": {"result": None, "error": error}}))
        if "period1" in params:
            if self.statuses:
                return reply(url, self.statuses.pop(), "Too Many Requests")
            self.downloads[ticker] += 1
        about = self.about.get(ticker, {})
        series = self.prices[ticker].dropna().tz_localize(about.get("exchangeTimezoneName", ZONE))
        series = series[series.index.as_unit("s").asi8 >= params.get("period1", 0)]
        meta = {"exchangeTimezoneName": ZONE, "instrumentType": "EQUITY", "currency": "USD", "validRanges": ["1d"]}
        meta["regularMarketTime"] = int(self.last_trade.tz_localize(ZONE).timestamp())
        quote = {field: list(series) for field in ("open", "high", "low", "close")} | {"volume": [7] * len(series)}
        indicators = {"quote": [quote], "adjclose": [{"adjclose": list(series / 2)}]}
        result = {"meta": meta | about, "timestamp": series.index.as_unit("s").asi8.tolist(), "indicators": indicators}
        return reply(url, 200, json.dumps({"chart": {"result": [result], "error": None}}))

    def load(self, **task):
        return load(self.data, **{"tickers": TICKERS} | task)


def reply(url, status, text):
    response = requests.Response()
    response.url, response.status_code, response.ok, response.content = url, status, status < 400, text.encode()
    return response


def serve(cache, monkeypatch):
    server = Yahoo(cache)
    yfinance.set_tz_cache_location(str(cache / "yfinance"))
    monkeypatch.setattr(requests.Session, "request", lambda _, *args, **kwargs: server.request(*args, **kwargs))
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=server.pauses.append))
    monkeypatch.setattr(sessions, "now", lambda timezone: pd.Timestamp("2024-03-06 12:05"))
    return server
