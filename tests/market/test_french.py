import numpy as np
import pandas as pd
import pytest
from curl_cffi import requests
from numpy.testing import assert_allclose

from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.market import read_bars, read_series
from tests.market.cases import WEEKDAYS, closes, load
from tests.market.french_library import FACTORS, PORTFOLIOS, library, serving, text, zipped
from tests.market.reading import quotes, wide, written

NAMES = ["Food", "Beer", "Smoke"]
FILES, RETURNS, FACTOR_RETURNS = library(NAMES, WEEKDAYS)
TASK = {"benchmark": "Mkt", "rate": "RF", "history_days": 40}
MONTHS = ["192607", "192608", "192609"]
MONTHLY = {
    "Value Weight Returns -- Monthly": pd.DataFrame({"Lo": [10, -50, 20], "Hi": [-99.99, -999, 5.0]}, MONTHS),
    "Average Equal Weighted Returns -- Monthly": pd.DataFrame({"Lo": [1, 0, 0], "Hi": [2, 0, 0]}, MONTHS),
    "Average Equal Weighted Returns -- Annual": pd.DataFrame({"Lo": [7], "Hi": [8]}, ["  1927"]),
    "Number of Firms in Portfolios": pd.DataFrame({"Lo": [47] * 3, "Hi": [48] * 3}, MONTHS),
}


@pytest.fixture
def server(tmp_path, monkeypatch):
    with serving(dict(FILES), monkeypatch) as state:
        state.data = {"source": "french", "cache": str(tmp_path / "cache")}
        yield state


def test_a_download_has_the_portfolios_the_market_and_the_rate(server):
    market = load(server.data, **TASK)
    assert market.tickers == ("Beer", "Food", "Smoke")  # and no factor
    assert_allclose(100 * market.returns[1:], RETURNS[list(market.tickers)], atol=1e-9)
    assert_allclose(100 * market.benchmark_returns[1:], FACTOR_RETURNS["Mkt-RF"] + 0.02, atol=1e-9)
    assert_allclose(market.risk_free[1:], 0.0002)
    assert "Eugene Fama and Kenneth French (202401 CRSP database)" in " ".join(market.notes)


def test_the_same_zips_as_files_give_the_same_market(server, tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "leftover.zip").write_bytes(zipped("", ["a.pdf", "b.pdf"]))
    downloaded = load(server.data, tickers=NAMES, **TASK)
    for values, own in ("prices", closes()), ("percent_returns", 100 * closes().pct_change()):
        own.to_csv(tmp_path / "own.csv")  # read as `values` says, beside the library's files
        read = load({"source": "files", "path": str(tmp_path), "values": values}, tickers=NAMES, **TASK)
        assert read.content_hash == downloaded.content_hash
        found = wide(read_bars(tmp_path, values=values))["AAA"].dropna()
        assert_allclose(found / found.iloc[0], closes()["AAA"] / closes()["AAA"].iloc[0])


def test_the_cache_serves_until_it_is_refreshed_or_damaged(server, tmp_path):
    first = load(server.data).content_hash
    server.files = library(NAMES, WEEKDAYS, seed=5)[0]
    assert load(server.data, latest=True).content_hash != first  # as for `predict`, which leaves the cache alone
    assert load(server.data).content_hash == first
    assert server.asked == [PORTFOLIOS] * 2

    revised = load(server.data, refresh=True).content_hash
    entry = tmp_path / "cache/french-1" / PORTFOLIOS
    entry.write_bytes(entry.read_bytes().replace(entry.read_bytes()[500:510], bytes(10)))
    assert load(server.data).content_hash == revised != first
    assert server.asked == [PORTFOLIOS] * 4
    with pytest.raises(InputError, match=r"ends on 2023-12-29.*--refresh"):
        load(server.data, test=["2023-09-01", "2024-01-12"], history_days=20, tickers=NAMES)


def test_a_failed_request_is_tried_again_and_never_cached(server, tmp_path):
    server.mishaps = [(503, b""), (429, b""), (200, FILES[PORTFOLIOS][:-40]), (200, b"<html>Sign in</html>")]
    with pytest.raises(RunError, match=r"(?s)other than a whole zip.*These work offline"):
        load(server.data)
    assert server.pauses == [1, 3, 9]
    assert not list(tmp_path.rglob("*.zip"))
    server.mishaps = [(503, b"")]
    assert len(load(server.data).tickers) == 3


