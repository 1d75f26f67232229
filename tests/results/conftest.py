from dataclasses import replace

import pytest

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
