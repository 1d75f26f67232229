"""The thesis's command, through the real yfinance, on a Yahoo that no longer has the sector indices."""

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm import RunError, launch, parallel_env, predict
from benchmarl_pm.cli import main
from benchmarl_pm.core.configuration import compose
from benchmarl_pm.market.sector_funds import SECTOR_FUNDS
from benchmarl_pm.results.run import Run
from tests.making import MARKET, SHORT, launch_bare
from tests.market.cases import closes
from tests.market.yahoo_server import serve

INDICES, FUNDS = list(SECTOR_FUNDS), list(SECTOR_FUNDS.values())
OPENING = pd.Timedelta("9.5h")


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = serve(tmp_path, monkeypatch)
    dates = pd.bdate_range("2010-01-01", "2015-06-01").append(pd.DatetimeIndex(["2024-03-05"])) + OPENING
    server.prices = closes([*INDICES, *FUNDS, "^GSPC", "SPY", "^VIX"], dates)
    server.words = (f"data.cache='{tmp_path}'", *MARKET[2:], "algorithm=equal_weight")
    return server


def test_the_shipped_tasks_name_these_series():
    assert [compose([f"task={task}"])["task"]["tickers"] for task in ("sector_pm", "sector_funds")] == [INDICES, FUNDS]


def test_the_indices_serve_while_yahoo_has_them_all(server, tmp_path):
    assert launch_bare(*server.words, folder=tmp_path / "run")["terms"]["tickers"] == INDICES


@pytest.mark.parametrize("lack", ["unknown", "today alone", "starts late", "ends early"])
def test_all_the_funds_stand_in_when_one_index_lacks_history(server, lack, tmp_path, capsys):
    rows = {"today alone": slice("2020"), "starts late": slice("2013"), "ends early": slice("2015-02", None)}
    if lack == "unknown":
        del server.prices["^SP500-45"]
    else:
        server.prices.loc[rows[lack], "^SP500-45"] = np.nan
    launch(*server.words, folder=tmp_path / "run")
    run, notice = Run.open(tmp_path / "run"), "Yahoo lacks the history of ^SP500-45"
    assert [run.settings["task"][key] for key in ("name", "tickers", "benchmark")] == ["sector_funds", FUNDS, "SPY"]
    assert notice in capsys.readouterr().out.splitlines()[0]
    assert notice in (run.folder / "config.yaml").read_text().splitlines()[1]
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    assert page.index(notice) < page.index("Equal weight is the yardstick")

    server.online = False
    assert launch_bare(*server.words, folder=tmp_path / "offline")["test"] == run.metrics["test"]


def test_a_refresh_asks_again_and_an_outage_decides_nothing(server, tmp_path, capsys):
    whole, server.prices = server.prices, server.prices.drop(columns="^GSPE")
    server.online = False
    with pytest.raises(RunError, match="cannot be reached"):
        parallel_env(*server.words)
    server.online = True
    main(["data", *server.words])
    assert "XLE" in capsys.readouterr().out
    server.prices = whole
    main(["data", "--refresh", *server.words])
    assert "XLE" not in capsys.readouterr().out


def test_specialists_follow_their_sectors(server, tmp_path):
    del server.prices["^GSPE"]
    team = "task.specialists=[['^GSPE','^SP500-15'],['^SP500-60']]"
    launch_bare(*server.words, "algorithm=ippo", *SHORT, team, folder=tmp_path / "run")
    assert Run.open(tmp_path / "run").weights("agent_1")["VNQ"].min() == pytest.approx(1)


def test_funds_in_files_never_stand_in(server, tmp_path):
    server.prices[[*FUNDS, "SPY", "^VIX"]].to_csv(tmp_path / "funds.csv")
    with pytest.raises(RunError, match=r"no prices for \^GSPE"):
        launch("data=files", f"data.path='{tmp_path}/funds.csv'", folder=tmp_path / "run")


def test_the_thesis_s_command_on_real_funds(server, shared, tmp_path, monkeypatch):
    funds = pd.read_csv(shared / "market/sector_funds.csv", index_col=0, parse_dates=True)
    server.prices, server.last_trade = funds.set_axis(funds.index + OPENING), funds.index[-1]
    found = launch("task=sector_pm", "algorithm=ippo", server.words[0], *SHORT, folder=tmp_path / "run")
    equal = funds[FUNDS].pct_change()["2015":].mean(axis=1)
    assert found["test"]["equal_weight"]["sharpe"] == pytest.approx(equal.mean() / equal.std() * 252**0.5)
    monkeypatch.setattr("benchmarl_pm.market.sessions.now", lambda zone: pd.Timestamp("2024-01-02"))
    assert list(predict(tmp_path / "run").weights.index) == FUNDS
