import csv
import gzip

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import read_bars, read_series
from benchmarl_pm.market.files import reader
from tests.market.cases import closes

AWKWARD = ["^VIX", "EURUSD=X", "BRK.B", "NA", "0700.HK", "../x", "=1+1", "<b>", "LOW", "OPEN", "007", "Nestlé"]


@pytest.fixture
def read(tmp_path):
    def read(text, using=read_bars, **settings):
        (tmp_path / "ABC.csv").write_text(text, encoding="utf-8")
        return using(tmp_path / "ABC.csv", **settings)

    return read


def wide(bars):
    return bars.pivot(index="date", columns="ticker", values="close")


def assert_same(bars, expected):
    expected = expected.dropna(how="all").sort_index(axis=1)
    found = wide(bars)
    assert list(found.columns) == list(expected.columns)
    assert list(found.index) == list(expected.index)
    np.testing.assert_array_equal(found, expected)


def test_vendors_exports_read_as_expected(shared):
    for name, rows in pd.read_csv(shared / "exports/expected.csv").groupby("file"):
        bars = read_bars(shared / "exports" / name)
        assert bars["ticker"].nunique() == len(rows)
        for row in rows.itertuples():
            own = bars if len(rows) == 1 else bars[bars["ticker"] == row.series]
            assert own["ticker"].iloc[0] in (row.series, name.rsplit(".")[0])
            assert len(own) == row.rows
            assert list(own["date"].iloc[[0, -1]]) == [pd.Timestamp(row.first_date), pd.Timestamp(row.last_date)]
            assert list(own["close"].iloc[[0, -1]]) == pytest.approx([row.first_value, row.last_value], abs=6e-5)
    industries = wide(read_bars(shared / "exports/kenfrench_10_industry_monthly.csv"))
    assert industries.shape == (41, 10)
    assert industries.loc["1926-07-31", "Durbl"] == pytest.approx(115.55)


@pytest.mark.parametrize("seed", range(150))
def test_a_random_panel_in_a_random_dialect_reads_back(seed, tmp_path):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    dates = pd.bdate_range(pick("1998-12-21", "2008-02-11", "2023-12-04"), periods=rng.integers(25, 60))
    panel = (closes(rng.choice(AWKWARD, rng.integers(2, 6), replace=False), dates, seed) * pick(0.1, 1, 50)).round(2)
    panel = panel.mask(rng.random(panel.shape) < 0.05)
    style = pick(
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y"),
        *("%b %d, %Y", "%d %B %Y", "%A, %B %d, %Y", "%Y-%m-%d 00:00:00-05:00", "%Y-%m-%dT00:00:00.000Z"),
        "%m/%d/%Y 4:00 PM",
    )
    decimal, group = pick((".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0"))
    money, missing = pick("{}", "${}", "{} €", " {} ", "USD {}"), pick("", "null", ".", "#N/A", "NaN", "-")
    heading = pick(str, str.upper, " {} ".format)

    def number(value):
        marks = {ord("."): decimal, ord(","): group}
        return missing if np.isnan(value) else money.format(f"{value:,.2f}".translate(marks))

    if pick(True, False):
        header = [heading("Date"), *panel]
        rows = [[f"{date:{style}}", *map(number, values)] for date, values in panel.iterrows()]
    else:
        header = [heading(name) for name in (pick("Symbol", "Ticker"), "Date", pick("Close", "Adj Close", "Price"))]
        rows = [[ticker, f"{date:{style}}", number(panel.at[date, ticker])] for ticker in panel for date in dates]
    rows = pick(rows, rows[::-1], [rows[i] for i in rng.permutation(len(rows))], rows + rows[:3])
    rows.insert(rng.integers(len(rows)), pick([], [""] * len(header), header))
    title = pick([], [["Closing prices, daily"], []], [["As of:", "Dec 12, 2023"], [""] * len(header)])
    footer = pick([], [[], ["Source: a vendor; (c) 2024"]])
    with (tmp_path / "p.csv").open("w", newline="", encoding=pick("utf-8", "utf-8-sig", "utf-16", "cp1252")) as file:
        dialect = {"delimiter": pick(*",;\t|"), "quoting": pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)}
        csv.writer(file, lineterminator=pick("\n", "\r\n", "\r"), **dialect).writerows([*title, header, *rows, *footer])
    assert_same(read_bars(tmp_path / "p.csv"), panel)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("layout", ["wide", "long", "field first", "ticker first", "joined names"])
