"""What in a file is an asset, and whether the file is whole."""

import gzip
from itertools import zip_longest

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import read_bars
from benchmarl_pm.market.bars import Listing
from tests.market.cases import closes, load, saved
from tests.market.reading import CASES, candles, quotes, wide, written

SEEDS = range(25)


@pytest.mark.parametrize(("name", "price"), [("polish_candles", "Zamkniecie"), ("akshare", "收盘")])
def test_foreign_candles_are_refused_naming_the_setting_that_reads_them(name, price):
    with pytest.raises(InputError, match=r"data.price_column"):
        read_bars(CASES / f"{name}.csv")
    found = wide(read_bars(CASES / f"{name}.csv", price_column=price))
    assert found.shape == (543, 1)
    assert found.iloc[[0, -1], 0].tolist() == [50.2, 54.66]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fields", ["ohlc", "ohlcv", "hlc", "oc", "cv", "cp", "ci", "cn"])
def test_one_instrument_under_unknown_names_is_never_several_assets(fields, seed, tmp_path):
    rng = np.random.default_rng(seed)
    bars = candles(rng)
    bars = bars.assign(p=bars["c"].shift(), i=600999, n=np.arange(len(bars)))
    table = bars[list(rng.permutation(list(fields)))].set_axis([f"列{i}" for i in range(len(fields))], axis=1)
    with pytest.raises(InputError, match=r"not assets.*data.price_column"):
        read_bars(saved(table[:: rng.choice([1, -1])], tmp_path))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["share classes", "bond funds", "index and members", "yen", "cash"])
def test_similar_assets_are_not_one_instrument(kind, seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows, count = rng.choice([30, 60, 250, 1000]), rng.integers(4, 11)
    common, own = rng.normal(size=(rows, 1)).cumsum(0), rng.normal(size=(rows, count)).cumsum(0)
    fees = np.linspace(0, 0.01 * rows / 252, rows)[:, None] * np.linspace(0, 1, count)
    members = 100 * np.exp(0.01 * common + 0.005 * own)
    panel = {
        "share classes": 10 * np.exp(0.005 * common - fees),
        "bond funds": 10 * np.exp(0.002 * common + 0.0005 * own),
        "index and members": np.column_stack([members, members.mean(1)]),
        "yen": (3000 * np.exp(0.06 * own)).round(),
        "cash": np.column_stack([members, np.ones(rows), np.full(rows, 10000)]),
    }[kind]
    panel = pd.DataFrame(panel.round(2), pd.bdate_range("2015-01-05", periods=rows)).add_prefix("F")
    assert wide(read_bars(saved(panel, tmp_path))).shape == panel.shape


@pytest.mark.parametrize("name", ["sectors.csv", "sector_funds.csv", "futures.parquet", "sp500_2013_2018.parquet"])
def test_real_assets_are_not_one_instrument(name, shared, tmp_path):
    panel, rng = wide(read_bars(shared / "market" / name)), np.random.default_rng(0)
    for _ in range(30):
        part = panel.iloc[rng.integers(len(panel) - 500) :: rng.choice([1, 1, 5])][: rng.choice([60, 250, 1000])]
        part = part.dropna(axis=1).sample(rng.integers(4, 11), axis=1, random_state=rng)
        assert wide(read_bars(saved(100 * part / part.iloc[0], tmp_path))).shape == part.shape


def test_crsp_ids_are_tickers_and_not_assets():
    one = wide(read_bars(CASES / "crsp_one.csv"))
    assert list(one) == ["70001"]
    assert one.iloc[-1, 0] / one.loc["2023-12-29", "70001"] - 1 == pytest.approx(-0.104, abs=5e-4)
    four = wide(read_bars(CASES / "crsp_permno.csv"))
    assert list(four) == ["70001", "70002", "70003", "70004"]
    renamed = quotes(CASES / "crsp_rename.csv")
    assert list(wide(renamed.bars)) == ["AAA", "BBB", "CCC", "NEWD"]
    np.testing.assert_array_equal(wide(renamed.bars), four)
    assert "NEWD (first DDD)" in renamed.notes[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_permanent_id_outlasts_a_ticker(seed, tmp_path):
    rng = np.random.default_rng(seed)
    panel, change = closes(["11", "22", "33", "44"], seed=seed), rng.integers(20, 200)
    panel.iloc[change:, 2] = panel.iloc[:change, 3] = np.nan
    heading = rng.choice(["PERMNO", "gvkey", "ISIN", "figi"])
    table = panel.melt(var_name=heading, value_name="close", ignore_index=False).dropna().reset_index()
    early = table["date"] < panel.index[change]
    # 11 gives up its ticker to 22, and 44 reuses that of 33.
    table["ticker"] = table[heading].map({"11": "Z", "22": "A", "33": "R", "44": "R"})
    table["ticker"] = table["ticker"].mask(early, table[heading].map({"11": "A", "22": "B", "33": "R"}))
    table = table.sample(frac=1, random_state=rng)[rng.permutation(table.columns)]
    for name, part in table.groupby(early if seed % 2 else early | True):
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    found = wide(read_bars(tmp_path))
    assert list(found) == ["A", "R_33", "R_44", "Z"]
    np.testing.assert_array_equal(found[["Z", "A", "R_33", "R_44"]], panel)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gvkey,iid,datadate,tic,prccd\n001,01,20240102,A,5\n001,02,20240102,A.B,6\n", {"A": [5], "A.B": [6]}),
        ("date,ticker,isin,close\n2024-01-02,A,,1\n2024-01-03,A,US1,2\n2024-01-03,I,,3\n", {"A": [1, 2], "I": [3]}),
        ("PERMNO,date,TICKER,PRC\n10001,20240102,A,-5.5\n10001,20240103,,6\n", {"A": [5.5, 6]}),
        ("id,date,X,Y\n7,2024-01-02,1,2\n", {"X": [1], "Y": [2]}),
        ("date,ID,Y\n2024-01-02,1.5,2\n", {"ID": [1.5], "Y": [2]}),
        ("Dag,X,Dag,Y\n45293,1,45294,2\n", {"X": [1], "Y": [2]}),
        ("date,close,ex_date,dividend\n2024-01-02,5,2023-12-15,1\n", {"ABC": [5]}),
        ("Date,X,Date,Y\n2024-01-02,1,2024-01-03,2\n", {"X": [1], "Y": [2]}),
    ],
)
def test_ids_and_further_dates_are_not_assets(text, expected, tmp_path):
    assert read_bars(written(text, tmp_path)).groupby("ticker")["close"].agg(list).to_dict() == expected


