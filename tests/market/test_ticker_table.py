"""Holdings, groups and other tables with a row for each ticker."""

import csv

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.ticker_table import read_ticker_table
from tests.market.positions import read_holdings
from tests.market.reading import CASES, written

PRICES = pd.Series({"AAA": 10.0, "BBB": 20.0, "SUM": 5.0, "NA": 1.0})


def test_totals_dollars_and_thousands():
    assert read_holdings(CASES / "holdings_total.csv", PRICES).to_dict() == {"AAA": 0.6, "BBB": 0.3, "cash": 0.1}
    assert read_holdings(CASES / "holdings_dollars.csv", PRICES)["AAA"] == pytest.approx(12500.5 / 13300.5)
    with pytest.raises(InputError, match=r"line 2: in 12.500, the mark may.*12500 or 12.50"):
        read_holdings(CASES / "holdings_thousands_point.csv", PRICES)


@pytest.mark.parametrize("seed", range(60))
def test_holdings_in_a_random_dialect_read_back(seed, tmp_path):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    values = pd.Series(rng.uniform(100, 50_000, 5).round(2), [*PRICES.index, "cash"])
    marks, money = str.maketrans(".,", pick(".,", ",.", ".'")), pick("{}", "${}", "{} €")
    case = pick(str, str.lower, str.title)
    amounts = [*values.items(), *pick([], [("Total", values.sum())], [("Account total:", values.sum())])]
    rows = [[case(name), money.format(f"{value:,.2f}".translate(marks)), "Some, Inc."] for name, value in amounts]
    rows.insert(0, [pick("Ticker", "SYMBOL"), pick("value", "Market Value ($)"), "Name"])
    order = rng.permutation(3)
    rows = [[row[i] for i in order] for row in rows]
    rows = pick([], [["Positions as of Jan 31, 2024"], []], [["Name", "Mine"]]) + rows + pick([], [[], ["Source: me"]])
    path = tmp_path / pick("h.csv", "h.csv", "h.xlsx")
    if path.suffix == ".xlsx":
        pd.DataFrame([*row, None, None, None][:3] for row in rows).to_excel(path, header=False, index=False)
    else:
        with path.open("w", newline="", encoding=pick("utf-8-sig", "utf-16", "cp1252")) as file:
            csv.writer(file, delimiter=pick(*",;\t")).writerows(rows)
    assert read_holdings(path, PRICES).to_dict() == pytest.approx((values / values.sum()).to_dict())


@pytest.mark.parametrize("form", ["parquet", "excel"])
def test_stored_numbers_are_beyond_doubt(form, tmp_path):
    path = tmp_path / f"h.{form.replace('excel', 'xlsx')}"
    getattr(pd.DataFrame({"ticker": ["AAA", "BBB"], "shares": [12.125, 8]}), f"to_{form}")(path)
    assert read_holdings(path, PRICES)["AAA"] == pytest.approx(121.25 / 281.25)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ticker,Weight (%)\nAAA,25\n", {"AAA": 0.25, "cash": 0.75}),
        ("ticker,weight\nAAA,12.500%\n", {"AAA": 0.125, "cash": 0.875}),
        ("ticker,value\nAAA,30\nBBB,20\nGLD,50\n", {"AAA": 0.3, "BBB": 0.2, "GLD": 0.5}),
        ("ticker;value\nAAA;1.500\nBBB;500,0\n", {"AAA": 0.75, "BBB": 0.25}),
    ],
)
def test_holdings(text, expected, tmp_path):
    assert read_holdings(written(text, tmp_path), PRICES).to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,value\nAAA,12.500\nBBB,800\n", "line 2: in 12.500"),
        ("ticker,value\nAAA,800\nBBB,12,500\n", "line 3: 500 stands in a column with no name"),
        ("ticker,value\nAAA,60\nBBB,40\nRazem,100\n", "line 4: Razem is the sum"),
        ("ticker,value\nAAA,60\nBBB,40\n,100\n", "line 4: the row has no ticker"),
        ("ticker,value\nAAA,60\naaa,40\n", "line 3: .*AAA twice"),
        ("ticker,value\nAAA,60\nBBB,\n", "line 3: BBB has value ''"),
        ("ticker,value\n", "no tickers"),
        ("", "headings"),
    ],
)
def test_doubtful_holdings_are_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_holdings(written(text, tmp_path), PRICES)


def test_several_rows_of_dates_for_a_ticker(tmp_path):
    path = written("Ticker,Start Date,End Date\naaa,1/31/1999,6/19/2017\nAAA,3/2/2020,\nzz,3/2/2020,\n", tmp_path)
    table = read_ticker_table(path, ["AAA"], repeats=True)
    assert list(table.tickers) == ["AAA", "AAA", "zz"]
    assert list(table.dates("start_date")) == list(pd.to_datetime(["1999-01-31", "2020-03-02", "2020-03-02"]))
    assert table.dates("end_date").isna().tolist() == [False, True, True]
