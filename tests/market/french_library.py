"""Made-up files in the layout of Kenneth French's library, and a loopback server for them."""

import io
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd

from benchmarl_pm.market import downloads, french

PORTFOLIOS, FACTORS = "30_Industry_Portfolios_daily_CSV.zip", "F-F_Research_Data_Factors_daily_CSV.zip"


def text(tables):
    """A file of `tables` by title, each with dates as the library writes them."""
    lines = ["This file was created by CMPT_IND_RETS using the 202401 CRSP database.", "It is made up, wholly.", ""]
    lines += ["Missing data are indicated by -99.99 or -999."]
    for title, table in tables.items():
        lines += ["", "", f"  {title}", *table.to_csv(float_format="%7.2f").splitlines()]
    return "\r\n".join([*lines, "", "Copyright 2024 Eugene F. Fama and Kenneth R. French", ""])


def zipped(content, names=("returns.CSV",)):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


def percent_returns(names, dates, seed=0):
    draws = np.random.default_rng(seed).normal(0.03, 1, (len(dates), len(names)))
    return pd.DataFrame(draws.round(2), dates.strftime("%Y%m%d").rename(None), names)


def library(names, dates, seed=0):
    """The zips by name, the portfolios' value-weighted returns, and the factors."""
    by_value, equal = (percent_returns(names, dates, seed + shift) for shift in (0, 1))
    factors = percent_returns(["Mkt-RF", "SMB", "HML"], dates, seed + 2).assign(RF=0.02)
    stacked = {"Average Value Weighted Returns -- Daily": by_value, "Average Equal Weighted Returns -- Daily": equal}
    return {PORTFOLIOS: zipped(text(stacked)), FACTORS: zipped(text({"": factors}))}, by_value, factors


@contextmanager
def serving(files, monkeypatch):
    """Each of `mishaps`, a status and a body, is the reply to one request before `files` are served."""
    state = SimpleNamespace(files=files, asked=[], mishaps=[], pauses=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(name := self.path.removeprefix("/ftp/"))
            usual = (200, state.files[name]) if name in state.files else (404, b"")
            status, body = state.mishaps.pop(0) if state.mishaps else usual
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(french, "LIBRARY", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=state.pauses.append))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield state
        finally:
            server.shutdown()