def test_bloomberg_pairs_keep_their_own_dates():
    found, raw = wide(read_bars(CASES / "pairs_bdh.csv")), pd.read_csv(CASES / "pairs_bdh.csv", skiprows=1)
    assert list(found) == ["AAA US Equity", "BBB LN Equity"]
    for ticker, pair in zip(found, (raw.iloc[:, :2], raw.iloc[:, 2:]), strict=True):
        assert found[ticker].dropna().to_dict() == {pd.Timestamp(day): close for day, close in pair.dropna().values}


@pytest.mark.parametrize("seed", SEEDS)
def test_side_by_side_blocks_keep_their_own_dates(seed, tmp_path):
    rng = np.random.default_rng(seed)
    panel = closes([f"T{i:02}" for i in range(rng.integers(2, 15))], seed=seed)
    panel = panel.mask(rng.random(panel.shape) < 0.1).dropna(how="all")
    style, spacer, columns = seed % 4, [[]] * rng.integers(2), []
    for ticker in panel:
        own = panel[ticker].dropna()
        days, prices = list(own.index.strftime("%d/%m/%Y")), list(own)
        columns += [
            [[ticker, "Date", *days], ["", "PX_LAST", *prices]],
            [["", "Date", *days], [ticker, "Open", *(own + 1)], ["", "Close", *prices]],
            [["Date", *days], [ticker, *prices]],
            [["Ticker", *[ticker] * len(own)], ["Date", *days], ["Close", *prices]],
        ][style] + spacer
    path = tmp_path / rng.choice(["p.csv", "p.xlsx"])
    getattr(pd.DataFrame(zip_longest(*columns)), "to_csv" if path.suffix == ".csv" else "to_excel")(
        path, header=False, index=False
    )
    found = wide(read_bars(path))
    assert (list(found), list(found.index)) == (list(panel), list(panel.index))
    np.testing.assert_array_equal(found, panel)