def test_every_layout_reads_the_same_in_every_format(layout, suffix, tmp_path):
    panel = closes(["NA", "BRK.B", "0700.HK"]).iloc[:30]
    stacked = pd.concat({"Open": panel + 1, "Close": panel}, axis=1, names=["Price", "Ticker"])
    frame = {
        "wide": panel,
        "long": panel.melt(var_name="Symbol", value_name="Close", ignore_index=False).reset_index(),
        "field first": stacked,
        "ticker first": stacked.swaplevel(axis=1).sort_index(axis=1),
        "joined names": stacked.set_axis([f"{ticker}_{field}" for field, ticker in stacked], axis=1),
    }[layout]
    path = tmp_path / f"p.{suffix}"
    getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(path)
    assert_same(read_bars(path), panel)


def test_a_folder_names_tickers_by_file(tmp_path):
    panel = closes(["BRK.B", "NA", "^VIX"])
    own = {ticker: panel[[ticker]].set_axis(["Close"], axis=1) for ticker in panel}
    own["BRK.B"].to_csv(tmp_path / "BRK.B.csv")
    own["NA"].assign(Volume=5).to_parquet(tmp_path / "NA.parquet")
    (tmp_path / "^VIX.csv.gz").write_bytes(gzip.compress(own["^VIX"].to_csv().encode()))
    (tmp_path / "README.txt").write_text("My prices")
    assert_same(read_bars(tmp_path), panel)
    (panel[["NA"]] + 1).to_csv(tmp_path / "more.csv")
    with pytest.raises(InputError, match=r"more.csv, line 2: NA is .* on line 1 of .*NA.parquet"):
        read_bars(tmp_path)


def test_the_adjusted_close_scales_the_other_prices_and_the_volume(read):
    bars = read("Date,Open,High,Low,Close,Adj Close,Vol.\n2024-01-02,8,12,6,10,5,32.74M\n2024-01-01,8,12,6,10,null,1\n")
    assert bars.to_numpy().tolist() == [[pd.Timestamp("2024-01-02"), "ABC", 4, 6, 3, 5, 2 * 32_740_000]]


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["01/02/2024", "01/03/2024"], {"date_order": "dmy"}, ["2024-02-01", "2024-03-01"]),
        (["01/02/2024", "01/03/2024"], {"date_order": "mdy"}, ["2024-01-02", "2024-01-03"]),
        (["12/31/99", "1/3/00"], {}, ["1999-12-31", "2000-01-03"]),
        (["45293", "45294"], {}, ["2024-01-02", "2024-01-03"]),
        (["202401", "202402"], {}, ["2024-01-31", "2024-02-29"]),
        (["1704153600", "1704240000"], {}, ["2024-01-02", "2024-01-03"]),
        (["2024-03-08 00:00-05:00", "2024-03-11 00:00-04:00"], {}, ["2024-03-08", "2024-03-11"]),
        (["2024-03-08 00:00+09:00", "2024-03-11 00:00+09:00"], {}, ["2024-03-08", "2024-03-11"]),
        (["2024-07-01T13:30:00Z", "2024-07-01T13:45:00Z"], {}, ["2024-07-01 09:30", "2024-07-01 09:45"]),
        (["2024-03-07T15:00Z", "2024-03-10T15:00Z"], {"timezone": "Asia/Tokyo"}, ["2024-03-08", "2024-03-11"]),
        (["20240102 930", "20240102 94500"], {}, ["2024-01-02 09:30", "2024-01-02 09:45"]),
        (["202401020930", "202401020945"], {}, ["2024-01-02 09:30", "2024-01-02 09:45"]),
        (["02JAN2024", "Sept 3rd 2024"], {}, ["2024-01-02", "2024-09-03"]),
        (["12/31/62", "1/2/63"], {}, ["1962-12-31", "1963-01-02"]),
        (["7/15/2024 11:45 AM", "7/15/2024 12:00 PM"], {}, ["2024-07-15 11:45", "2024-07-15 12:00"]),
    ],
)
def test_dates(read, cells, settings, expected):
    bars = read("date,X\n" + "".join(f"{cell},10\n" for cell in cells), **settings)
    assert list(bars["date"]) == list(pd.to_datetime(expected))


