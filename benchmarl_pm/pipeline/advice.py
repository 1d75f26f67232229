"""A finished learner's run as advice to the hierarchy, which itself knows nothing of training."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarl_pm.core import integrity, storage
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.hierarchy import Agent
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.pipeline.finished import FinishedRun, universe_of
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.portfolio import Findings, backtest

FILE, FORMAT = "advice.npz", 1


class AdvisedAgent(Agent):
    """Keeps its advice in the run's folder, so that resuming does not need the other run."""

    def train(self, folder: Path) -> Findings:
        if self.advice is not None:
            with storage.atomic(folder / FILE) as scratch, scratch.open("wb") as file:
                np.savez_compressed(file, format=FORMAT, advice=self.advice)
        return Findings()


def advice_for(source: str | None, plan: Plan, folder: Path | None) -> np.ndarray | None:
    """The weights of the combined book of the run in `source` at each close; NaN until it may be used."""
    if source is None:
        return None
    if folder is not None and (folder / FILE).exists():
        with integrity.reading(folder / FILE), np.load(folder / FILE) as stored:
            storage.check_format(stored["format"].item(), FORMAT, folder / FILE)
            return stored["advice"]
    try:
        return _advice(FinishedRun.open(source), plan)
    except InputError as error:
        raise InputError(f"algorithm.policy.run: {error}") from None


def _advice(run: FinishedRun, host: Plan) -> np.ndarray:
    own = run.settings["task"]
    if run.stages is None or own["foresight"]:
        raise InputError(f"{run.folder} must hold a trained policy, and one without foresight")
    task = run.task_at(host.settings["task"]) | {"rebalance": own["rebalance"], "execution_lag": 0}
    settings = run.in_trained_order(run.settings | {"task": task})
    # The host's own lag delays its trades, however far apart the assets close.
    market = replace(host.market.of_assets(settings["task"]["tickers"]), closing_hours={})
    plan = Plan.of(settings, Inputs.around(market, universe_of(settings)))
    team = run.strategy(plan)

    bars = range(team.first_bar(), len(market) + 1)
    held = backtest(team, plan.loaded.simulator, bars)[team.headline].weights
    advice = np.full(market.close.shape, np.nan)
    advice[bars.start - 1 :, [host.market.tickers.index(ticker) for ticker in market.tickers]] = held
    return advice
