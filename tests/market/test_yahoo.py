import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import yfinance

from benchmarl_pm import evaluate, launch
from benchmarl_pm.core.errors import InputError, RunError
from tests.market.cases import TASK, closes
from tests.market.yahoo_server import TICKERS, serve


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    return serve(tmp_path, monkeypatch)


def test_a_download_is_adjusted_and_ordered_and_includes_its_last_day(server):
    market = server.load(test=["2023-09-01", "2023-12-28"])
    assert market.tickers == tuple(TICKERS)
    np.testing.assert_array_equal(market.close, server.prices["2023-01-02":"2023-12-28"] / 2)
    np.testing.assert_allclose(market.high, market.close)
    np.testing.assert_allclose(market.close * market.volume, 7 * server.prices["2023-01-02":"2023-12-28"])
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
    server.prices, server.statuses = server.prices[:ends], [] if ends else [500] * 99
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
from benchmarl_pm.core import storage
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


def test_a_passing_failure_is_tried_again(server):
    server.statuses = [500, 500]
    assert len(server.load()) == 260
    assert server.pauses == [1]


def test_a_reply_that_lacks_its_start_is_refused_and_a_late_listing_is_not(server, tmp_path):
    server.prices.loc[:"2023-05-01", "ZZZ"] = np.nan
    server.about["ZZZ"] = {"firstTradeDate": int(pd.Timestamp("1999-01-04").timestamp())}
    with pytest.raises(RunError, match="ZZZ only from 2023-05-02"):
        server.load()
    assert not list(tmp_path.rglob("ZZZ*.parquet"))
    server.about["ZZZ"] = {"firstTradeDate": int(pd.Timestamp("2023-05-02 14:30").timestamp())}
    assert "Listed late" in " ".join(server.load().notes)
    assert list(tmp_path.rglob("ZZZ*.parquet"))


def test_a_zero_close_is_no_price_and_is_not_cached(server, tmp_path):
    server.prices.loc["2023-05-02", "^VIX"] = 0
    assert (~server.load().tradable).sum(0).tolist() == [0, 1, 0]
    assert not list(tmp_path.rglob("_VIX*.parquet"))


def test_a_price_in_the_wrong_unit_is_repaired(server):
    right = server.load().close
    server.prices.loc["2023-05-02", "ZZZ"] *= 100
    np.testing.assert_allclose(server.load(refresh=True).close, right)


def test_yahoo_s_crashes_are_trusted(server):
    server.prices.loc["2023-05-02":, "ZZZ"] /= 1.5
    assert server.load().returns.min() < -0.3


def test_assets_in_two_currencies_are_refused_even_from_the_cache(server):
    server.about = {"ZZZ": {"currency": "GBp"}, "^VIX": {"currency": "GBP"}}
    for server.online in True, False:
        with pytest.raises(InputError, match=r"currencies \(GBP: ZZZ, \^VIX; USD: EURUSD=X\)"):
            server.load()
    assert server.load(tickers=TICKERS[:2]).tickers == ("ZZZ", "^VIX")


@pytest.mark.parametrize(("zone", "days"), [("Asia/Tokyo", 1), ("Europe/London", 1), ("America/New_York", 0)])
def test_a_series_that_closes_later_is_seen_a_day_later(server, zone, days):
    server.about = {"ZZZ": {"exchangeTimezoneName": zone}, "^VIX": {"exchangeTimezoneName": "America/Chicago"}}
    market = server.load(tickers=["ZZZ"], vix="^VIX")
    seen = server.prices["^VIX"].shift(days) / 2
    np.testing.assert_array_equal(market.vix[-250:], seen[:"2023-12-31"].iloc[-250:])


def test_assets_that_close_hours_apart_need_a_lag(server, tmp_path):
    server.about = {"ZZZ": {"exchangeTimezoneName": "UTC", "instrumentType": "CRYPTOCURRENCY"}}
    words = [f"task.{key}=[{','.join(TASK[key])}]" for key in ("train", "validation", "test")]
    words += [f"data.cache='{tmp_path}'", "task=stocks", "task.tickers=[ZZZ,'^VIX']", "task.history_days=30"]
    with pytest.raises(InputError, match=r"ZZZ closes about 3 hours after \^VIX.*execution_lag=1"):
        launch(*words, "algorithm=equal_weight", folder=tmp_path / "run")
    launch(*words, "algorithm=equal_weight", "task.execution_lag=1", folder=tmp_path / "run")
    with pytest.raises(InputError, match="execution_lag=1"):
        evaluate(tmp_path / "run", "task.execution_lag=0", out=tmp_path / "again")