def test_without_a_network_there_is_no_wait(server, monkeypatch):
    def offline(*_, **__):
        raise requests.exceptions.DNSError("Could not resolve host")

    monkeypatch.setattr(requests, "get", offline)
    with pytest.raises(RunError, match=r"cannot be reached \(DNSError"):
        load(server.data)
    assert not server.pauses


@pytest.mark.parametrize(
    ("name", "fault", "requests"),
    [("31_Industries", "has no 31_Industries_CSV.zip", 1), (FACTORS, "less _CSV.zip", 0), ("a/b", "less _CSV.zip", 0)],
)
def test_a_wrong_name_is_said_to_be_wrong(server, name, fault, requests):
    with pytest.raises(InputError, match=fault):
        load(server.data | {"dataset": name})
    assert len(server.asked) == requests


def test_one_of_the_stacked_tables_is_read(tmp_path):
    path = written(text(MONTHLY), tmp_path)
    prices = wide(read_bars(path))
    assert list(prices.index.strftime("%m-%d")) == ["06-30", "07-31", "08-31", "09-30"]
    assert_allclose(prices[["Lo", "Hi"]].T, [[100, 110, 55, 66], [np.nan, np.nan, 100, 105]])
    assert_allclose(wide(read_bars(path, weighting="equal")).iloc[-1], [102, 101])
    assert list(read_series(path)["value"]) == [5, 10, -50, 20]
    with pytest.raises(InputError, match="no table is equal-weighted"):
        read_bars(written(text(dict(list(MONTHLY.items())[:1])), tmp_path), weighting="equal")
    with pytest.raises(InputError, match="'1926o8' is not a date"):  # and does not end the table
        read_bars(written(text(MONTHLY).replace("192608", "1926o8"), tmp_path))


def test_a_monthly_rate_is_a_twelfth_of_the_yearly_one(tmp_path):
    factors = pd.DataFrame({"Mkt-RF": [1.5, -2.5, 0], "RF": [0.5, 0.5, 0.25]}, MONTHS)
    path = written(text({"": factors, "Annual Factors: January-December": factors[:1].set_axis(["1927"])}), tmp_path)
    found = wide(quotes(path, rate="RF", weighting="equal").bars)[1:]
    assert_allclose(found[["RF", "Mkt"]].T, [[6, 6, 3], [102, 99.96, 99.96 * 1.0025]])


def test_a_saturday_counts_toward_monday(tmp_path):
    days = pd.DataFrame({"Food": [1, 10, 20, 0], "RF": 0.01}, ["19500105", "19500107", "19500109", "19500110"])
    found = wide(quotes(written(text({"": days}), tmp_path), rate="RF").bars)[1:]
    assert list(found.index.day) == [5, 9, 10]
    assert_allclose(found.T, [[101, 133.32, 133.32], [2.52, 5.04, 2.52]], rtol=1e-4)


def test_a_zip_must_hold_one_whole_table(tmp_path):
    path, content = tmp_path / "KO.csv.zip", "date,close\n2024-01-02,60\n2024-01-03,61\n"
    path.write_bytes(zipped(content))
    assert wide(read_bars(path))["KO"].tolist() == [60, 61]
    for wrong, fault in (zipped(content, ["a.csv", "b.csv"]), "a.csv, b.csv"), (zipped(content)[:-9], "cut off"):
        path.write_bytes(wrong)
        with pytest.raises(InputError, match=fault):
            read_bars(path)


def test_new_york_s_closed_wednesdays_of_1968_are_no_change_of_frequency(tmp_path):
    days = pd.bdate_range("1966-01-03", "1969-12-31")
    periods = {"train": None, "validation": None, "test": ["1968-01-01", "1969-12-31"], "history_days": 700}
    late_1968 = (days > "1968-06-10") & (days < "1968-12-20")
    closes(dates=days[~(late_1968 & (days.day_of_week == 2))]).to_csv(path := tmp_path / "prices.csv")
    assert load(path, **periods).bars_per_year == 252
    closes(dates=days[~(late_1968 & (days.day_of_week < 2))]).to_csv(path)
    with pytest.raises(InputError, match="5 trading days a week, but"):
        load(path, **periods)
