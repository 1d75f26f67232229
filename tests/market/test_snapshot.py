import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import open_market, save_market, snapshot
from benchmarl_pm.pipeline.data_command import show_data
from tests.market.cases import TASK, closes, load, saved

SERIES = {"tickers": ["NA", "=1+1", "[b]<b>", "../x"], "benchmark": "^GSPC", "rate": "^IRX"}


@pytest.fixture
def prices(tmp_path):
    panel = closes([*SERIES["tickers"], "^GSPC", "^IRX"]) / 3
    panel.iloc[50:53, [0, 4]] = np.nan
    panel.iloc[:40, [1, 5]] = np.nan
    return saved(panel, tmp_path)


def test_a_snapshot_is_exact(prices, tmp_path):
    for market in load(prices, **SERIES), load(prices, **SERIES | {"benchmark": "NA"}), load({"source": "synthetic"}):
        save_market(market, tmp_path / "m.parquet")
        again = open_market(tmp_path / "m.parquet")
        for name in "content_hash", "tickers", "bars_per_year", "source", "max_stale_days", "notes", "references":
            assert getattr(again, name) == getattr(market, name)


def test_other_files_and_formats_are_refused(prices, tmp_path, monkeypatch):
    closes().to_parquet(tmp_path / "plain.parquet")
    for path in prices, tmp_path / "plain.parquet", tmp_path / "missing.parquet":
        with pytest.raises(InputError, match="not a readable snapshot"):
            open_market(path)
    save_market(load(prices), tmp_path / "m.parquet")
    monkeypatch.setattr(snapshot, "FORMAT", 2)
    with pytest.raises(InputError, match="has format 1"):
        open_market(tmp_path / "m.parquet")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("source", ["files", "synthetic"])
def test_an_export_reads_back_identically(source, suffix, prices, tmp_path):
    data, export = {"source": source, "path": str(prices)}, tmp_path / f"export.{suffix}"
    show_data({"data": data, "task": TASK | SERIES}, refresh=False, export=export)
    again = load(export, **SERIES)
    assert (again.content_hash, again.source) == (load(data, **SERIES).content_hash, source)


def test_the_summary_gives_each_tickers_span_gaps_and_moves(tmp_path, capsys):
    panel = closes(["[b]<b>", "FLAT"]) * 0 + 100 + np.arange(260)[:, None] % 2 / 1e3
    panel.loc["2023-03-01":"2023-03-03", "[b]<b>"] = np.nan
    panel.loc[pd.Timestamp("2023-06-01"), "[b]<b>"] = 125
    settings = {"data": {"source": "files", "path": str(saved(panel, tmp_path))}, "task": TASK}
    show_data(settings, refresh=False, export=None)
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "[b]<b> 2023-01-02 2023-12-29 257 3 3 -20.0% 2023-06-02 +25.0% 2023-06-01" in rows
    with pytest.raises(InputError, match="would change the data"):
        show_data(settings, refresh=False, export=tmp_path / "prices.csv")
