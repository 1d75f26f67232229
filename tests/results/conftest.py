from dataclasses import replace

import pytest

from benchmarl_pm.results import report
from benchmarl_pm.results.page import Page
from tests.results.outcomes import market, outcome, save

TICKERS = ["<b>", "$x^$", "=1+1", "_x", "NA", "<script>document.title='ran'</script>"]


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The outcome and folder of a two-agent run on synthetic prices, with costs, cash, a rate and awkward names."""
    result = outcome(market(source="synthetic", tickers=TICKERS, rate=5), cost_bps=10, cash=True)
    settings = result.settings | {"task": result.settings["task"] | {"name": "<i>mine</i>", "tickers": TICKERS}}
    result = replace(result, settings=settings, notes=("[bold]<b> was delisted[/x] :smile:",))
    folder = tmp_path_factory.mktemp("finished")
    save(folder, result)
    return result, folder


@pytest.fixture
def no_figures(monkeypatch):
    """Skip each run's own report, which takes most of the time to write a run."""
    monkeypatch.setattr(report, "report", lambda run: Page("", "", "", [], []))
