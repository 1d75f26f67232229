import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm.core import storage
from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.portfolio.metrics import sharpe
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.terminal import print_summary
from benchmarl_pm.results.wording import judgement, number
from tests.results.outcomes import market, outcome, save


def test_metrics_json_is_strict_and_is_what_is_returned(tmp_path, no_reports):
    result = outcome(agents=0)
    facts = {"hierarchy": {"failed": np.int64(2), "ratio": np.float32("nan"), "shares": np.array([0.5, np.inf])}}
    returned = save(tmp_path, replace(result, objective=np.nan, facts=facts))
    stored = json.loads((tmp_path / "metrics.json").read_text(), parse_constant=pytest.fail)
    assert stored == returned
    assert (stored["format"], stored["objective"], stored["diversity"]) == (1, None, None)
    assert stored["hierarchy"] == {"failed": 2, "ratio": None, "shares": [0.5, None]}
    assert stored["test"]["benchmark"]["information_ratio"] is None
    assert stored["data"] == {
        "source": "files",
        "span": ["2019-01-01", "2020-07-13"],
        "hash": result.test.market.content_hash,
    }


def test_the_files_rebuild_the_returns_from_the_weights(finished):
    result, folder = finished
    run, prices = Run.open(folder), result.test.market
    weights, returns = run.weights("combined"), run.returns()
    assert list(weights) == [*prices.tickers, "cash"]
    assert list(returns) == ["agent_0", "agent_1", "combined", "equal_weight", "benchmark"]
    assert "benchmark" not in set(run.table("weights")["portfolio"])
    assert weights.index[1:].equals(returns.index[:-1])
    earned = np.column_stack([prices.returns, prices.risk_free])[result.test.rows]
    expected = (weights.to_numpy() * earned).sum(1) - 10e-4 * run.charged()["combined"].to_numpy()
    np.testing.assert_allclose(returns["combined"], expected, atol=1e-15)


def test_the_files_give_back_the_sharpe_ratios(finished):
    run = Run.open(finished[1])
    for period in "validation", "test":
        for name, series in run.excess(period).items():
            assert sharpe(series.to_numpy(), 252) == pytest.approx(run.metrics[period][name]["sharpe"])
    for name, series in run.excess(bps=15).items():
        assert sharpe(series.to_numpy(), 252) == pytest.approx(run.metrics["test"][name]["sharpe_at_bps"]["15"])
    years = run.table("by_year").query("portfolio == 'combined'")
    assert list(years["year"]) == [2019, 2020]
    assert (1 + years["total_return"]).prod() - 1 == pytest.approx(run.metrics["test"]["combined"]["total_return"])


def test_the_edge_is_gone_when_the_break_even_fee_is_really_charged(tmp_path, no_reports):
    fee = save(tmp_path / "a", outcome(skill=3, cost_bps=3))["statistics"]["combined"]["break_even_bps"]
    charged = save(tmp_path / "b", outcome(skill=3, cost_bps=fee))["test"]
    assert fee > 3
    assert charged["combined"]["sharpe"] == pytest.approx(charged["equal_weight"]["sharpe"], abs=1e-4)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"skill": 20, "cost_bps": 5}, "after costs of 5 bp, the agents' combined book beat equal weight (Sharpe"),
        ({"skill": 20, "cost_bps": 200}, "trailed equal weight by more than luck explains"),
        ({"cost_bps": 1}, "by a margin that cannot be told from luck"),
        ({"skill": 20}, "with no costs charged, the agents' combined book beat"),
        ({"skill": 20}, "At 5 bp it beat"),
        ({"split": 390}, "too little data"),
        ({"split": 399}, "a Sharpe ratio is undefined"),
        ({"prices": market(assets=1), "agents": 0}, "momentum matched equal weight"),
    ],
)
def test_verdict(tmp_path, no_reports, options, expected):
    assert expected in save(tmp_path, outcome(**options))["verdict"]


def test_a_tiny_difference_keeps_its_sign():
    assert "difference -0.00020, " in judgement({"estimate": -0.0002, "low": -0.0092, "high": 0.0088})
    assert number(7.5e15, ".1%") == "7.5e+17%"


def test_a_failed_write_leaves_the_run_unfinished(tmp_path, no_reports, monkeypatch):
    write = storage.write

    def full_disk(path, content):
        if path.name == "report.html":
            raise RunError("no space")
        write(path, content)

    (tmp_path / "run.json").write_text("{}")
    monkeypatch.setattr(storage, "write", full_disk)
    with pytest.raises(RunError):
        save(tmp_path, outcome())
    with pytest.raises(InputError, match="benchmarl-pm resume"):
        Run.open(tmp_path)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("metrics.json", lambda text: text.replace('"format": 1', '"format": 2'), "has format 2"),
        ("metrics.json", lambda text: text[:50], "cannot read .*metrics.json"),
        ("config.yaml", lambda text: "", "cannot read .*config.yaml"),
        ("returns.csv", lambda text: text[:2000], "returns.csv: it has .* rows"),
        ("returns.csv", lambda text: "", "cannot read .*returns.csv"),
        ("returns.csv", lambda text: text.replace("combined", "mine"), "returns.csv: its columns"),
        ("returns.csv", lambda text: text.replace(",0.0", ",x", 1), "returns.csv: a cell"),
    ],
)
def test_a_damaged_folder_is_named(finished, tmp_path, name, damage, message):
    folder = shutil.copytree(finished[1], tmp_path / "copy")
    (folder / name).write_text(damage((folder / name).read_text()))
    with pytest.raises(InputError, match=message):
        Run.open(folder).returns()


def test_summary_fits_80_columns_and_keeps_text_as_text(finished, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    metrics = Run.open(finished[1]).metrics
    print_summary(metrics, finished[1])
    printed = capsys.readouterr().out
    assert printed.startswith("Note: Synthetic prices")
    assert "[bold]<b> was delisted[/x] :smile:" in printed
    assert "\x1b" not in printed
    assert printed.endswith(f"{metrics['verdict']}\nReport: {finished[1] / 'report.html'}\n")
    rows = [line for line in printed.splitlines() if line.startswith("combined")]
    for row, period in zip(rows, ["validation", "test"], strict=True):
        found = metrics[period]["combined"]
        assert row.split()[4:6] == [f"{found['sharpe_at_bps']['0']:.3f}", f"{found['sharpe']:.3f}"]


def test_summary_of_a_free_task_shows_five_basis_points(tmp_path, no_reports, capsys):
    metrics = save(tmp_path, outcome())
    print_summary(metrics, tmp_path)
    printed = capsys.readouterr().out
    assert f"{metrics['test']['agent_0']['sharpe_at_bps']['5']:.3f}" in printed
    assert "ynthetic" not in printed


def test_intraday_bars_keep_their_times(tmp_path, no_reports):
    dates = pd.date_range("2024-03-04 09:45", periods=400, freq="15min")
    save(tmp_path, outcome(replace(market(rate=3), dates=dates, bars_per_year=6552)))
    run = Run.open(tmp_path)
    assert list(run.excess().index) == list(dates[100:])
    assert run.terms["test"]["first"] == "2024-03-05 10:45:00"


def test_writing_results_imports_nothing_heavy():
    heavy = ["torch", "scipy.stats", "arch", "sklearn", "matplotlib.pyplot", "seaborn"]
    code = f"import sys; from benchmarl_pm.results import writer, comparison; print(set({heavy}) & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
