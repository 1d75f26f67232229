"""The runs of a grid that differ only in their seed, which the general learner trains as one batch."""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.garbage import lasting_imports
from benchmarl_pm.pipeline.plan import Plan, learns
from benchmarl_pm.sweeps.launching import Job
from benchmarl_pm.sweeps.worker import silenced

log = logging.getLogger(__name__)


def trained_together(runs: Mapping[Job, Settings]) -> Iterator[list[Job]]:
    """Train each batch that `runs` allow, and yield its jobs, which have yet to test and write their results.

    Nothing fails here. A job goes on alone from its last checkpoint, and so meets and reports its own error.
    """
    for jobs in _alike_but_for_seed(runs):
        try:
            with silenced():
                with lasting_imports():
                    from benchmarl_pm.pipeline.together import runs_at_once, train_together  # imports torch

                plan = Plan.new(runs[jobs[0]])
                size = runs_at_once(plan)
        except Exception:
            continue
        for first in range(0, len(jobs), size):
            batch, started = jobs[first : first + size], time.monotonic()
            if len(batch) == 1:
                continue
            log.info(f"Training {len(batch)} seeds together, from {batch[0]} to {batch[-1]}")
            try:
                with silenced():
                    train_together(plan, {job.folder: runs[job]["seed"] for job in batch})
                log.info(f"Trained them in {time.monotonic() - started:.1f} s")
            except Exception as error:
                log.warning(f"They go on one at a time, after this: {error}")
            yield batch


def _alike_but_for_seed(runs: Mapping[Job, Settings]) -> list[list[Job]]:
    """Each group of two or more learners' runs."""
    groups = defaultdict(list)
    for job, settings in runs.items():
        if learns(settings):
            groups[json.dumps(settings | {"seed": None}, default=str)].append(job)
    return [jobs for jobs in groups.values() if len(jobs) > 1]
