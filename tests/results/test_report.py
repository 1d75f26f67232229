import html
import json
import os
import re
import shutil
import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from benchmarl_pm.results import figures, hierarchy_figures, learner_figures, performance_figures
from benchmarl_pm.results.report import figures_of
from benchmarl_pm.results.run import Run
from tests.results.outcomes import market, outcome, save, with_routing

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

PROBE = """<!doctype html><iframe src="report.html" width="1100" height="800" onload="
const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
document.querySelector('pre').textContent = JSON.stringify({
  title: page.title,
  verdict: page.querySelector('.verdict').textContent,
  opening: all('header p').map(node => node.className),
  widths: all('img').map(image => image.naturalWidth),
  on_the_first_screen: page.querySelector('header').getBoundingClientRect().bottom < 800,
  injected: all('script, b, i').length,
  outside: all('[src], [href]').map(node => node.getAttribute('src') ?? node.getAttribute('href'))
    .filter(address => !/^(data:|#)/.test(address)),
  fetched: this.contentWindow.performance.getEntriesByType('resource').length,
  overflowing: all('html, .scroll').filter(node => node.scrollWidth > node.clientWidth).length,
})"></iframe><pre></pre><link rel="icon" href="data:,">"""


def is_marked_synthetic(path):
    corner = imread(path)[-40:, -200:, :3]
    return (abs(corner - mpl.colors.to_rgb(figures.RED)).sum(-1) < 0.02).sum() > 50


def test_the_page_in_a_browser(finished, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    shutil.copy(finished[1] / "report.html", tmp_path)
    (tmp_path / "probe.html").write_text(PROBE)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/probe.html"
        command = [chromium, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", address]
        try:
            dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
        finally:
            server.shutdown()
    assert json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1])) == {
        "title": "ippo on <i>mine</i>",
        "verdict": Run.open(finished[1]).metrics["verdict"],
        "opening": ["note", "verdict", "caption", "note", "subtitle"],  # that the prices are synthetic comes first
        "widths": [676] + [1300] * 7,
        "on_the_first_screen": True,
        "injected": 0,
        "outside": [],
        "fetched": 0,
        "overflowing": 0,
    }


def test_a_synthetic_run_says_so_everywhere_and_text_is_escaped(finished):
    folder = finished[1]
    page = (folder / "report.html").read_text()
    assert "Synthetic prices" in page
    assert "&lt;b&gt; was delisted" in page
    assert "<script" not in page
    assert "'=1+1" in (folder / "weights.csv").read_text().splitlines()[0]
    assert set(figures_of(folder)) == {
        "overview",
        "wealth",
        "edges",
        "rolling_sharpe",
        "weights",
        "exposure",
        "similarity",
        "learning",
    }
    assert all(is_marked_synthetic(path) for path in (folder / "figures").iterdir())


def test_figures_draw_the_runs_numbers(finished):
    result, folder = finished
    run = Run.open(folder)
    found = run.metrics["test"]["combined"]
    growth, _, drawdown = performance_figures.wealth(run).axes
    lines = [next(line for line in axes.lines if line.get_label() == "combined") for axes in (growth, drawdown)]
    assert lines[0].get_ydata()[-1] == pytest.approx(1 + found["total_return"])
    assert lines[1].get_ydata().min() == pytest.approx(found["max_drawdown"])

    (axes, _) = performance_figures.weights(run, ["agent_1"]).axes
    drawn = dict(zip([label.get_text() for label in axes.get_yticklabels()], axes.images[0].get_array(), strict=True))
    held = result.test.held("agent_1")
    assert drawn["_x"].mean() == pytest.approx(held[:, 3].mean() - 1 / 6, abs=0.002)

    distance = abs(held - result.test.held("agent_0")).sum(1).mean() / 2
    assert learner_figures.similarity(run).axes[0].lines[1].get_ydata().mean() == pytest.approx(distance, rel=0.02)


def test_a_large_team_on_many_assets_stays_readable(tmp_path):
    with mpl.rc_context({"text.usetex": True, "savefig.dpi": 20}):
        save(tmp_path, outcome(market(assets=120, bars=160), agents=16))
        assert mpl.rcParams["text.usetex"]
    assert "the largest 20 of 120," in (tmp_path / "report.html").read_text()
    assert not is_marked_synthetic(tmp_path / "figures" / "wealth.png")
    legend = performance_figures.wealth(Run.open(tmp_path)).axes[0].get_legend()
    assert [text.get_text() for text in legend.texts] == [
        "agent_0 to agent_15",
        "combined",
        "equal_weight",
        "benchmark",
    ]


def test_the_hierarchys_audit_trail_is_drawn(tmp_path):
    save(tmp_path, with_routing(outcome(market(benchmark=False), agents=0)))
    assert {"modes", "experts", "regime"} < set(figures_of(tmp_path))
    assert "<td>77.7%</td>" * 5 in (tmp_path / "report.html").read_text()
    run = Run.open(tmp_path)
    assert [bar.get_width() for bar in hierarchy_figures.experts(run).axes[0].patches] == [0.75, 0.25]
    spells = {each.get_label(): each.get_paths() for each in hierarchy_figures.modes(run).axes[0].collections}
    ends = mpl.dates.date2num(run.table("decisions")["date"][[13, 26]])
    np.testing.assert_allclose(spells["consensus"][0].get_extents().intervalx, ends)


def test_rolling_windows_are_tabled_with_their_mean(tmp_path):
    result = outcome(agents=1)
    curve = result.tables["learning_curve"].drop(columns="loss_critic")
    spans = dict.fromkeys(["train", "validation", "test"], "2019-01-01 to 2019-12-31")
    windows = pd.DataFrame({"window": [0, 1], "seed": 0, "chosen": True, **spans, "objective": 0.1, "sharpe": [1, 2.5]})
    tables = {"windows": windows, "learning_curve": pd.concat(curve.assign(window=index, seed=0) for index in (0, 1))}
    save(tmp_path, replace(result, tables=tables, facts=result.facts | {"windows": {"mean": {"sharpe": 1.75}}}))
    assert re.search(r">Mean</th>.*<td>1.750</td>", (tmp_path / "report.html").read_text())
    assert "similarity" not in figures_of(tmp_path)
    assert [len(axes.lines) for axes in learner_figures.learning(Run.open(tmp_path)).axes] == [2, 2]


def test_a_test_period_of_one_bar_still_gets_a_report(tmp_path):
    save(tmp_path, outcome(split=399))
    assert "<td>n/a</td>" in (tmp_path / "report.html").read_text()
