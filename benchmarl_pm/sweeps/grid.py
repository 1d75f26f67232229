"""A list of runs, launched as one batch, each in the folder named after its settings."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hydra.core.utils import JobReturn

from benchmarl_pm.core import storage
from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import RunError
from benchmarl_pm.pipeline.unused_settings import unused_notes
from benchmarl_pm.results.run import METRICS
from benchmarl_pm.sweeps.hydra_internals import completed
from benchmarl_pm.sweeps.launching import Job, Multirun
from benchmarl_pm.sweeps.naming import folder_of, spelt
from benchmarl_pm.sweeps.seeds import trained_together
from benchmarl_pm.sweeps.worker import objective_of_run, silenced

log = logging.getLogger(__name__)


def run_grid(
    runs: list[list[str]], overrides: list[str], out: str | Path, config_dir: Path | None = None
) -> list[Path]:
    """Finish every run under `out`, and return their folders in order.

    `overrides` choose the launcher, and apply to every run in place of its own value. Finished runs are skipped and
    the unfinished resumed. Failures are raised together, once all the other runs have ended.
    """
    merged = [spelt([*run, *overrides]) for run in runs]
    varied = {key for run in merged for key in run if any(run[key] != other.get(key) for other in merged)}
    grid = Grid(Multirun.of(overrides, Path(out), config_dir), varied)
    jobs = grid.finish(list(run.values()) for run in merged)
    grid.raise_failures()
    return [Path(out, job.folder.name) for job in jobs]


@dataclass
class Grid:
    """The runs of one sweep folder. To a Hydra sweeper, it is a launcher."""

    multirun: Multirun
    varied: set[str]  # the settings by which messages name a run
    objectives: dict[Job, float] = field(default_factory=dict)
    failures: dict[Job, str] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)  # those already shown

    def finish(self, runs: Iterable[Sequence[str]], *, announce: bool = True) -> list[Job]:
        jobs = [self._job(spelt(run)) for run in runs]
        new = [job for job in dict.fromkeys(jobs) if not self._has_ended(job)]
        with storage.writing(self.multirun.out):
            self.multirun.out.mkdir(parents=True, exist_ok=True)
        if announce:
            finished = sum((job.folder / METRICS).exists() for job in new)
            log.info(f"{finished} of {len(new)} runs already finished in {self.multirun.out}")
        waiting = {job: settings for job in new if (settings := self._settings_to_launch(job))}
        # A job may set variables, such as CUDA_VISIBLE_DEVICES, that a training outside it would miss.
        if self.multirun.is_in_process and not self.multirun.config.hydra.job.env_set:
            for batch in trained_together(waiting):
                self._carry_out(batch)
        self._carry_out([job for job in waiting if not self._has_ended(job)])
        return jobs

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        """A failed run returns no number, which a sweeper records as a failed trial."""
        jobs = self.finish(job_overrides, announce=False)
        return [completed(self.objectives.get(job)) for job in jobs]

    def raise_failures(self) -> None:
        by_reason = defaultdict(list)
        for job, reason in self.failures.items():
            by_reason[reason].append(str(job))
        if by_reason:
            listed = "".join("\n  ".join([f"\n{reason}", *jobs]) for reason, jobs in by_reason.items())
            raise RunError(f"{len(self.failures)} of {len(self.failures | self.objectives)} runs failed:{listed}")

    def _has_ended(self, job: Job) -> bool:
        return job in self.objectives or job in self.failures

    def _carry_out(self, jobs: list[Job]) -> None:
        for job, result in zip(jobs, self.multirun.launch(jobs) if jobs else [], strict=True):
            if isinstance(result, RunError):
                self.failures[job] = str(result)
            else:
                self.objectives[job] = result

    def _job(self, run: dict[str, str]) -> Job:
        folder = self.multirun.out / folder_of(run, self.multirun.config, self.multirun.out)
        return Job(folder, list(run.values()), [run[key] for key in run if key in self.varied])

    def _name_unused(self, settings: Settings) -> None:
        """Once for the sweep, and before it starts, since its runs are silent."""
        for note in unused_notes(settings):
            if note not in self.notes:
                log.warning(f"Note: {note}")
            self.notes.add(note)

    def _settings_to_launch(self, job: Job) -> Settings | None:
        """None for a run that is settled here: it is finished, or does not compose and would stop a launcher."""
        try:
            settings = self.multirun.settings(job.overrides)
            if not (job.folder / METRICS).exists():
                self._name_unused(settings)
                return settings
            with silenced():  # refuses the folder if the config files or the prices have changed since
                self.objectives[job] = objective_of_run(settings, job.folder)
        except RunError as error:
            if str(error) not in self.failures.values():  # a misspelt key would otherwise fill the screen
                log.error(f"Failed {job}: {error}")
            self.failures[job] = str(error)
        return None