def test_a_column_of_times_joins_the_dates(read):
    bars = read("<TICKER>,<DATE>,<TIME>,<CLOSE>\nX,20240102,093000,1\nX,20240102,094500,2\n")
    assert list(bars["date"]) == [pd.Timestamp("2024-01-02 09:30"), pd.Timestamp("2024-01-02 09:45")]


TOKYO = "".join(f"{day - pd.Timedelta(hours=9)}Z,5\n" for day in pd.bdate_range("2024-01-08", periods=10))
CANDLES = "".join(f"2024-01-{i + 1:02},{p + i % 2},{p + 2},{p - 1},{p + 0.5}\n" for i, p in enumerate([9, 19, 9] * 4))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,X\n01/01/2024,1\n01/02/2024,2\n", "line 3: 01/02/2024 could be day-first or month-first.*date_order"),
        ("date,X\n13/01/2024,1\n14/01/2024,1\n01/15/2024,2\n", "line 4: 01/15/2024 is not a date"),
        ("date,X\n2024-02-28,1\n2024-02-30,2\n", "line 3: 2024-02-30 is not a date"),
        ("date,X\n2024-01-02,1\n2024-O1-03,2\n", "line 3: '2024-O1-03' is not a date"),
        ("date,X\n2024-O1-02,1\n2024-01-03,2\n", "line 2: '2024-O1-02' is not a date"),
        ('date,ticker,close\n2024-01-02,"K\nO",1\n', "line 2: the ticker holds a tab or a line break"),
        ("date,X,Change %\n2024-01-02,1,0.2%\n", "line 1: .*data.price_column"),
        ("date,X\n2024-01-02,1\n,2\n2024-01-04,2\n", "line 3: '' is not a date"),
        ("date,X\n" + TOKYO, "Sundays.*data.timezone"),
        ('Title\n\ndate,X\n2024-01-02,"1,234"\n', "line 4: in 1,234.*data.decimal"),
        ("date;X\n2024-01-02;1.234\n", "line 2: in 1.234.*data.decimal"),
        ("date;X\n2024-01-02;1.5\n2024-01-03;1.6\n2024-01-04;1,7\n", "line 4: '1,7' is not a number"),
        ("date,X\n2024-01-02,1.5\n2024-01-03,1.6x\n", "line 3: '1.6x' is not a number"),
        ("date,X\n2024-01-02,998.5\n2024-01-03,999.5\n2024-01-04,1,000.5\n", "line 4: 000.5 .* no name"),
        ("date,X,Y\n2024-01-02,10,20\n2024-01-03,11,21\n2024-01-04,1", "line 4: the file stops in the middle"),
        ("date,ticker,bid,ask\n2024-01-02,X,1,2\n", "line 1: .*bid, ask.*data.price_column"),
        ("date,ticker,return\n2024-01-02,X,0.01\n", "returns must first be compounded"),
        ("Dag,Start,Hoog,Laag,Slot\n" + CANDLES, "line 1: .*data.price_column"),
        ("date,close,close\n2024-01-02,1,2\n", "2 columns are called close"),
        ("date,X\n2024-01-02,1\n2024-01-03,2\n2024-01-02,3\n", "line 4: X is 3 on 2024-01-02, but 1 on line 2"),
        ("date,firm,close\n2024-01-02,X,1\n2024-01-02,Y,2\n", "data.ticker_column"),
        ("date,ticker,close\n2024-01-02,X,1\n2024-01-03,,2\n", "line 3: the row has a price but no ticker"),
        ("date,X\n" + "".join(f"2024-01-0{i},{(-1) ** i}%\n" for i in range(1, 9)), "line 2: .* like returns"),
        (
            "date,ticker,close\n2024-01-02,KO,1\n2024-01-03,ko,2\n2024-01-04,KO,2\n",
            "line 3: 'ko' and 'KO' look like one",
        ),
        ("date,X\n2024-01-02,1\n\ndate,Y\n2024-01-03,2\n", "line 4: a second table"),
        ("2024-01-02,1\n2024-01-03,2\n", "line 1: .* no header"),
        ("ticker,sector\nX,Energy\n", "has no column of dates"),
        ("", "has no column of dates"),
    ],
)
def test_doubt_is_refused_with_its_place_and_its_fix(read, text, message):
    with pytest.raises(InputError, match=f"ABC.csv.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ('date,X\n2024-01-02,"1,234"\n', {"decimal": "point"}, {"X": 1234}),
        ('date,X\n2024-01-02,"1,234"\n', {"decimal": "comma"}, {"X": 1.234}),
        ("date;X\n2024-01-02;1.234\n", {"decimal": "comma"}, {"X": 1234}),
        ("date,ticker,bid,ask\n2024-01-02,X,1,2\n", {"price_column": "Ask"}, {"X": 2}),
        ("date,close,adj close\n2024-01-02,2,1\n", {"price_column": "close"}, {"ABC": 2}),
        ("date,firm,close\n2024-01-02,X,1\n2024-01-02,Y,2\n", {"ticker_column": "firm"}, {"X": 1, "Y": 2}),
        ("Date,Open,Close\n,USD,USD\n2024-01-02,1,2\n", {}, {"ABC": 2}),
        ("Date,X,Y\n,Xerox,Yum\n2024-01-02,1,2\n", {}, {"X": 1, "Y": 2}),
        ("date,ticker,close\n2024-01-02,e\u0301,1\n2024-01-03,\xe9,2\n", {}, {"\xe9": 2}),
        ("Date,7203,200012\n2024-01-02,1,2\n", {}, {"7203": 1, "200012": 2}),
        ("Date,Close,Close (adjusted)\n2024-01-02,2,1\n", {}, {"ABC": 1}),
        ("Date,Adj Open,Adj High,Adj Close\n2024-01-02,2,3,1\n", {}, {"ABC": 1}),
        ("Date,X_Open,X_Close,Weekday\n2024-01-02,2,1,Tue\n", {}, {"X": 1}),
        ("date,weekday,X\n2024-01-02,Tue,1\nTotal,,1\n", {}, {"X": 1}),
    ],
)
def test_headers_and_settings_pick_the_price(read, text, settings, expected):
    assert read(text, **settings).set_index("ticker")["close"].to_dict() == expected


