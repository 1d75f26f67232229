"""What a shared market and hooks add to the time of a training batch."""

import time
from pathlib import Path

from benchmarks.processes import row

from benchmarl_pm.core.configuration import compose
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.experiment import PortfolioExperiment
from benchmarl_pm.training.loop import iterate

PLAIN = "data=synthetic experiment.evaluation=false task.cost_bps=5"
GAMES = {
    "a shared market": "task.shared_market=true task.impact=0.01 task.observations=[others] task.risk_budget=0.1",
    "hooks": (
        f"task.extra_cost={__name__}.crowding task.features=[{__name__}.reversal] task.reward={__name__}.patient "
        f"task.observations=[{__name__}.concentration]"
    ),
}
LEARNERS = {
    "IPPO": "algorithm=ippo",
    "Direct": "algorithm=direct",
    # A tenth of a batch, with as many updates for each frame.
    "MADDPG": "algorithm=maddpg experiment.off_policy_collected_frames_per_batch=400 "
    "experiment.off_policy_n_optimizer_steps=25",
}
BATCHES = 3  # of which the quickest counts, after one to warm up


def crowding(books):
    return 0.005 * (books.weights * books.team_weights).sum(-1)


def reversal(past):
    return past.arrays["close"][-6] / past.arrays["close"][-1]


def concentration(view):
    return (view.holdings**2).sum(-1)


def patient(bar):
    return 100 * bar.excess - abs(bar.trades).sum(-1)


def measure(scratch: Path) -> list[dict]:
    rows = []
    for name, learner in LEARNERS.items():
        for agents in 2, 16:
            common = f"{PLAIN} {learner} task.n_agents={agents}"
            plain = _batch_seconds(scratch / f"{name}_{agents}", common)
            for game, changes in GAMES.items():
                changed = _batch_seconds(scratch / f"{name}_{agents}_{game}", f"{common} {changes}")
                rows.append(row(f"{name}, {agents} agents, {game}", "CPU s a batch", changed, "the plain game", plain))
    return rows


def _batch_seconds(folder: Path, overrides: str) -> float:
    settings = compose(overrides.split())
    config, task = TrainingConfig.from_settings(settings), PortfolioClass.from_settings(settings)
    parts = config.algorithm, config.model, 0, config.experiment, config.critic_model
    experiment, seconds = PortfolioExperiment(task, *parts, None, config.learner, folder), []
    for _ in range(1 + BATCHES):
        started = time.process_time()
        iterate(experiment.learner)
        seconds.append(time.process_time() - started)
    return min(seconds[1:])