def test_unix_time_in_vendors_files():
    polygon = read_bars(CASES / "polygon_flat.csv")
    assert list(polygon["date"]) == list(pd.bdate_range("2022-06-01", "2024-06-28"))
    klines = read_bars(CASES / "klines_units.csv")
    assert list(klines["date"]) == list(pd.date_range("2024-10-01", "2025-03-31"))
    with pytest.raises(InputError, match=r"no header.*data.price_column=5"):
        read_bars(CASES / "klines_bare.csv")
    bare = read_bars(CASES / "klines_bare.csv", price_column=5)
    pd.testing.assert_frame_equal(bare[["date", "close"]], klines[["date", "close"]])


@pytest.mark.parametrize("seed", SEEDS)
def test_unix_time_in_any_mix_of_units(seed, tmp_path):
    rng = np.random.default_rng(seed)
    stamps = pd.date_range(f"{rng.integers(1975, 2026)}-03-01 14:30", periods=40, freq="15min")
    counts = stamps.as_unit("s").astype(int) * 1000 ** rng.integers(rng.integers(1, 5), size=40)
    path = tmp_path / rng.choice(["p.csv", "p.parquet"])
    getattr(pd.DataFrame({"close": 5.5, "timestamp": counts}), f"to_{path.suffix[1:]}")(path, index=False)
    assert list(read_bars(path, timezone="UTC")["date"]) == list(stamps)


@pytest.mark.parametrize(("name", "expected"), [("plain.csv", False), ("made.csv", True)])
def test_an_export_of_synthetic_prices_says_so(name, expected, tmp_path):
    table = closes(["close"]).assign(source="synthetic" if expected else "vendor")
    assert quotes(saved(table, tmp_path, name)).synthetic == expected


def test_finrl_s_adjusted_close():
    found = quotes(CASES / "finrl_adjcp.csv")
    assert (found.bars["close"].tolist(), found.listings) == ([10.1, 10.3], {"AAA": Listing(adjusted=True)})


def test_a_file_that_ends_inside_a_number_is_refused():
    with pytest.raises(InputError, match=r"cut_off.csv, line 544: the file stops.*Download it again"):
        read_bars(CASES / "cut_off.csv")


@pytest.mark.parametrize(("cell", "value"), [("1230", 1230), ("1230.5", 1230.5), ('"1,230"', 1230), ("1.2K", 1200)])
def test_a_last_line_needs_no_line_break(cell, value, tmp_path):
    text = f'date,X\n2024-01-02,"1,234.56"\n2024-01-03,{cell}'
    assert read_bars(written(text, tmp_path))["close"].tolist() == [1234.56, value]


def test_a_close_of_zero_is_passed_on(tmp_path):
    assert wide(read_bars(CASES / "bankrupt.csv"))["CCC"].dropna().iloc[-1] == 0
    assert read_bars(written("date,X\n2024-01-02,12.5\n2024-01-03,0", tmp_path))["close"].tolist() == [12.5, 0]


@pytest.mark.parametrize("seed", range(12))
def test_a_cut_anywhere_in_the_last_line_is_refused_or_costs_only_decimals(seed, tmp_path):
    panel = (closes(seed=seed)[:30] * [[0.005, 1, 30], [30, 1, 0.005], [1, 30, 0.5]][seed % 3]).round(2)
    table = panel.reset_index()
    if seed % 4:
        table = panel.stack().rename_axis(["date", "ticker"]).reset_index(name="close")
        table = table[np.roll(table.columns, seed % 4)]
    text = table.to_csv(index=False, **({"sep": ";", "decimal": ","} if seed > 7 else {})).rstrip()
    np.testing.assert_array_equal(wide(read_bars(written(text, tmp_path))), panel)
    refusals = 0
    for end in range(text.rindex("\n") + 2, len(text)):
        try:
            found = wide(read_bars(written(text[:end], tmp_path)))
        except InputError:
            refusals += 1
            continue
        assert (list(found), list(found.index)) == (list(panel), list(panel.index))
        assert not (abs(found - panel) >= np.minimum(1, panel / 2)).any(axis=None)
    assert refusals > 10


