import csv

import numpy as np
import pandas as pd

from benchmarl_pm.spreadsheet import read_csv, write_csv


def test_formulas_are_neutralised_and_everything_comes_back(tmp_path):
    tickers = ["=1+1", "@SUM(A1)", "+x", "-x", "'quoted", "NA", "^VIX", "0700", 'a,"b"']
    days = pd.date_range("2024-01-01", periods=9, unit="us")
    frame = pd.DataFrame({"date": days, "ticker": tickers, "=A1": -np.arange(1, 10) / 7, "NA": [np.nan, *[1.0] * 8]})
    write_csv(frame, tmp_path / "t.csv")
    header, *rows = csv.reader((tmp_path / "t.csv").read_text().splitlines())
    assert header == ["date", "ticker", "'=A1", "NA"]
    assert rows[0] == ["2024-01-01", "'=1+1", str(-1 / 7), ""]
    assert [row[1] for row in rows] == [f"'{ticker}" for ticker in tickers[:5]] + tickers[5:]
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv"), frame, check_exact=True)


def test_intraday_dates_keep_their_time(tmp_path):
    write_csv(pd.DataFrame({"date": pd.to_datetime(["2024-01-02 09:30"]), "portfolio": ["007"]}), tmp_path / "t.csv")
    assert read_csv(tmp_path / "t.csv").to_numpy().tolist() == [[pd.Timestamp("2024-01-02 09:30"), "007"]]
