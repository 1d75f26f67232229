"""Runs that differ only in their seed, trained as one batch. Each one's job then finds its last checkpoint."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarl_pm.core.errors import RunError
from benchmarl_pm.pipeline.job import destination_of, record_inputs
from benchmarl_pm.pipeline.learned import Learner, training_of
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.pipeline.strategies import rivals_of
from benchmarl_pm.pipeline.trading import require_tradable
from benchmarl_pm.results.run import METRICS
from benchmarl_pm.training.interrupts import restored_interrupts
from benchmarl_pm.training.planning import seeds_at_once


def runs_at_once(plan: Plan) -> int:
    """How many runs like this one to train together."""
    config, training = training_of(plan)
    if not config.experiment.checkpoint_at_end:
        return 1
    return max(1, seeds_at_once(config, training) // plan.protocol.seeds)


@restored_interrupts()
def train_together(plan: Plan, seeds: Mapping[Path, int]) -> None:
    """Train `plan` in each folder with that folder's seed. One that is refused or in use is left for its job."""
    learner = Learner(plan)
    require_tradable(plan, [learner, *rivals_of(plan, learner.books)])
    with ExitStack() as locks, threadpool_limits(1, "blas"):
        held = {}
        for folder, seed in seeds.items():
            with suppress(RunError):
                own = Plan.of(plan.settings | {"seed": seed}, plan.loaded.inputs)
                locks.enter_context(destination_of(own, folder).held())
                if not (folder / METRICS).exists():
                    record_inputs(own, folder)
                    held[folder] = seed
        learner.trials(held)