@pytest.mark.parametrize("name", ["padded.csv", "quoted.csv", "p.csv.gz", "p.parquet"])
def test_other_signs_of_a_cut_are_refused(name, tmp_path):
    text = closes().to_csv().encode()
    content = {
        "padded.csv": text + bytes(100),
        "quoted.csv": closes().to_csv(quoting=1).encode()[:-3],
        "p.csv.gz": gzip.compress(text)[:-200],
        "p.parquet": closes().to_parquet()[:-200],
    }
    (tmp_path / name).write_bytes(content[name])
    with pytest.raises(InputError, match=f"{name}.*ownload it again"):
        read_bars(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("date,ticker,close,ccy\n2024-01-02,A,1,GBp\n2024-01-02,B,2,USD\n2024-01-02,C,2,\n", ["GBP", "USD", None]),
        ("date,ticker,close\n2024-01-02,A,€1\n2024-01-02,B,$2\n2024-01-02,C,HK$2\n", ["EUR", "$", "HKD"]),
        ("date,A,B,EUR\n2024-01-02,£1,2 CHF,3\n", ["GBP", "CHF", None]),
        ("date,A,B\n,GBX,EUR\n2024-01-02,1,2\n", ["GBP", "EUR"]),
        ("Date,Open,Close\n,SEK,SEK\n2024-01-02,1,2\n", ["SEK"]),
        ("Date,Close (EUR)\n2024-01-02,1\n", ["EUR"]),
        ("Date,A (in USD),B (IBM)\n2024-01-02,1,2\n", ["USD", None]),
    ],
)
def test_a_stated_currency_is_listed(text, expected, tmp_path):
    assert [listing.currency for listing in quotes(written(text, tmp_path)).listings.values()] == expected


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(("zone", "hours"), [("Asia/Kolkata", 5.5), ("America/New_York", -5), ("UTC", None)])
def test_a_local_offset_is_listed(zone, hours, suffix, tmp_path):
    panel = closes(["X"])[:150]
    getattr(panel.tz_localize(zone), f"to_{suffix}")(tmp_path / f"p.{suffix}")
    found = quotes(tmp_path / f"p.{suffix}")
    assert (found.listing("X").utc_offset, list(found.bars["date"])) == (hours, list(panel.index))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("field", ["shares", "buybacks", "market value", "high", "low", "adjusted", "ask"])
def test_a_price_and_one_more_of_its_fields_are_not_two_assets(field, seed, tmp_path):
    rng = np.random.default_rng(seed)
    bars, days = candles(rng), np.arange(250)
    close = bars["c"]
    other = {
        "shares": 1e6 + 5000 * (days // 20),
        "buybacks": 2e7 - rng.integers(0, 900, 250).cumsum(),
        "market value": close * 123456.7,
        "high": bars["h"],
        "low": bars["l"],
        "adjusted": close * 0.99 ** (3 - days // 63),
        "ask": close + rng.integers(1, 4, 250) / 100,
    }[field]
    with pytest.raises(InputError, match=r"not assets.*data.price_column"):
        read_bars(saved(pd.DataFrame({"Koers": close, "Ander": other}).round(2), tmp_path))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", ["share class", "voting premium", "index", "tracker", "bills", "cash", "dear"])
def test_real_pairs_are_two_assets(kind, seed, tmp_path):
    rng, close = np.random.default_rng(seed), closes(["A"], seed=seed)["A"]
    days, noise = np.arange(len(close)), rng.normal(size=len(close))
    other = {
        "share class": close * 1.00002**days,
        "voting premium": close * (1.01 + 0.0003 * noise.cumsum()),
        "index": 10 * close,
        "tracker": close * (1 + 0.0005 * noise),
        "bills": 100 * np.exp((0.0002 + 0.0001 * noise).cumsum()),
        "cash": (1e6 * 1.0002**days).round(),
        "dear": (1500 * close * (1 + 0.001 * noise)).round(),
    }[kind]
    assert list(wide(read_bars(saved(pd.DataFrame({"A": close, "B": other}).round(2), tmp_path)))) == ["A", "B"]


@pytest.mark.parametrize(
    "text",
    [
        "date,close,currency\n2024-01-02,1,EUR\n2024-01-03,1,USD\n2024-01-04,1,EUR\n",
        "date,X\n2024-01-02,€1\n2024-01-03,$1\n",
    ],
)
def test_a_change_of_currency_is_refused(text, tmp_path):
    with pytest.raises(InputError, match=r"line 3: .* here, but in EUR before"):
        read_bars(written(text, tmp_path))


def test_a_dollar_sign_may_be_any_dollar_but_never_the_euro(tmp_path):
    def priced_in(sign):
        panel = closes()
        return load(
            saved(panel.assign(AAA=panel["AAA"].map("${}".format), BBB=sign + panel["BBB"].astype(str)), tmp_path)
        )

    assert priced_in("C$").tradable.all()
    with pytest.raises(InputError, match="different currencies"):
        priced_in("€")
