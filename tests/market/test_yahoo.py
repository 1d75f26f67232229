"""The real yfinance runs here; only its HTTP client's `request` is replaced."""

import json
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yfinance
from curl_cffi import requests

from benchmarl_pm.errors import InputError, RunError
from benchmarl_pm.market import sessions, yahoo
from tests.market.cases import closes, load

ZONE = "America/New_York"
TICKERS = ["ZZZ", "^VIX", "EURUSD=X"]


class Yahoo:
    def __init__(self, cache):
        self.data = {"source": "yahoo", "cache": str(cache)}
        self.prices = closes(TICKERS, pd.bdate_range("2022-06-01", "2024-03-06") + pd.Timedelta("9.5h"))
        self.last_trade = self.prices.index[-1]
        self.downloads, self.statuses, self.pauses = Counter(), [], []
        self.online = True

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
        series = self.prices[ticker].dropna().tz_localize(ZONE)
        series = series[series.index.as_unit("s").asi8 >= params.get("period1", 0)]
        meta = {"exchangeTimezoneName": ZONE, "instrumentType": "EQUITY", "currency": "USD", "validRanges": ["1d"]}
        meta["regularMarketTime"] = int(self.last_trade.tz_localize(ZONE).timestamp())
        quote = {field: list(series) for field in ("open", "high", "low", "close")} | {"volume": [7] * len(series)}
        indicators = {"quote": [quote], "adjclose": [{"adjclose": list(series / 2)}]}
        result = {"meta": meta, "timestamp": series.index.as_unit("s").asi8.tolist(), "indicators": indicators}
        return reply(url, 200, json.dumps({"chart": {"result": [result], "error": None}}))

    def load(self, **task):
        return load(self.data, **{"tickers": TICKERS} | task)


def reply(url, status, text):
    response = requests.Response()
    response.url, response.status_code, response.ok, response.content = url, status, status < 400, text.encode()
    return response


@pytest.fixture(scope="module", autouse=True)
def _own_yfinance_cache(tmp_path_factory):
    yfinance.set_tz_cache_location(str(tmp_path_factory.mktemp("yfinance")))


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    server = Yahoo(tmp_path)
    monkeypatch.setattr(requests.Session, "request", lambda _, *args, **kwargs: server.request(*args, **kwargs))
    monkeypatch.setattr(yahoo, "time", SimpleNamespace(sleep=server.pauses.append))
    monkeypatch.setattr(sessions, "now", lambda timezone: pd.Timestamp("2024-03-06 12:05"))
    return server


def test_a_download_is_adjusted_and_ordered_and_includes_its_last_day(server):
    market = server.load(test=["2023-09-01", "2023-12-28"])
    assert market.tickers == tuple(TICKERS)
    np.testing.assert_array_equal(market.close, server.prices["2023-01-02":"2023-12-28"] / 2)
    np.testing.assert_allclose(market.high, market.close)
    assert yfinance.config.debug.hide_exceptions


def test_a_cached_run_needs_no_network_and_only_a_refresh_changes_it(server):
    first = server.load()
    server.prices *= 0.99
    server.load(test=["2023-09-01", "2024-01-31"])
    server.online = False
    with pytest.raises(RunError):
        server.load(refresh=True)
    assert server.load().content_hash == first.content_hash
    server.online = True
    server.load(refresh=True)
    np.testing.assert_allclose(server.load().close, first.close * 0.99)


def test_without_a_network_the_message_gives_the_offline_commands(server):
    server.online = False
    with pytest.raises(RunError, match=r"(?s)cannot be reached.*task=sample_pm.*data=files.*data=synthetic"):
        server.load()
    assert not server.pauses


def test_each_failed_ticker_is_named_and_none_is_cached(server, tmp_path):
    with pytest.raises(InputError, match=r"NOPE \(.*\.\./x \(not a Yahoo symbol"):
        server.load(tickers=["NOPE", "ZZZ", "../x"])
    assert [path.name[:3] for path in tmp_path.rglob("*.parquet")] == ["ZZZ"]


def test_rate_limits_are_waited_out_but_not_for_ever(server):
    server.statuses = [429] * 4  # yfinance asks twice before it gives up
    assert len(server.load()) == 260
    assert server.pauses == [1, 3]
    server.statuses = [429] * 100
    with pytest.raises(RunError, match="limiting requests"):
        server.load(refresh=True)
    assert server.pauses == [1, 3, 1, 3, 9]


@pytest.mark.parametrize(("ends", "message"), [("2023-10-02", "only up to 2023-10-02"), (None, "cannot be reached")])
def test_a_partial_or_broken_answer_is_not_cached(server, ends, message, tmp_path):
    server.prices, server.statuses = server.prices[:ends], [] if ends else [500, 500]
    with pytest.raises(RunError, match=message):
        server.load()
    assert not list(tmp_path.rglob("*.parquet"))


def test_a_delisted_ticker_is_cached(server):
    server.prices.loc["2023-10-03":, "ZZZ"] = np.nan
    server.last_trade = pd.Timestamp("2023-10-02 16:00")
    assert "delisted" in server.load().notes[-1]
    server.online = False
    assert "delisted" in server.load().notes[-1]


def test_todays_unfinished_bar_is_never_used_or_cached(server, tmp_path):
    assert server.load(latest=True).dates[-1] == pd.Timestamp("2024-03-05")
    with pytest.raises(InputError, match="runs past the data"):
        server.load(test=["2023-09-01", "2024-03-06"])
    assert not list(tmp_path.rglob("*.parquet"))


def test_intraday_requests_stay_within_yahoos_reach(server):
    server.data["interval"] = "15m"
    with pytest.raises(InputError, match="reach back only to 2024-01-07"):
        server.load()
    stamps = pd.date_range("2023-12-01", "2024-03-06 12:00", freq="15min")
    server.prices = closes(TICKERS, stamps[stamps.day_of_week < 5]).between_time("09:30", "15:45")
    periods = {"validation": ["2024-02-01", "2024-02-15"], "test": ["2024-02-16", "2024-02-29"]}
    market = server.load(latest=True, **periods)
    assert list(market.dates[[0, -1]]) == [pd.Timestamp("2024-01-08 09:30"), pd.Timestamp("2024-03-06 11:45")]


def test_runs_at_once_share_one_download(server):
    together = threading.Barrier(2)

    def run(_):
        together.wait()
        return server.load().content_hash

    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(run, range(2)))) == 1
    assert server.downloads == dict.fromkeys(TICKERS, 1)


def test_a_damaged_entry_is_downloaded_again(server, tmp_path):
    first = server.load()
    entry = next(tmp_path.rglob("ZZZ*.parquet"))
    entry.write_bytes(entry.read_bytes()[:100])
    assert server.load().content_hash == first.content_hash
    assert server.downloads == {"ZZZ": 2, "^VIX": 1, "EURUSD=X": 1}


def test_a_process_killed_while_it_writes_leaves_the_cache_usable(server, tmp_path):
    first = server.load()
    entry = next(tmp_path.rglob("ZZZ*.parquet"))
    writer = f"""
from pathlib import Path
from benchmarl_pm import storage
entry = Path({str(entry)!r})
with storage.locked(entry.with_suffix(".lock"), wait=True), storage.atomic(entry) as scratch:
    scratch.write_bytes(b"PAR1")
    input("writing\\n")
"""
    with subprocess.Popen([sys.executable, "-c", writer], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"writing"
        process.kill()
    assert server.load().content_hash == first.content_hash
    assert server.downloads["ZZZ"] == 1
    assert server.load(refresh=True).content_hash == first.content_hash