def test_a_workbook_with_two_tables_needs_a_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "p.xlsx") as book:
        closes(["X"]).iloc[:5].to_excel(book, sheet_name="Old")
        closes(["Y"]).iloc[:5].to_excel(book, sheet_name="New", startrow=3, startcol=2)
    with pytest.raises(InputError, match=r"Old, New.*data.sheet"):
        read_bars(tmp_path / "p.xlsx")
    assert_same(read_bars(tmp_path / "p.xlsx", sheet="New"), closes(["Y"]).iloc[:5])


@pytest.mark.parametrize("name", ["p.parquet", "p.xlsx", "p.csv.gz", "p.csv"])
def test_a_file_that_is_no_table_gets_a_message(name, tmp_path):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(3000))
    with pytest.raises(InputError, match=name):
        read_bars(tmp_path / name)


def test_an_oversized_file_is_refused(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="holds 20 bytes; the limit is 10"):
        read("date,X\n2024-01-02,1\n")


def test_factors_may_be_negative_and_have_any_name(read):
    days, values = pd.date_range("2024-01-01", periods=8), [0.5, -0.5] * 4
    expected = pd.DataFrame({"date": days.as_unit("us"), "ticker": "NA", "value": values})
    pd.testing.assert_frame_equal(read(expected.to_csv(header=["date", "ticker", "score"]), read_series), expected)
    pd.testing.assert_frame_equal(read(pd.DataFrame({"NA": values}, days).to_csv(), read_series), expected)
